"""`populax sweep`."""

import contextlib
import functools
import importlib.util
import inspect
import multiprocessing
import operator
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

import populax as px
from populax._src.cli import common
from populax._src.cli.values import read_assignments, read_axes

_ROWS_SHOWN, _CONNECTING_SECONDS = 20, 10


def sweep(
    game: common.GameName,
    over: Annotated[
        list[str],
        typer.Option(metavar="NAME=VALUES", help="An axis: 0.1,0.2,0.5, or FIRST:LAST:COUNT. Repeatable."),
    ],
    parameters: common.Parameters = None,
    graphon: common.GraphonName = None,
    network: common.Network = None,
    labels: common.Labels = None,
    run: Annotated[str, typer.Option(help="solve, solve_team, learn.team, ... or FILE.py:NAME.")] = "solve",
    arguments: Annotated[
        list[str] | None,
        typer.Option("--with", metavar="NAME=VALUE", help="An argument of that call, such as agents=20."),
    ] = None,
    solver: Annotated[str | None, typer.Option(help="Short for --with solver=NAME.")] = None,
    tol: Annotated[float | None, typer.Option(help="Short for --with tol=NUMBER.")] = None,
    max_iterations: Annotated[int | None, typer.Option(help="The limit for each point.")] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Use this many processes here.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Use the running Dask cluster at this address.")
    ] = None,
    checkpoint: common.Checkpoint = None,
    out: Annotated[Path | None, typer.Option(help="Save the dataset as NetCDF, or as NAME.csv.")] = None,
    progress: common.ShowProgress = None,
    as_json: common.AsJson = False,
) -> None:
    """Solve a game, or run another call, at every combination of some parameters."""
    with common.importing():
        from populax._src.cli import sources
        from populax._src.sweeps.job import Job
        from populax._src.sweeps.sweep import run_sweep

    with common.reporting(out=out):
        axes, short = read_axes(over), {"solver": solver, "tol": tol, "max_iterations": max_iterations}
        options = read_assignments(arguments)
        options |= {name: value for name, value in short.items() if value is not None}
        fixed = read_assignments(parameters)
        for name in fixed.keys() & axes:
            raise ValueError(f"`{name}` is in both --set and --over.")
        if (graphon, network, labels) == (None, None, None):
            source = _read_source(game, fixed)
        else:
            source = sources.read_game(game, parameters, graphon, network, labels)
        job = Job(source, _read_run(run), options)
        with _executor(workers, scheduler) as executor:
            result = run_sweep(job, axes, executor, checkpoint, progress)
    _end(result, out, as_json)


def _end(result: Any, out: Path | None, as_json: bool) -> None:
    """With no file to go to, the points are printed: all as JSON, and otherwise the first and the last."""
    import pandas

    from populax._src.engine.summary import printable
    from populax._src.sweeps.results import ListedSweep

    if out is None and as_json:
        result = ListedSweep(**vars(result))
    elif out is None:
        table = pandas.DataFrame(result.columns()).drop(columns=["failure", "solver"], errors="ignore")
        print(printable(table.to_string(index=False, max_rows=_ROWS_SHOWN)))
    try:
        common.finish(result, out, as_json=as_json, converged=result.converged)
    except typer.Exit as ending:
        ending.exit_code = common.FAULT if result.failed else ending.exit_code
        raise


def _read_source(game: str, values: dict[str, Any]) -> Any:
    """A class or a function is called for each point, since it may need the parameters that are swept."""
    from populax._src.cli.sources import find_game, make_game

    found = find_game(game)
    is_maker = callable(found) and values.keys() <= inspect.signature(found).parameters.keys()
    return functools.partial(found, **values) if is_maker else make_game(game, values)


def _read_run(name: str) -> Any:
    from populax._src.cli.sources import find_game
    from populax._src.model.parameters import require_known

    if ".py:" in name:
        return find_game(name)
    calls = [each for each in dir(px) if each.islower()] + [f"learn.{each}" for each in dir(px.learn)]
    require_known([name := name.replace("-", "_")], calls, "call")
    return operator.attrgetter(name)(px)


@contextlib.contextmanager
def _executor(workers: int | None, scheduler: str | None) -> Iterator[Any]:
    from concurrent.futures import ProcessPoolExecutor

    if scheduler is None:
        context = multiprocessing.get_context("spawn")
        with ProcessPoolExecutor(workers, context) if workers else contextlib.nullcontext() as pool:
            yield pool
        return
    if workers:
        raise ValueError("Give --workers or --scheduler, not both.")
    if not re.fullmatch(r"(\w+://)?\S+:\d+", scheduler):
        raise ValueError(f"--scheduler is an address, such as tcp://127.0.0.1:8786, not {scheduler!r}.")
    if importlib.util.find_spec("distributed") is None:
        raise ValueError("--scheduler needs Dask. Install it with: pip install 'populax[dask]'")
    from distributed import Client

    from populax._src.model.errors import warn

    try:
        client = Client(scheduler, timeout=_CONNECTING_SECONDS, set_as_default=False)
    except OSError as error:
        raise OSError(f"No Dask scheduler answers at {scheduler}: {error}") from error
    with client:
        if not client.nthreads():
            warn(f"The cluster at {scheduler} has no workers yet. Waiting for one.", UserWarning)
        yield client
