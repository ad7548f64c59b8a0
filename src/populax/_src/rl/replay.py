"""Learning from a memory of past steps, towards targets that a slow copy of the model sets."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from populax._src.rl.descent import Trainee, descend


class Memory(NamedTuple):
    """The latest few batches of steps."""

    steps: Any
    """A pytree of arrays (batch, step, ...)."""
    batches: Array
    """How many were ever added."""

    def added(self, batch: Any) -> "Memory":
        """With a batch, a pytree of arrays (step, ...), in the place of the oldest."""
        steps = jax.tree.map(lambda held, new: held.at[self.batches % len(held)].set(new), self.steps, batch)
        return Memory(steps, self.batches + 1)


def empty_memory(batch: Any, capacity: int) -> Memory:
    """Room for `capacity` batches with the shapes and types of this one."""
    steps = jax.tree.map(lambda leaf: jnp.zeros((capacity, *leaf.shape), leaf.dtype), batch)
    return Memory(steps, jnp.zeros((), int))


def replay(
    loss: Callable[[Any, Any, Any], Array],
    learner: Trainee,
    slow: Any,
    memory: Memory,
    draws: Array,
    *,
    rate: Any,
    tracking: Any,
) -> tuple[Trainee, Any]:
    """Descend `loss(model, slow, minibatch)`, and after each step move `slow` a share `tracking` to the model.

    `draws` are uniform numbers from 0 to 1, (updates, minibatch), each of which picks a remembered step.
    """
    capacity, length = jax.tree.leaves(memory.steps)[0].shape[:2]
    steps = jax.tree.map(lambda leaf: leaf.reshape(capacity * length, *leaf.shape[2:]), memory.steps)
    held = jnp.minimum(memory.batches, capacity) * length

    def update(pair: tuple[Trainee, Any], places: Array) -> tuple[tuple[Trainee, Any], None]:
        learner, slow = pair
        minibatch = jax.tree.map(lambda leaf: leaf[places], steps)
        learner = descend(lambda model: loss(model, slow, minibatch), learner, rate)
        return (learner, optax.incremental_update(learner.model, slow, jnp.float32(tracking))), None

    return jax.lax.scan(update, (learner, slow), jnp.minimum((draws * held).astype(int), held - 1))[0]
