"""N players with their own tables, in R independent trials side by side.

An array of players is flat, with the trial varying fastest: XLA vectorises only long innermost loops.
"""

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
_NUMBERS, _KEYS = range(2)


class Scene(NamedTuple):
    """The players' states, their counts, (S, R), what each observes, and its row in the model's tables."""

    states: Array
    counts: Array
    seen: Array
    places: Array


class Laws(NamedTuple):
    """Many laws on K outcomes, as the first K - 1 values of their distribution functions: (K - 1, laws)."""

    levels: Any

    @classmethod
    def of(cls, weights: Any) -> "Laws":
        """From weights, (..., K). Those of 0 are never drawn. It works on NumPy arrays too."""
        totals = weights.reshape(-1, weights.shape[-1]).T.cumsum(axis=0)
        return cls(totals[:-1] / (totals[-1] + (totals[-1] == 0)) + (totals[:-1] == totals[-1]))

    def draw(self, number: Array, which: Array) -> Array:
        """An outcome of each law `which`, from a uniform number."""
        if len(self.levels) > _MOST_WRITTEN_OUT:
            return (self.levels.at[:, which].get(**IN_RANGE) <= number).sum(axis=0, dtype=jnp.int32)
        flat, size = self.levels.ravel(), self.levels.shape[1]
        passed = (read(flat, which + level * size) <= number for level in range(len(self.levels)))
        return sum((each.astype(jnp.int32) for each in passed), start=jnp.zeros_like(which))


class Choices(NamedTuple):
    """The rows of all players' tables, and where each player's begin."""

    laws: Laws
    first: Any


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
        numbers = uniform(key, (self.agents * width,))
        return Laws.of(self.population.initial).draw(numbers, jnp.zeros(len(numbers), jnp.int32))

    def by_player(self, flat: Array) -> Array:
        """An array of players as (N, R)."""
        return flat.reshape(self.agents, -1)

    def scene(self, states: Array) -> Scene:
        def look() -> tuple[Array, Array, Array]:
            counts = _count(own := self.by_player(states), self.states)
            models = jnp.arange(own.shape[1]) if self.table is None else count_index(counts.T, self.agents)
            places = models.astype(own.dtype) * self.states + own
            return counts, jax.vmap(self.observer, -1, -1)(own, counts), places

        counts, seen, places = self._once(look)
        return Scene(states, counts, seen.ravel(), places.ravel())

    def choices(self, tables: np.ndarray, width: int) -> Choices:
        """From the tables of each trial, (R, N, Y, A), or of them all, (1, N, Y, A)."""
        player, trial = np.indices((self.agents, width), np.int32).reshape(2, -1)
        return Choices(Laws.of(tables), (trial % len(tables) * self.agents + player) * self.observations)

    def step(self, choices: Choices, scene: Scene, key: Array) -> tuple[Scene, Array, Array]:
        """The next scene, and each player's action and reward."""
        numbers = self._once(lambda: uniform(branch(key, _NUMBERS), (2 * scene.states.size,))).reshape(2, -1)
        actions = self._once(lambda: choices.laws.draw(numbers[0], choices.first + scene.seen))
        later, rewards = self._once(lambda: self._move(scene, actions, numbers[1], key))
        return self.scene(later), actions, rewards

    def field(self, counts: Array, joint: Array | None) -> Field:
        """From counts by state, (S,), and by state and action, (S * A,)."""
        shares = None if joint is None else read(self.shares, joint).reshape(self.states, self.actions)
        return Field(shares, states=read(self.shares, counts))

    def move_keys(self, key: Array, size: int) -> Array:
        """The keys with which players who move one by one do so in the step of that key."""
        return jax.vmap(functools.partial(branch, branch(key, _KEYS)))(jnp.arange(size))

    def _move(self, scene: Scene, actions: Array, numbers: Array, key: Array) -> tuple[Array, Array]:
        pairs, size = scene.states * self.actions + actions, self.states * self.actions
        joints = _count(self.by_player(pairs), size) if self.population.reads_joint else None
        fields = jax.vmap(self.field, -1)(scene.counts, joints)
        is_large = self.table is None and size * self.states > _ENTRIES_A_PLAYER * self.agents
        if is_large or "step" in self.agent.rules:
            each = jax.vmap(jax.vmap(self.agent.step, (0, None, 0, 0, 0)), (0, None, 0, 0, None))
            keys = self.by_player(self.move_keys(key, len(pairs)))
            later, rewards = each(keys, 0, self.by_player(scene.states), self.by_player(actions), fields)
            return later.ravel(), self._if_allowed(pairs, rewards.ravel())
        rewards, moves = self.table or self._once(lambda: _flat(*_models(self.population, fields)))
        entries = scene.places * self.actions + actions
        return moves.draw(numbers, entries), self._if_allowed(pairs, read(rewards, entries))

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


def step_key(words: Array, step: Any) -> Array:
    """The key of one step, from the two words of a run's."""
    return branch(jax.random.wrap_key_data(words, impl="threefry2x32"), step)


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


def _count(places: Array, size: int) -> Array:
    """How many players are in each place, (size, R)."""
    if size <= _MOST_WRITTEN_OUT:
        return (places[:, None] == jnp.arange(size, dtype=places.dtype)[:, None]).sum(axis=0, dtype=jnp.int32)
    width = places.shape[1]
    entries = places * width + jnp.arange(width, dtype=places.dtype)
    return jnp.zeros(size * width, jnp.int32).at[entries].add(1, **IN_RANGE).reshape(size, width)
