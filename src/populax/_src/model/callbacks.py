"""Host callbacks that keep their 64 bits.

Float64 is on only in the thread that called populax, and JAX may run a callback in another, where it would
round the arguments and results. So they travel as pairs of 32-bit words.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


def is_wide(value: Any) -> bool:
    return value.dtype.itemsize == 8 and value.dtype.kind in "fiu"


def call_host(
    function: Callable[..., Sequence[Any]], results: Sequence[Any], arguments: Sequence[Any], vmap_method: Any
) -> list[Any]:
    """`jax.pure_callback` for a function from NumPy arrays to a list of them, of the types `results`."""
    types = [jax.typeof(argument) for argument in arguments]

    def on_host(*words: Any) -> list[np.ndarray]:
        pairs = zip(map(np.asarray, words), types, strict=True)
        with jax.enable_x64(True):
            found = function(
                *(np.ascontiguousarray(a).view(t.dtype)[..., 0] if is_wide(t) else a for a, t in pairs)
            )
            arrays = [
                np.array(array, kind.dtype, order="C") for array, kind in zip(found, results, strict=True)
            ]
        return [array[..., None].view(np.uint32) if is_wide(array) else array for array in arrays]

    @jax.custom_jvp
    def call(*arguments: Any) -> list[Any]:
        words = [
            jax.lax.bitcast_convert_type(a, jnp.uint32) if is_wide(jax.typeof(a)) else a for a in arguments
        ]
        shapes = [jax.ShapeDtypeStruct((*r.shape, 2), jnp.uint32) if is_wide(r) else r for r in results]
        found = jax.pure_callback(on_host, shapes, *words, vmap_method=vmap_method)
        return [
            jax.lax.bitcast_convert_type(a, r.dtype) if is_wide(r) else a
            for a, r in zip(found, results, strict=True)
        ]

    @call.defjvp
    def _(primals: Any, tangents: Any) -> Any:
        raise ValueError("A callback has no derivative.")  # That of a cast to words would silently be 0.

    return call(*arguments)
