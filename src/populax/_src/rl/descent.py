"""Adam, over minibatches."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.flatten_util import ravel_pytree

_LONGEST_GRADIENT = 0.5
_DIRECTION = optax.chain(optax.clip_by_global_norm(_LONGEST_GRADIENT), optax.scale_by_adam(eps=1e-5))


class Trainee(NamedTuple):
    """A pytree of weights, with Adam's memory of their gradients."""

    model: Any
    memory: Any


def trainee(model: Any) -> Trainee:
    """A model that has yet to take a step."""
    return Trainee(model, _DIRECTION.init(ravel_pytree(model)[0]))


def descend(loss: Callable[[Any], Array], learner: Trainee, rate: Any) -> Trainee:
    """One step down `loss(model)`, with the gradient's length capped."""
    gradient, rebuild = ravel_pytree(jax.grad(loss)(learner.model))  # One vector is quicker to compile.
    direction, memory = _DIRECTION.update(gradient, learner.memory)
    step = rebuild(jnp.asarray(rate, direction.dtype) * direction)
    return Trainee(jax.tree.map(jnp.subtract, learner.model, step), memory)


def fit(
    loss: Callable[[Any, Any], Array], learner: Trainee, batch: Any, rate: Any, *, epochs: Any, minibatches: int
) -> Trainee:
    """Descend `loss(model, minibatch)` for some passes over a pytree of arrays (time, episode, ...).

    A minibatch is every step of some of the episodes. These are independent, so they need no shuffling.
    """
    episodes = jax.tree.leaves(batch)[0].shape[1]
    size = -(-episodes // minibatches)

    def step(count: Array, learner: Trainee) -> Trainee:
        first = count % minibatches * size
        part = jax.tree.map(lambda leaf: jax.lax.dynamic_slice_in_dim(leaf, first, size, axis=1), batch)
        return descend(lambda model: loss(model, part), learner, rate)

    return jax.lax.fori_loop(0, epochs * minibatches, step, learner)
