"""One population's agents in flight, and the temporal-difference update that each of their steps makes.

With a horizon, every time step holds agents of its own. At each tick they all move on, the last leave and new
ones enter, so that one tick draws samples for every time and class. Without a horizon the same agents walk on
for ever. Agents are arrays of shape (T, C, W), and tables are (A, T, C, S). The loop carries each table flat,
since XLA would otherwise copy it into another layout at every tick.
"""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from populax._src.engine.inflow import IN_RANGE
from populax._src.engine.sampling import branch, uniform
from populax._src.finite.agent import Agent, locate
from populax._src.model.field import Field
from populax._src.online import rules

_STEPS, _ACTIONS, _STARTS = range(3)


class Walk(NamedTuple):
    """Where the agents are, and what they have learned.

    Attributes:
        q: a table for each backup, minus infinity where an action is forbidden. The agents follow the first.
        visits: two tables: by the agents that count towards the population's law, and by the others.
        leavers: (C, S), the states in which the former have ended.
        fault: -1, or the place in (A, T, C, S, W) of a step whose update was not finite.
    """

    states: Array
    actions: Array
    q: Array
    visits: Array
    leavers: Array
    fault: Array


class Walkers(eqx.Module):
    """`width` agents for each class and time. They know the model only through `agent`, which samples it."""

    agent: Agent
    initial: Array
    mask: Array | None
    discount: Array
    temperature: Any
    backups: tuple[str, ...] = eqx.field(static=True)
    horizon: int | None = eqx.field(static=True)
    actions: int = eqx.field(static=True)
    width: int = eqx.field(static=True)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of a table."""
        return (self.actions, self.horizon or 1, *self.initial.shape)

    def shaped(self, tables: Any) -> Any:
        """Flat tables with their axes."""
        return tables.reshape(-1, *self.shape)

    def start(self, key: Array) -> Walk:
        q = jnp.zeros((len(self.backups), *self.shape))
        q = q if self.mask is None else jnp.where(self.mask.swapaxes(0, 1)[:, :, None], q, -jnp.inf)
        q, states = q.reshape(len(q), -1), jnp.broadcast_to(self._entrants(key), (*self.shape[1:3], self.width))
        actions = _choose(key, rules.behaviour(self._values(q, states)[0], self.temperature, 0.0))
        return Walk(
            states, actions, q, jnp.zeros((2, q.shape[1])), jnp.zeros(self.initial.shape), jnp.int64(-1)
        )

    def tick(self, walk: Walk, tick: Array, key: Array, fields: Field, final: Field, progress: Array) -> Walk:
        """Every agent takes a step in the field of its time and class, and its table learns from it."""
        t, group, member = jnp.indices(walk.states.shape, dtype=jnp.int32)
        step = jax.vmap(jax.vmap(jax.vmap(self.agent.step, (0, 0, 0, 0, None))))
        reached, rewards = step(step_keys(key, t.shape), t, walk.states, walk.actions, fields)
        episode, states = tick - t, reached
        explores, exploration = jnp.zeros_like(t), rules.EXPLORATION * jnp.maximum(0, 1 - 2 * progress)
        if self.horizon is not None:
            states = jnp.concatenate([self._entrants(key)[None], reached[:-1]])
            explores = ((episode + member + 1) & 1).astype(t.dtype)
            exploration = rules.EXPLORATION * (1 - explores)  # Of whoever comes next to this time.
        q = self._values(walk.q, states)
        actions = _choose(key, rules.behaviour(q[0], self.temperature, exploration))
        ahead = jnp.stack(
            [
                rules.backup(name, q[index], q[0], actions, self.temperature)
                for index, name in enumerate(self.backups)
            ]
        )
        # A time has no agents of its own until the first to enter have reached it.
        is_real, leavers = episode >= 0, walk.leavers
        if self.horizon is not None:
            terminal = jax.vmap(jax.vmap(self.agent.terminal, (0, None)))(reached[-1], final)
            ahead = jnp.concatenate([ahead[:, 1:], jnp.broadcast_to(terminal, ahead[:, :1].shape)], axis=1)
            leavers = leavers.at[group[-1], reached[-1]].add((is_real & (explores == 0))[-1], **IN_RANGE)
        walk = self._update(walk, rewards + self.discount * ahead, explores, is_real)
        return walk._replace(states=states, actions=actions, leavers=leavers)

    def _update(self, walk: Walk, targets: Array, explores: Array, is_real: Array) -> Walk:
        q, entries = walk.q, self._entries(walk.actions, walk.states)
        # Reading the counts only after this write spares XLA a copy of them.
        visits = walk.visits.at[explores, entries].add(is_real, **IN_RANGE)
        sharing = (entries[..., None] == entries[..., None, :]).sum(axis=-2)
        earlier = visits.at[:, entries].get(**IN_RANGE).sum(axis=0) - sharing
        # Agents that share an entry may together move it no further than to their mean target.
        rate = jnp.minimum(rules.learning_rate(earlier, self.horizon), 1 / sharing)
        changes = jnp.where(is_real, rate * (targets - q.at[:, entries].get(**IN_RANGE)), 0)
        places = entries * self.width + jnp.arange(self.width)
        return walk._replace(
            q=q.at[:, entries].add(changes, **IN_RANGE),
            visits=visits,
            fault=jnp.where(jnp.isfinite(changes[0]), -1, places).max(),
        )

    def _entries(self, actions: Array, states: Array) -> Array:
        """Each agent's place in a flat table."""
        _, steps, classes, size = self.shape
        return (
            actions.astype(int) * steps * classes + jnp.arange(steps * classes).reshape(steps, classes, 1)
        ) * size + states

    def _values(self, q: Array, states: Array) -> Array:
        """Each table's values of all actions, for each agent."""
        return q.at[:, self._entries(jnp.arange(self.actions).reshape(-1, 1, 1, 1), states)].get(**IN_RANGE)

    def _entrants(self, key: Array) -> Array:
        numbers = uniform(branch(key, _STARTS), (len(self.initial), self.width))
        return jax.vmap(jax.vmap(locate, (0, None)))(numbers, self.initial)


def step_keys(key: Array, shape: tuple[int, ...]) -> Array:
    """The key with which each agent steps at a tick."""
    agents = jnp.arange(shape[0] * shape[1] * shape[2])
    return jax.vmap(branch, (None, 0))(branch(key, _STEPS), agents).reshape(shape)


def _choose(key: Array, chances: Array) -> Array:
    numbers = uniform(branch(key, _ACTIONS), chances.shape[1:])
    return jax.vmap(locate, (0, 1))(numbers.ravel(), chances.reshape(len(chances), -1)).reshape(numbers.shape)
