"""Forward sweeps: Gauss-Seidel in time, which finds pure equilibria without derivatives."""

import functools
from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array

from populax._src.engine.flow import PerPopulation, feedback_flow
from populax._src.engine.policies import respond
from populax._src.engine.scoring import Score
from populax._src.engine.scramble import scrambled
from populax._src.engine.values import Values
from populax._src.engine.world import Policy, Population, World
from populax._src.model.field import Field
from populax._src.nash.solver import Solver

_PERIOD = 10


class State(NamedTuple):
    policy: Policy
    ahead: PerPopulation
    """The best response's V after each decision, against the last flow."""
    sweeps: Array
    weight: Array
    mark: Array
    """The exploitability when this period began."""


class Sweep(Solver):
    """Each step's agents respond to the law that this very sweep has brought about, and to the last V*.

    If ten sweeps do not halve the exploitability, they may be in a cycle. V* then gets a kick, of between a
    thousandth of `scale` and `scale`, and half the time its later changes are damped.
    """

    name: ClassVar[str] = "sweep"
    tables: ClassVar[int] = 6

    scale: Any

    def init(self, world: World, policy: Policy) -> State:
        ahead, one = tuple(jnp.zeros_like(table[..., 0, :]) for table in policy), jnp.ones_like(self.scale)
        return State(policy, ahead, jnp.int32(0), one, jnp.inf * one)

    def propose(self, world: World, state: State) -> Policy:
        def choose(t: Array, states: PerPopulation, given: Any) -> PerPopulation:
            def best(population: Population, field: Field, ahead: Array) -> Array:
                q = population.rewards(t, field) + world.discount * population.kernel(t, field).expect(ahead)
                return respond(population.allowed(t), q, world.temperature)

            parts = zip(world.populations, world.fields(states, given[0]), given[1], strict=True)
            return tuple(one.each_class(functools.partial(best, one), *part) for one, *part in parts)

        return feedback_flow(world, choose, (state.policy, state.ahead))[1]

    def update(self, world: World, state: State, policy: Policy, scored: Score) -> State:
        dtype, count, error = world.discount.dtype, state.sweeps + 1, scored.exploitability
        is_due = count % _PERIOD == 0
        kicks = is_due & ~(error < state.mark / 2)
        size, damping = scrambled(-count, (2,), dtype)
        size = jnp.where(kicks, self.scale * 1e-3**size, 0)

        def ahead(old: Array, part: Values) -> Array:
            kicked = part.best_v + size * 3.5 * (scrambled(count, old.shape, dtype) - 0.5)
            return old + jnp.where(kicks, 1, state.weight) * (
                jnp.vstack([kicked[1:], part.terminal[None]]) - old
            )

        weight = jnp.where(kicks, jnp.minimum(1, 0.1 ** (2 * damping - 1)), state.weight)
        mark = jnp.where(kicks, jnp.inf, jnp.where(is_due | (state.mark == jnp.inf), error, state.mark))
        return State(policy, tuple(map(ahead, state.ahead, scored.values)), count, weight, mark)
