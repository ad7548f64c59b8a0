"""`populax learn independent`."""

from typing import Annotated

import typer

from populax._src.cli import common


def independent(
    game: common.GameName,
    parameters: common.Parameters = None,
    agents: Annotated[int, typer.Option(help="The number of players.")] = 20,
    observe: Annotated[
        str | None,
        typer.Option(
            help="local, mean-field, global or 'STATE>=SHARE'; by default the game's channel, or local."
        ),
    ] = None,
    trials: Annotated[int, typer.Option(help="Repetitions of the whole experiment.")] = 250,
    phases: Annotated[int, typer.Option(help="Players may revise their tables between phases.")] = 20,
    steps: Annotated[int, typer.Option(help="The length of a phase.")] = 25_000,
    epsilon: Annotated[float, typer.Option(help="The gap that a player puts up with, in reward units.")] = 5.0,
    tolerance: Annotated[
        float | None, typer.Option(help="What it allows for its estimator's error: 1.5 if naive, and else 0.")
    ] = None,
    redraw: Annotated[float, typer.Option(help="The chance that an unsatisfied player draws a table.")] = 0.25,
    fallback: Annotated[str, typer.Option(help="What it does otherwise: greedy or keep.")] = "greedy",
    estimator: Annotated[str, typer.Option(help="naive, plug-in or exact.")] = "naive",
    seed: common.Seed = 0,
    max_seconds: common.MaxSeconds = None,
    checkpoint: common.Checkpoint = None,
    out: common.Out = None,
    progress: common.ShowProgress = None,
    as_json: common.AsJson = False,
) -> None:
    """Let N players learn from their own observations, and print how often all end satisfied."""
    with common.importing():
        from populax._src.cli import sources
        from populax._src.independent import learn

    with common.reporting(out=out):
        learned = learn.independent(
            sources.read_game(game, parameters, None, None, None),
            agents,
            observe,
            trials,
            phases=phases,
            steps=steps,
            epsilon=epsilon,
            tolerance=tolerance,
            redraw=redraw,
            fallback=fallback,
            estimator=estimator,
            seed=seed,
            max_seconds=max_seconds,
            progress=progress,
            checkpoint=checkpoint,
        )
    common.finish(learned, out, as_json=as_json, converged=learned.status == "finished")
