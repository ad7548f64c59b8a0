"""What the commands print."""

import json
import math
from typing import Any

import numpy as np

from populax._src.engine.result import Result
from populax._src.engine.summary import as_text, details_of


def print_result(result: Result, *, as_json: bool, in_full: bool = False) -> None:
    """A result's scalars, and with `in_full` its parameters and settings too."""
    if as_json:
        print_json(result.scalars() | (details_of(result) if in_full else {}))
    else:
        print(as_text(result, in_full=in_full))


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
