"""`populax learn team`."""

from typing import Annotated

import typer

from populax._src.cli import common
from populax._src.cli.values import read_assignments


def team(
    game: common.GameName,
    parameters: common.Parameters = None,
    agents: Annotated[int, typer.Option(help="The size of the team that is trained.")] = 100,
    method: Annotated[str, typer.Option(help="ppo, trpo or naf.")] = "ppo",
    options: common.MethodOptions = None,
    iterations: Annotated[int, typer.Option(help="The length of the training, in batches of episodes.")] = 200,
    episodes: Annotated[int | None, typer.Option(help="The episodes in a batch.")] = None,
    steps: Annotated[int | None, typer.Option(help="Cut an episode that has no horizon here.")] = None,
    max_seconds: common.MaxSeconds = None,
    seed: common.Seed = 0,
    checkpoint: common.Checkpoint = None,
    out: common.Out = None,
    progress: common.ShowProgress = None,
    as_json: common.AsJson = False,
) -> None:
    """Learn a cooperating team's policy from simulated episodes, and print its value."""
    with common.importing():
        from populax._src.cli import sources
        from populax._src.teams.learning.team import team

    with common.reporting(out=out):
        learned = team(
            sources.read_game(game, parameters),
            agents,
            method,
            iterations=iterations,
            episodes=episodes,
            steps=steps,
            options=read_assignments(options),
            seed=seed,
            max_seconds=max_seconds,
            progress=progress,
            checkpoint=checkpoint,
        )
    common.finish(learned, out, as_json=as_json, converged=learned.status == "finished")
