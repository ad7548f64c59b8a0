"""Training as a task of the driver: each iteration plays a batch of episodes, and learns from it."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.arguments import read_count
from populax._src.engine.driver import Run, Task, begin
from populax._src.engine.memory import require_memory
from populax._src.engine.sampling import branch
from populax._src.rl.advantages import RewardUnit
from populax._src.teams.learning.environment import Environment, Explorer, as_key
from populax._src.teams.learning.method import Lesson, Method

# A default batch has about this many steps, in a multiple of this many episodes.
_STEPS_IN_A_BATCH, _EPISODES_TOGETHER = 2048, 16
_BATCHES_OF_STARTS = 32
_BYTES_A_NUMBER = 16


class State(NamedTuple):
    method: Any
    unit: RewardUnit


class Training(Task):
    """The candidate is the actor with its noise, and its error is minus the mean return of its batch.

    Attributes:
        starts: the first counts of some batches' episodes, which are used in turn.
    """

    environment: Environment
    method: Method
    starts: Any
    key: Any
    iterations: Any

    def init(self, start: Any) -> tuple[State, Explorer]:
        length = self.environment.length
        unit = RewardUnit(jnp.zeros(length if self.environment.ends else 1), jnp.zeros(()), jnp.zeros((), int))
        state = State(self.method.init(start, length, self.starts.shape[1]), unit)
        return state, self.propose(state)

    def propose(self, state: State) -> Explorer:
        actor, deviation = self.method.behaviour(state.method, self._left(state))
        starts = self.starts[state.unit.batches % len(self.starts)]
        return Explorer(actor, deviation, starts, jax.random.key_data(self._key(state, 0)))

    def step(self, state: State, candidate: Explorer, tol: Array) -> tuple[State, Array, Any]:
        environment = self.environment
        batch, *_ = environment.play(candidate)
        weights = environment.weights()
        unit = state.unit.updated(batch.rewards, weights.sum())
        left, key = self._left(state), self._key(state, 1)
        method = self.method.update(
            state.method, Lesson(batch, unit, environment.discount, environment.ends, left, key)
        )
        return State(method, unit), -(weights * batch.rewards.mean(axis=1)).sum(), 0

    def _left(self, state: State) -> Array:
        return 1 - state.unit.batches / self.iterations

    def _key(self, state: State, use: int) -> Array:
        return branch(as_key(self.key), 2 * state.unit.batches + use)


def begin_training(environment: Environment, method: Method, iterations: int, episodes: Any, seed: int) -> Run:
    """A run that has yet to play its first batch, and that never counts as converged."""
    if episodes is None:
        episodes = _EPISODES_TOGETHER * max(_STEPS_IN_A_BATCH // (_EPISODES_TOGETHER * environment.length), 1)
    episodes = read_count("episodes", episodes, least=2)
    inputs, logits, steps = environment.inputs, environment.logits, episodes * environment.length
    numbers = steps * (inputs + logits + method.width) + _BATCHES_OF_STARTS * episodes * inputs
    what = f"A batch of {steps:,} steps, each with {logits:,} logits,"
    require_memory(_BYTES_A_NUMBER * numbers, what, "Use fewer `episodes`, steps, states or actions.")
    generator = np.random.default_rng(seed)
    key = generator.integers(2**32, size=2, dtype=np.uint32)
    starts = environment.draw_starts(generator, (_BATCHES_OF_STARTS, episodes))
    training = Training(environment, method, starts, key, np.float64(iterations))
    return begin(training, method.networks(generator, inputs, logits), -math.inf)
