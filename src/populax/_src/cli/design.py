"""`populax design`, and the options that `populax calibrate` shares with it."""

from pathlib import Path
from typing import Annotated, Any

import typer

import populax as px
from populax._src.cli import common
from populax._src.cli.values import read_assignments, read_axes

Over = Annotated[
    list[str], typer.Option("--over", metavar="NAME", help="A parameter to move. Repeat it, or use commas.")
]
Bounds = Annotated[
    list[str] | None,
    typer.Option(
        "--bounds", metavar="NAME=LOW,HIGH", help="Limit a parameter; an end may be None. Repeatable."
    ),
]
Temperature = Annotated[float, typer.Option(help="Agents play the entropy-regularised equilibrium.")]


def design(
    game: common.GameName,
    objective: Annotated[
        str,
        typer.Option(
            help="A function of (game, solution) to maximise: NAME in the game's file, FILE.py:NAME, or value."
        ),
    ],
    over: Over,
    bounds: Bounds = None,
    parameters: common.Parameters = None,
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=A,B,...", help="Design against the worst of these values. Repeatable."),
    ] = None,
    graphon: common.GraphonName = None,
    network: common.Network = None,
    labels: common.Labels = None,
    temperature: Temperature = 0.0,
    starts: Annotated[int, typer.Option(help="How many starts look for other equilibria at the answer.")] = 8,
    max_iterations: common.MaxIterations = None,
    max_seconds: common.MaxSeconds = None,
    out: common.Out = None,
    progress: common.ShowProgress = None,
    as_json: common.AsJson = False,
) -> None:
    """Find the tolls, taxes or subsidies whose equilibrium is best."""
    with common.importing():
        from populax._src.cli import sources
        from populax._src.inverse.design import design

    with common.reporting(out=out):
        model: Any = sources.read_game(game, parameters, graphon, network, labels)
        model = px.ModelClass.grid(model, **read_axes(vary)) if vary else model
        goal, (names, pairs) = _read_objective(objective, game), read_levers(over, bounds)
        result = design(model, goal, names, pairs, temperature, starts, max_seconds, max_iterations, progress)
    common.finish(result, out, as_json=as_json, converged=result.converged)


def read_levers(over: list[str], bounds: list[str] | None) -> tuple[list[str], dict[str, Any]]:
    """The names of --over, and the pairs of --bounds, which may also be written LOW:HIGH."""

    names = [name.strip().replace("-", "_") for listed in over for name in listed.split(",")]
    return names, read_assignments([pair.replace(":", ",") for pair in bounds or []])


def _read_objective(source: str, game: str) -> Any:
    from populax._src.cli.sources import import_file

    if source == "value":
        return lambda game, solution: solution.mean_value
    file, _, name = source.rpartition(":")
    if not (file := file or (game if game.endswith(".py") else game.rpartition(":")[0])):
        raise ValueError(f"For a catalogue game, --objective is FILE.py:NAME or `value`, not {source!r}.")
    if not callable(found := getattr(import_file(Path(file).expanduser()), name, None)):
        raise px.ModelError(f"{file} has no function {name!r}. Write it as `def {name}(game, solution):`.")
    return found
