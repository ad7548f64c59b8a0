"""Training as a task of the driver: each iteration plays a batch of episodes, and learns from it."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from populax._src.engine.driver import Task
from populax._src.engine.sampling import branch
from populax._src.rl.advantages import RewardUnit
from populax._src.teams.learning.environment import Batch, Environment, Explorer, as_key
from populax._src.teams.learning.method import Lesson, Method


class State(NamedTuple):
    method: Any
    unit: RewardUnit


class Training(Task):
    """The candidate is the actor with its noise, and its error is minus the mean return of its batch."""

    environment: Environment
    method: Method
    key: Any
    iterations: Any
    episodes: int = eqx.field(static=True)

    def init(self, start: Any) -> tuple[State, Explorer]:
        length, nothing = self.environment.length, jnp.zeros(())
        unit = RewardUnit(jnp.zeros(length if self.environment.ends else 1), nothing, nothing)
        state = State(self.method.init(start, length, self.episodes), unit)
        return state, self.propose(state)

    def propose(self, state: State) -> Explorer:
        actor, deviation = self.method.behaviour(state.method, self._left(state))
        return Explorer(actor, deviation, jax.random.key_data(self._key(state, 0)))

    def step(self, state: State, candidate: Explorer, tol: Array) -> tuple[State, Array, Any]:
        environment = self.environment
        batch, *_ = self.play(candidate)
        unit = state.unit.updated(batch.rewards, (environment.discount ** jnp.arange(environment.length)).sum())
        lesson = Lesson(
            batch, unit, environment.discount, environment.ends, self._left(state), self._key(state, 1)
        )
        return State(self.method.update(state.method, lesson), unit), -environment.mean_return(batch.rewards), 0

    def play(self, explorer: Explorer) -> tuple[Batch, Any, Array]:
        return self.environment.play(explorer, self.episodes)

    def _left(self, state: State) -> Array:
        return 1 - state.unit.batches / self.iterations

    def _key(self, state: State, use: int) -> Array:
        return branch(as_key(self.key), 2 * state.unit.batches + use)
