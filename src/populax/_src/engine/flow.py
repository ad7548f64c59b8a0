"""The forward pass: where a policy takes the population."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from populax._src.engine.world import Policy, Population, World
from populax._src.model.field import Field

PerPopulation = tuple[Array, ...]
# The backward pass reads kernels of up to this many entries in all from the forward pass, and rebuilds others.
_MOST_KEPT = 2**21


class Flow(NamedTuple):
    """For each population, its distribution before each decision, (T, C, S), and after the last, (C, S)."""

    states: PerPopulation
    final: PerPopulation
    kernels: tuple[Any, ...] | None = None
    """What changes in each population's kernel from step to step, if that is small enough to keep."""

    def whole(self, population: int) -> Array:
        """Shape (T + 1, C, S)."""
        return jnp.concatenate([self.states[population], self.final[population][None]])


def advance(world: World, t: Any, states: PerPopulation, choices: PerPopulation) -> tuple[PerPopulation, Any]:
    """One step, mu'(s') = sum over s and a of mu(s) pi(a|s) P_t(s'|s, a, field), and its kernels' new parts."""

    def push(population: Population, law: Array, choice: Array, field: Field) -> tuple[Array, Any]:
        kernel, constants = population.kernel(t, field), set(map(id, jax.tree.leaves(population)))
        return kernel.push(law * choice), eqx.filter(kernel, lambda leaf: id(leaf) not in constants)

    parts = zip(world.populations, states, choices, world.fields(states, choices), strict=True)
    moved = [population.each_class(functools.partial(push, population), *part) for population, *part in parts]
    return tuple(law for law, _ in moved), tuple(kernel for _, kernel in moved)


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
        later, kernels = advance(world, t, states, choices)
        is_small = world.steps * sum(leaf.size for leaf in jax.tree.leaves(kernels)) <= _MOST_KEPT
        return later, (states, choices, kernels if is_small else None)

    initial = tuple(population.initial for population in world.populations)
    final, (states, policy, kernels) = jax.lax.scan(step, initial, (jnp.arange(world.steps), inputs))
    return Flow(states, final, kernels), policy


def fields_at(world: World, policy: Policy, crowd: Flow, t: Any) -> tuple[Field, ...]:
    """What each population sees at time `t`."""
    return world.fields(tuple(states[t] for states in crowd.states), tuple(table[t] for table in policy))
