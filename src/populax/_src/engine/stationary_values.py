"""The backward pass without a horizon: policy iteration on dense chains, for use inside a solver's loop."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from populax._src.engine.dense import factorise
from populax._src.engine.flow import Flow, fields_at
from populax._src.engine.policies import respond
from populax._src.engine.values import NEAR_ZERO, Values, entropy_bonus, lead_over, maximum
from populax._src.engine.world import Policy, Population, World
from populax._src.model.field import Field

_MOST_IMPROVEMENTS = 200


def stationary_values(world: World, index: int, policy: Policy, crowd: Flow) -> Values:
    """The values of population `index` in the process frozen at `crowd`, with a time axis of length 1."""
    population = world.populations[index]
    one_class = functools.partial(_values, population, world.discount, world.temperature)
    field = fields_at(world, policy, crowd, 0)[index]
    found = population.each_class(one_class, crowd.final[index], policy[index][0], field)
    return found._replace(**{name: getattr(found, name)[None] for name in ("q", "v", "best_q", "best_v")})


def _values(
    population: Population, discount: Array, temperature: Any, law: Array, choice: Array, field: Field
) -> Values:
    allowed, rewards, kernel = population.allowed(0), population.rewards(0, field), population.kernel(0, field)

    sweeps = min(len(law) // 100, 20)  # Bellman steps, which cost less than the factorisations that they save.

    def discounted(choice: Array) -> Callable[[Array], Array]:
        return factorise(jnp.eye(len(law), dtype=law.dtype) - discount * kernel.chain(choice))

    def optimal(rewards: Array, temperature: Any, values: Array) -> tuple[Array, Array]:
        """Q* and V*, from the values of some policy."""

        def improve(carry: Any) -> Any:
            _, q, count = carry
            q = jax.lax.fori_loop(
                0, sweeps, lambda _, q: rewards + discount * kernel.expect(maximum(q, allowed, temperature)), q
            )
            better = respond(allowed, q, temperature)
            values = discounted(better)((better * rewards).sum(axis=0) + entropy_bonus(better, temperature))
            return values, rewards + discount * kernel.expect(values), count + 1

        def can_improve(carry: Any) -> Array:
            values, q, count = carry
            rounding = 2048 * jnp.finfo(q.dtype).eps * jnp.abs(values).max()
            return ((maximum(q, allowed, temperature) - values).max() > rounding) & (count < _MOST_IMPROVEMENTS)

        _, q, _ = jax.lax.while_loop(
            can_improve, improve, (values, rewards + discount * kernel.expect(values), 0)
        )
        return q, maximum(q, allowed, temperature)

    over_time = discounted(choice)
    own = over_time((choice * rewards).sum(axis=0) + entropy_bonus(choice, temperature))
    q = rewards + discount * kernel.expect(own)
    (best_q, best), (_, least) = optimal(rewards, temperature, own), optimal(-rewards, None, -own)
    is_sound = population.is_sound & jnp.isfinite(q).all()
    gap = law @ (best - own)
    if (
        temperature is not None
    ):  # So near, one step of improvement is as good as them all, and keeps its digits.
        precise = law @ over_time(lead_over(choice, q - own, 0, allowed, temperature))
        gap = jnp.where((best - own).max() < NEAR_ZERO**2 * (temperature + jnp.abs(own).max()), precise, gap)
    gap = jnp.where(is_sound, jnp.maximum(gap, 0), jnp.nan)
    return Values(q, own, best_q, best, own, law @ own, law @ best, -law @ least, gap)
