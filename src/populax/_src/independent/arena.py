"""N players with their own tables, in R independent trials side by side. Arrays of players are (N, R)."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.compiler import call
from populax._src.engine.count_space import count_index, count_size, count_vectors
from populax._src.engine.inflow import IN_RANGE
from populax._src.engine.problem import Problem
from populax._src.engine.sampling import branch, uniform
from populax._src.engine.world import Population
from populax._src.finite.agent import Agent
from populax._src.independent.channels import Observer
from populax._src.model.field import Field

# Up to this many entries the model is tabulated once, at every count vector.
_MOST_TABULATED = 2**19
# Otherwise at each step's counts, unless that takes more entries than this for each player.
_ENTRIES_A_PLAYER = 8
_MOST_WRITTEN_OUT, _TABULATED_AT_ONCE = 8, 64
_ACTIONS, _MOVES = range(2)


class Scene(NamedTuple):
    """The players' states, their counts, (S, R), and what each observes."""

    states: Array
    counts: Array
    seen: Array


class Laws(NamedTuple):
    """Many laws on K outcomes, as the first K - 1 values of their distribution functions: (K - 1, laws)."""

    levels: Any

    @classmethod
    def of(cls, weights: Any) -> "Laws":
        """From weights, (..., K). Those of 0 are never drawn. It works on NumPy arrays too."""
        totals = weights.reshape(-1, weights.shape[-1]).T.cumsum(axis=0)
        return cls(totals[:-1] / (totals[-1] + (totals[-1] == 0)) + (totals[:-1] == totals[-1]))

    def draw(self, key: Array, which: Array) -> Array:
        number = uniform(key, which.shape)
        if len(self.levels) > _MOST_WRITTEN_OUT:
            return (self.levels.at[:, which].get(**IN_RANGE) <= number).sum(axis=0, dtype=jnp.int32)
        flat, size = self.levels.ravel(), self.levels.shape[1]
        passed = (read(flat, which + level * size) <= number for level in range(len(self.levels)))
        return sum((each.astype(jnp.int32) for each in passed), start=jnp.zeros_like(which))


class Arena(eqx.Module):
    """The game of N players under a channel. A fault in the model makes the reward NaN.

    Attributes:
        shares: k / N for each k, correctly rounded, which XLA's own division is not.
        table: the rewards and the moves by count vector, state and action, if those are few.
    """

    population: Population
    agent: Agent
    observer: Observer
    shares: Any
    actions: int = eqx.field(static=True)
    table: tuple[Array, Laws] | None = None

    @property
    def agents(self) -> int:
        return len(self.shares) - 1

    @property
    def states(self) -> int:
        return self.agent.states

    @property
    def observations(self) -> int:
        return self.states * self.observer.signals

    def start(self, key: Array, width: int) -> Array:
        """States drawn independently from `initial`."""
        return Laws.of(self.population.initial).draw(key, jnp.zeros((self.agents, width), jnp.int32))

    def scene(self, states: Array) -> Scene:
        counts = _count(states, self.states)
        return Scene(states, counts, jax.vmap(self.observer, -1, -1)(states, counts))

    def rows(self, seen: Array, width: int) -> Array:
        """Each observation's row in tables of shape (width, N, Y). A width of 1 serves all trials."""
        player, trial = jnp.indices((self.agents, width), jnp.int32)
        return (trial * self.agents + player) * self.observations + seen

    def step(self, choices: Laws, scene: Scene, key: Array) -> tuple[Scene, Array, Array]:
        """The next scene, and each player's action and reward."""
        rows = self.rows(scene.seen, choices.levels.shape[1] // (self.agents * self.observations))
        actions = self._once(lambda: choices.draw(branch(key, _ACTIONS), rows))
        later, rewards = self._once(lambda: self._move(scene, actions, branch(key, _MOVES)))
        return self.scene(later), actions, rewards

    def field(self, counts: Array, joint: Array | None) -> Field:
        """From counts by state, (S,), and by state and action, (S * A,)."""
        shares = None if joint is None else read(self.shares, joint).reshape(self.states, self.actions)
        return Field(shares, states=read(self.shares, counts))

    def move_keys(self, key: Array, width: int) -> Array:
        """The keys, (N, R), with which players who move one by one do so in the step of that key."""
        return _keys(branch(key, _MOVES), (self.agents, width))

    def _move(self, scene: Scene, actions: Array, key: Array) -> tuple[Array, Array]:
        pairs, size = scene.states * self.actions + actions, self.states * self.actions
        joints = _count(pairs, size) if self.population.reads_joint else None
        fields = jax.vmap(self.field, -1)(scene.counts, joints)
        if self.table is not None:
            (rewards, moves), which = self.table, count_index(scene.counts.T, self.agents).astype(jnp.int32)
        elif "step" not in self.agent.rules and size * self.states <= _ENTRIES_A_PLAYER * self.agents:
            rewards, moves = _flat(*_models(self.population, fields))
            which = jnp.arange(actions.shape[1], dtype=jnp.int32)
        else:
            each = jax.vmap(jax.vmap(self.agent.step, (0, None, 0, 0, 0)), (0, None, 0, 0, None))
            later, rewards = each(_keys(key, actions.shape), 0, scene.states, actions, fields)
            return later, self._if_allowed(pairs, rewards)
        entries = which * size + pairs
        return moves.draw(key, entries), self._if_allowed(pairs, read(rewards, entries))

    def _if_allowed(self, pairs: Array, rewards: Array) -> Array:
        """Only a player in a state that allows nothing takes a forbidden action."""
        allowed = self.population.allowed(0)
        return rewards if allowed is None else jnp.where(read(allowed.T.ravel(), pairs), rewards, jnp.nan)

    def _once(self, function: Callable[[], Any]) -> Any:
        """XLA would repeat the work in each of its readers, but cannot see that this branch is always taken."""
        function = jax.jit(function)
        blank = jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), function.eval_shape())
        return jax.lax.cond(self.shares[0] == 0, function, lambda: blank)


def make_arena(problem: Problem, observer: Observer, agents: int) -> Arena:
    """The arena of a plain game, on the device."""
    (population,), (blueprint,) = problem.world.populations, problem.design.blueprints
    states, actions = problem.layout.states.size, problem.layout.actions.size
    arena = jax.device_put(
        Arena(population, Agent(blueprint), observer, np.arange(agents + 1) / agents, actions)
    )
    if population.move is None or population.reads_joint:
        return arena
    if states**2 > _MOST_TABULATED or count_size(agents, states) * actions * states**2 > _MOST_TABULATED:
        return arena
    return dataclasses.replace(arena, table=jax.device_put(_flat(*tabulated(arena))))


def tabulated(arena: Arena) -> tuple[np.ndarray, np.ndarray]:
    """At each count vector, the rewards, (M, S, A), NaN at a fault; and the next state's laws, (M, S, A, S)."""
    shares = count_vectors(arena.agents, arena.states) / arena.agents
    batches = np.resize(shares, (-(-len(shares) // _TABULATED_AT_ONCE), _TABULATED_AT_ONCE, arena.states))
    parts = zip(*(call(_models_at, arena.population, batch) for batch in batches), strict=True)
    rewards, moves = (np.concatenate(part)[: len(shares)] for part in parts)
    return rewards, np.where(np.isnan(rewards)[..., None], 0, moves)


def read(table: Array, index: Array) -> Array:
    """Entries that are known to exist."""
    return table.at[index].get(**IN_RANGE)


def _models(population: Population, fields: Field) -> tuple[Array, Array]:
    def model(field: Field) -> tuple[Array, Array]:
        rewards, kernel = population.tables(0, field)
        moves = jax.vmap(kernel.expect)(jnp.eye(rewards.shape[1]))
        is_sound = population.is_sound & jnp.isfinite(rewards + moves.sum(axis=0))
        return jnp.where(is_sound, rewards, jnp.nan).T, moves.T

    return jax.vmap(model)(fields)


def _models_at(population: Population, shares: Array) -> tuple[Array, Array]:
    return _models(population, jax.vmap(lambda states: Field(states=states))(shares))


def _flat(rewards: Any, moves: Any) -> tuple[Any, Laws]:
    return rewards.ravel(), Laws.of(moves)


def _keys(key: Array, shape: tuple[int, ...]) -> Array:
    return jax.vmap(functools.partial(branch, key))(jnp.arange(shape[0] * shape[1])).reshape(shape)


def _count(places: Array, size: int) -> Array:
    """How many players are in each place, (size, R)."""
    if size <= _MOST_WRITTEN_OUT:
        return (places[:, None] == jnp.arange(size, dtype=places.dtype)[:, None]).sum(axis=0, dtype=jnp.int32)
    width = places.shape[1]
    entries = places * width + jnp.arange(width, dtype=places.dtype)
    return jnp.zeros(size * width, jnp.int32).at[entries].add(1, **IN_RANGE).reshape(size, width)
