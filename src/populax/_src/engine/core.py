"""The engine for researchers: pure JAX functions of a game and a policy table, with a finite horizon.

They enter no precision context: put `with jax.enable_x64(True):` outside your own transformations. They
cannot raise on a traced value either, so the policy is taken on trust, and a fault in the model gives NaN.
`px.evaluate` names the fault.
"""

import dataclasses
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from populax._src.engine.flow import flow as forward
from populax._src.engine.given_policy import require_policy_shape
from populax._src.engine.problem import read_design
from populax._src.engine.scoring import score
from populax._src.engine.world import Policy, World, build_world, keep
from populax._src.model.blueprint import read_layout
from populax._src.model.game import Game


class Values(NamedTuple):
    """A policy's values and its best response's. Q is (T, S, A), and -inf where forbidden; V is (T + 1, S)."""

    q: Array
    v: Array
    best_q: Array
    best_v: Array


def flow(game: Game, policy: Any) -> Array:
    """The distribution over states, (T + 1, S), when everybody plays `policy`, (T, S, A)."""
    world, table = _prepare(game, policy)
    return jnp.where(world.populations[0].is_sound, forward(world, table).whole(0)[:, 0], jnp.nan)


def values(game: Game, policy: Any, temperature: Any = None) -> Values:
    """The values against the policy's own flow. A temperature pays for entropy, and softens the maximum."""
    world, table = _prepare(game, policy, temperature)
    (part,), mask = score(world, table).values, world.populations[0].mask
    q, best_q = (keep(mask, q[:, 0], -jnp.inf).mT for q in (part.q, part.best_q))
    v, best_v = (jnp.concatenate([v[:, 0], part.terminal]) for v in (part.v, part.best_v))
    return Values(*(jnp.where(jnp.isfinite(part.gap[0]), array, jnp.nan) for array in (q, v, best_q, best_v)))


def exploitability(game: Game, policy: Any, temperature: Any = None) -> Array:
    """What one agent gains by its best response to the policy's flow."""
    return score(*_prepare(game, policy, temperature)).exploitability


def _prepare(game: Game, policy: Any, temperature: Any = None) -> tuple[World, Policy]:
    layout = read_layout(game)
    if layout.horizon is None:
        raise ValueError("px.core needs a finite horizon. px.evaluate scores a stationary policy.")
    policy = jnp.asarray(policy, dtype=float)
    require_policy_shape(layout, policy.shape)
    world = build_world(read_design(game, layout))
    return dataclasses.replace(world, temperature=temperature), (policy.mT[:, None],)
