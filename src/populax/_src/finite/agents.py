"""N agents one by one: for a model that can only be sampled, or for few agents among very many states."""

import functools
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from populax._src.engine.flow import PerPopulation
from populax._src.engine.sampling import branch
from populax._src.finite.agent import Agent, pick
from populax._src.finite.simulator import Simulator, Step, per_agent


class Moves(NamedTuple):
    """What each agent of one population did in a step: arrays of shape (N,)."""

    actions: Array
    later: Array
    rewards: Array


class Agents(Simulator):
    """The state is each agent's own: for each population, shape (N,), in the order of the classes.

    Attributes:
        totals: each population's N. Another N compiles afresh.
    """

    agents: tuple[Agent, ...]
    totals: tuple[int, ...] = eqx.field(static=True)

    @property
    def width(self) -> int:
        return sum(self.totals) + sum(one.initial.size for one in self.world.populations)

    def reset(self, key: Array) -> PerPopulation:
        def draw(index: int, key: Array, group: Any) -> Array:
            return pick(key, self.world.populations[index].initial[group])

        return tuple(self.each_agent(index, draw, key) for index in range(len(self.totals)))

    def place(self, counts: PerPopulation) -> PerPopulation:
        pairs = zip(counts, self.totals, strict=True)
        return tuple(_owners(here.ravel(), total) % here.shape[1] for here, total in pairs)

    def counts(self, state: PerPopulation) -> PerPopulation:
        return tuple(
            self._add_up(index, 1, one.initial.shape[1:], own)
            for index, (one, own) in enumerate(zip(self.world.populations, state, strict=True))
        )

    def step(self, t: Any, state: PerPopulation, choices: PerPopulation, key: Array) -> Step:
        moves, joints = self.moves(t, state, choices, key)
        rewards = [
            jnp.where(one.is_sound, per_agent(self._add_up(index, own.rewards, ()), self.sizes[index]), jnp.nan)
            for index, (one, own) in enumerate(zip(self.world.populations, moves, strict=True))
        ]
        return Step(
            tuple(own.later for own in moves), tuple(rewards), tuple(map(per_agent, joints, self.sizes))
        )

    def moves(self, t: Any, state: PerPopulation, choices: PerPopulation, key: Array) -> tuple[Any, Any]:
        """A step in full: each population's `Moves`, and its counts by action and state, (C, A, S)."""

        def act(index: int, key: Array, group: Any, own: Array) -> tuple[Array, Array]:
            choice = choices[index][group, :, own]
            return pick(key, choice), choice.sum() > 0

        def move(index: int, key: Array, group: Any, own: Array, action: Array, has_acted: Array) -> Moves:
            field = jax.tree.map(lambda leaf: leaf[group], fields[index])
            later, reward = self.agents[index].step(key, t, own, action, field)
            return Moves(action, later, jnp.where(has_acted, reward, jnp.nan))

        indices, (action_key, move_key) = range(len(state)), self.keys(key)
        acts = [self.each_agent(index, act, action_key, state[index]) for index in indices]
        joints = tuple(
            self._add_up(index, 1, choices[index].shape[1:], acts[index][0], state[index]) for index in indices
        )
        fields = self.seen(tuple(joint.sum(axis=1) for joint in joints), joints)
        return [self.each_agent(index, move, move_key, state[index], *acts[index]) for index in indices], joints

    def keys(self, key: Array) -> tuple[Array, Array]:
        """A step's keys for actions and for moves."""
        return branch(key, 0), branch(key, 1)

    def each_agent(self, index: int, function: Any, key: Array, *arrays: Array) -> Any:
        """Map `function(index, key, class, *entries)` over a population's agents, each with its own key."""
        keys = jax.vmap(functools.partial(branch, branch(key, index)))(jnp.arange(self.totals[index]))
        groups = self._groups(index)
        axes = (0, None if isinstance(groups, int) else 0, *[0] * len(arrays))
        return jax.vmap(functools.partial(function, index), axes)(keys, groups, *arrays)

    def _groups(self, index: int) -> Any:
        """Each agent's class; with one class just 0, so that all share one field."""
        return 0 if len(self.sizes[index]) == 1 else _owners(self.sizes[index], self.totals[index])

    def _add_up(self, index: int, amounts: Any, shape: tuple[int, ...], *places: Array) -> Array:
        """The agents' amounts, added up by class and by place: (C, *shape)."""
        amounts = jnp.broadcast_to(jnp.asarray(amounts, jnp.result_type(amounts)), self.totals[index])
        if len(self.sizes[index]) == 1 and not places:
            return amounts.sum(keepdims=True)
        totals = jnp.zeros((len(self.sizes[index]), *shape), amounts.dtype)
        return totals.at[(self._groups(index), *places)].add(amounts)


def _owners(sizes: Array, total: int) -> Array:
    """0 repeated `sizes[0]` times, then 1, and so on."""
    return jnp.repeat(jnp.arange(len(sizes), dtype=jnp.int32), sizes, total_repeat_length=total)
