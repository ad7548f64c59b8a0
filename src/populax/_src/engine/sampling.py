"""Exact multinomial draws, in a time that does not depend on the number of trials.

JAX's own are several times slower, and hide faulty weights. These count in float64, which is exact to 2^53.

A binomial whose mean is small inverts its distribution function. Any other is drawn by Hörmann's transformed
rejection, BTRS ("The generation of binomial random variates", 1993). The random bits come from SplitMix64,
which is a few operations that fuse with their readers, where each call of JAX's generator is a loop.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir

from populax._src.engine.inflow import IN_RANGE
from populax._src.engine.memory import device

_LEAST_MEAN_FOR_REJECTION = 10
# Under that mean, a larger draw has a chance below 2^-53.
_MOST_INVERTED = 48
# Up to this many draws in all, skipping the empty rows saves less than it takes to compile.
_MOST_WITHOUT_BLOCKS, _BLOCK = 4096, 64
_STRIDE = np.uint64(0x9E3779B97F4A7C15)


def branch(key: Array, index: Any) -> Array:
    """An independent key for each index, as `jax.random.fold_in` gives, but quick to compile."""
    bits = _bits(_seed(key), index)
    words = jnp.stack([bits >> np.uint64(32), bits]).astype(jnp.uint32)
    return jax.random.wrap_key_data(words, impl="threefry2x32")


def uniform(key: Array, shape: tuple[int, ...] = ()) -> Array:
    """Independent numbers strictly between 0 and 1."""
    return _fraction(_bits(_seed(key), jnp.arange(math.prod(shape)))).reshape(shape)


def multinomial(key: Array, counts: Array, weights: Array) -> Array:
    """Split each of `counts` over the first axis of `weights`, in proportion to them.

    Where the weights hold a NaN or are all 0, every draw is 0: callers notice a fault by the lost total.
    """
    weights = lax.stop_gradient(weights).astype(float)
    weights = jnp.broadcast_to(weights, (len(weights), *counts.shape))
    if len(weights) == 1:
        return jnp.where(weights > 0, counts, 0)
    # The last outcome of positive weight has a chance of exactly 1, so no rounding reaches one of weight 0.
    total, tails = lax.scan(
        lambda tail, weight: (tail + weight,) * 2, jnp.zeros(counts.shape), weights, reverse=True
    )
    chances, is_certain = jnp.where(tails > 0, weights / tails, 0), (weights == total) & (total > 0)
    seeds = _bits(_seed(key), jnp.arange(counts.size).reshape(counts.shape))
    to_draw = jnp.where((total > 0) & ~is_certain.any(axis=0), counts, 0).astype(float)
    return jnp.where(is_certain, counts, _CHAIN.bind(seeds, to_draw, chances).astype(counts.dtype))


def _chain(seeds: Array, counts: Array, chances: Array) -> Array:
    """Each outcome but the last takes a binomial share of those that are left."""
    shape, (seeds, counts, chances) = chances.shape, (array.ravel() for array in (seeds, counts, chances))
    size = len(counts)
    if size <= _BLOCK or len(chances) <= _MOST_WITHOUT_BLOCKS or device().platform != "cpu":
        drawn = _draw_rows(seeds, counts, chances, size, jnp.arange(size), jnp.zeros_like(chances))
    else:  # Most counts tend to be 0, so the others are listed, and drawn a block at a time.
        ranks = jnp.cumsum(counts > 0, dtype=jnp.int32)
        slots = jnp.where(counts > 0, ranks - 1, size + _BLOCK)
        listed = jnp.zeros(size + _BLOCK, int).at[slots].set(jnp.arange(size), mode="drop")

        def block(index: Array, drawn: Array) -> Array:
            rows = lax.dynamic_slice_in_dim(listed, index * _BLOCK, _BLOCK)
            own_seeds, own_counts = (array.at[rows].get(**IN_RANGE) for array in (seeds, counts))
            left = jnp.where(index * _BLOCK + jnp.arange(_BLOCK) < ranks[-1], own_counts, 0)
            return _draw_rows(own_seeds, left, chances, size, rows, drawn)

        drawn = lax.fori_loop(0, (ranks[-1] + _BLOCK - 1) // _BLOCK, block, jnp.zeros_like(chances))
    drawn = drawn.reshape(-1, size)
    return drawn.at[-1].set(counts - drawn.sum(axis=0)).reshape(shape)


def _draw_rows(seeds: Array, counts: Array, chances: Array, size: int, rows: Array, drawn: Array) -> Array:
    """Add the draws of some `rows` to a flat table of `size` rows an outcome. Each goes at its own pace."""

    def is_open(places: Array, left: Array) -> Array:
        return (places < len(chances) - size) & (left > 0)

    def attempt(state: Any) -> Any:
        turn, places, left, drawn = state
        # XLA would repeat the trial in each of its readers, but it cannot see that this branch is always taken.
        situation = _bits(seeds, turn), left, chances.at[places].get(**IN_RANGE)
        trial = lax.cond(turn >= 0, _binomial_trial, lambda *_: jnp.zeros(len(rows), int), *situation)
        is_taken = (trial >= 0) & is_open(places, left)
        taken = jnp.where(is_taken, trial, 0.0)
        return turn + 1, places + is_taken * size, left - taken, drawn.at[places].add(taken, **IN_RANGE)

    return lax.while_loop(lambda state: is_open(*state[1:3]).any(), attempt, (0, rows, counts, drawn))[-1]


def _chain_batch(arrays: Any, axes: Any) -> tuple[Array, int]:
    pairs = list(zip(arrays, axes, strict=True))
    size = next(array.shape[axis] for array, axis in pairs if axis is not None)
    seeds, counts, chances = (batching.bdim_at_front(array, axis, size) for array, axis in pairs)
    return _CHAIN.bind(seeds, counts, chances.swapaxes(0, 1)), 1


# A draw depends on its own arguments alone. So under any number of `vmap`s there is one flat loop, traced once.
_CHAIN = Primitive("multinomial")
_CHAIN.def_impl(jax.jit(_chain))
_CHAIN.def_abstract_eval(lambda seeds, counts, chances: chances)
batching.primitive_batchers[_CHAIN] = _chain_batch
mlir.register_lowering(_CHAIN, mlir.lower_fun(_chain, multiple_results=False))


def _binomial_trial(bits: Array, n: Array, chance: Array) -> Array:
    """A binomial draw, or -1 if this trial is rejected.

    It is an integer so that XLA cannot write it over an argument, which would stop the loop from vectorising.
    """
    p, u = jnp.maximum(jnp.minimum(chance, 1 - chance), 0), _fraction(bits)
    is_small = n * p < _LEAST_MEAN_FOR_REJECTION
    k = jnp.where(is_small, _inverted(n, p, u), _rejection_trial(n, p, u, _fraction(_bits(bits, 0))))
    return jnp.where((chance > 0.5) & (k >= 0), n - k, k).astype(int)


def _inverted(n: Array, p: Array, u: Array) -> Array:
    """How many values of the distribution function lie below u."""
    odds = p / (1 - p)
    scale, term, k = odds * (n + 1), jnp.exp(n * jnp.log1p(-p)), jnp.zeros_like(n)
    for count in range(1, _MOST_INVERTED + 1):  # These trace much faster than `jnp` does.
        u = lax.sub(u, term)
        k = lax.add(k, lax.convert_element_type(lax.gt(u, 0.0), k.dtype))
        term = lax.mul(term, lax.sub(lax.mul(scale, 1 / count), odds))
    return jnp.minimum(k, n)


def _rejection_trial(n: Array, p: Array, u: Array, v: Array) -> Array:
    """One candidate of BTRS for p <= 1/2, or -1 if it is rejected."""
    spread = jnp.sqrt(n * p * (1 - p))
    b = 1.15 + 2.53 * spread
    a = -0.0873 + 0.0248 * b + 0.01 * p
    edge = 0.5 - jnp.abs(u - 0.5)
    k, mode = jnp.floor((2 * a / edge + b) * (u - 0.5) + n * p + 0.5), jnp.floor((n + 1) * p)
    # The log of P(k) / P(mode), arranged so that nothing of the size of n cancels.
    ratio = (
        (k - mode) * jnp.log(p * (n - k + 1) / ((1 - p) * (k + 1)))
        - (mode + 0.5) * jnp.log1p((k - mode) / (mode + 1))
        - (n - mode + 0.5) * jnp.log1p((mode - k) / (n - mode + 1))
        + (_stirling_error(mode) + _stirling_error(n - mode) - _stirling_error(k) - _stirling_error(n - k))
    )
    height = jnp.log(v * (2.83 * b + 5.1) * spread * edge**2 / (b * (a + b * edge**2)))
    return jnp.where((k >= 0) & (k <= n) & (height <= ratio), k, -1)


def _stirling_error(k: Array) -> Array:
    """log k! less Stirling's formula at k + 1, to 1e-10."""
    x = 1 / (k + 1)
    square = x * x
    error = x * (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square * (1 / 1680 - square * (1 / 1188)))))
    for z in range(1, 5):
        error = jnp.where(
            k == z - 1, math.lgamma(z) - (z - 0.5) * math.log(z) + z - math.log(2 * math.pi) / 2, error
        )
    return error


def _seed(key: Array) -> Array:
    high, low = jax.random.key_data(key).astype(jnp.uint64)[-2:]
    return _bits(high << np.uint64(32) | low, 0)


def _bits(seed: Array, index: Any) -> Array:
    """That entry of SplitMix64's sequence from `seed`."""
    bits = seed + (jnp.asarray(index).astype(jnp.uint64) + np.uint64(1)) * _STRIDE
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))


def _fraction(bits: Array) -> Array:
    return ((bits >> np.uint64(12)).astype(jnp.int64).astype(float) + 0.5) * 2.0**-52
