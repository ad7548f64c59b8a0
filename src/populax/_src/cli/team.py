"""`populax team`."""

from typing import Annotated, Any

import typer

from populax._src.cli import common


def team(
    game: common.GameName,
    parameters: common.Parameters = None,
    graphon: common.GraphonName = None,
    network: common.Network = None,
    labels: common.Labels = None,
    agents: Annotated[
        float | None, typer.Option(metavar="N", help="Plan for N agents; by default for infinitely many.")
    ] = None,
    prescriptions: Annotated[
        str, typer.Option(help="randomised, deterministic, or K for probabilities in multiples of 1/K.")
    ] = "randomised",
    method: Annotated[
        str | None, typer.Option(help="For the infinite population: grid or adjoint. By default, by size.")
    ] = None,
    resolution: Annotated[int | None, typer.Option(help="The grid's points are multiples of 1/this.")] = None,
    restarts: Annotated[int, typer.Option(help="Random starts of the adjoint method, after its first.")] = 4,
    seed: common.Seed = 0,
    anarchy: Annotated[
        bool, typer.Option("--anarchy", help="Compare the optimum with an equilibrium: the price of anarchy.")
    ] = False,
    tol: Annotated[float | None, typer.Option(help="The gap to reach; by default 1e-6 or less.")] = None,
    max_iterations: common.MaxIterations = None,
    max_seconds: common.MaxSeconds = None,
    out: common.Out = None,
    progress: common.ShowProgress = None,
    as_json: common.AsJson = False,
) -> None:
    """Plan for agents who cooperate, and print the plan's exact value."""
    with common.importing():
        from populax._src.cli import sources
        from populax._src.teams.solve import solve_team

    shared: dict[str, Any] = {"tol": tol, "max_seconds": max_seconds, "progress": progress}
    planner: dict[str, Any] = {
        "agents": agents,
        "prescriptions": int(prescriptions) if prescriptions.isdecimal() else prescriptions,
        "method": method,
        "resolution": resolution,
        "restarts": restarts,
        "seed": seed,
        "max_iterations": max_iterations,
    }
    with common.reporting(out=out):
        model = sources.read_game(game, parameters, graphon, network, labels)
        if anarchy:
            from populax._src.teams.anarchy import price_of_anarchy

            result: Any = price_of_anarchy(model, **shared, **planner)
        else:
            result = solve_team(model, **shared, **planner)
    common.finish(result, out, as_json=as_json, converged=result.converged)
