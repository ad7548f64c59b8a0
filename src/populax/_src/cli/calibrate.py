"""`populax calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from populax._src.cli import common
from populax._src.cli.design import Bounds, Over, Temperature, read_levers


def calibrate(
    game: common.GameName,
    observed: Annotated[
        Path,
        typer.Argument(help="A table with the column `time` and one for each observed state; or a saved run."),
    ],
    over: Over,
    bounds: Bounds = None,
    agents: Annotated[
        int | None, typer.Option(help="The size of the population; by default the largest full count.")
    ] = None,
    parameters: common.Parameters = None,
    graphon: common.GraphonName = None,
    network: common.Network = None,
    labels: common.Labels = None,
    temperature: Temperature = 0.0,
    max_iterations: common.MaxIterations = None,
    max_seconds: common.MaxSeconds = None,
    out: common.Out = None,
    progress: common.ShowProgress = None,
    as_json: common.AsJson = False,
) -> None:
    """Fit parameters to observed counts or shares, with standard errors."""
    with common.importing():
        from populax._src.cli import sources
        from populax._src.inverse.calibrate import calibrate

    data = common.load(observed) if observed.suffix == ".nc" else observed
    with common.reporting(out=out):
        model, limits = (
            sources.read_game(game, parameters, graphon, network, labels),
            (max_seconds, max_iterations),
        )
        result = calibrate(model, data, *read_levers(over, bounds), agents, temperature, *limits, progress)
    common.finish(result, out, as_json=as_json, converged=result.converged)
