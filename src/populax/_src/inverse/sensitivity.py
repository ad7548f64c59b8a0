"""`px.sensitivity`: how a function of the equilibrium moves with each parameter."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from populax._src.engine.progress import Watcher
from populax._src.inverse.levers import Levers, quoted, read_levers, real_parameters, values_of
from populax._src.inverse.linearised import Gradient, Linearised
from populax._src.inverse.results import Sensitivity
from populax._src.inverse.tracker import Tracker
from populax._src.inverse.wiring import Outcome, Traced, measure, require_outcome, trace_outcome
from populax._src.model.errors import ConvergenceWarning, ModelError, ModelWarning, warn
from populax._src.model.game import Game, require_game

_ACCURACY, _SOLVED = 1e-8, 1e-5
# An action is on the verge of play if its probability and its loss, in the unit of reward, are both below this.
_VERGE = 1e-4
# Slopes that differ by this share of a parameter's largest make a kink.
_KINK = 1e-2


def sensitivity(
    game: Game,
    outcome: Outcome,
    over: str | Sequence[str] | None = None,
    temperature: float = 0,
    start: Any = None,
    progress: Watcher = None,
) -> Sensitivity:
    """The derivative of `outcome(game, solution)` in each parameter, as the equilibrium moves with it.

    It takes one solve and one matrix-free linear solve, however many parameters there are. At temperature 0
    it is the limit of the derivative as the temperature falls. Where a parameter brings an action into play,
    or breaks a tie, there may be none: the result then lists it in `kinks`, and warns.

    Args:
        game: the model.
        outcome: a function of the game and its solution that returns one number. It is traced, so it uses
            `jnp`, operators and array methods.
        over: the names of the parameters; by default all that are `float` or floating arrays.
        temperature, start, progress: as for `px.solve`. `start` chooses among several equilibria.

    Raises:
        ModelError: if the model has a fault, or it or the outcome cannot be differentiated.
    """
    require_game(game)
    require_outcome(outcome, "outcome")
    with jax.enable_x64(True):
        levers = read_levers(game, real_parameters(game) if over is None else over)
        _require_one_value(game, levers)
        tracker = Tracker(game, levers)
        traced = trace_outcome(outcome, "outcome", tracker.problem, levers)
        found = tracker.first(temperature, start, progress=progress)
        value, near = measure(outcome, "outcome", game, found.solution), tracker.linearise(found)
        near = near.polished() if temperature and found.solution.converged else near
        slope = near.gradient(traced, _ACCURACY)
        if names := levers.names_where(np.isnan(slope.gradient)):
            raise ModelError(
                f"The derivative in {quoted(names)} is not a number. The outcome or the model has an infinite "
                "slope at the equilibrium, as a square root has at 0: add 1e-12 under it."
            )
        kinks = () if temperature else _kinks(near, traced, slope, levers)
    is_solved = slope.solved.residual <= _SOLVED
    if kinks:
        warn(
            f"The outcome has a kink or a jump in {quoted(kinks)}, so the number given there is no derivative: "
            "agents are on the verge of changing their actions. A small `temperature` smooths it.",
            ModelWarning,
        )
    elif not is_solved:
        warn(
            f"The linear solve ended with the residual {slope.solved.residual:.3g}, so the gradient is rough. "
            "A higher `temperature` makes it easier.",
            ConvergenceWarning,
        )
    return Sensitivity(
        solution=found.solution,
        _game=game,
        outcome=value,
        gradient=levers.shown(slope.gradient),
        kinks=kinks,
        residual=slope.solved.residual,
        converged=found.solution.converged and is_solved,
    )


def _require_one_value(game: Game, levers: Levers) -> None:
    for name in levers.shapes:
        first, *others = values_of(game, name)
        if not all(np.array_equal(first, other) for other in others):
            raise ValueError(f"`{name}` in `over` differs between the populations. Name each population's own.")


def _kinks(near: Linearised, outcome: Traced, slope: Gradient, levers: Levers) -> tuple[str, ...]:
    """A derivative must not depend on the actions that are on the verge, nor on undecided multipliers.

    So it is found again with those actions switched, and from random multipliers.
    """
    other = near.widened(_VERGE)
    size = (abs(slope.value) or 1) / near.point.unit
    guess = other.random_multipliers(size)
    if other is near and not guess.any():
        return ()
    noise = levers.named(np.abs(other.pull(outcome, guess, weight=0)[1][0]))
    again = other.gradient(outcome, _ACCURACY, slope.solved.solution + guess)
    if any(each.solved.is_final and each.solved.residual > 100 * _SOLVED for each in (slope, again)):
        return tuple(name for name in noise if noise[name].any())  # The outcome itself rests on a tie.
    first, change = (levers.named(np.abs(each)) for each in (slope.gradient, again.gradient - slope.gradient))
    return tuple(name for name in noise if change[name].max() > _KINK * (first[name] + 0.1 * noise[name]).max())
