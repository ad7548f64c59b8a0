"""`px.price_of_anarchy`: what selfishness costs."""

import dataclasses
import warnings
from typing import Any

import jax

from populax._src.engine.budget import Budget
from populax._src.engine.game_result import Solution
from populax._src.engine.problem import Problem, about, read_problem
from populax._src.engine.progress import Watcher
from populax._src.model.errors import ConvergenceWarning, warn
from populax._src.model.game import Game
from populax._src.nash.solve import solve
from populax._src.teams.horizon import cut
from populax._src.teams.limit import TABLES
from populax._src.teams.results import PriceOfAnarchy
from populax._src.teams.solve import solve_team

_EXTRA_DIGITS, _LEAST_POLISH = 1e-7, 200


def price_of_anarchy(
    game: Game,
    tol: float | None = None,
    max_seconds: float | None = None,
    progress: Watcher = None,
    **planner: Any,
) -> PriceOfAnarchy:
    """Compare the infinite population's best flow from `initial` with an equilibrium flow from there.

    An infinite horizon is cut where the rest weighs under 1e-11, so the equilibrium is not the stationary one.
    The true price is that of the worst equilibrium, so this one's is a lower bound.

    Args:
        game: the model.
        tol: for the optimum's gap and the equilibrium's exploitability; by default that of `px.solve_team`.
        max_seconds: the budget of both together.
        progress: True for a bar on stderr, or a function of `px.Progress`. By default a terminal gets a bar.
        planner: other options of `px.solve_team`, such as `restarts`.
    """
    if planner.get("agents") is not None:
        raise ValueError("The price of anarchy is that of the infinite population: leave `agents` out.")
    budget = Budget(max_seconds=max_seconds)
    optimum = solve_team(
        game, tol=tol, max_seconds=max_seconds and max_seconds / 2, progress=progress, **planner
    )
    if optimum.status == "interrupted":
        budget.max_seconds = 0
    with jax.enable_x64(True), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        problem = read_problem(game, tables=TABLES)
        equilibrium = _equilibrium(cut(problem, TABLES), optimum.tol, tol is None, budget, progress)
    if equilibrium.exploitability > optimum.tol:
        warn(
            f"The equilibrium of {optimum.game} did not converge ({equilibrium.status}): its exploitability is "
            f"{equilibrium.exploitability:.3g}, and tol is {optimum.tol:.3g}.",
            ConvergenceWarning,
        )
    best, selfish = optimum.value, equilibrium.mean_value
    return PriceOfAnarchy(
        **about(problem),
        ratio=selfish / best if max(best, selfish) < 0 else best / selfish if min(best, selfish) > 0 else None,
        gap=best - selfish,
        optimum_value=best,
        equilibrium_value=selfish,
        exploitability=equilibrium.exploitability,
        converged=optimum.converged and equilibrium.exploitability <= optimum.tol,
        optimum=optimum,
        equilibrium=equilibrium,
    )


def _equilibrium(problem: Problem, tol: float, polishes: bool, budget: Budget, progress: Watcher) -> Solution:
    """An equilibrium's value can be off by the square root of its exploitability, which polishing lowers."""

    def run(**options: Any) -> Solution:
        seconds = budget.max_seconds and max(budget.seconds_left, 0)
        return solve(problem, max_seconds=seconds, progress=progress, **options)

    first = run(tol=tol)
    if not (polishes and first.converged):
        return first
    last = run(tol=_EXTRA_DIGITS * tol, start=first, max_iterations=max(_LEAST_POLISH, first.iterations))
    is_better = last.exploitability < first.exploitability
    return dataclasses.replace(last, tol=tol, converged=True, status=first.status) if is_better else first
