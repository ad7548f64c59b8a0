"""What the commands print."""

import inspect
import json
import math
import textwrap
from typing import Any

import numpy as np

import populax as px
from populax._src.engine.records import record
from populax._src.engine.result import Result
from populax._src.model.parameters import parameters_of
from populax._src.model.user_code import blaming

_WIDEST_VALUE = 40


def printable(text: str) -> str:
    """Text from a model or a file, with any terminal control codes spelled out."""
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


def print_result(result: Result, *, as_json: bool, in_full: bool = False) -> None:
    """A result's scalars, and with `in_full` its parameters and settings too."""
    scalars = result.scalars()
    groups = {name: value for name, value in vars(result).items() if in_full and isinstance(value, dict)}
    if as_json:
        _print_json(scalars | groups)
        return
    steps = "no horizon" if result.horizon is None else f"{result.horizon:,} steps"
    print(printable(f"{result.game}: {result.states.size:,} states, {result.actions.size:,} actions, {steps}"))
    rows = {name: _brief(value) for name, value in scalars.items() if value is not None}
    for name in ("kind", "game", "horizon", "converged"):  # The title and the status say these.
        rows.pop(name, None)
    rows |= {name: _assignments(values) for name, values in groups.items()}
    for name, text in rows.items():
        print(printable(f"  {name:<{max(map(len, rows))}}  {text}"))


def describe_games(games: dict[str, Any]) -> dict[str, tuple[str, dict[str, Any]]]:
    """Each game's description, and its parameters with their defaults."""
    with blaming("Making the game"):
        return {name: (inspect.getdoc(game) or "", record(_defaults(game))) for name, game in games.items()}


def print_games(described: dict[str, tuple[str, dict[str, Any]]], *, as_json: bool, in_full: bool) -> None:
    """Of a description, only the first line unless `in_full`."""
    if as_json:
        _print_json(
            {name: {"description": text, "parameters": values} for name, (text, values) in described.items()}
        )
        return
    for name, (text, values) in described.items():
        lines = [*text.splitlines()[: None if in_full else 1], *textwrap.wrap(_assignments(values), 100)]
        print(printable(name + "\n" + textwrap.indent("\n".join(lines), "    ")))


def _defaults(game: Any) -> dict[str, Any]:
    if isinstance(game, px.Game):
        return parameters_of(game)
    accepted = inspect.signature(game).parameters.values()
    if isinstance(game, type) and all(parameter.default is not parameter.empty for parameter in accepted):
        return parameters_of(game())
    return {each.name: "(required)" if each.default is each.empty else each.default for each in accepted}


def _assignments(values: dict[str, Any]) -> str:
    return " ".join(f"{name}={_brief(value)}" for name, value in values.items())


def _brief(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.10g}" if abs(value) >= 1e-3 else f"{value:.3g}"
    if not isinstance(value, np.ndarray | tuple):
        return str(value)
    text = str(value.tolist() if isinstance(value, np.ndarray) else list(value)).replace(", ", ",")
    return text if len(text) <= _WIDEST_VALUE else f"[{len(value)}_entries]"


def _print_json(values: dict[str, Any]) -> None:
    print(json.dumps(_as_json(values), allow_nan=False))


def _as_json(value: Any) -> Any:
    """JSON has no arrays of its own, and no infinity."""
    if isinstance(value, dict):
        return {name: _as_json(item) for name, item in value.items()}
    if isinstance(value, np.ndarray | tuple | list):
        return [_as_json(item) for item in (value.tolist() if isinstance(value, np.ndarray) else value)]
    return None if isinstance(value, float) and not math.isfinite(value) else value
