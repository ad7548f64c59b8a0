"""Following a game's equilibrium while its parameters move."""

import contextlib
import dataclasses
import functools
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from populax._src.engine.budget import Budget
from populax._src.engine.game_result import Solution
from populax._src.engine.given_policy import read_policy
from populax._src.engine.problem import Problem, built, on_host, read_problem
from populax._src.inverse.levers import Levers
from populax._src.inverse.linearised import Linearised
from populax._src.inverse.wiring import Numbers, Wiring
from populax._src.model.errors import ConvergenceWarning, ModelError, warn
from populax._src.model.game import Game
from populax._src.nash.campaign import Campaign
from populax._src.nash.derivatives import has_derivatives
from populax._src.nash.solve import solve

# The tables of a policy's size that the solver, the linearisation and a gradient hold.
_TABLES = 40
# Exploitabilities in the unit of reward. With a temperature the policy's error is only their square root.
_ROUGH, _SHARP, _SHARP_WITH_HEAT, _ROUNDING = 1e-6, 1e-9, 1e-11, 2e-15
# What a solve may spend on digits that are not needed for its certificate, with and without a horizon.
_EXTRA_ITERATIONS, _EXTRA_STATIONARY = 6000, 300


class BudgetSpentError(Exception):
    """Raised through an optimiser, to end it."""


class Equilibrium(NamedTuple):
    """A setting, its problem and its solution."""

    setting: np.ndarray
    problem: Problem
    solution: Solution


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Without the warnings of solves that are only steps on the way."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield


def spend(budget: Budget, error: float) -> None:
    """Count one setting that was tried, and end the search if the budget is spent."""
    budget.spend(1, error, -np.inf)
    if budget.verdict() is not None:
        raise BudgetSpentError


def status_of(what: str, verdict: str | None, *, is_solved: bool) -> str:
    """How a search ended, given its budget's verdict. Any end but "converged" warns."""
    if verdict is not None:
        warn(
            f"{what} was cut short ({verdict}). Pass the result's `game` to go on from it.", ConvergenceWarning
        )
    elif not is_solved:
        warn(f"{what} rests on an equilibrium that did not converge. Try a `temperature`.", ConvergenceWarning)
    return verdict or ("converged" if is_solved else "unsolved")


class Tracker:
    """Solves one game at any setting. The model is traced only once."""

    def __init__(self, game: Game, levers: Levers) -> None:
        self.levers, self.problem = levers, read_problem(levers.game_at(game, levers.start), _TABLES)
        self._most = _EXTRA_ITERATIONS if self.problem.layout.horizon else _EXTRA_STATIONARY
        self.unit, self._returns = _sizes(self.problem)

    @functools.cached_property
    def wiring(self) -> Wiring:
        return Wiring(self.problem, self.levers)

    def first(self, temperature: float, start: Any = None, **options: Any) -> Equilibrium:
        """The equilibrium at the start, by `px.solve`, and then to as many digits as come easily."""
        rough = solve(self.problem, start=start, temperature=temperature, **options)
        self._most += 3 * rough.iterations
        tol, found = self._tol(temperature), rough
        if rough.converged and _error(rough) > tol:
            sharp = self._solve(self.problem, rough, temperature)
            if _error(sharp) < _error(rough) and (sharp.stationarity or 0) <= 1e-6:
                found = dataclasses.replace(sharp, tol=rough.tol, converged=True, status="converged")
        return Equilibrium(self.levers.start, self.problem, dataclasses.replace(found, _resume=None))

    def at(self, setting: np.ndarray, temperature: float, start: Any) -> Equilibrium | None:
        """The equilibrium at a trial setting; None if the model has a fault there, or the solver fails.

        Without a `start` it is the one that `px.solve` finds. A nearby policy mostly keeps it on its branch.
        """
        try:
            game = self.levers.game_at(self.problem.game, setting)
            design = Numbers.of(game, self.problem.layout).put_in(self.problem.design)
            problem = Problem(game, self.problem.layout, design, built(design))
            solution = self._solve(problem, start, temperature)
        except ValueError:
            return None
        if _error(solution) > max(_ROUGH * self.unit, solution.tol) or (solution.stationarity or 0) > 1e-4:
            return None
        return Equilibrium(np.array(setting), problem, dataclasses.replace(solution, _resume=None))

    def linearise(self, found: Equilibrium) -> Linearised:
        """The conditions near an equilibrium."""
        try:
            return Linearised.at(found.problem, found.solution, self.wiring, found.setting, self.unit)
        except (ValueError, TypeError, NotImplementedError) as error:
            if has_derivatives(self.problem.world):
                raise
            raise ModelError(
                f"JAX cannot differentiate {self.problem.layout.name}, as happens when a model calls back to "
                "Python. Write that part with `jnp`, or give it a `jax.custom_jvp`."
            ) from error

    def _tol(self, temperature: float) -> float:
        share = _SHARP_WITH_HEAT * temperature if temperature else _SHARP * self.unit
        return max(share, _ROUNDING * self._returns)

    def _solve(self, problem: Problem, start: Any, temperature: float) -> Solution:
        with quietly():
            return solve(
                problem, None, self._tol(temperature), None, self._most, start, temperature, progress=False
            )


def _sizes(problem: Problem) -> tuple[float, float]:
    """The unit of reward, which is what one choice is worth, and the size of a return.

    Against the uniform policy all actions may be equally good, so a tilted one is tried too.
    """
    layout, tilted = problem.layout, []
    for table in on_host(read_policy(problem, "uniform")):
        weights = table * np.r_[3, np.ones(table.shape[-1] - 1)]
        weights /= np.maximum(weights.sum(axis=-1, keepdims=True), np.finfo(float).tiny)
        tilted.append(weights if layout.horizon else weights[0])
    campaign = Campaign(problem, problem, layout.shown(tilted, axis=-3))
    found = [campaign.uniform]
    with contextlib.suppress(ModelError):  # No equilibrium need ever go there.
        found.append(campaign.certify(campaign.start(), with_range=True))
    steps = layout.horizon or 1 / (1 - float(problem.world.discount))
    returns = max(abs(found[0].best), abs(found[0].worst))
    stakes = [(each.best - each.worst) / steps if each.stakes is None else each.stakes for each in found]
    return float(max(*stakes, 1e-3 * returns / steps)) or 1.0, float(returns)


def _error(solution: Solution) -> Any:
    return solution.regularised_exploitability if solution.temperature else solution.exploitability
