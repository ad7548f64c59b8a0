"""`populax learn eliminate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import populax as px
from populax._src.cli import common
from populax._src.cli.values import read_assignments, read_axes

_Assignments = list[str] | None


def eliminate(
    models: Annotated[
        str,
        typer.Argument(
            help="A game, with --grid; FILE.py:NAME, which gives a px.ModelClass; or an example class: "
            "bump, infection, linear-style or shift."
        ),
    ],
    parameters: common.Parameters = None,
    grid: Annotated[
        _Assignments,
        typer.Option(metavar="NAME=VALUES", help="An axis, as 0.5,0.6,0.7 or as FIRST:LAST:COUNT. Repeatable."),
    ] = None,
    truth: Annotated[
        _Assignments,
        typer.Option(
            metavar="NAME=VALUE", help="Sample the game with these values, or the model with this index."
        ),
    ] = None,
    oracle: Annotated[
        str | None, typer.Option(metavar="FILE.py:NAME", help="Sample this game, or call this function.")
    ] = None,
    log: Annotated[Path | None, typer.Option(help="A CSV file of episode, time, state and action.")] = None,
    policy: Annotated[
        str | None, typer.Option(help='What the population played in the log: "uniform", or a result file.')
    ] = None,
    tol: Annotated[float, typer.Option(help="The exploitability to certify.")] = 1e-3,
    confidence: Annotated[float, typer.Option(help="The probability that the certificate holds.")] = 0.999,
    max_queries: Annotated[int, typer.Option(help="Draw at most this many trajectories.")] = 10**7,
    max_seconds: common.MaxSeconds = None,
    reward_noise: Annotated[
        float | None, typer.Option(help="The noise on observed rewards; by default it is estimated.")
    ] = None,
    exact: Annotated[bool, typer.Option("--exact", help="Use the bridge policy, for a tiny class.")] = False,
    resolution: Annotated[int, typer.Option(help="With --exact, the steps of the grid of policies.")] = 200,
    seed: common.Seed = 0,
    out: common.Out = None,
    progress: common.ShowProgress = None,
    as_json: common.AsJson = False,
) -> None:
    """Certify an equilibrium from few trajectories, by ruling out candidate models."""
    with common.importing():
        from populax._src.cli import sources
        from populax._src.elimination.eliminate import eliminate
        from populax._src.elimination.exact import eliminate_exactly

    with common.reporting(out=out):
        if (truth and oracle) or not (truth or oracle or log):
            raise ValueError(
                "Say where trajectories come from: --truth or --oracle, or --log, or one with a log."
            )
        if exact and (log or reward_noise):
            raise ValueError("--exact takes neither --log nor --reward-noise.")
        candidates = _read_models(models, read_assignments(parameters), read_axes(grid))
        source = _read_truth(candidates, truth) if truth else oracle and sources.find_game(oracle)
        source = sources.make_game(oracle, {}) if oracle and isinstance(source, type) else source
        shared: Any = {"max_queries": max_queries, "max_seconds": max_seconds, "progress": progress}
        if exact:
            result = eliminate_exactly(
                candidates, source, tol, confidence, seed, resolution=resolution, **shared
            )
        else:
            played = policy if policy in (None, "uniform") else common.load(Path(str(policy)))
            options = {"log": log, "policy": played, "reward_noise": reward_noise} | shared
            result = eliminate(candidates, source, tol, confidence, seed, **options)
    common.finish(result, out, as_json=as_json, converged=result.status == "certified")


def _read_models(source: str, parameters: dict[str, Any], axes: dict[str, Any]) -> Any:
    from populax._src.cli import sources
    from populax._src.games.model_classes import CLASSES
    from populax._src.model.parameters import require_known, with_parameters

    if axes:
        game = sources.make_game(source, parameters)
        return px.ModelClass.grid(game, **axes)
    is_file = ".py" in source
    if not is_file and source not in px.games.names():
        require_known([source], CLASSES, "model class")
    found = sources.find_game(source) if is_file else CLASSES.get(source)
    found = with_parameters(found, parameters) if callable(found) else found
    if not isinstance(found, px.ModelClass | list | tuple):
        raise ValueError(f"{source} is not a class of models. Make one of it with --grid NAME=VALUES.")
    return found if isinstance(found, px.ModelClass) else px.ModelClass(found)


def _read_truth(models: Any, words: list[str]) -> Any:
    from populax._src.model.parameters import with_parameters

    if len(words) == 1 and words[0].isdecimal():
        if int(words[0]) >= len(models):
            raise ValueError(f"--truth {words[0]} is no model: they are numbered 0 to {len(models) - 1}.")
        return models[int(words[0])]
    values = read_assignments(words)
    for name in [name for name, own in models.parameters.items() if name not in values and len({*own}) > 1][:1]:
        raise ValueError(f"--truth needs a value for `{name}` too, since the models differ in it.")
    return with_parameters(models[0], values)
