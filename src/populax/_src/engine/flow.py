"""The forward pass: where a policy takes the population."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from populax._src.engine.world import Policy, Population, World
from populax._src.model.field import Field

PerPopulation = tuple[Array, ...]


class Flow(NamedTuple):
    """For each population, its distribution before each decision, (T, C, S), and after the last, (C, S)."""

    states: PerPopulation
    final: PerPopulation

    def whole(self, population: int) -> Array:
        """Shape (T + 1, C, S)."""
        return jnp.concatenate([self.states[population], self.final[population][None]])


def advance(world: World, t: Any, states: PerPopulation, choices: PerPopulation) -> PerPopulation:
    """One step: mu'(s') = sum over s and a of mu(s) pi(a|s) P_t(s'|s, a, field)."""

    def push(population: Population, law: Array, choice: Array, field: Field) -> Array:
        return population.kernel(t, field).push(law * choice)

    parts = zip(world.populations, states, choices, world.fields(states, choices), strict=True)
    return tuple(
        population.each_class(functools.partial(push, population), *part) for population, *part in parts
    )


def flow(world: World, policy: Policy) -> Flow:
    """The distributions when everybody plays `policy`."""
    return feedback_flow(world, lambda t, states, choices: choices, policy)[0]


def feedback_flow(
    world: World, choose: Callable[[Array, PerPopulation, Any], PerPopulation], inputs: Any = None
) -> tuple[Flow, Policy]:
    """The flow when `choose(t, states, inputs[t])` makes the choices on the way, and those choices."""

    def step(states: PerPopulation, now: tuple[Array, Any]) -> tuple[PerPopulation, Any]:
        t, given = now
        choices = choose(t, states, given)
        return advance(world, t, states, choices), (states, choices)

    initial = tuple(population.initial for population in world.populations)
    final, (states, policy) = jax.lax.scan(step, initial, (jnp.arange(world.steps), inputs))
    return Flow(states, final), policy


def fields_at(world: World, policy: Policy, crowd: Flow, t: Any) -> tuple[Field, ...]:
    """What each population sees at time `t`."""
    return world.fields(tuple(states[t] for states in crowd.states), tuple(table[t] for table in policy))
