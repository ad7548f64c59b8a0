"""`px.sweep`: one call at every combination of some parameters."""

import contextlib
import os
import warnings
from collections.abc import Callable, Generator, Mapping
from typing import Any

import numpy as np
import psutil
import xarray

from populax._src.engine.budget import Budget
from populax._src.engine.checkpoints import Checkpoint
from populax._src.engine.progress import Watcher, watching
from populax._src.engine.records import record
from populax._src.model.errors import ConvergenceWarning, warn
from populax._src.nash.solve import solve
from populax._src.sweeps.job import Job
from populax._src.sweeps.plan import Plan
from populax._src.sweeps.results import Sweep
from populax._src.sweeps.table import FAILURE, Row, Table
from populax._src.sweeps.workers import read_executor, rows_from

# Memory holds one block's games. Workers get smaller blocks, so that there are enough to share.
_LARGEST_BLOCK, _SMALLEST_BATCH, _BLOCKS_TO_SHARE = 1024, 32, 256


def sweep(
    game: Any,
    over: Mapping[str, Any],
    *,
    run: Callable[..., Any] = solve,
    executor: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Watcher = None,
    **options: Any,
) -> xarray.Dataset:
    """Call `run(game, **options)` at every combination of the values in `over`, and collect the scalars.

    The dataset has a dimension for each name, and a variable for each scalar field of the results. A point
    that raises an error has it in `failure`, and NaN for its numbers; the others go on. With `px.solve`, small
    games that differ only in traced parameters run in batches, to the certificates that each would get alone.

    Args:
        game: a game, its class, or a function of the parameters that returns a game.
        over: the values of each parameter of the game, or argument of `run` such as `seed`. A name that both
            have is given as "game.seed" or "run.seed". There may be 10^7 points.
        run: a function of a game that returns a populax result, a number or a dict of numbers.
        executor: a `concurrent.futures.Executor` or a Dask client. Workers need populax, but not your files.
        checkpoint: a file for the points that are done. The same call goes on from it, to the same dataset.
        progress: True for a bar on stderr, or a function of `px.Progress`, whose `iterations` are the points
            done. By default a terminal gets a bar.
        **options: arguments of `run` for every point, such as `tol`.
    """
    return run_sweep(Job(game, run, options), over, executor, checkpoint, progress).to_xarray()


def run_sweep(job: Job, over: Any, executor: Any, checkpoint: Any, progress: Watcher) -> Sweep:
    """`sweep`, as a result."""
    if not callable(job.run):
        raise ValueError(f"`run` is a function of a game, such as px.solve_team, not {job.run!r}.")
    plan, executor = Plan(job, over), None if executor is None else read_executor(executor)
    file = None if checkpoint is None else _checkpoint(checkpoint, plan)
    table = Table(plan.size, file.saved if file else {})
    budget = Budget(plan.size, evaluations=1 + int(table.is_done.sum()))
    with (
        watching(budget, progress, "Sweeping", measure="points left"),
        budget.catching_interrupt(),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        contextlib.closing(_rows(plan, ~table.is_done, executor)) as steps,
    ):
        for rows in steps:
            for index, row in rows.items():
                table.put(index, row)
            if file and table.has_changed:
                file.write_if_due(table.arrays)
            budget.spend(len(rows), budget.evaluations_left - len(rows), 0)
            if budget.is_interrupted:
                break
    if file:
        file.write(table.arrays())
    _warn_of_shortfall(result := _result(plan, table))
    return result


def _checkpoint(path: Any, plan: Plan) -> Checkpoint:
    from populax._src.sweeps.identity import identity_of

    return Checkpoint(path, identity_of(plan))


def _rows(plan: Plan, is_left: np.ndarray, executor: Any) -> Generator[dict[int, Row], None, None]:
    if executor is None:
        process = psutil.Process()
        cores = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1
        for block in plan.blocks(is_left, _LARGEST_BLOCK):
            yield from plan.job.rows(block, threads=cores)
    else:
        least = _SMALLEST_BATCH if plan.job.run is solve and plan.size >= 2 * _SMALLEST_BATCH else 1
        size = int(np.clip(plan.size // _BLOCKS_TO_SHARE, least, _LARGEST_BLOCK))
        yield from rows_from(executor, plan.job, plan.blocks(is_left, size))


def _result(plan: Plan, table: Table) -> Sweep:
    """A field that has an axis's name is left out if it only repeats it, and is otherwise renamed."""
    job, variables = plan.job, {}
    places = dict(zip(plan.labels, np.ix_(*map(np.arange, plan.shape)), strict=True))
    columns = {name: column.reshape(plan.shape) for name, column in table.variables().items()}
    for name, column in columns.items():
        if name not in plan.labels:
            variables[name] = column
        elif not np.all((column == plan.labels[name][places[name]]) | (columns[FAILURE] != "")):
            variables[f"result.{name}"] = column
    name = getattr(job.source, "func", job.source)
    run = getattr(job.run, "func", job.run)
    return Sweep(
        game=name if isinstance(name, str) else getattr(name, "__name__", type(name).__name__),
        run=getattr(run, "__name__", type(run).__name__),
        settings=record(dict(job.options)),
        axes=plan.labels,
        variables=variables,
    )


def _warn_of_shortfall(result: Sweep) -> None:
    parts = [f"{result.unconverged:,} did not converge (see `status`)."] * bool(result.unconverged)
    if result.failed:
        failures = result.variables[FAILURE]
        first = np.unravel_index(np.argmax(failures != ""), failures.shape)
        place = ", ".join(
            f"{name}={axis[k]}" for (name, axis), k in zip(result.axes.items(), first, strict=True)
        )
        parts.append(f"{result.failed:,} failed (see `failure`). The first, at {place}: {failures[first]}")
    if parts:
        warn(f"Of the sweep's {result.points:,} points, {' '.join(parts)}", ConvergenceWarning)
