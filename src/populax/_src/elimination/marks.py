"""Telling cheaply which parts of the models in a class differ."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.flow import PerPopulation
from populax._src.engine.world import Design, World, build_world, keep
from populax._src.model.field import Field
from populax._src.model.layout import Layout

_FEWEST_PROBES = 4


class Marks(NamedTuple):
    """Random projections of a model's parts. Parts that differ almost surely get different ones."""

    initial: Any
    allowed: Any
    reward: Any


def marks(design: Design, joints: PerPopulation) -> Marks:
    """One model's marks, at the fields that `probes` made."""
    world = build_world(design)

    def rewards(population: Any, t: Array, field: Field) -> Array:
        return population.rewards(t, field) + population.terminal_rewards(field)

    parts = list(zip(world.populations, joints, strict=True))
    return Marks(
        sum((one.initial * joint[0]).sum() for one, joint in parts),
        sum(keep(one.mask, joint[: world.steps, 0]).sum() for one, joint in parts),
        _projected(world, joints, rewards),
    )


def kernel_mark(design: Design, joints: PerPopulation) -> Array:
    """The like for the kernel, which costs more."""
    return _projected(
        build_world(design), joints, lambda one, t, field: one.kernel(t, field).expect(jnp.sqrt(field.states))
    )


def _projected(world: World, joints: PerPopulation, table: Any) -> Array:
    def project(now: Any) -> Array:
        t, joints = now
        fields = jax.tree.map(
            lambda leaf: leaf[0], world.fields_of(tuple(j.sum(axis=1) for j in joints), joints)
        )
        parts = zip(world.populations, fields, joints, strict=True)
        return jnp.stack([jnp.nansum(table(one, t, field) * joint) for one, field, joint in parts]).sum()

    return jax.lax.map(project, (jnp.arange(len(joints[0])) % world.steps, joints)).sum()


def probes(layout: Layout) -> tuple[np.ndarray, ...]:
    """Random joint laws, (K, 1, A, S) for each population, with at least one for each time."""
    random, count = np.random.default_rng(0), max(layout.horizon or 1, _FEWEST_PROBES)
    weights = [
        random.exponential(size=(count, 1, part.actions.size, part.states.size)) for part in layout.parts
    ]
    return tuple(table / table.sum(axis=(2, 3), keepdims=True) for table in weights)


def odd_ones(marks: np.ndarray) -> np.ndarray:
    """The members whose mark is not the first member's."""
    return np.flatnonzero(~np.isclose(marks, marks[0], rtol=1e-11, atol=0, equal_nan=True))
