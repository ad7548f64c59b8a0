"""Numbers that only need to be irregular. A hash compiles far faster than `jax.random`."""

import math
from typing import Any

import jax.numpy as jnp
from jax import Array


def scrambled(seed: Any, shape: tuple[int, ...], dtype: Any) -> Array:
    """Numbers spread over 0 to 1, the same on every device. The hash is the finaliser of MurmurHash3."""
    offset = (jnp.asarray(seed).astype(jnp.uint32) + 1) * jnp.uint32(0x9E3779B9)
    words = jnp.arange(math.prod(shape), dtype=jnp.uint32).reshape(shape) + offset
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        words = (words ^ (words >> shift)) * jnp.uint32(factor)
    return (words >> 8).astype(dtype) / 2**24
