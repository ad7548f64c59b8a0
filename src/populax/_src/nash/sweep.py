"""Forward sweeps: Gauss-Seidel in time, which finds pure equilibria without derivatives or damping."""

import functools
from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array

from populax._src.engine.flow import PerPopulation, feedback_flow
from populax._src.engine.policies import respond
from populax._src.engine.scoring import Score
from populax._src.engine.scramble import scrambled
from populax._src.engine.world import Policy, Population, World
from populax._src.model.field import Field
from populax._src.nash.solver import Solver

_KICK_PERIOD = 10


class State(NamedTuple):
    policy: Policy
    ahead: PerPopulation
    """The best response's V after each decision, against the last flow."""
    count: Array


class Sweep(Solver):
    """Each step's agents respond to the law that this very sweep has brought about, and to the last V*.

    Every tenth sweep, V* gets a kick of between a thousandth of `scale` and `scale`, to break a cycle.
    """

    name: ClassVar[str] = "sweep"
    tables: ClassVar[int] = 6

    scale: Any

    def init(self, world: World, policy: Policy) -> State:
        return State(policy, tuple(jnp.zeros_like(table[..., 0, :]) for table in policy), jnp.int32(0))

    def propose(self, world: World, state: State) -> Policy:
        def choose(t: Array, states: PerPopulation, given: Any) -> PerPopulation:
            def best(population: Population, field: Field, ahead: Array) -> Array:
                q = population.rewards(t, field) + world.discount * population.kernel(t, field).expect(ahead)
                return respond(population.allowed(t), q, world.temperature)

            parts = zip(world.populations, world.fields(states, given[0]), given[1], strict=True)
            return tuple(one.each_class(functools.partial(best, one), *part) for one, *part in parts)

        return feedback_flow(world, choose, (state.policy, state.ahead))[1]

    def update(self, world: World, state: State, policy: Policy, scored: Score) -> State:
        dtype, count = world.discount.dtype, state.count + 1
        size = jnp.where(count % _KICK_PERIOD == 0, self.scale * 1e-3 ** scrambled(-count, (), dtype), 0)
        kicked = [
            part.best_v + size * 3.5 * (scrambled(count, part.best_v.shape, dtype) - 0.5)
            for part in scored.values
        ]
        ahead = tuple(
            jnp.vstack([v[1:], part.terminal[None]]) for v, part in zip(kicked, scored.values, strict=True)
        )
        return State(policy, ahead, count)
