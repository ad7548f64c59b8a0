"""Q-learning with normalised advantage functions (Gu et al., arXiv 1603.00748)."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.sampling import uniform
from populax._src.nash.solver import positive
from populax._src.rl.descent import Trainee, trainee
from populax._src.rl.networks import Dense
from populax._src.rl.replay import Memory, empty_memory, replay
from populax._src.teams.learning.method import Lesson, Method, whole

# L has this many diagonals at most, so that its size grows with the number of logits and not with its square.
_MOST_DIAGONALS = 6
_FIRST_DIAGONAL = 0.1
_LAST_EXPLORATION = 0.5


class Transition(NamedTuple):
    t: Array
    inputs: Array
    logits: Array
    matters: Array
    reward: Array
    later: Array


class Quadratic(NamedTuple):
    """Q(z, a) = V(z) - |L(z)^T (a - m(z))|^2 / 2, where L is lower triangular. Its best action is m(z)."""

    mean: Dense
    value: Dense
    shape: Dense

    def __call__(self, steps: Transition) -> Array:
        offset = jnp.where(steps.matters, steps.logits - self.mean(steps.inputs), 0)
        count, size = offset.shape
        bands = _FIRST_DIAGONAL * self.shape(steps.inputs).reshape(count, -1, size)
        padded = jnp.pad(offset, ((0, 0), (0, bands.shape[1])))
        image = _FIRST_DIAGONAL * jnp.exp(bands[:, 0] / _FIRST_DIAGONAL) * offset
        image += sum(bands[:, k] * padded[:, k : k + size] for k in range(1, bands.shape[1]))
        return self.value(steps.inputs)[:, 0] - (image**2).sum(axis=-1) / 2


class State(NamedTuple):
    learner: Trainee
    slow: Quadratic
    memory: Memory


class NAF(Method):
    """Fit a Q-function that is quadratic in the logits to remembered steps, and play its peak.

    Args:
        learning_rate: Adam's at the start. It falls in a line to 0.
        exploration: the first deviation of the noise on each logit. It falls in a line to half of that.
        tracking: the share of the way that the target network moves to the learned one at each step of Adam.
        memory: the number of batches that are remembered.
        updates, minibatch: the steps of Adam after each batch, and the remembered steps in each.
    """

    learning_rate: float = positive("learning_rate", 0.01)
    exploration: float = positive("exploration", 0.8)
    tracking: float = positive("tracking", 0.05, 1)
    memory: int = whole("memory", 16)
    updates: int = whole("updates", 16)
    minibatch: int = whole("minibatch", 256)

    def networks(self, generator: np.random.Generator, inputs: int, logits: int) -> Quadratic:
        outputs = (logits, 1, logits * min(logits, _MOST_DIAGONALS))
        return Quadratic(*(self.network(generator, inputs, size, 0.01) for size in outputs))

    def init(self, networks: Quadratic, length: int, episodes: int) -> State:
        steps, sizes = length * episodes, networks.mean.sizes
        inputs, logits = (jnp.zeros((steps, size), jnp.float32) for size in (sizes[0], sizes[-1]))
        blank = Transition(jnp.zeros(steps, int), inputs, logits, logits > 0, jnp.zeros(steps), inputs)
        return State(trainee(networks), networks, empty_memory(blank, self.memory))

    def behaviour(self, state: State, left: Array) -> tuple[Dense, Array]:
        share = _LAST_EXPLORATION + (1 - _LAST_EXPLORATION) * left
        return state.learner.model.mean, (self.exploration * share).astype(jnp.float32)

    def update(self, state: State, lesson: Lesson) -> State:
        batch, length = lesson.batch, len(lesson.batch.rewards)
        times = jnp.broadcast_to(jnp.arange(length)[:, None], batch.rewards.shape)
        steps = Transition(
            times, batch.inputs[:-1], batch.logits, batch.matters, batch.rewards, batch.inputs[1:]
        )
        memory = state.memory.added(jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), steps))

        def loss(q: Quadratic, slow: Quadratic, steps: Transition) -> Any:
            later = lesson.discount.astype(jnp.float32) * slow.value(steps.later)[:, 0]
            later = jnp.where(steps.t < length - 1, later, 0) if lesson.ends else later
            return jnp.mean((q(steps) - lesson.unit.measure(steps.reward, steps.t) - later) ** 2) / 2

        draws, rate = uniform(lesson.key, (self.updates, self.minibatch)), self.learning_rate * lesson.left
        return State(
            *replay(loss, state.learner, state.slow, memory, draws, rate=rate, tracking=self.tracking), memory
        )
