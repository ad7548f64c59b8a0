"""`populax learn contest`."""

from typing import Annotated, Any

import typer

from populax._src.cli import common
from populax._src.cli.contest import Agents, read_sizes, read_team
from populax._src.cli.values import read_assignments


def contest(
    game: common.GameName,
    parameters: common.Parameters = None,
    method: Annotated[
        str, typer.Option(help="gradient, which differentiates the model; mf-mappo or ddpg.")
    ] = "gradient",
    options: common.MethodOptions = None,
    agents: Agents = None,
    blue: Annotated[
        str | None, typer.Option(metavar="FILE|uniform", help="Freeze Blue at this policy.")
    ] = None,
    red: Annotated[str | None, typer.Option(metavar="FILE|uniform", help="Freeze Red at this policy.")] = None,
    starts: Annotated[
        str | None,
        typer.Option(metavar="initial", help="Train from the game's own start, not from drawn ones."),
    ] = None,
    iterations: Annotated[int | None, typer.Option(help="The length of the training, in updates.")] = None,
    max_seconds: common.MaxSeconds = None,
    seed: common.Seed = 0,
    checkpoint: common.Checkpoint = None,
    out: common.Out = None,
    progress: common.ShowProgress = None,
    as_json: common.AsJson = False,
) -> None:
    """Train the two teams of a contest, and print the gap of the best pair."""
    with common.importing():
        from populax._src.cli import sources
        from populax._src.team_games.learn import team_game

    with common.reporting(out=out):
        model: Any = sources.read_game(game, parameters)
        learned = team_game(
            model,
            method,
            agents=read_sizes(agents),
            blue=read_team(model, "blue", blue),
            red=read_team(model, "red", red),
            starts=starts,
            iterations=iterations,
            options=read_assignments(options),
            seed=seed,
            max_seconds=max_seconds,
            progress=progress,
            checkpoint=checkpoint,
        )
    common.finish(learned, out, as_json=as_json, converged=learned.status == "finished")
