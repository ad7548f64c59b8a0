"""`populax simulate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import populax as px
from populax._src.cli import common
from populax._src.cli.values import read_agents, read_value


def simulate(
    game: common.GameName,
    parameters: common.Parameters = None,
    graphon: common.GraphonName = None,
    network: common.Network = None,
    labels: common.Labels = None,
    policy: Annotated[
        str | None,
        typer.Option(
            metavar="FILE|uniform", help="A saved result's policy. By default an equilibrium is solved for."
        ),
    ] = None,
    agents: Annotated[
        str | None,
        typer.Option(metavar="N", help="How many: 1000 by default, 1e9, inf for the limit, or fox=10,hare=90."),
    ] = None,
    runs: Annotated[int | None, typer.Option(help="How many runs: 100 by default, 1000 for the gap.")] = None,
    steps: Annotated[int | None, typer.Option(help="How many decisions. Needed without a horizon.")] = None,
    start: Annotated[
        str | None, typer.Option(metavar="COUNTS", help="The agents in each state at first, such as 990,10.")
    ] = None,
    gap: Annotated[
        bool, typer.Option("--nash-gap", help="Find what one agent gains by deviating, instead.")
    ] = False,
    method: Annotated[
        str | None,
        typer.Option(help="counts or agents; for the gap, exact or estimate. By default, what fits."),
    ] = None,
    seed: common.Seed = 0,
    out: common.Out = None,
    progress: common.ShowProgress = None,
    as_json: common.AsJson = False,
) -> None:
    """Run a policy among N agents, and print their mean return with its standard error."""
    with common.importing():
        from populax._src.cli import sources

        question = getattr(px, "nash_gap" if gap else "simulate")

    with common.reporting(out=out):
        if gap and (steps is not None or start is not None):
            raise ValueError(
                "--nash-gap is for the whole game, from `initial`: it takes no --steps or --start."
            )
        given = {
            "runs": runs,
            "steps": steps,
            "method": method,
            "seed": seed,
            "progress": None if gap else progress,
        }
        given |= {"agents": agents and read_agents(agents), "start": start and read_value(start)}
        options = {name: value for name, value in given.items() if value is not None}
        model = sources.read_game(game, parameters, graphon, network, labels)
        if policy is None and isinstance(model, px.Sampled):
            raise ValueError(
                "A px.Sampled model has no exact solver. Give --policy: a result file, or uniform."
            )
        played = px.solve(model, progress=progress) if policy is None else _read_policy(policy)
        result = question(model, played, **options)
    common.finish(result, out, as_json=as_json, converged=policy is not None or played.converged)


def _read_policy(text: str) -> Any:
    if text.lower() == "uniform":
        return "uniform"
    return common.load(Path(text))
