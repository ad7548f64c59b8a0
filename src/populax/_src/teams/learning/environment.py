"""The coordinator's problem: see the distribution, prescribe each state's law of actions, earn the mean."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.arguments import read_count
from populax._src.engine.compiler import call
from populax._src.engine.problem import Problem, read_problem
from populax._src.engine.sampling import branch, uniform
from populax._src.finite.counts import Limit
from populax._src.finite.faults import explain
from populax._src.finite.reading import make_simulator, read_sizes
from populax._src.finite.simulator import Simulator
from populax._src.model.errors import ModelError
from populax._src.model.game import Game
from populax._src.rl.networks import Dense
from populax._src.teams.learning.codes import clock, observe, prescribe

# An episode with no horizon is cut when about exp(-3) of its weight is left.
_HORIZONS_IN_AN_EPISODE, _LONGEST_CUT = 3, 1000


class Explorer(NamedTuple):
    """All that decides a batch of episodes: logits are the actor's outputs plus Gaussian noise."""

    actor: Dense
    deviation: Array
    starts: Array
    """Each episode's first counts."""
    key: Array


class Batch(NamedTuple):
    """Episodes as a learner sees them. The axes are time, episode, and then input or logit."""

    inputs: Array
    """One more than there are steps."""
    logits: Array
    noise: Array
    """What was added to the actor's outputs, in deviations."""
    matters: Array
    """False for the logits that nobody used: of an empty state, or a forbidden action."""
    rewards: Array


class Environment(eqx.Module):
    """A simulator of one population, as the environment of a single agent.

    Attributes:
        shape: of a prescription, (A, S).
        length: the steps in an episode. With no horizon it is cut there, and does not end.
    """

    simulator: Simulator
    discount: Any
    clock: Any
    shape: tuple[int, int] = eqx.field(static=True)
    length: int = eqx.field(static=True)
    ends: bool = eqx.field(static=True)

    @property
    def inputs(self) -> int:
        return self.clock.shape[1] + self.shape[1]

    @property
    def logits(self) -> int:
        return self.shape[0] * self.shape[1]

    def law(self, state: Any) -> Array:
        return self.simulator.laws(state)[0][0]

    def choices(self, t: Any, state: Any, logits: Array) -> tuple[Array]:
        return (prescribe(logits, self.simulator.allowed(t)[0], self.shape[1])[None],)

    def step(self, t: Any, state: Any, logits: Array, key: Array) -> tuple[Any, Array]:
        """The next state, and the agents' mean reward; NaN if one of them met a fault."""
        step = self.simulator.step(t, state, self.choices(t, state, logits), key)
        return step.state, self.simulator.mean(step.rewards)

    def farewell(self, state: Any) -> Array:
        """What `terminal` adds to the last step's reward."""
        return self.discount * self.simulator.mean(self.simulator.terminal(state))

    def draw_starts(self, generator: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        """First counts, (*shape, 1, S). Drawn in NumPy, they spare a training a fifth of its compilation."""
        initial = np.asarray(self.simulator.world.populations[0].initial)
        if isinstance(self.simulator, Limit):
            return np.tile(initial, (*shape, 1, 1))
        return generator.multinomial(self.simulator.sizes[0], initial, (*shape, 1))

    def play(self, explorer: Explorer) -> tuple[Batch, Any, Array]:
        """A batch; and, for finding a fault, the simulator's state and key at each step."""
        key, episodes = as_key(explorer.key), len(explorer.starts)
        noise = _normal(branch(key, 0), (self.length, episodes, self.logits))

        def advance(states: Any, now: tuple[Array, Array]) -> tuple[Any, Any]:
            t, noise = now
            keys = jax.vmap(branch, (None, 0))(key, 1 + t * episodes + jnp.arange(episodes))
            inputs = self._inputs(t, states)
            logits = explorer.actor(inputs) + explorer.deviation * noise
            later, rewards = jax.vmap(self.step, (None, 0, 0, 0))(t, states, logits, keys)
            matters = jax.vmap(self._matters, (None, 0))(t, states)
            return later, (states, jax.random.key_data(keys), inputs, logits, matters, rewards)

        first = jax.vmap(self.simulator.place)((explorer.starts,))
        last, record = jax.lax.scan(advance, first, (jnp.arange(self.length), noise))
        states, keys, inputs, logits, matters, rewards = record
        if self.ends:
            rewards = rewards.at[-1].add(jax.vmap(self.farewell)(last))
        inputs = jnp.concatenate([inputs, self._inputs(self.length, last)[None]])
        return Batch(inputs, logits, noise, matters, rewards), states, keys

    def weights(self) -> Array:
        """Each step's weight in the return. An episode that was cut is taken to go on at its last reward."""
        times = jnp.arange(self.length)
        is_cut = (times == self.length - 1) & (not self.ends)
        return self.discount**times / jnp.where(is_cut, 1 - self.discount, 1)

    def _inputs(self, t: Any, states: Any) -> Array:
        time = self.clock[t if self.ends else 0]
        return jax.vmap(lambda state: observe(time, self.law(state)))(states).astype(jnp.float32)

    def _matters(self, t: Any, state: Any) -> Array:
        (allowed,) = self.simulator.allowed(t)
        is_choice = np.ones(self.shape, bool) if allowed is None else allowed & (allowed.sum(axis=0) > 1)
        return ((self.law(state) > 0) & is_choice).ravel()


def read_environment(game: Game, agents: Any, steps: Any, what: str) -> tuple[Problem, Environment]:
    """Check a game and the size of its team. `steps` is the length of an episode that has no horizon."""
    problem = read_problem(game, tables=1, sampled=True)
    part = problem.layout.plain(what)
    horizon, discount = part.horizon, np.float64(problem.design.discount)
    if horizon is not None and steps is not None:
        raise ValueError(f"`steps` is for a game with no horizon. This one's episodes have {horizon} steps.")
    if steps is None:
        steps = horizon or min(round(_HORIZONS_IN_AN_EPISODE / (1 - discount)), _LONGEST_CUT)
    simulator = make_simulator(problem, read_sizes(problem.layout, agents), expected=True)
    shape, length = (part.actions.size, part.states.size), read_count("steps", steps)
    return problem, Environment(simulator, discount, clock(horizon), shape, length, horizon is not None)


def fault_in_step(
    problem: Problem, environment: Environment, t: int, state: Any, logits: Any, key: Any
) -> ModelError:
    """Why a step's reward, with what `terminal` adds to it, is not finite."""
    key = as_key(key)
    later, reward = call(Environment.step, environment, np.int64(t), state, logits, key)
    if np.isfinite(reward):
        return explain(problem, environment.simulator, None, later)
    choices = call(Environment.choices, environment, np.int64(t), state, logits)
    return explain(problem, environment.simulator, t, state, choices, key)


def as_key(words: Any) -> Array:
    """Two 32-bit words as a key. Keys travel as words, which NumPy and the driver can hold."""
    return jax.random.wrap_key_data(words, impl="threefry2x32")


def _normal(key: Array, shape: tuple[int, ...]) -> Array:
    """In float32. The margin keeps a fraction from rounding to 1, whose quantile is infinite."""
    centred = (2 * uniform(key, shape) - 1) * (1 - 1e-7)
    return 2**0.5 * jax.lax.erf_inv(centred.astype(jnp.float32))
