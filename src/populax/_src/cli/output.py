"""What the commands print."""

import json
import math
from typing import Any

import numpy as np

from populax._src.engine.result import Result

_WIDEST_VALUE = 40


def printable(text: str) -> str:
    """Text from a model or a file, with any terminal control codes spelled out."""
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


def print_result(
    result: Result, *, as_json: bool, in_full: bool = False, more: dict[str, Any] | None = None
) -> None:
    """A result's scalars, and with `in_full` its parameters and settings too."""
    scalars = result.scalars() | (more or {})
    groups = {
        name: vars(result)[name] for name in ("parameters", "settings") if in_full and name in vars(result)
    }
    if as_json:
        print_json(scalars | groups)
        return
    print(printable(_title(result)))
    rows = {name: _brief(value) for name, value in scalars.items() if value is not None}
    for name in ("kind", "game", "horizon", *["converged"] * ("status" in rows)):  # Said once already.
        rows.pop(name, None)
    rows |= {name: assignments(values) for name, values in groups.items()}
    for name, text in rows.items():
        print(printable(f"  {name:<{max(map(len, rows))}}  {text}"))


def _title(result: Any) -> str:
    if not hasattr(result, "actions"):
        return type(result).__name__
    if isinstance(result.states, dict):
        sizes = f"{len(result.states)} populations"
    else:
        sizes = f"{result.states.size:,} states, {result.actions.size:,} actions"
        sizes += "" if result.labels is None else f", {len(result.labels):,} labels"
    return f"{result.game}: {sizes}, " + (
        "no horizon" if result.horizon is None else f"{result.horizon:,} steps"
    )


def assignments(values: dict[str, Any]) -> str:
    """NAME=VALUE pairs, with long values cut short."""
    return " ".join(f"{name}={_brief(value)}" for name, value in values.items())


def _brief(value: Any) -> str:
    if isinstance(value, dict):
        return assignments(value)
    if isinstance(value, float):
        return f"{value:.10g}" if abs(value) >= 1e-3 else f"{value:.3g}"
    if not isinstance(value, np.ndarray | tuple):
        return str(value)
    text = str(value.tolist() if isinstance(value, np.ndarray) else list(value)).replace(", ", ",")
    return text if len(text) <= _WIDEST_VALUE else f"[{len(value)}_entries]"


def print_json(values: dict[str, Any]) -> None:
    """One object on stdout."""
    print(json.dumps(_as_json(values), allow_nan=False))


def _as_json(value: Any) -> Any:
    """JSON has no arrays of its own, and no infinity."""
    if isinstance(value, dict):
        return {name: _as_json(item) for name, item in value.items()}
    if isinstance(value, np.ndarray | tuple | list):
        return [_as_json(item) for item in (value.tolist() if isinstance(value, np.ndarray) else value)]
    return None if isinstance(value, float) and not math.isfinite(value) else value
