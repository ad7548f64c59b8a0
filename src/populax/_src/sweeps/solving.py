"""`px.solve` for many games: in cohorts where that is possible, and with the same answers."""

from collections.abc import Iterator, Mapping
from typing import Any

import jax
import numpy as np

from populax._src.engine.arguments import read_amount
from populax._src.engine.budget import Budget
from populax._src.engine.driver import Status
from populax._src.engine.problem import Problem, built, by_part, read_problem
from populax._src.model.game import Game
from populax._src.model.layout import Layout, read_layout
from populax._src.model.model_class import ModelClass, form_of
from populax._src.model.team_game import TeamGame
from populax._src.nash.conclusion import conclude, why_short
from populax._src.nash.registry import read_solver
from populax._src.sweeps.cohort import Cohort, Settings
from populax._src.sweeps.lanes import LanedStack, take
from populax._src.sweeps.table import Row, row_of

# Fewer games do not repay a compilation of their own, nor do larger ones the copying of their state.
_FEWEST_GAMES, _LARGEST_POLICY = 8, 2**14
_COHORT_ENTRIES = 2**20


def read_settings(options: Mapping[str, Any]) -> Settings | None:
    """The arguments of `px.solve`, checked; None if one of them asks for each game to be solved alone."""
    tol, limit = options.get("tol"), options.get("max_iterations")
    Budget(limit, options.get("max_seconds"))
    settings = Settings(
        read_solver(options.get("solver")),
        None if tol is None else read_amount("tol", tol),
        limit,
        read_amount("temperature", options.get("temperature", 0), is_finite=True),
    )
    others = {name for name, value in options.items() if value is not None} - {*Settings._fields, "progress"}
    return None if others else settings


def solve_together(games: Mapping[int, Any], settings: Settings, threads: int) -> Iterator[dict[int, Row]]:
    """The rows of some of the games, as they come. The others are for `px.solve`, which explains any fault."""
    forms: dict[Any, dict[int, Game]] = {}
    for index, game in games.items():
        if isinstance(game, Game) and not isinstance(game, TeamGame):
            try:
                forms.setdefault(form_of(*jax.tree.flatten(game)), {})[index] = game
            except TypeError:  # A static parameter has no hash.
                continue
    for alike in forms.values():
        if len(alike) >= _FEWEST_GAMES:
            yield from _in_float64(_solve_alike(alike, settings, threads))


def _in_float64(steps: Iterator[dict[int, Row]]) -> Iterator[dict[int, Row]]:
    """The context is left at each step, so that it never reaches the caller's code."""
    while True:
        with jax.enable_x64(True):
            rows = next(steps, None)
        if rows is None:
            return
        yield rows


def _solve_alike(alike: dict[int, Game], settings: Settings, threads: int) -> Iterator[dict[int, Row]]:
    indices, games = np.array([*alike]), [*alike.values()]
    try:
        layout = read_layout(games[0])
        entries = (layout.horizon or 0) * sum(p.classes * p.states.size * p.actions.size for p in layout.parts)
        if not 0 < entries <= _LARGEST_POLICY:
            return
        read_problem(games[0], settings.solver.tables)
        stack = LanedStack(ModelClass(games))
        for members, lanes in stack.lanes(_COHORT_ENTRIES // entries, threads):
            first = _problem(games[members[0]], layout, lanes.design(0), settings)
            cohort = Cohort(lanes, len(members), first, settings)
            yield from ({} for _ in cohort.follow())
            yield {int(indices[members[member]]): row for member, row in _ended(cohort, layout)}
            for member in np.flatnonzero(cohort.is_open).tolist():
                problem = _problem(games[members[member]], layout, lanes.design(member), settings)
                yield {int(indices[members[member]]): row for row in _alone(cohort, member, problem)}
    except (ValueError, MemoryError):  # Of which games this is true, `px.solve` will say.
        return


def _problem(game: Game, layout: Layout, design: Any, settings: Settings) -> Problem:
    return Problem(game, layout, design, built(design)).with_temperature(settings.temperature)


def _ended(cohort: Cohort, layout: Layout) -> Iterator[tuple[int, Row]]:
    """The members that have converged by their certificate, or have spent their budget."""
    found, regularised = cohort.certify()
    error = found.exploitability if regularised is None else regularised
    is_converged = error <= cohort.tol
    has_ended = ~cohort.is_open & (cohort.status != Status.FAULT) & np.isfinite(error + found.value)
    for member in np.flatnonzero(has_ended & (is_converged | (cohort.status != Status.CONVERGED))).tolist():
        returns = zip(layout.parts, found.returns, strict=True)
        fields = {
            "value": layout.named(float(part.shares @ each[member]) for part, each in returns),
            "gaps": None if layout.is_plain else by_part(layout, take(found.gaps, member)),
            "exploitability": found.exploitability[member],
            "regularised_exploitability": None if regularised is None else regularised[member],
        }
        status = "converged" if is_converged[member] else "max_iterations"
        yield member, _row(cohort, member, fields, status, cohort.evaluations[member])


def _alone(cohort: Cohort, member: int, problem: Problem) -> Iterator[Row]:
    """The row of a member that goes on through the later stages, unless it meets a fault there."""
    (campaign, budget), solver = cohort.campaign(member, problem), cohort.settings.solver
    campaign.uniform = take(cohort.uniform, member)
    try:
        campaign, fields, is_converged = conclude(campaign, solver, budget)
    except ValueError:
        return
    status = "converged" if is_converged else why_short(campaign, solver, budget, cohort.tol[member])
    kept = {name: fields[name] for name in ("value", "gaps", "exploitability", "regularised_exploitability")}
    yield _row(cohort, member, kept, status, budget.evaluations)


def _row(cohort: Cohort, member: int, fields: dict[str, Any], status: str, evaluations: int) -> Row:
    run = {"converged": status == "converged", "status": status, "iterations": evaluations - 1}
    given = {"temperature": cohort.settings.temperature, "solver": cohort.settings.solver.name}
    return row_of(fields | run | given | {"tol": cohort.tol[member]})
