"""A grid on the simplex of distributions: the count vectors of one total, divided by that total."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.count_space import CountSpace, Groups, count_index, count_vectors

_GRAIN = 2.0**-34


def barycentric(law: Any, resolution: int) -> tuple[Array, Array]:
    """The indices of the S grid points around each distribution, (..., S), and their weights.

    This is Freudenthal's triangulation. The weights are probabilities, and the points' mean is `law`.
    """
    law = jnp.asarray(law)
    states = law.shape[-1]
    tails = resolution * jnp.cumsum(law[..., :0:-1], axis=-1)[..., ::-1]
    snapped = _snap(tails).clip(0, resolution)
    floors = jnp.minimum(jnp.floor(snapped), resolution - 1)  # So that no corner lies off the simplex.
    is_raised = _places(snapped - floors)[..., None, :] < np.arange(states)[:, None]
    counts = -jnp.diff(floors.astype(int)[..., None, :] + is_raised, prepend=resolution, append=0)
    falling = (jnp.diff(is_raised.astype(law.dtype), axis=-2) * (tails - floors)[..., None, :]).sum(axis=-1)
    weights = -jnp.diff(falling, prepend=1.0, append=0.0)
    return count_index(counts, resolution), weights - jax.lax.stop_gradient(weights.clip(max=0))


def interpolate(table: Any, law: Any, resolution: int) -> Array:
    """A table over the grid, (M, ...), at one distribution."""
    indices, weights = barycentric(law, resolution)
    around = jnp.asarray(table)[indices]
    return (weights.reshape(-1, *(1,) * (around.ndim - 1)) * around).sum(axis=0)


def nearest(law: Any, resolution: int) -> Array:
    """The index of the grid point nearest to each distribution, (..., S). A tie favours the earlier state."""
    scaled = resolution * jnp.asarray(law)
    floors = jnp.floor(_snap(scaled))
    spare = resolution - floors.sum(axis=-1, keepdims=True)
    return count_index(floors.astype(int) + (_places(_snap(scaled) - floors) < spare), resolution)


def _snap(numbers: Array) -> Array:
    """Without their rounding errors, which must not decide ties.

    XLA computes a number again for each of its readers, and not always to the same last bit. A point on a
    cell's wall would then get the corners of one cell and the weights of the other.
    """
    return jnp.round(numbers / _GRAIN) * _GRAIN


def _places(numbers: Array) -> Array:
    """Each number's place in falling order, the earlier first on ties. For so few, this beats a sort."""
    own, other = numbers[..., :, None], numbers[..., None, :]
    return jnp.where(np.tri(numbers.shape[-1], k=-1, dtype=bool), other >= own, other > own).sum(axis=-1)


class SimplexGrid(CountSpace):
    """The moves of an infinite population, on the grid of resolution `agents`.

    The next distribution is certain. Its interpolation weights stand in for the law of the next counts.
    """

    def __init__(self, resolution: int, states: int) -> None:
        self.vectors, self.agents = count_vectors(resolution, states), resolution

    @property
    def cost(self) -> int:
        return 4 * self.vectors.shape[-1] ** 2

    def expect(self, values: Array, counts: Groups, rows: Groups) -> Array:
        moved = sum(count * jnp.where(count > 0, row, 0) for count, row in zip(counts, rows, strict=True))
        return interpolate(values, moved / self.agents, self.agents)
