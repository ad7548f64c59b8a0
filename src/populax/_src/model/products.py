"""Tensor products that suit their size."""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import Array

# Up to this many multiplications, calling a matrix routine costs more than the arithmetic.
_MOST_WRITTEN_OUT = 2048


def is_small_product(left: Sequence[int], right: Sequence[int], summed: Sequence[int]) -> bool:
    """Whether a product of arrays of these shapes, summed over these axes of `left`, is best written out."""
    return math.prod(left) * math.prod(right) <= _MOST_WRITTEN_OUT * math.prod(left[axis] for axis in summed)


def matrix_product(left: Array, right: Array, axes: tuple[Sequence[int], Sequence[int]]) -> Array:
    """`jnp.tensordot` in full precision, which a GPU does not give float32 by default."""
    return jnp.tensordot(left, right, axes, precision=jax.lax.Precision.HIGHEST)


def product(left: Array, right: Array, axes: tuple[Sequence[int], Sequence[int]]) -> Array:
    """The same, but written out if it is small."""
    if not is_small_product(left.shape, right.shape, axes[0]):
        return matrix_product(left, right, axes)
    summed = tuple(range(len(axes[0])))
    left, right = jnp.moveaxis(left, axes[0], summed), jnp.moveaxis(right, axes[1], summed)
    rank = left.ndim + right.ndim - len(summed)
    spread = jnp.expand_dims(left, range(left.ndim, rank)) * jnp.expand_dims(
        right, range(len(summed), left.ndim)
    )
    return spread.sum(axis=summed)
