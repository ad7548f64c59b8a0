"""The conditions of an equilibrium, as a function of a change of it. Only their first derivatives are exact.

Among the actions that are played in a state, Q - temperature * log(policy) is the same for all. A change
shifts each action's logit. In a stationary game it has a further row, which scales the law, and the law must
be the long-run one of its own chain. Tables are flat: (T, A, N).
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from populax._src.engine.certificate import neighbourhoods
from populax._src.engine.dense import factorise
from populax._src.engine.flat import Flat, Frozen
from populax._src.engine.policies import normalise
from populax._src.engine.values import entropy_bonus, safe_log
from populax._src.model.layout import Layout

# A square root, or x log x, has a finite derivative here, and the same value as at 0.
ALMOST_EMPTY = 1e-100
# The long-run law is that of agents who start afresh this rarely. It is unique, even where states never mix.
_RESTART = 1e-10


class Point(NamedTuple):
    """An equilibrium.

    Attributes:
        gain: how fast each probability grows with its logit; 0 for an action that stays unused.
        law: a stationary game's law, (N,).
        unit: the unit of reward.
    """

    policy: Any
    gain: Any
    law: Any
    temperature: Any
    unit: Any

    @property
    def shape(self) -> tuple[int, int, int]:
        """Of a change, and of the residual."""
        steps, actions, size = self.policy.shape
        return steps, actions + (self.law is not None), size


class Conditions(NamedTuple):
    """The residual, which is 0 at an equilibrium, with the policy, its laws (T + 1 or 1, N), and Q."""

    residual: Array
    policy: Array
    laws: Array
    q: Array


class Seen(NamedTuple):
    """A solution's arrays, for each population and with the class axis."""

    policy: Any
    laws: Any
    values: Any
    neighbourhoods: Any

    @classmethod
    def shapes(cls, layout: Layout) -> "Seen":
        steps, times = ((), ()) if layout.horizon is None else ((layout.horizon,), (layout.horizon + 1,))
        found = []
        for part in layout.parts:
            law = jax.ShapeDtypeStruct((*times, part.classes, part.states.size), float)
            policy = jax.ShapeDtypeStruct((*steps, *law.shape[-2:], part.actions.size), float)
            found.append((policy, law, law, None if part.labels is None else law))
        return cls(*zip(*found, strict=True))


def conditions(flat: Flat, point: Point, change: Array) -> Conditions:
    """Evaluate the conditions after a change."""
    shares, shift = normalise(point.gain), change[:, : flat.actions]

    def centred(table: Array) -> Array:
        return jnp.where(point.gain > 0, table - (shares * table).sum(axis=1, keepdims=True), 0)

    policy = point.policy + jnp.where(point.gain > 0, point.gain * centred(shift), 0)
    if point.law is None:
        laws, drift = _flow(flat, policy), []
    else:
        size = law_scale(point.law)
        laws = (point.law + size * change[0, -1])[None]
        drift = [(point.unit * (_long_run(flat, policy[0], laws[0]) - laws) / size)[None]]
    # The policy is optimal, so its own change leaves the values as they are, to first order.
    q = _values(flat, policy, laws, point.policy, point.temperature)[0]
    advantage = centred(q - point.temperature * (safe_log(point.policy) + shift))
    return Conditions(jnp.concatenate([advantage, *drift], axis=1), policy, laws, q)


def law_scale(laws: Any) -> Any:
    """How much each state counts. An empty one must count a little, since an outcome may read it."""
    return laws + 1e-4 / laws.shape[-1]


def seen_at(flat: Flat, found: Conditions) -> Seen:
    """What a solution would hold."""
    laws = flat.split(found.laws + ALMOST_EMPTY)
    seen = Seen(
        tuple(table.mT for table in flat.split_table(found.policy)),
        laws,
        flat.split(_values(flat, found.policy, found.laws, found.policy, None)[1]),
        jax.vmap(functools.partial(neighbourhoods, flat.world))(laws),
    )
    return seen if flat.world.horizon else jax.tree.map(lambda array: array[0], seen)


def frozen_at(flat: Flat, t: Any, joint: Array, law: Array) -> Frozen:
    """The model at a field, which is a law already."""
    return flat.at(t, flat.seen(joint, law) + ALMOST_EMPTY, normalise=False)


def _flow(flat: Flat, policy: Array) -> Array:
    def step(law: Array, now: Any) -> tuple[Array, Array]:
        t, choice = now
        return frozen_at(flat, t, law * choice, law).push(law * choice), law

    final, laws = jax.lax.scan(step, flat.initial, (jnp.arange(len(policy)), policy))
    return jnp.vstack([laws, final])


def _long_run(flat: Flat, choice: Array, law: Array) -> Array:
    """The long-run law of the chain that is frozen at `law`. The factorisation is not differentiated."""
    frozen, identity = frozen_at(flat, 0, law * choice, law), jnp.eye(flat.size)
    moves = _chain(frozen, choice) * (1 - identity)
    solve = factorise(identity * (_RESTART + moves.sum(axis=1)) - moves, transposed=True)
    limit = solve(_RESTART * jax.lax.stop_gradient(flat.initial))
    excess = _RESTART * flat.initial + frozen.push(limit * choice)
    parts = flat.split(limit + solve(excess - jax.lax.stop_gradient(excess)))
    return flat.vector([part / part.sum(axis=-1, keepdims=True) for part in parts])


def _chain(frozen: Frozen, choice: Array) -> Array:
    return jax.lax.stop_gradient(frozen.chain(choice))


def _values(flat: Flat, policy: Array, laws: Array, own: Array, temperature: Any) -> tuple[Array, Array]:
    """Q and V of an agent who plays `own` in a crowd that plays `policy`."""

    def back(frozen: Frozen, ahead: Array, choice: Array) -> tuple[Array, Array]:
        q = frozen.rewards + flat.world.discount * frozen.expect(ahead)
        return q, (choice * q).sum(axis=0) + entropy_bonus(choice, temperature)

    if flat.world.horizon is None:
        frozen = frozen_at(flat, 0, laws[0] * policy[0], laws[0])
        solve = factorise(
            jnp.eye(flat.size) - jax.lax.stop_gradient(flat.world.discount) * _chain(frozen, own[0])
        )
        values = solve(jax.lax.stop_gradient(back(frozen, jnp.zeros(flat.size), own[0])[1]))
        values += solve(back(frozen, values, own[0])[1] - values)
        return back(frozen, values, own[0])[0][None], values[None]

    def step(ahead: Array, now: Any) -> tuple[Array, Any]:
        t, law, crowds, choice = now
        q, values = back(frozen_at(flat, t, law * crowds, law), ahead, choice)
        return values, (q, values)

    terminal = flat.terminal_rewards(laws[-1] + ALMOST_EMPTY)
    _, (q, values) = jax.lax.scan(step, terminal, (jnp.arange(len(own)), laws[:-1], policy, own), reverse=True)
    return q, jnp.vstack([values, terminal])
