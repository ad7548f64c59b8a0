"""The best prescription at one count vector: the best of a lattice, and then an ascent from there.

A prescription's worth is a polynomial, whose maximum is often inside: randomising is the only way to split
agents who share a state.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from populax._src.engine.trees import choose
from populax._src.teams.coordinator import Coordinator, Stage

_MOST_STEPS = 40
_LEAST_GAIN = 1e-14
"""As a share of the worth itself: below this, rounding decides whether a step gains."""


def best_of_lattice(coordinator: Coordinator, stage: Stage, values: Array, lattice: Array) -> Array:
    """The best prescription whose rows all come from `lattice`, (R, A)."""
    groups = len(stage.counts)
    ahead: Any = lambda *rows: coordinator.ahead(stage, values, rows)  # noqa: E731
    for group in reversed(range(groups)):
        ahead = jax.vmap(ahead, in_axes=[0 if each == group else None for each in range(groups)])
    is_open = (stage.allowed[:, None] | (lattice == 0)).all(axis=-1)
    rewards = jnp.where(is_open, (stage.rewards[:, None] * lattice).sum(axis=-1), -jnp.inf)
    later = ahead(*(lattice[..., None] * stage.moves[:, None]).sum(axis=-2))
    worth = functools.reduce(lambda table, more: table[..., None] + more, rewards) + later
    return lattice[jnp.stack(jnp.unravel_index(worth.argmax(), worth.shape))]


class _Point(NamedTuple):
    prescription: Array
    worth: Array
    slope: Array


def ascend(worth: Callable[[Array], Array], stage: Stage, start: Array) -> tuple[Array, Array]:
    """A local maximum and its worth, by projected gradient steps of Barzilai and Borwein's length.

    A row's slope is divided by its share of the agents, so that a state with few of them moves as fast.
    """
    shares = (stage.counts.clip(min=1) / stage.counts.sum())[:, None]

    def climb(carry: tuple[_Point, Array, Array, Array]) -> tuple[_Point, Array, Array, Array]:
        here, length, trial, steps = carry
        there = _Point(trial, *jax.value_and_grad(worth)(trial))
        moved = trial - here.prescription
        bend = -(moved * (there.slope - here.slope)).sum()
        is_better = ~(there.worth <= here.worth)  # A fault is passed on.
        length = jnp.where(bend > 0, (shares * moved**2).sum() / bend, jnp.where(is_better, 8 * length, length))
        length = jnp.where(is_better, length, jnp.minimum(length, carry[1] / 2))
        here = choose(is_better, there, here)
        direction = here.slope / shares
        direction -= jnp.where(stage.allowed, direction, -jnp.inf).max(axis=-1, keepdims=True)
        spread = -jnp.where(stage.allowed, direction, 0).min()
        length = jnp.where(steps == 0, 1 / jnp.where(spread > 0, spread, 1), length)
        return here, length, _project(here.prescription + length * direction, stage.allowed), steps + 1

    def may_gain(carry: tuple[_Point, Array, Array, Array]) -> Array:
        here, _, trial, steps = carry
        gain = (here.slope * (trial - here.prescription)).sum()
        return (steps == 0) | ((steps < _MOST_STEPS) & (gain > _LEAST_GAIN * abs(here.worth)))

    unknown = _Point(start, jnp.float64(-jnp.inf), jnp.zeros_like(start))
    top, *_ = jax.lax.while_loop(may_gain, climb, (unknown, jnp.float64(1), start, jnp.int32(0)))
    return top.prescription, top.worth


def _project(rows: Array, allowed: Array) -> Array:
    """The nearest laws on the allowed actions. With so few actions, comparing all pairs beats a sort."""
    is_above = allowed[:, None] & (rows[:, None] >= rows[..., None])
    levels = (jnp.where(is_above, rows[:, None], 0).sum(axis=-1) - 1) / is_above.sum(axis=-1)
    level = jnp.where(allowed, levels, -jnp.inf).max(axis=-1, keepdims=True)
    return jnp.where(allowed, (rows - level).clip(min=0), 0)
