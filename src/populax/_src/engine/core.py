"""The engine for researchers: pure JAX functions of a game and a policy table, with a finite horizon.

They enter no precision context: put `with jax.enable_x64(True):` outside your own transformations. They
cannot raise on a traced value either, so the policy is taken on trust, and a fault in the model gives NaN.
`px.evaluate` names the fault. Arrays have a label axis on a graphon, and are dicts with several populations.
"""

import dataclasses
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from populax._src.engine.flow import flow as forward
from populax._src.engine.given_policy import with_class_axis
from populax._src.engine.policies import each_population
from populax._src.engine.problem import read_design, require_known_model
from populax._src.engine.scoring import score
from populax._src.engine.world import Policy, World, build_world, keep
from populax._src.model.game import Game
from populax._src.model.layout import Layout, Part, read_layout
from populax._src.model.rules import for_gradients


class Values(NamedTuple):
    """A policy's values and its best response's. Q is (T, S, A), and -inf where forbidden; V is (T + 1, S)."""

    q: Array
    v: Array
    best_q: Array
    best_v: Array


def flow(game: Game, policy: Any) -> Any:
    """The distribution over states, (T + 1, S), when everybody plays `policy`, (T, S, A)."""
    layout, world, table = _prepare(game, policy)
    crowd, is_sound = forward(world, table), jnp.stack([one.is_sound for one in world.populations]).all()
    return layout.shown(
        (jnp.where(is_sound, crowd.whole(index), jnp.nan) for index in range(len(table))), axis=1
    )


def values(game: Game, policy: Any, temperature: Any = None) -> Any:
    """The `Values` against the policy's own flow. A temperature pays for entropy, and softens the maximum."""
    layout, world, table = _prepare(game, policy, temperature)
    scored = score(world, table)

    def shown(mask: Any, part: Part, found: Any) -> Values:
        q, best_q = (keep(mask, q, -jnp.inf).mT for q in (found.q, found.best_q))
        v, best_v = (jnp.concatenate([v, found.terminal[None]]) for v in (found.v, found.best_v))
        is_sound = jnp.isfinite(scored.exploitability)
        return Values(*(jnp.where(is_sound, part.shown(array, 1), jnp.nan) for array in (q, v, best_q, best_v)))

    return layout.named(each_population(world, shown, layout.parts, scored.values))


def exploitability(game: Game, policy: Any, temperature: Any = None) -> Array:
    """What one agent gains by its best response to the policy's flow."""
    return score(*_prepare(game, policy, temperature)[1:]).exploitability


def _prepare(game: Game, policy: Any, temperature: Any = None) -> tuple[Layout, World, Policy]:
    layout = read_layout(game)
    if layout.horizon is None:
        raise ValueError("px.core needs a finite horizon. px.evaluate scores a stationary policy.")
    require_known_model(game, layout)
    given = zip(layout.parts, layout.split(policy, "the policy"), strict=True)
    tables = tuple(with_class_axis(part, jnp.asarray(table, dtype=float)).mT for part, table in given)
    world = build_world(for_gradients(read_design(game, layout)))
    return layout, dataclasses.replace(world, temperature=temperature), tables
