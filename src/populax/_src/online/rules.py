"""The learner's formulas and schedules. Actions are the first axis; a forbidden one's Q is minus infinity."""

from typing import Any

import jax.numpy as jnp
from jax import Array

BACKUPS = ("soft", "expected", "sarsa")
EXPLORATION = 0.5
AVERAGED_FROM = 0.75
"""The tables of the epochs after this share of the run are averaged."""


def behaviour(q: Array, temperature: Any, exploration: Any) -> Array:
    """softmax(Q / temperature), mixed with a uniform choice. A state that allows no action gets zeros."""
    allowed, (_, weights, total) = q > -jnp.inf, _exponentials(q, temperature)
    return (1 - exploration) / total * weights + exploration / jnp.maximum(allowed.sum(axis=0), 1) * allowed


def backup(name: str, q: Array, guide: Array, chosen: Array, temperature: Any) -> Array:
    """The value of a state, for an agent who follows the table `guide` and has `chosen` an action there."""
    top, _, total = _exponentials(q, temperature)
    if name in ("soft", "max"):
        return top + temperature * jnp.log(total) if name == "soft" else top
    is_chosen = jnp.indices(q.shape)[0] == chosen
    weights = is_chosen if name == "sarsa" else behaviour(guide, temperature, 0.0)
    return (weights * jnp.where(q > -jnp.inf, q, 0)).sum(axis=0)


def learning_rate(updates: Array, horizon: int | None) -> Array:
    """The step of an entry of Q that has had this many updates."""
    return (5 / (5 + updates)) ** 0.7 if horizon is None else 20 / (20 + updates)


def averaging_rate(epoch: Array, horizon: int | None) -> Array:
    """The weight of an epoch's frequencies in the estimate of the population's law."""
    return 20 / (epoch + 21) if horizon is None else 4 / (epoch + 5)


def _exponentials(q: Array, temperature: Any) -> tuple[Array, Array, Array]:
    top = q.max(axis=0)
    top = jnp.where(top == -jnp.inf, 0, top)
    weights = jnp.exp((q - top) / temperature)
    return top, weights, jnp.maximum(weights.sum(axis=0), 1)
