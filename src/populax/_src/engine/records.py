"""Parameters and settings as plain data, which a result can hold and a file can store."""

import json
from typing import Any

import equinox as eqx
import jax
import numpy as np

from populax._src.model.parameters import as_tuples


def record(values: dict[str, Any]) -> dict[str, Any]:
    """Numbers, text, tuples and arrays as they are; a module as its arrays; anything else as a name or repr."""
    kept = {}
    for name, value in values.items():
        leaves = (
            jax.tree.leaves_with_path(eqx.filter(value, eqx.is_array)) if isinstance(value, eqx.Module) else []
        )
        for path, leaf in leaves or [((), value)]:
            is_table = isinstance(leaf, np.ndarray | jax.Array) and leaf.ndim
            kept[name + jax.tree_util.keystr(path)] = np.array(leaf) if is_table else decode(encode(leaf))
    return kept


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
