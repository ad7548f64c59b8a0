"""`px.solve`: run a solver under the driver, and certify the best policy that it found."""

import copy
import dataclasses
from typing import Any, NamedTuple

import jax
import numpy as np

from populax._src.engine.budget import Budget, require_amount
from populax._src.engine.certificate import Certificate, certify, evaluation_fields, overflow
from populax._src.engine.diagnosis import find_fault
from populax._src.engine.driver import Run, Status, begin, drive
from populax._src.engine.given_policy import read_policy
from populax._src.engine.problem import Problem, from_engine, read_problem
from populax._src.engine.progress import Watcher, watching
from populax._src.engine.records import record
from populax._src.engine.result import History, Solution
from populax._src.engine.world import Design, Policy
from populax._src.model.errors import warn
from populax._src.model.game import Game
from populax._src.model.parameters import parameters_of
from populax._src.nash.registry import read_solver
from populax._src.nash.solver import Search, Solver

PATIENCE = 2000
_ADVICE = {
    "max_iterations": "Raise `max_iterations`, or go on with `start=solution`.",
    "max_seconds": "Raise `max_seconds`, or go on with `start=solution`.",
    "interrupted": "Go on with `start=solution`.",
    "stalled": "Try another solver or another `start`; with a budget, a run is never stopped as stalled.",
    "diverged": "The solver's numbers overflowed: use a smaller step.",
    "precision": "The solver's own arithmetic showed convergence, but the float64 certificate does not.",
}


class ConvergenceWarning(UserWarning):
    """A run ended short of its tolerance. Its result is the best policy that it found."""


class _Resume(NamedTuple):
    design: Design
    run: Run


def solve(
    game: Game,
    solver: Solver | str | None = None,
    tol: float | None = None,
    max_seconds: float | None = None,
    max_iterations: int | None = None,
    start: Any = None,
    dtype: Any = "float64",
    progress: Watcher = None,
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
        dtype: "float32" halves the solver's memory. The model and the certificate stay float64.
        progress: True for a bar on stderr, or a function of `px.Progress`. By default a terminal gets a bar.

    Raises:
        ModelError: if the model has a fault, at the start or wherever the run goes.
        MemoryError: if the game is too large for this machine.
    """
    budget = Budget(max_iterations, max_seconds)
    solver, dtype = read_solver(solver), _read_dtype(dtype)
    tol = None if tol is None else require_amount("tol", tol)
    with jax.enable_x64(True), watching(budget, progress, type(game).__name__):
        problem = read_problem(game, tables=solver.tables * dtype.itemsize / 8)
        if problem.layout.horizon is None:
            raise ValueError("px.solve needs a finite horizon. px.evaluate scores a stationary policy.")
        if tol is None:
            tol = _default_tol(certify(problem, read_policy(problem, "uniform")))
        working = problem.with_dtype(dtype)
        with budget.catching_interrupt():
            run = _resumed(start, working.design, solver, tol, budget) or begin(
                Search(working.world, solver),
                read_policy(problem, "uniform" if start is None else start),
                tol,
            )
            if not float(run.loop.best_error) <= tol:
                drive([run], budget, patience=None if budget.is_limited else PATIENCE)
        fields = _certified_best(problem, run)
    converged = fields["exploitability"] <= tol
    history = History(np.concatenate(run.errors), np.concatenate(run.seconds))
    solution = Solution(
        **fields,
        tol=tol,
        converged=converged,
        status="converged" if converged else _why_short(run, budget),
        iterations=len(history) - 1,
        seconds=budget.seconds,
        solver=solver.name,
        settings=record(
            parameters_of(solver)
            | {"dtype": dtype.name, "max_iterations": max_iterations, "max_seconds": max_seconds}
        ),
        history=history,
        _resume=_Resume(working.design, run),
    )
    if not converged:
        warn(
            f"{solution.game} did not converge ({solution.status}): its exploitability is "
            f"{solution.exploitability:.3g} after {solution.iterations} iterations, and tol is {tol:.3g}. "
            + _ADVICE[solution.status],
            ConvergenceWarning,
        )
    return solution


def _read_dtype(dtype: Any) -> np.dtype:
    for choice in (np.dtype("float64"), np.dtype("float32")):
        if dtype is not None and str(getattr(dtype, "__name__", dtype)) == choice.name:
            return choice
    raise ValueError(f'`dtype` is "float64" or "float32", not {dtype!r}.')


def _default_tol(uniform: Certificate) -> float:
    largest = max(abs(uniform.best), abs(uniform.worst))
    return float(max(1e-6 * min(1.0, uniform.best - uniform.worst), 1e-13 * largest))


def _resumed(start: Any, design: Design, solver: Solver, tol: float, budget: Budget) -> Run | None:
    """A copy of the run that made `start`, if it was this solver's on this very game."""
    resume = start._resume if isinstance(start, Solution) else None
    if resume is None or not _are_equal((resume.design, resume.run.task.solver), (design, solver)):
        return None
    if resume.run.status == Status.FAULT or not np.array_equal(from_engine(resume.run.loop.best), start.policy):
        return None
    budget.evaluations = 1  # The start has been evaluated.
    budget.started -= start.seconds
    budget.max_seconds = None if budget.max_seconds is None else budget.max_seconds + start.seconds
    loop = jax.tree.map(copy.copy, resume.run.loop)  # The driver overwrites the arrays that it is given.
    return dataclasses.replace(
        resume.run, loop=loop, tol=tol, errors=[*resume.run.errors], seconds=[*resume.run.seconds]
    )


def _are_equal(first: Any, second: Any) -> bool:
    flat: Any = jax.tree.flatten(first), jax.tree.flatten(second)
    (left, structure), (right, other) = flat
    return structure == other and all(map(np.array_equal, left, right))


def _certified_best(problem: Problem, run: Run) -> dict[str, Any]:
    """Raise the fault that kept the run from converging, if there was one; else certify its best policy."""
    has_best = np.isfinite(run.loop.best_error)
    if run.faulty is not None and not float(run.loop.best_error) <= run.tol:
        is_policy = all(np.isfinite(table).all() for table in run.faulty)
        fault = find_fault(problem, _in_float64(run.faulty)) if is_policy else None
        if fault or not has_best:
            raise fault or overflow(problem)
    policy = _in_float64(run.loop.best)
    return evaluation_fields(problem, policy, certify(problem, policy))


def _in_float64(policy: Any) -> Policy:
    if policy[0].dtype == np.float64:
        return policy
    tables = [np.asarray(table, dtype=np.float64) for table in policy]
    return tuple(table / np.maximum(table.sum(axis=-2, keepdims=True), 0.5) for table in tables)


def _why_short(run: Run, budget: Budget) -> str:
    if float(run.loop.best_error) <= run.tol:
        return "precision"
    return (
        {Status.STALLED: "stalled", Status.FAULT: "diverged"}.get(run.status) or budget.verdict() or "stalled"
    )
