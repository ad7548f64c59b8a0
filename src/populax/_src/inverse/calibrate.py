"""`px.calibrate`: the parameters that explain observed counts, with their standard errors."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from scipy import special

from populax._src.engine.arguments import read_amount
from populax._src.engine.budget import Budget
from populax._src.engine.memory import require_memory
from populax._src.engine.progress import Watcher, watching
from populax._src.inverse.data import Data, compared, read_data
from populax._src.inverse.fit import Fitted, Fitter
from populax._src.inverse.levers import Levers, quoted, read_levers
from populax._src.inverse.results import Calibration
from populax._src.inverse.tracker import BudgetSpentError, Tracker, quietly, status_of
from populax._src.model.errors import ModelWarning, warn
from populax._src.model.game import Game
from populax._src.model.layout import Layout, read_layout
from populax._src.nash.solve import solve

_ROUNDS, _FEW = 4, 5
# A direction is flat if it changes the fit by less than this, relative to its parameters' own effects.
_FLAT = 1e-5
# A fit is doubtful if chance gives its misfit this rarely, and poor if that is also this many times the usual.
_RARE, _POOR = 1e-3, 3.0


class _Errors(NamedTuple):
    """The covariance for a model that is right, the entries that it does not bound, and the chi-square."""

    covariance: np.ndarray
    is_free: np.ndarray
    misfit: float
    freedom: float

    @property
    def dispersion(self) -> float:
        return self.misfit / max(self.freedom, 1)

    @property
    def far(self) -> np.ndarray:
        """How far each entry must move to be plainly outside its interval."""
        return 5 * np.sqrt(self.covariance.diagonal())

    @property
    def is_doubtful(self) -> bool:
        return bool(special.chdtrc(max(self.freedom, 1), self.misfit) < _RARE)

    @property
    def is_poor(self) -> bool:
        return self.is_doubtful and self.dispersion > _POOR


def calibrate(
    game: Game,
    observed: Any,
    over: str | Sequence[str],
    bounds: Mapping[str, tuple[Any, Any]] | None = None,
    agents: Any = None,
    temperature: float = 0,
    max_seconds: float | None = None,
    max_iterations: int | None = None,
    progress: Watcher = None,
) -> Calibration:
    """Fit parameters so that the equilibrium's distributions match observed counts or shares.

    This is generalised least squares. Counts along one run are correlated, and their covariance is derived
    from the model, to first order in 1 / sqrt(agents). If the data scatter more than that, the errors are
    widened to match. The search is local, and starts from the game's own values.

    Args:
        game: the model.
        observed: counts or shares of agents by time and state. An array is shaped like
            `solution.distribution`, with NaN for what is missing, and may have an axis of runs first. A
            DataFrame or a CSV file has a column `time`, and one for each observed state or else `state` and
            `count`. Several populations take a dict of these, or a column `population`.
        over: the names of the parameters to fit, each a `float` or an array.
        bounds: (low, high) by name. An end is None, a number or an array.
        agents: the size of the population; by default the largest full count. Counts of only some states need
            it. Smaller totals are then read as samples. For shares without it, the misfit sets the errors.
        temperature: above 0, the agents are taken to play the regularised equilibrium.
        max_seconds, max_iterations: limits on the search, whose iterations are the settings that it tries.
        progress: as for `px.solve`.

    Raises:
        DataError: if the data have an unknown state, a negative count or a time past the horizon.
        ModelError: if the model has a fault at the start. A fault at a trial setting turns the search back.
    """
    budget = Budget(max_iterations, max_seconds)
    temperature = read_amount("temperature", temperature, is_finite=True)
    with jax.enable_x64(True), watching(budget, progress, "Calibrating", "misfit"), quietly():
        levers, layout = read_levers(game, over, bounds), read_layout(game)
        if fixed := levers.names_where(levers.low == levers.high):
            raise ValueError(f"The bounds of {quoted(fixed)} are equal, which leaves nothing to fit.")
        _require_room(layout, 0, levers)
        data = read_data(observed, layout, agents)
        _require_room(layout, len(data.shares), levers)
        tracker = Tracker(game, levers)
        fitter = Fitter(tracker, data, tracker.first(temperature, progress=False), budget)
        twin = None
        with budget.catching_interrupt(), contextlib.suppress(BudgetSpentError):
            _search(fitter, levers)
            twin = _find_twin(fitter, levers)
        verdict = budget.verdict() or (None if fitter.is_settled else "stalled")
        found, errors = fitter.best.found, _errors(fitter.best, levers)
        if twin is not None:
            errors = errors._replace(is_free=abs(twin - found.setting) > errors.far)
        solution = solve(
            found.problem.game, start=found.solution.policy, temperature=temperature, progress=False
        )
    status = status_of("The calibration", verdict, is_solved=solution.converged)
    _warn_of_doubts(errors, twin, levers, data)
    return Calibration(
        solution=solution,
        _game=found.problem.game,
        parameters=levers.shown(found.setting),
        **_uncertainty(errors, found.setting, levers, data),
        **compared(data, layout, solution.distribution),
        converged=status == "converged",
        status=status,
        iterations=max(budget.evaluations - 1, 0),
        seconds=budget.seconds,
    )


def _search(fitter: Fitter, levers: Levers) -> None:
    """Fit from the start. While chance can hardly explain the misfit, or the fit is flat, look further."""
    fitter.fit()
    for start in (levers.start, fitter.best.found.setting):
        if _errors(fitter.best, levers).is_doubtful:
            fitter.relax(start)
    if (errors := _errors(fitter.best, levers)).is_doubtful or errors.is_free.any():
        fitter.smooth()
    random = np.random.default_rng(0)
    for _ in range(_ROUNDS):
        if not (errors := _errors(fitter.best, levers)).is_doubtful:
            return
        covariance = errors.covariance * errors.dispersion / np.outer(levers.scales, levers.scales)
        variances, directions = np.linalg.eigh(covariance + np.diag(errors.is_free))
        fitter.hop(levers.scales[:, None] * directions * np.sqrt(variances.clip(0, 0.25**2)), random)


def _find_twin(fitter: Fitter, levers: Levers) -> np.ndarray | None:
    """Where the data hold few numbers, as a stationary game's do, a distant setting may fit as well."""
    errors, is_stationary = _errors(fitter.best, levers), fitter.tracker.problem.layout.horizon is None
    is_scant = (is_stationary or errors.freedom < _FEW) and len(levers.start) < _FEW
    return fitter.twin(errors.far) if is_scant and not (errors.is_free.any() or errors.is_poor) else None


def _require_room(layout: Layout, times: int, levers: Levers) -> None:
    size, times, actions = (
        layout.size,
        max(times, layout.horizon or 1),
        max(len(part.actions) for part in layout.parts),
    )
    needed = 8 * size * (size * (8 * times + 6 * actions) + 6 * times * len(levers.start))
    what = f"Calibrating {layout.name}, with {size:,} states and {times:,} times,"
    require_memory(needed, what, "The errors need the covariance of all the states: use fewer states or times.")


def _errors(fitted: Fitted, levers: Levers) -> _Errors:
    slopes = fitted.whiten(fitted.slopes)
    # Rounding must not pass for an effect, so a column is measured against a large change of its parameter too.
    sizes = np.maximum(np.linalg.norm(slopes, axis=0), 1e-2 / levers.scales)
    strengths, directions = np.linalg.eigh((slopes / sizes).T @ (slopes / sizes))
    is_flat = strengths < _FLAT**2
    kept = directions[:, ~is_flat] / sizes[:, None]
    is_free = np.linalg.norm(directions[:, is_flat], axis=1) > 1e-3
    freedom = max(fitted.whiten.freedom - kept.shape[1], 0.0)
    return _Errors(kept / strengths[~is_flat] @ kept.T, is_free, fitted.misfit(fitted.whiten), freedom)


def _uncertainty(errors: _Errors, setting: np.ndarray, levers: Levers, data: Data) -> dict[str, Any]:
    if data.total is not None:
        widening, reach = max(errors.dispersion, 1), float(special.ndtri(0.975))
    elif errors.freedom < 0.5:  # Shares alone, and nothing left over to measure their scatter.
        widening, reach = math.inf, 1.0
    else:
        widening, reach = errors.dispersion, float(special.stdtrit(errors.freedom, 0.975))
    is_free = errors.is_free | math.isinf(widening)
    covariance = np.where(is_free | is_free[:, None], np.nan, errors.covariance) * widening
    covariance[is_free, is_free] = np.inf
    spreads = np.sqrt(covariance.diagonal())
    lows, highs = (
        levers.named((setting + sign * reach * spreads).clip(levers.low, levers.high)) for sign in (-1, 1)
    )
    return {
        "standard_errors": levers.shown(spreads),
        "intervals": {name: np.stack([lows[name], highs[name]]) for name in lows},
        "covariance": covariance,
        "unidentified": levers.names_where(errors.is_free),
        "agents": data.total,
        "dispersion": None if data.total is None else errors.dispersion,
        "degrees_of_freedom": errors.freedom,
    }


def _warn_of_doubts(errors: _Errors, twin: np.ndarray | None, levers: Levers, data: Data) -> None:
    if names := levers.names_where(errors.is_free):
        example = "" if twin is None else f", such as {levers.shown(twin.round(6))}"
        warn(
            f"The data cannot identify {quoted(names)}: other values fit just as well{example}. Narrow `over` "
            "or `bounds`, or observe more states or times.",
            ModelWarning,
        )
    if data.total is not None and errors.is_poor:
        warn(
            f"The model fits poorly: the misfit is {errors.dispersion:.3g} times what chance gives with "
            f"{data.total:g} agents, and the errors are widened to match. Try another start or `over`.",
            ModelWarning,
        )
