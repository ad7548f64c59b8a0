"""The infinite population's plan, by mirror ascent on the gradient that passes through the population.

With nu_t the joint law of state and action, R_t the team's reward and Phi_t the next distribution,

    Q_t = the gradient in nu_t of R_t + discount * lambda_{t+1} . Phi_t,    lambda_t(s) = the mean of Q_t(s, .)

So Q is an agent's own Q plus its effect on everybody else, and the derivative of the team's value in
pi_t(a|s) is discount^t mass mu_t(s) Q_t(s, a). The gap is the exploitability under those marginal rewards.
It is 0 where no agent can help the team by a change of its own. If the problem is concave, the optimum
exceeds the value by at most the gap.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from populax._src.engine.driver import Task
from populax._src.engine.flow import PerPopulation, flow
from populax._src.engine.policies import each_population, softmax
from populax._src.engine.trees import choose
from populax._src.engine.values import maximum
from populax._src.engine.world import Policy, Population, World
from populax._src.model.field import Field

# Gradients are taken this far inside the simplex, since the slope of x log x is not a number on its boundary.
_INSIDE = 1e-100
_LOWEST_LOGIT = -45.0
_GROWTH = 1.1
_ROUNDING = 1e-13


class Margins(NamedTuple):
    """A policy's value to the team, and what each action adds to it."""

    value: Array
    gap: Array
    advantages: Policy
    """Q minus its mean under the policy, (T, C, A, S)."""
    weights: Policy
    """discount^t mass mu_t(s), (T, C, 1, S)."""


def margins(world: World, policy: Policy) -> Margins:
    """One forward and one backward pass."""
    crowd = flow(world, policy)

    def step(ahead: Any, now: Any) -> tuple[Any, Any]:
        (t, states, choices), (later, leads) = now, ahead
        joints = tuple(law[:, None] * choice + _INSIDE for law, choice in zip(states, choices, strict=True))
        q, (rewards, lead_ahead) = _with_externality(
            world, functools.partial(_own_q, world, t, later, leads), joints
        )
        means = tuple((choice * table).sum(axis=-2) for choice, table in zip(choices, q, strict=True))
        advantages = tuple(table - mean[:, None] for table, mean in zip(q, means, strict=True))
        parts = zip(world.populations, advantages, lead_ahead, strict=True)
        leads = tuple(maximum(table + lead, one.allowed(t)) for one, table, lead in parts)
        return (means, leads), (advantages, _mean(world, joints, rewards))

    def terminal(states: PerPopulation) -> tuple[PerPopulation, PerPopulation]:
        pairs = zip(world.populations, world.fields(states, None), strict=True)
        return (tuple(one.each_class(one.terminal_rewards, field) for one, field in pairs),) * 2

    last, paid = _with_externality(world, terminal, tuple(law + _INSIDE for law in crowd.final))
    times = jnp.arange(world.steps)
    (_, leads), (advantages, rewards) = jax.lax.scan(
        step, (last, jax.tree.map(jnp.zeros_like, last)), (times, crowd.states, policy), reverse=True
    )
    discounts = world.discount**times
    value = discounts @ rewards + world.discount**world.steps * _mean(world, crowd.final, paid)
    gap = _mean(world, [one.initial for one in world.populations], leads)
    is_sound = jnp.stack([one.is_sound for one in world.populations]).all()
    weights = tuple(
        (discounts[:, None, None] * one.mass[:, None] * states)[:, :, None]
        for one, states in zip(world.populations, crowd.states, strict=True)
    )
    return Margins(value, jnp.where(is_sound, gap.clip(min=0), jnp.nan), advantages, weights)


def _own_q(world: World, t: Array, later: PerPopulation, leads: PerPopulation, joints: PerPopulation) -> Any:
    def tables(population: Population, field: Field, later: Array, lead: Array) -> tuple[Array, Array, Array]:
        rewards, kernel = population.rewards(t, field), population.kernel(t, field)
        return rewards + world.discount * kernel.expect(later), rewards, world.discount * kernel.expect(lead)

    fields = world.fields_of(tuple(joint.sum(axis=-2) for joint in joints), joints)
    parts = zip(world.populations, fields, later, leads, strict=True)
    q, *others = zip(
        *(one.each_class(functools.partial(tables, one), *part) for one, *part in parts), strict=True
    )
    return q, others


def _with_externality(world: World, payoffs: Any, laws: PerPopulation) -> tuple[PerPopulation, Any]:
    """The gradient per agent of the mean of `payoffs(laws)` under `laws`; and its other result."""

    def mean(laws: PerPopulation) -> tuple[Array, Any]:
        tables, others = payoffs(laws)
        return _mean(world, jax.lax.stop_gradient(laws), tables), (tables, others)

    effects, (tables, others) = jax.grad(mean, has_aux=True)(laws)
    masses = (jnp.where(one.mass > 0, one.mass, 1) for one in world.populations)
    parts = zip(tables, effects, masses, strict=True)
    return tuple(table + (effect.T / mass).T for table, effect, mass in parts), others


def _mean(world: World, laws: Any, tables: Any) -> Array:
    return world.mean(
        (law * table).reshape(len(law), -1).sum(axis=1) for law, table in zip(laws, tables, strict=True)
    )


class Climb(NamedTuple):
    """The best logits so far, and how to go on from them."""

    logits: Policy
    margins: Margins
    previous: Policy
    """Where the last plain step led."""
    length: Array
    streak: Array
    """The steps that have gained since the momentum was last dropped."""


class Ascent(Task):
    """Mirror ascent with Nesterov's momentum. A step that loses is undone, and costs momentum or length."""

    world: World

    @property
    def backtracks(self) -> bool:
        return True

    def policy(self, logits: Policy) -> Policy:
        return each_population(self.world, softmax, logits)

    def init(self, start: Policy) -> tuple[Climb, Policy]:
        zeros, weights = jax.tree.map(jnp.zeros_like, (start, tuple(table[:, :, :1] for table in start)))
        unknown = Margins(jnp.float64(-jnp.inf), jnp.float64(jnp.inf), zeros, weights)
        return Climb(start, unknown, start, jnp.float64(0), jnp.float64(0)), start

    def _stepped(self, climb: Climb) -> Policy:
        return jax.tree.map(
            lambda logits, rise: logits + climb.length * rise, climb.logits, climb.margins.advantages
        )

    def propose(self, state: Climb) -> Policy:
        def ahead(allowed: Array | None, stepped: Array, previous: Array) -> Array:
            logits = stepped + state.streak / (state.streak + 3) * (stepped - previous)
            return (logits - maximum(logits, allowed)[..., None, :]).clip(_LOWEST_LOGIT, 0)

        return each_population(self.world, ahead, self._stepped(state), state.previous)

    def step(self, state: Climb, candidate: Policy, tol: Array) -> tuple[Climb, Array, float]:
        policy = self.policy(candidate)
        old, new = state.margins, margins(self.world, policy)
        # Near the top the values differ by rounding alone, and the trapezoid rule gives their difference.
        parts = zip(policy, self.policy(state.logits), *old[2:], *new[2:], strict=True)
        by_slopes = sum(((pi - was) * (a * w + b * v)).sum() for pi, was, a, w, b, v in parts)
        gain = jnp.where(
            abs(new.value - old.value) > _ROUNDING * abs(new.value), new.value - old.value, by_slopes
        )
        is_sound = jnp.isfinite(new.value + new.gap)
        spread = sum((v * abs(b) * pi).sum() for pi, b, v in zip(policy, *new[2:], strict=True))
        first = sum(v.sum() for v in new.weights) / jnp.maximum(jnp.maximum(spread, new.gap), _INSIDE) / 4
        is_first = state.length == 0
        length = jnp.where(is_first, first, (_GROWTH * state.length).clip(max=1 / _INSIDE))
        onward = Climb(candidate, new, self._stepped(state), length, jnp.where(is_first, 0, state.streak + 1))
        back = state._replace(length=state.length / 2, streak=jnp.float64(0))
        climb = choose(is_sound & (gain >= 0), onward, back)
        return climb, jnp.where(is_sound, climb.margins.gap, jnp.nan), 0.0
