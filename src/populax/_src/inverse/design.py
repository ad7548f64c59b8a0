"""`px.design`: the tolls, taxes or subsidies whose equilibrium is best."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax

from populax._src.engine.arguments import read_amount
from populax._src.engine.budget import Budget
from populax._src.engine.progress import Watcher, watching
from populax._src.inverse.climb import Member, Search
from populax._src.inverse.judge import Judge
from populax._src.inverse.levers import read_levers
from populax._src.inverse.results import Intervention
from populax._src.inverse.tracker import quietly, status_of
from populax._src.inverse.wiring import Outcome, measure, require_outcome
from populax._src.model.errors import ModelWarning, warn
from populax._src.model.game import Game, require_game
from populax._src.model.model_class import ModelClass
from populax._src.model.spaces import is_count


def design(
    game: Game | ModelClass,
    objective: Outcome,
    over: str | Sequence[str],
    bounds: Mapping[str, tuple[Any, Any]] | None = None,
    temperature: float = 0,
    starts: int = 8,
    max_seconds: float | None = None,
    max_iterations: int | None = None,
    progress: Watcher = None,
) -> Intervention:
    """Find the parameters whose equilibrium maximises `objective(game, solution)`.

    The search climbs by gradients through smoothed equilibria, then through exact ones. It is local, so the
    answer is the best found. That answer is solved afresh, without smoothing, and certified. If other starts
    find further equilibria there, the result gives the worst of them, and warns.

    Args:
        game: the model, whose values start the search; or a `ModelClass`, to design against its worst member.
        objective: a function of the game and its solution that returns one number. It is traced, so it uses
            `jnp`, operators and array methods. `solution.value` counts the tolls that agents pay.
        over: the names of the parameters to choose, each a `float` or an array.
        bounds: (low, high) by name. An end is None, a number, or an array; equal ends hold an entry fixed.
        temperature: above 0, design for agents who play the regularised equilibrium.
        starts: how many starts look for other equilibria at the answer.
        max_seconds, max_iterations: limits on the search, whose iterations are the settings that it tries.
            The solves before and after it are always finished.
        progress: as for `px.solve`. The number shown is the best objective, negated.

    Raises:
        ModelError: if the model has a fault at the start, or the objective cannot be differentiated. A fault
            at a setting that is only tried turns the search back.
    """
    budget = Budget(max_iterations, max_seconds)
    temperature = read_amount("temperature", temperature, is_finite=True)
    if not isinstance(game, ModelClass):
        require_game(game)
    require_outcome(objective, "objective")
    if not is_count(starts):
        raise ValueError(f"`starts` must be a positive whole number, not {starts!r}.")
    games = list(game) if isinstance(game, ModelClass) else [game]
    with jax.enable_x64(True), watching(budget, progress, "Designing", "loss"), quietly():
        levers = read_levers(games[0], over, bounds)
        members = [Member(each, levers, objective) for each in games]
        firsts = [member.tracker.first(temperature, progress=False) for member in members]
        baselines = [measure(objective, "objective", first.problem.game, first.solution) for first in firsts]
        with budget.catching_interrupt():
            (search := Search(members, temperature, budget)).run(baselines)
        limit = budget.verdict()
        verdict = Judge(games, levers, objective, temperature, starts, search.rivals).best_of(search.trials)
    worst, *others = verdict.members[member := int(verdict.objectives.argmin())]
    if others:
        warn(
            f"The design has {len(others) + 1} equilibria or more, with objectives from {worst.objective:.6g} "
            f"to {others[-1].objective:.6g}. The result gives the worst.",
            ModelWarning,
        )
    status = status_of("The design", limit, is_solved=verdict.is_solved)
    return Intervention(
        solution=worst.solution,
        _game=worst.game,
        parameters=levers.shown(verdict.setting),
        objective=worst.objective,
        baseline=min(baselines),
        equilibria=len(others) + 1,
        best_objective=[worst, *others][-1].objective,
        member=member if isinstance(game, ModelClass) else None,
        objectives=verdict.objectives if isinstance(game, ModelClass) else None,
        converged=status == "converged",
        status=status,
        iterations=max(budget.evaluations - 1, 0),
        seconds=budget.seconds,
    )
