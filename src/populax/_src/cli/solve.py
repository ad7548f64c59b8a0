"""`populax solve`."""

from pathlib import Path
from typing import Annotated

import typer

from populax._src.cli import common
from populax._src.cli.values import read_assignments


def solve(
    game: common.GameName,
    parameters: common.Parameters = None,
    graphon: common.GraphonName = None,
    network: common.Network = None,
    labels: common.Labels = None,
    solver: Annotated[
        str | None, typer.Option(help="mirror-descent, fictitious-play, ... The default needs no tuning.")
    ] = None,
    options: Annotated[
        list[str] | None,
        typer.Option("--option", metavar="NAME=VALUE", help="Set an option of the solver, such as step=0.1."),
    ] = None,
    tol: Annotated[
        float | None, typer.Option(help="The exploitability to reach; by default 1e-6 or less.")
    ] = None,
    max_iterations: common.MaxIterations = None,
    max_seconds: common.MaxSeconds = None,
    start: Annotated[Path | None, typer.Option(help="Start from the policy in this result file.")] = None,
    temperature: Annotated[float, typer.Option(help="Find the entropy-regularised equilibrium.")] = 0.0,
    dtype: Annotated[str, typer.Option(help="The solver's arithmetic: float64 or float32.")] = "float64",
    checkpoint: common.Checkpoint = None,
    out: common.Out = None,
    progress: common.ShowProgress = None,
    as_json: common.AsJson = False,
) -> None:
    """Find an equilibrium, and print its certificate."""
    with common.importing():
        from populax._src.cli import sources
        from populax._src.nash.registry import make_solver
        from populax._src.nash.solve import solve

    with common.reporting(out=out):
        first = None if start is None else common.load(start)
        method = make_solver(solver, **read_assignments(options))
        model = sources.read_game(game, parameters, graphon, network, labels)
        solution = solve(
            model, method, tol, max_seconds, max_iterations, first, temperature, dtype, progress, checkpoint
        )
    common.finish(solution, out, as_json=as_json, converged=solution.converged)
