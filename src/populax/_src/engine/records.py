"""Parameters and settings as plain data, which a result can hold and a file can store."""

import json
from typing import Any

import jax
import numpy as np

from populax._src.model.parameters import as_tuples


def record(values: dict[str, Any]) -> dict[str, Any]:
    """Numbers, text, tuples and arrays as they are; anything else, such as a function, as its name or repr."""
    return {
        name: np.array(value)
        if isinstance(value, np.ndarray | jax.Array) and value.ndim
        else decode(encode(value))
        for name, value in values.items()
    }


def encode(value: Any) -> str:
    """A value as JSON."""
    if isinstance(value, dict):
        value = {str(key): item for key, item in value.items()}
    try:
        return json.dumps(value, default=_stand_in)
    except TypeError:  # A nested dict whose keys are not text.
        return json.dumps(repr(value))


def decode(text: str) -> Any:
    """The inverse of `encode`."""
    return as_tuples(json.loads(text))


def _stand_in(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else getattr(value, "__qualname__", None) or repr(value)
