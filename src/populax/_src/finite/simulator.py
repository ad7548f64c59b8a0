"""What every simulator of a whole population offers, so that a caller need not know which it has."""

import abc
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from populax._src.engine.count_space import shares_of
from populax._src.engine.flow import PerPopulation
from populax._src.engine.world import World
from populax._src.model.field import Field


class Step(NamedTuple):
    """What one step brings.

    Attributes:
        state: the simulator's next state.
        rewards: the mean reward in each class, (C,). It is NaN if an agent met a fault in the model or in
            the choices, and the state then means nothing.
        joints: the share of each class that took each action in each state, (C, A, S).
    """

    state: Any
    rewards: PerPopulation
    joints: PerPopulation


class Simulator(eqx.Module):
    """One run of a game. The methods are pure JAX in float64: `vmap` them for many runs.

    Attributes:
        sizes: for each population, the agents in each class, (C,); in the limit, their masses.
    """

    sizes: tuple[Any, ...]
    world: World

    @abc.abstractmethod
    def reset(self, key: Array) -> Any:
        """A first state, in which each agent has drawn its own from `initial`."""

    def place(self, counts: PerPopulation) -> Any:
        """The state with these counts, (C, S), which must sum to `sizes`."""
        return counts

    def counts(self, state: Any) -> PerPopulation:
        """The agents of each class in each state, (C, S); in the limit, their shares."""
        return state

    @abc.abstractmethod
    def step(self, t: Any, state: Any, choices: PerPopulation, key: Array) -> Step:
        """Every agent draws its own action from `choices`, (C, A, S), is paid, and moves."""

    @property
    def width(self) -> int:
        """About how many entries one step works on."""
        return sum(one.initial.size * one.reward.shape[0] for one in self.world.populations)

    def allowed(self, t: Any) -> tuple[Array | None, ...]:
        """Each population's allowed actions, (A, S); None if all are."""
        return tuple(population.allowed(t) for population in self.world.populations)

    def terminal(self, state: Any) -> PerPopulation:
        """The mean terminal reward in each class, (C,)."""
        parts = zip(self.world.populations, self.laws(state), self.fields(state), strict=True)
        return tuple(
            total_of(law, one.each_class(one.terminal_rewards, field), -1) for one, law, field in parts
        )

    def shares(self, counts: PerPopulation) -> PerPopulation:
        """Counts, with the class axis first, as the laws from which fields are made.

        A field weighs each class by its mass, which a whole number of agents only approaches. So a class is
        divided by the size that its mass asks for, and every agent of a population weighs the same.
        """
        due = (
            size if len(size) == 1 else size.sum() * one.mass / one.mass.sum()
            for one, size in zip(self.world.populations, self.sizes, strict=True)
        )
        return tuple(map(per_agent, counts, due))

    def seen(self, counts: PerPopulation, joints: PerPopulation | None = None) -> tuple[Field, ...]:
        """What each class sees, given `counts`, and once actions are drawn their counts, (C, A, S)."""
        return self.world.fields_of(self.shares(counts), joints and self.shares(joints))

    def fields(self, state: Any) -> tuple[Field, ...]:
        """What each class sees before it chooses."""
        return self.seen(self.counts(state))

    def laws(self, state: Any) -> PerPopulation:
        """Each class's distribution over states, (C, S); zeros for a class with no agent."""
        return tuple(map(per_agent, self.counts(state), self.sizes))

    def mean(self, by_class: PerPopulation) -> Array:
        """The mean over all agents of one number for each class."""
        sizes = jnp.concatenate(self.sizes)
        return (sizes * jnp.concatenate(by_class)).sum() / sizes.sum()


def per_agent(totals: Array, sizes: Array) -> Array:
    """Totals, with the class axis first, divided by the size of each class."""
    return shares_of(totals, jnp.expand_dims(sizes, range(1, totals.ndim)))


def total_of(counts: Array, table: Array, axis: Any = None) -> Array:
    """The sum of `table` over agents. What it holds where there is nobody, such as log 0, is not used."""
    return jnp.where(counts == 0, 0, counts * table).sum(axis=axis)
