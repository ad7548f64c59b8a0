"""Exact multinomial draws, in a time that does not depend on the number of trials.

JAX's own take several times longer to compile and to run, and let a NaN hang or pass. These are for
float64, which counts exactly to 2^53.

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

_LEAST_MEAN_FOR_REJECTION = 10
# Each round tries one candidate, and adds up this many terms of the distribution function.
_TERMS_A_ROUND = 6
# Under that mean, a larger draw has a chance below 2^-53.
_MOST_INVERTED = 48
_STRIDE = np.uint64(0x9E3779B97F4A7C15)
_FIRST_STIRLING_ERRORS = np.array(
    [math.lgamma(k + 1) - (k + 0.5) * math.log(k + 1) + k + 1 - math.log(2 * math.pi) / 2 for k in range(16)]
)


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
    total, tails = lax.scan(lambda tail, weight: (tail + weight,) * 2, weights[-1], weights[:-1], reverse=True)
    left = jnp.where(total > 0, counts, 0).astype(float)
    if len(weights) == 1:
        return left[None].astype(counts.dtype)
    places, seed = jnp.arange(counts.size).reshape(counts.shape), _seed(key)

    def take(left: Array, outcome: tuple[Array, Array]) -> tuple[Array, Array]:
        index, chance = outcome
        drawn = _BINOMIAL.bind(_bits(seed, index * counts.size + places), left, chance)
        return left - drawn, drawn

    # The last outcome of positive weight has a chance of exactly 1, so no rounding reaches one of weight 0.
    chances = jnp.where(tails > 0, weights[:-1] / tails, 0)
    left, drawn = lax.scan(take, left, (jnp.arange(len(chances)), chances))
    return jnp.concatenate([drawn, left[None]]).astype(counts.dtype)


def _binomial(seeds: Array, trials: Array, chance: Array) -> Array:
    """One draw for each seed."""
    shape, (seeds, n, chance) = seeds.shape, (array.ravel() for array in (seeds, trials, chance))
    p = jnp.clip(jnp.minimum(chance, 1 - chance), min=0)
    is_small = ~(n * p >= _LEAST_MEAN_FOR_REJECTION)
    odds = p / (1 - p)

    def attempt(state: Any) -> Any:
        turn, drawn, term, excess = state
        k = (turn * _TERMS_A_ROUND).astype(float)
        inverted = jnp.full_like(n, -1)
        for _ in range(_TERMS_A_ROUND):
            excess -= term
            is_reached = (excess <= 0) | (k >= jnp.minimum(n, _MOST_INVERTED))
            inverted = jnp.where((inverted < 0) & is_reached, k, inverted)
            term, k = term * (odds * (n - k) * (1 / (k + 1))), k + 1
        fractions = (_fraction(_bits(seeds, 2 * turn + index)) for index in range(2))
        candidate = jnp.where(is_small, inverted, _rejection_trial(n, p, *fractions))
        return turn + 1, jnp.where(drawn < 0, candidate, drawn), term, excess

    first = jnp.int32(0), jnp.where(n * p > 0, -1.0, 0.0), jnp.exp(n * jnp.log1p(-p)), _fraction(seeds)
    drawn = lax.while_loop(lambda state: state[1].min() < 0, attempt, first)[1]
    return jnp.where(chance > 0.5, n - drawn, drawn).reshape(shape)


def _binomial_batch(arrays: Any, axes: Any) -> tuple[Array, int]:
    pairs = list(zip(arrays, axes, strict=True))
    size = next(array.shape[axis] for array, axis in pairs if axis is not None)
    return _BINOMIAL.bind(*(batching.bdim_at_front(array, axis, size) for array, axis in pairs)), 0


# A draw depends on its own arguments alone. So under any number of `vmap`s there is one flat loop, traced once.
_BINOMIAL = Primitive("binomial")
_BINOMIAL.def_impl(jax.jit(_binomial))
_BINOMIAL.def_abstract_eval(lambda seeds, trials, chance: trials)
batching.primitive_batchers[_BINOMIAL] = _binomial_batch
mlir.register_lowering(_BINOMIAL, mlir.lower_fun(_binomial, multiple_results=False))


def _rejection_trial(n: Array, p: Array, u: Array, v: Array) -> Array:
    """One candidate of BTRS for p <= 1/2, or -1 if it is rejected."""
    spread = jnp.sqrt(n * p * (1 - p))
    b = 1.15 + 2.53 * spread
    a = -0.0873 + 0.0248 * b + 0.01 * p
    edge = 0.5 - jnp.abs(u - 0.5)
    k, mode = jnp.floor((2 * a / edge + b) * (u - 0.5) + n * p + 0.5), jnp.floor((n + 1) * p)
    height = v * (2.83 + 5.1 / b) * spread / (a / edge**2 + b)
    # The log of P(k) / P(mode), arranged so that nothing of the size of n cancels.
    ratio = (
        (k - mode) * jnp.log(p * (n - k + 1) / ((1 - p) * (k + 1)))
        - (mode + 0.5) * jnp.log1p((k - mode) / (mode + 1))
        - (n - mode + 0.5) * jnp.log1p((mode - k) / (n - mode + 1))
        + (_stirling_error(mode) + _stirling_error(n - mode) - _stirling_error(k) - _stirling_error(n - k))
    )
    return jnp.where((k >= 0) & (k <= n) & (jnp.log(height) <= ratio), k, -1)


def _stirling_error(k: Array) -> Array:
    """log k! less Stirling's formula at k + 1."""
    x = 1 / (k + 1)
    listed = jnp.asarray(_FIRST_STIRLING_ERRORS, float).at[k.astype(jnp.int32)].get(mode="clip")
    return jnp.where(k < len(_FIRST_STIRLING_ERRORS), listed, x * (1 / 12 - x * x * (1 / 360 - x * x / 1260)))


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
