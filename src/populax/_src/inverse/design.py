"""`px.design`: the tolls, taxes or subsidies whose equilibrium is best."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from populax._src.engine.budget import Budget, require_amount
from populax._src.engine.game_result import Solution
from populax._src.engine.progress import Watcher, watching
from populax._src.inverse.climb import Member, Search, Trial
from populax._src.inverse.levers import Levers, read_levers
from populax._src.inverse.results import Intervention
from populax._src.inverse.tracker import quietly, status_of
from populax._src.inverse.wiring import Outcome, measure, require_outcome
from populax._src.model.errors import ModelWarning, warn
from populax._src.model.game import Game, require_game
from populax._src.model.model_class import ModelClass
from populax._src.model.spaces import is_count
from populax._src.nash.equilibria import equilibria
from populax._src.nash.solve import solve

# How far back from a cliff to look, as shares of a large change.
_RETREATS = (0, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1)


class _Played(NamedTuple):
    objective: float
    game: Game
    solution: Solution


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
    temperature = require_amount("temperature", temperature, is_finite=True)
    if not isinstance(game, ModelClass):
        require_game(game)
    require_outcome(objective, "objective")
    if not is_count(starts):
        raise ValueError(f"`starts` must be a positive whole number, not {starts!r}.")
    games = list(game) if isinstance(game, ModelClass) else [game]
    with jax.enable_x64(True), watching(budget, progress, "Designing", "loss"), quietly():
        levers = read_levers(games[0], over, bounds)
        members = [Member(each, levers, objective) for each in games]
        members[0].traced  # noqa: B018  # An objective that cannot be traced is refused before any solve.
        firsts = [member.tracker.first(temperature, progress=False) for member in members]
        baselines = [measure(objective, "objective", first.problem.game, first.solution) for first in firsts]
        with budget.catching_interrupt():
            (search := Search(members, temperature, budget)).run(baselines)
        status = budget.verdict()
        judge = _Judge(games, levers, objective, temperature)
        setting, played = judge.confirm(search.trials)
        is_solved = all(each.solution.converged for each in played)
        suspects = {*search.rivals, int(np.argmin([each.objective for each in played]))}
        found = [judge.all_of(each, starts if index in suspects else 1) for index, each in enumerate(played)]
    objectives = np.array([each[0].objective for each in found])
    worst, *others = found[member := int(objectives.argmin())]
    if others:
        warn(
            f"The design has {len(others) + 1} equilibria or more, with objectives from {worst.objective:.6g} "
            f"to {others[-1].objective:.6g}. The result gives the worst.",
            ModelWarning,
        )
    status = status_of("The design", status, is_solved=is_solved)
    return Intervention(
        solution=worst.solution,
        _game=worst.game,
        parameters=levers.shown(setting),
        objective=worst.objective,
        baseline=min(baselines),
        equilibria=len(others) + 1,
        best_objective=[worst, *others][-1].objective,
        member=member if isinstance(game, ModelClass) else None,
        objectives=objectives if isinstance(game, ModelClass) else None,
        converged=status == "converged",
        status=status,
        iterations=max(budget.evaluations - 1, 0),
        seconds=budget.seconds,
    )


class _Judge(NamedTuple):
    """Scores a setting by solves that owe nothing to the search."""

    games: list[Game]
    levers: Levers
    objective: Outcome
    temperature: float

    def confirm(self, trials: list[Trial]) -> tuple[np.ndarray, list[_Played]]:
        """The best setting by fresh solves, and each member's play there.

        A climb can end at a cliff, where agents are indifferent and a fresh solve falls on the other side.
        Then trials that are ever further from it are judged too, and last the best that was fresh already.
        """
        ranked = sorted(trials, key=lambda trial: -trial.objective)
        distances = np.array(
            [np.abs((each.setting - ranked[0].setting) / self.levers.scales).max() for each in ranked]
        )
        places = dict.fromkeys(int(np.argmax(distances >= retreat)) for retreat in _RETREATS)
        safe, judged = next(trial for trial in ranked if trial.is_fresh), []
        for trial in [*(ranked[place] for place in places if ranked[place].objective > safe.objective), safe]:
            played = [self._fresh(self.levers.game_at(game, trial.setting)) for game in self.games]
            value, is_solved = (
                min(each.objective for each in played),
                all(each.solution.converged for each in played),
            )
            judged.append(((is_solved, value), trial.setting, played))
            if is_solved and value >= trial.objective - 1e-4 * max(
                abs(trial.objective), abs(trials[0].objective)
            ):
                break
        return max(judged, key=lambda each: each[0])[1:]

    def all_of(self, played: _Played, starts: int) -> list[_Played]:
        """The equilibria that several starts find, the worst first."""
        found = (
            equilibria(played.game, starts, temperature=self.temperature, progress=False) if starts > 1 else []
        )
        if len(found) <= played.solution.converged:
            return [played]
        return sorted((self._scored(played.game, each) for each in found), key=lambda each: each.objective)

    def _fresh(self, game: Game) -> _Played:
        return self._scored(game, solve(game, temperature=self.temperature, progress=False))

    def _scored(self, game: Game, solution: Solution) -> _Played:
        return _Played(measure(self.objective, "objective", game, solution), game, solution)
