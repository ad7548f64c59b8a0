"""`populax roads`."""

from pathlib import Path
from typing import Annotated

import typer

from populax._src.cli import common


def roads(
    network: Annotated[
        Path, typer.Argument(help="A TNTP network file, or a CSV file: from, to, capacity, free_flow_time.")
    ],
    trips: Annotated[
        Path, typer.Argument(help="A TNTP trips file, or a CSV file: origin, destination, demand.")
    ],
    gap: Annotated[float, typer.Option(help="The relative gap to reach.")] = 1e-8,
    toll_weight: Annotated[float, typer.Option(help="The cost of a unit of the network's tolls.")] = 0.0,
    distance_weight: Annotated[float, typer.Option(help="The cost of a unit of length.")] = 0.0,
    first_thru_node: Annotated[
        int | None, typer.Option(help="Routes pass no node below this; by default the TNTP file's.")
    ] = None,
    tolls: Annotated[
        Path | None, typer.Option(help="Charge the tolls in this CSV file, such as one that --flows wrote.")
    ] = None,
    optimum: Annotated[bool, typer.Option(help="Find the social optimum and its tolls too.")] = True,
    max_iterations: common.MaxIterations = None,
    max_seconds: common.MaxSeconds = None,
    flows: Annotated[
        Path | None, typer.Option(help="Write each link's flow, cost, optimal flow and toll to this CSV file.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="Save the result to this NetCDF file. A .csv name acts as --flows.")
    ] = None,
    progress: common.ShowProgress = None,
    as_json: common.AsJson = False,
) -> None:
    """Find a road network's equilibrium, optimum, price of anarchy and tolls."""
    with common.importing():
        from populax._src.engine.files import require_writable
        from populax._src.roads.solve import roads

    sheets = [flows] if flows else []
    with common.reporting():
        for path in filter(None, (flows, out)):
            require_writable(path)
        if out is not None and out.suffix.lower() == ".csv":
            sheets, out = [*sheets, out], None
        result = roads(
            network,
            trips,
            gap=gap,
            toll_weight=toll_weight,
            distance_weight=distance_weight,
            first_thru_node=first_thru_node,
            tolls=tolls,
            optimum=optimum,
            max_seconds=max_seconds,
            max_iterations=max_iterations,
            progress=progress,
        )
        for path in sheets:
            result.to_csv(path)
    common.finish(result, out, as_json=as_json, converged=result.converged)
