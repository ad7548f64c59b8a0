"""Making policies from tables of scores. Actions are axis -2, and every function obeys the mask."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array

from populax._src.engine.values import maximum
from populax._src.engine.world import Policy, World, keep


def each_population(world: World, function: Callable[..., Any], *tables: Any) -> tuple[Any, ...]:
    """Call `function(mask, *tables)` for each population, with a mask that broadcasts to its policy."""
    masks = [None if population.mask is None else population.mask[:, None] for population in world.populations]
    return tuple(function(*part) for part in zip(masks, *tables, strict=True))


def normalise(weights: Array) -> Array:
    """Rows that sum to 1. A row of zeros, as at a state that allows no action, stays so."""
    total = weights.sum(axis=-2, keepdims=True)
    return weights * (1 / jnp.where(total == 0, 1, total))


def softmax(allowed: Array | None, logits: Array, temperature: Any = 1.0) -> Array:
    """exp(logits / temperature), normalised. It is shifted first, so it cannot overflow."""
    shifted = (logits - maximum(logits, allowed)[..., None, :]) / temperature
    return normalise(jnp.exp(keep(allowed, shifted, -jnp.inf)))


def logits_of(policy: Policy) -> Policy:
    """Logits whose softmax is `policy`. A probability of 0 becomes a rounding error, so that it can grow."""
    return tuple(jnp.log(jnp.where(table > 0, table, jnp.finfo(table.dtype).eps)) for table in policy)


def greedy(allowed: Array | None, q: Array, *, split: bool = True) -> Array:
    """The best actions: evenly among ties, or the first of them.

    Actions tie when they differ by rounding alone, relative to the largest value at that time, so that
    neither the order of a sum nor the unit of reward decides.
    """
    top = maximum(q, allowed)[..., None, :]
    slack = 512 * jnp.finfo(q.dtype).eps * jnp.abs(top).max(axis=-1, keepdims=True)
    is_best = keep(allowed, q, -jnp.inf) >= top - slack
    return normalise((is_best if split else is_best & (is_best.cumsum(axis=-2) == 1)).astype(q.dtype))


def respond(allowed: Array | None, q: Array, temperature: Any, *, split: bool = True) -> Array:
    """The best response to Q: greedy, or with a temperature softmax(Q / temperature)."""
    if temperature is None:
        return greedy(allowed, q, split=split)
    return softmax(allowed, q, temperature)
