"""`px.solve`: run a solver under the driver, and certify the best policy that it found."""

import os
from typing import Any

import jax
import numpy as np

from populax._src.engine.arguments import read_amount
from populax._src.engine.budget import Budget
from populax._src.engine.game_result import Solution
from populax._src.engine.journal import checkpointing
from populax._src.engine.memory import require_memory
from populax._src.engine.problem import Problem, from_engine, read_problem
from populax._src.engine.progress import Watcher, watching
from populax._src.engine.records import record
from populax._src.model.errors import ConvergenceWarning, warn
from populax._src.model.game import Game
from populax._src.model.parameters import parameters_of
from populax._src.model.team_game import TeamGame
from populax._src.nash.automatic import Automatic
from populax._src.nash.campaign import Campaign
from populax._src.nash.conclusion import conclude, default_tol, in_float64, why_short
from populax._src.nash.registry import read_solver
from populax._src.nash.solver import Solver

_ADVICE = {
    "max_iterations": "Raise `max_iterations`, or go on with `start=solution`.",
    "max_seconds": "Raise `max_seconds`, or go on with `start=solution`.",
    "interrupted": "Go on with `start=solution`.",
    "stalled": "With `max_seconds` it keeps trying. Or try another `start`, or a `temperature`.",
    "diverged": "The solver's numbers overflowed: use a smaller step.",
    "precision": "The solver's own arithmetic showed convergence, but the float64 certificate does not.",
}


def solve(
    game: Game | Problem,
    solver: Solver | Automatic | str | None = None,
    tol: float | None = None,
    max_seconds: float | None = None,
    max_iterations: int | None = None,
    start: Any = None,
    temperature: float = 0,
    dtype: Any = "float64",
    progress: Watcher = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> Solution:
    """Find a policy that no single agent can profitably leave: a mean-field Nash equilibrium.

    The result is the best policy seen, with its exploitability computed again in float64. A run that
    ends short of `tol` returns it with `converged=False`, and warns.

    Args:
        game: the model.
        solver: one of `px.solvers`, or its name. The default needs no tuning.
        tol: the exploitability to reach, in reward units. By default 1e-6 times the smaller of 1 and the
            game's range (the best minus the worst return against the uniform policy's flow), but no less
            than 1e-13 times the larger of those two returns in size.
        max_seconds, max_iterations: the budget. With neither, a run ends when it has stalled.
        start: a policy, by default the uniform one. A `Solution` of the same game and solver is
            continued exactly, as if that run had not stopped.
        temperature: above 0, agents are also paid this times the entropy of each choice. Convergence is
            then judged by `regularised_exploitability`; `value` and `exploitability` remain the plain ones.
        dtype: "float32" halves the solver's memory. The model, the certificate, Newton paths and
            stationary games stay float64.
        progress: True for a bar on stderr, or a function of `px.Progress`. By default a terminal gets a bar.
        checkpoint: a file in which the run keeps its state. The same call goes on from it, to the same end.

    Raises:
        ModelError: if the model has a fault, at the start or wherever the run goes.
        MemoryError: if the game is too large for this machine.
    """
    if isinstance(game, TeamGame):
        raise ValueError(
            "A px.TeamGame is played by two whole teams. Use px.solve_team_game or px.learn.team_game."
        )
    budget = Budget(max_iterations, max_seconds)
    solver, dtype = read_solver(solver), _read_dtype(dtype)
    tol = None if tol is None else read_amount("tol", tol)
    temperature = read_amount("temperature", temperature, is_finite=True)
    settings = parameters_of(solver) | {
        "dtype": dtype.name,
        "max_iterations": max_iterations,
        "max_seconds": max_seconds,
    }
    with jax.enable_x64(True), watching(budget, progress, "Solving"):
        problem = game if isinstance(game, Problem) else read_problem(game, solver.tables * dtype.itemsize / 8)
        problem = problem.with_temperature(temperature)
        if problem.layout.horizon is None:
            size = problem.layout.size
            blocks = sum(part.classes * part.states.size**2 for part in problem.layout.parts)
            what = f"{problem.layout.name}, a stationary game of {size:,} states,"
            require_memory(64 * blocks, what, "Use fewer states, or a finite horizon.")
        campaign = Campaign(problem, problem.with_dtype(dtype) if problem.layout.horizon else problem, start)
        tol = campaign.tol = _default_tol(campaign) if tol is None else tol
        if checkpoint is None:
            campaign = _continued(start, campaign, solver, budget) or campaign
        identity = {} if checkpoint is None else _identity(campaign, solver, budget)
        with checkpointing(budget, checkpoint, "solve", problem, **identity):
            campaign, fields, converged = conclude(campaign, solver, budget)
    error = fields["regularised_exploitability" if temperature else "exploitability"]
    history = campaign.history
    solution = Solution(
        **fields,
        temperature=temperature,
        tol=tol,
        converged=converged,
        status="converged" if converged else why_short(campaign, solver, budget, tol),
        iterations=len(history) - 1,
        seconds=budget.seconds,
        solver=solver.name,
        settings=record(settings),
        history=history,
        _resume=(campaign, solver),
    )
    if not converged:
        drift = "" if solution.stationarity is None else f" Its stationarity is {solution.stationarity:.3g}."
        warn(
            f"{solution.game} did not converge ({solution.status}): its exploitability is {error:.3g} after "
            f"{solution.iterations} iterations, and tol is {solution.tol:.3g}.{drift} "
            + _ADVICE[solution.status],
            ConvergenceWarning,
        )
    return solution


def _identity(campaign: Campaign, solver: Solver | Automatic, budget: Budget) -> dict[str, Any]:
    """What a run's path depends on. The size of a limit does not, but whether there is one does."""
    # What a callback computes is not in the traced program, so such a model is known by a value of it.
    opaque = {} if campaign.can_differentiate else {"model's value": float(f"{campaign.uniform.value:.9g}")}
    return opaque | {
        "solver": (solver.name, parameters_of(solver)),
        "tol": float(f"{campaign.tol:.9g}"),
        "temperature": campaign.problem.temperature,
        "dtype": str(np.dtype(campaign.working.design.dtype)),
        "start": None if campaign.given_start is None else campaign.start().policy,
        "kind of budget": budget.is_limited,
    }


def _read_dtype(dtype: Any) -> np.dtype:
    for choice in (np.dtype("float64"), np.dtype("float32")):
        if dtype is not None and str(getattr(dtype, "__name__", dtype)) == choice.name:
            return choice
    raise ValueError(f'`dtype` is "float64" or "float32", not {dtype!r}.')


def _default_tol(campaign: Campaign) -> float:
    returns = campaign.uniform
    if returns.best == returns.worst == 0 and campaign.given_start is not None:  # As in a symmetric game.
        returns = campaign.certify(campaign.start(), with_range=True)
    return float(default_tol(returns))


def _continued(start: Any, fresh: Campaign, solver: Any, budget: Budget) -> Campaign | None:
    """The campaign that made `start`, if it was this solver's on this very game, and can go on."""
    if not isinstance(start, Solution) or start._resume is None or start.status in ("stalled", "diverged"):
        return None
    old, old_solver = start._resume
    before, now = ((each.working.design, each.problem.world.temperature) for each in (old, fresh))
    if not _are_equal((before, old_solver), (now, solver)):
        return None
    if not _are_equal(from_engine(old.problem.layout, in_float64(old.best).policy), start.policy):
        return None  # The caller has changed the policy in place.
    budget.continue_from(start.seconds)
    return old.resumed(fresh.tol)


def _are_equal(first: Any, second: Any) -> bool:
    flat: Any = jax.tree.flatten(first), jax.tree.flatten(second)
    (left, structure), (right, other) = flat
    return structure == other and all(map(np.array_equal, left, right))
