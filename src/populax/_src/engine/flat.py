"""A world as one population: every state of every class in one vector, for methods that need matrices.

A table is (A, N): A is the most actions that any population has, and the others' spare rows are forbidden.
"""

import functools
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.flow import PerPopulation
from populax._src.engine.kernels import Kernel
from populax._src.engine.policies import normalise
from populax._src.engine.world import Policy, World


class Flat(eqx.Module):
    """Converts between a world's tuples and flat arrays, and evaluates its model on them."""

    world: World

    @property
    def shapes(self) -> list[tuple[int, int, int]]:
        """Each population's (C, A, S)."""
        return [(len(population.initial), *population.reward.shape) for population in self.world.populations]  # type: ignore[misc]

    @property
    def size(self) -> int:
        return sum(classes * states for classes, _, states in self.shapes)

    @property
    def actions(self) -> int:
        return max(actions for _, actions, _ in self.shapes)

    @property
    def reads_joint(self) -> bool:
        return any(population.reads_joint for population in self.world.populations)

    @property
    def initial(self) -> Array:
        return self.vector([population.initial for population in self.world.populations])

    def vector(self, parts: Any) -> Array:
        """From (..., C, S) for each population to (..., N)."""
        return jnp.concatenate([part.reshape(*part.shape[:-2], -1) for part in parts], axis=-1)

    def split(self, vector: Array) -> PerPopulation:
        """The inverse of `vector`."""
        parts = jnp.split(
            vector, np.cumsum([classes * states for classes, _, states in self.shapes])[:-1], axis=-1
        )
        return tuple(
            part.reshape(*part.shape[:-1], shape[0], -1) for part, shape in zip(parts, self.shapes, strict=True)
        )

    def table(self, parts: Any) -> Array:
        """From (..., C, A, S) for each population to (..., A, N)."""
        padded = [
            jnp.pad(part, [(0, 0)] * (part.ndim - 2) + [(0, self.actions - part.shape[-2]), (0, 0)])
            for part in parts
        ]
        return self.vector([part.swapaxes(-2, -3) for part in padded])

    def split_table(self, table: Array) -> PerPopulation:
        """The inverse of `table`."""
        parts = zip(self.split(table), self.shapes, strict=True)
        return tuple(part.swapaxes(-2, -3)[..., : shape[1], :] for part, shape in parts)

    def allowed(self, t: Any) -> Array:
        masks = [population.allowed(t) for population in self.world.populations]
        pairs = zip(masks, self.shapes, strict=True)
        return self.table([jnp.broadcast_to(True if mask is None else mask, shape) for mask, shape in pairs])

    @property
    def masks(self) -> Array:
        """`allowed` at every time, (T, A, N)."""
        return jax.vmap(self.allowed)(jnp.arange(self.world.steps))

    def policy_of(self, weights: Array) -> Policy:
        """The policy in proportion to weights, (T, A, N); uniform at a state that has none."""
        return self.split_table(normalise(jnp.where(weights.any(axis=-2, keepdims=True), weights, self.masks)))

    def seen(self, joint: Array, law: Array) -> Array:
        """All that the model reads of the population, as a vector."""
        return joint.reshape(*joint.shape[:-2], -1) if self.reads_joint else law

    def at(self, t: Any, seen: Array, *, normalise: bool = True) -> "Frozen":
        """The model at a time and a field. Off a path the field is no law, so it is normalised first."""
        parts = self.split_table(seen.reshape(self.actions, -1)) if self.reads_joint else self.split(seen)
        parts = _laws(parts) if normalise else parts
        states, joints = (
            (tuple(part.sum(axis=-2) for part in parts), parts) if self.reads_joint else (parts, None)
        )
        pairs = zip(self.world.populations, self.world.fields_of(states, joints), strict=True)
        tables = [one.each_class(functools.partial(one.tables, t), field) for one, field in pairs]
        return Frozen(
            self, self.table([rewards for rewards, _ in tables]), tuple(kernel for _, kernel in tables)
        )

    def terminal_rewards(self, law: Array) -> Array:
        pairs = zip(self.world.populations, self.world.fields_of(_laws(self.split(law)), None), strict=True)
        return self.vector(
            [population.each_class(population.terminal_rewards, field) for population, field in pairs]
        )


def _laws(parts: PerPopulation) -> PerPopulation:
    return tuple(part / part.sum(axis=range(1, part.ndim), keepdims=True) for part in parts)


def _block_diagonal(blocks: Array) -> Array:
    classes, states, _ = blocks.shape
    is_own = jnp.eye(classes, dtype=bool)[:, None, :, None]
    return jnp.where(is_own, blocks[:, :, None], 0).reshape(classes * states, -1)


class Frozen(NamedTuple):
    """The rewards, (A, N), and the kernels at one time and field."""

    flat: Flat
    rewards: Array
    kernels: tuple[Kernel, ...]

    def expect(self, values: Array) -> Array:
        return self.flat.table(self._each("expect", self.flat.split(values)))

    def push(self, joint: Array) -> Array:
        return self.flat.vector(self._each("push", self.flat.split_table(joint)))

    def chain(self, choice: Array) -> Array:
        """Shape (N, N). Nobody changes class, so it is block diagonal."""
        blocks = list(map(_block_diagonal, self._each("chain", self.flat.split_table(choice))))
        return blocks[0] if len(blocks) == 1 else jax.scipy.linalg.block_diag(*blocks)

    def _each(self, operation: str, arguments: PerPopulation) -> list[Array]:
        parts = zip(self.flat.world.populations, self.kernels, arguments, strict=True)
        return [
            one.each_class(getattr(type(kernel), operation), kernel, argument)
            for one, kernel, argument in parts
        ]
