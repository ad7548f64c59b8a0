"""`populax learn graphon`."""

from typing import Annotated

import typer

from populax._src.cli import common


def graphon(
    game: common.GameName,
    parameters: common.Parameters = None,
    graphon: common.GraphonName = None,
    network: common.Network = None,
    labels: common.Labels = None,
    temperature: Annotated[float, typer.Option(help="The policy is softmax(Q / temperature).")] = 0.1,
    epochs: Annotated[int, typer.Option(help="The number of updates of the field.")] = 200,
    episodes: Annotated[
        int | None, typer.Option(help="Each class's episodes in an epoch (250); with no horizon, steps (2500).")
    ] = None,
    backup: Annotated[str, typer.Option(help="soft, expected, or with no horizon sarsa.")] = "soft",
    seed: common.Seed = 0,
    max_seconds: common.MaxSeconds = None,
    checkpoint: common.Checkpoint = None,
    out: common.Out = None,
    progress: common.ShowProgress = None,
    as_json: common.AsJson = False,
) -> None:
    """Learn an equilibrium online from samples, on a graphon or off one, and print how good it is."""
    with common.importing():
        from populax._src.cli import sources
        from populax._src.online import learn

    with common.reporting(out=out):
        learned = learn.graphon(
            sources.read_game(game, parameters, graphon, network, labels),
            temperature=temperature,
            epochs=epochs,
            episodes=episodes,
            backup=backup,
            seed=seed,
            max_seconds=max_seconds,
            progress=progress,
            checkpoint=checkpoint,
        )
    common.finish(learned, out, as_json=as_json, converged=learned.status == "finished")
