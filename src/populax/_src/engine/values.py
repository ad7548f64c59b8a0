"""The backward pass: what a policy, and the best response to its flow, are worth.

    Q_t(s, a) = r_t(s, a) + discount * sum over s' of P_t(s'|s, a) V_{t+1}(s')

The policy's own V averages Q under the policy; the best response's V* takes the maximum of Q*. The
exploitability is the mean of the lead D = V* - V at time 0, which has a recursion of its own:

    D_t(s) = max over a of Q_t(s, a) - V_t(s) + discount * sum over s' of P_t(s'|s, a) D_{t+1}(s')

So only rounding can make it negative, it is exactly 0 for a pure equilibrium, and mirror descent needs no Q*.

With a temperature tau, each step also pays tau times the entropy of the choice, and the maximum is soft.
JAX drops whatever part of this a caller does not use.
"""

import functools
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from populax._src.engine.flow import Flow, fields_at
from populax._src.engine.world import Policy, Population, World, keep
from populax._src.model.field import Field

# XLA is slow to reduce many short rows, as a graphon has, and fast to compare a few slices.
_FEW_ACTIONS, _SHORT_ROW, _MANY_ENTRIES = 8, 32, 4096
NEAR_ZERO = 1e-6
"""A lead below this many temperatures is computed without cancellation."""


class Values(NamedTuple):
    """One population's values. Q is (T, C, A, S) and V is (T, C, S); a forbidden action's Q means nothing."""

    q: Array
    v: Array
    best_q: Array
    best_v: Array
    terminal: Array
    """(C, S)"""
    own: Array
    """Each class's expected return under the policy, (C,); likewise `best` and `worst` under any policy."""
    best: Array
    worst: Array
    gap: Array
    """Each class's exploitability, (C,). It is not finite if the model has a fault along this flow."""


class _Ahead(NamedTuple):
    own: Array
    best: Array
    worst: Array
    lead: Array


def values(world: World, index: int, policy: Policy, crowd: Flow) -> Values:
    """The values of population `index`, where `crowd` is the flow of `policy`."""
    population = world.populations[index]

    def step(ahead: _Ahead, now: Any) -> tuple[_Ahead, Any]:
        t, states, choices, kept, field = now
        back = functools.partial(_step_back, population, t, world.discount, world.temperature)
        field = world.fields(states, choices)[index] if field is None else field
        return population.each_class(back, ahead, choices[index], field, kept)

    kernels = None if crowd.kernels is None else crowd.kernels[index]
    # On a graphon, one product for all times is much faster than one for each.
    fields = jax.vmap(world.fields)(crowd.states, policy)[index] if population.is_on_graphon else None
    terminal = population.each_class(population.terminal_rewards, world.fields(crowd.final, None)[index])
    last = _Ahead(terminal, terminal, terminal, jnp.zeros_like(terminal))
    first, tables = jax.lax.scan(
        step, last, (jnp.arange(world.steps), crowd.states, policy, kernels, fields), reverse=True
    )
    is_sound = population.is_sound
    if population.mask is not None and population.moves_with_field:
        is_sound &= ~population.trapped(world.steps, lambda t: fields_at(world, policy, crowd, t)[index]).any()
    own, best, worst, lead = ((population.initial * value).sum(axis=-1) for value in first)
    q, v, best_q, best_v = tables
    is_finite = jnp.isfinite(v).all(axis=0) & jnp.isfinite(terminal)  # Even where nobody goes.
    gap = jnp.where(is_sound & is_finite.all(axis=-1), jnp.where(lead < 0, 0, lead), jnp.nan)
    return Values(q, v, best_q, best_v, terminal, own, best, worst, gap)


def _step_back(
    population: Population,
    t: Array,
    discount: Array,
    temperature: Any,
    ahead: _Ahead,
    choice: Array,
    field: Field,
    kept: Any,
) -> tuple[_Ahead, tuple[Array, Array, Array, Array]]:
    allowed, rewards, kernel = (
        population.allowed(t),
        population.rewards(t, field),
        population.kernel(t, field),
    )
    kernel = kernel if kept is None else eqx.combine(kept, kernel)
    q, best_q, worst_q = (rewards + discount * kernel.expect(value) for value in ahead[:3])
    own = (choice * q).sum(axis=0) + entropy_bonus(choice, temperature)
    best, worst = maximum(best_q, allowed, temperature), -maximum(-worst_q, allowed)
    lead = lead_over(choice, q - own, discount * kernel.expect(ahead.lead), allowed, temperature)
    now = _Ahead(own, best, worst, lead)
    return now, (q, own, best_q, best)


def lead_over(choice: Array, gain: Array, later: Any, allowed: Array | None, temperature: Any) -> Array:
    """The `maximum` of `gain + later`, where `gain` is Q - V under `choice`.

    With a temperature it is the square of the choice's error, which rounding would hide below 1e-8. So near 0
    the terms of the first order, which cancel, are left out of the sum.
    """
    lead = maximum(gain + later, allowed, temperature)
    if temperature is None:
        return lead
    heat = jnp.where(temperature > 0, temperature, 1)
    first = gain / heat - safe_log(choice)
    is_near = (choice > 0) & (jnp.abs(exponent := first + later / heat) < 1)
    near = choice * (jnp.expm1(jnp.where(is_near, exponent, 0)) - first)
    far = jnp.exp(jnp.minimum((gain + later) / heat, 1)) - choice * (1 + first)
    excess = keep(allowed, jnp.where(is_near, near, far)).sum(axis=0)
    return jnp.where(
        (lead < NEAR_ZERO * temperature) & (temperature > 0), heat * jnp.log1p(excess.clip(0)), lead
    )


def maximum(q: Array, allowed: Array | None, temperature: Any = None) -> Array:
    """The maximum over allowed actions (axis -2), soft with a temperature; 0 where none is allowed."""
    is_open = None if allowed is None else allowed.any(axis=-2)
    top = keep(is_open, _largest(keep(allowed, q, -jnp.inf)))
    if temperature is None:
        return top
    top, heat = jax.lax.stop_gradient(top), jnp.where(temperature > 0, temperature, 1)
    total = jnp.exp(keep(allowed, (q - top[..., None, :]) / heat, -jnp.inf)).sum(axis=-2)
    return top + temperature * safe_log(total)


def _largest(q: Array) -> Array:
    actions, states = q.shape[-2:]
    if actions <= _FEW_ACTIONS and states <= _SHORT_ROW and q.size >= _MANY_ENTRIES:
        return functools.reduce(jnp.maximum, jnp.unstack(q, axis=-2))
    return q.max(axis=-2)


def entropy_bonus(choice: Array, temperature: Any) -> Any:
    """What a temperature pays for choices of shape (A, S)."""
    return 0.0 if temperature is None else -temperature * (choice * safe_log(choice)).sum(axis=0)


def safe_log(x: Array) -> Array:
    """log(x), but 0 at 0 and with a finite derivative there, for use in x log x."""
    return jnp.log(jnp.where(x > 0, x, 1))
