"""The search for a design: L-BFGS-B on ever less smoothed equilibria, against the worst of some models.

Where agents play purely, a small toll moves nobody, and the gradient is 0. With a temperature it moves a few,
and so shows the way. The last climb is on the true game, from the best setting seen.
"""

import contextlib
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize

from populax._src.engine.budget import Budget
from populax._src.inverse.levers import Levers, quoted
from populax._src.inverse.linearised import Linearised
from populax._src.inverse.tracker import BudgetSpentError, Tracker, spend
from populax._src.inverse.wiring import Outcome, measure, trace_outcome
from populax._src.model.errors import ModelError
from populax._src.model.game import Game

# In the game's unit of reward.
_TEMPERATURES = (0.3, 0.1, 0.03, 0.01, 0.003)
# At a temperature of one unit of reward, the bonus for entropy would be this many times the objective's stakes.
_BONUS = 5
_ACCURACY, _RUNAWAY = 1e-5, 1e6
_MOST_SCANNED_LEVERS, _SCANNED = 6, 16


class Trial(NamedTuple):
    """A setting, the objective there at the caller's own temperature, and whether the solves started afresh."""

    objective: float
    setting: np.ndarray
    is_fresh: bool = False


class Member:
    """One model, and the objective along its equilibria."""

    def __init__(self, game: Game, levers: Levers, objective: Outcome) -> None:
        self.tracker, self._objective = Tracker(game, levers), objective
        self.traced = trace_outcome(objective, "objective", self.tracker.problem, levers)
        self.last: Any = None

    def value(self, setting: np.ndarray, temperature: float) -> float:
        """At the equilibrium that `px.solve` finds. Minus infinity where there is no answer."""
        if found := self.tracker.at(setting, temperature, None):
            with contextlib.suppress(ModelError):
                return measure(self._objective, "objective", found.problem.game, found.solution)
        return -math.inf

    def follow(self, setting: np.ndarray, temperature: float) -> Linearised | None:
        """The conditions at the equilibrium that is found from the last one."""
        found = self.tracker.at(setting, temperature, self.last)
        self.last = found.solution.policy if found else self.last
        return found and self.tracker.linearise(found)

    def slope(self, setting: np.ndarray, stage: "_Stage") -> tuple[float, np.ndarray]:
        """The objective with the stage's bonus, and its gradient."""
        if near := self.follow(setting, stage.temperature):
            value, gradient, _ = near.gradient(self.traced, _ACCURACY, bonus=stage.bonus)
            if np.isfinite(value) and not np.isnan(gradient).any():
                return value, np.nan_to_num(gradient, posinf=1e10, neginf=-1e10)
        return -math.inf, np.zeros_like(setting)


class _Stage(NamedTuple):
    """One climb.

    Attributes:
        bonus: what the designer is paid for the agents' entropy. Without it a climb raises tolls until an
            action is never played, and then has no gradient to bring it back.
        softness: the smoothing of the minimum over several models, as a share of the objective's size.
        least_gain: likewise the gain of a step at which the climb ends.
    """

    temperature: float
    bonus: float
    softness: float
    least_gain: float
    steps: int


class Search:
    """Only the members that have been the worst are climbed against, so a large class costs little more.

    Attributes:
        rivals: those members' indices.
        trials: what has been tried against the present rivals without smoothing.
    """

    def __init__(self, members: Sequence[Member], temperature: float, budget: Budget) -> None:
        self.members, self.temperature, self.budget = members, temperature, budget
        self.levers = members[0].tracker.levers
        self._large = np.maximum(self.levers.scales, members[0].tracker.unit)  # A toll is in units of reward.
        self.rivals: list[int] = []
        self.trials: list[Trial] = []

    def run(self, baselines: Sequence[float]) -> None:
        """Search from the start, where the members have these objectives, until done or out of budget."""
        self.rivals, self.trials = [int(np.argmin(baselines))], [Trial(min(baselines), self.levers.start, True)]
        with contextlib.suppress(BudgetSpentError):
            spend(self.budget, -min(baselines))
            self._explore()
            while True:
                self._try(self._climb(self.best.setting, _Stage(self.temperature, 0, 1e-6, 1e-10, 300)))
                if not self._finds_rival():
                    return
                self._explore()

    @property
    def best(self) -> Trial:
        return max(self.trials, key=lambda trial: trial.objective)

    def _explore(self) -> None:
        """Find where to start the last climb: by a scan of a small box, and separately by smoothed climbs."""
        member, setting = self.members[self.rivals[0]], self.trials[-1].setting
        ends = zip((self.levers.low, self.levers.high), (-2, 2), strict=True)
        low, high = (
            np.where(np.isfinite(end), end, self.levers.start + way * self._large) for end, way in ends
        )
        if len(low) <= _MOST_SCANNED_LEVERS:
            self._scan(low, high)
            reach = (high - low) / _SCANNED ** (1 / len(low))
            self._scan(np.maximum(self.best.setting - reach, low), np.minimum(self.best.setting + reach, high))
        shares = [share for share in _TEMPERATURES if share * member.tracker.unit > self.temperature]
        if shares and (near := member.follow(setting, shares[0] * member.tracker.unit)):
            stakes = _BONUS * near.stakes(member.traced)
            for share in shares:
                stage = _Stage(share * member.tracker.unit, share * stakes, share / 100, 1e-6, 60)
                self._try(setting := self._climb(setting, stage))
        for member in self.members:
            member.last = None

    def _scan(self, low: np.ndarray, high: np.ndarray) -> None:
        """Try a Latin hypercube."""
        ranks = np.random.default_rng(0).permuted(np.tile(np.linspace(0, 1, _SCANNED), (len(low), 1)), axis=1)
        for shares in ranks.T:
            self._try(self.levers.inside(low + shares * (high - low)))

    def _try(self, setting: np.ndarray) -> None:
        values = [self.members[index].value(setting, self.temperature) for index in self.rivals]
        self.trials.append(Trial(min(values), setting, is_fresh=True))
        spend(self.budget, -self.best.objective)

    def _finds_rival(self) -> bool:
        """Whether another member is worse at the best setting. It then joins the rivals."""
        best = self.best
        others = [index for index in range(len(self.members)) if index not in self.rivals]
        value, worst = min(
            ((self.members[index].value(best.setting, self.temperature), index) for index in others),
            default=(math.inf, 0),
        )
        if value >= best.objective - 1e-9 * abs(best.objective):
            return False
        self.rivals.append(worst)
        self.trials = [self.trials[0], Trial(value, best.setting)]
        return True

    def _climb(self, setting: np.ndarray, stage: _Stage) -> np.ndarray:
        """The best setting that L-BFGS-B finds from this one."""
        levers, size = self.levers, max(abs(self.trials[0].objective), abs(self.best.objective)) or 1.0
        scales = levers.scales
        first, slope = self._soft_worst(setting, stage, size)
        steepness = np.linalg.norm(slope * scales)
        if not steepness > 1e-12 * size:
            return setting
        # In these units the first step is a quarter of a large change, whatever the objective's own unit.
        unit, best = 4 * steepness, Trial(first, setting)

        def loss(step: np.ndarray) -> tuple[float, np.ndarray]:
            nonlocal best
            tried = levers.inside(setting + step * scales)
            value, gradient = self._soft_worst(tried, stage, size) if step.any() else (first, slope)
            best = Trial(value, tried) if value > best.objective else best
            return min((first - value) / unit, 1e3 if value > -math.inf else 1), -gradient * scales / unit

        optimize.minimize(
            loss,
            np.zeros_like(setting),
            jac=True,
            method="L-BFGS-B",
            bounds=optimize.Bounds((levers.low - setting) / scales, (levers.high - setting) / scales),
            options=_options(stage.steps, stage.least_gain * size / unit),
        )
        return best.setting

    def _soft_worst(self, setting: np.ndarray, stage: _Stage, size: float) -> tuple[float, np.ndarray]:
        slopes = [self.members[index].slope(setting, stage) for index in self.rivals]
        values, gradients = (np.array(column) for column in zip(*slopes, strict=True))
        worst, softness = float(values.min()), stage.softness * size
        if stage.temperature == self.temperature:
            self.trials.append(Trial(worst, setting))
            self._require_limit()
        spend(self.budget, -self.best.objective)
        if worst == -math.inf:
            return worst, np.zeros_like(setting)
        weights = np.exp((worst - values) / softness)
        return worst - softness * math.log(weights.sum()), weights @ gradients / weights.sum()

    def _require_limit(self) -> None:
        best, start = self.best, self.trials[0]
        has_soared = best.objective - start.objective > _RUNAWAY * abs(start.objective)
        names = self.levers.names_where(abs(best.setting - start.setting) > _RUNAWAY * self._large)
        if names and has_soared:
            raise ValueError(
                f"The objective grows without limit in {quoted(names)}: it has reached {best.objective:.3g}. "
                "Give `bounds`, or make the objective count what a subsidy costs."
            )


def _options(steps: int, least_gain: float) -> Any:
    return {"maxiter": steps, "maxfun": 2 * steps, "maxcor": 30, "ftol": min(least_gain, 1e-5), "gtol": 1e-9}
