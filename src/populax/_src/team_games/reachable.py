"""The distributions that a team can reach in one step, and the policy that reaches each.

The set is the sum over states x of law(x) times the convex hull of x's rows. Every face of such a sum is
parallel to edges of those hulls, so its walls can be listed, and no linear program is needed.
"""

import itertools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

# A point this far beyond a wall is on it, but for rounding.
_SLACK = 1e-13


class Reachable(NamedTuple):
    """A team's distribution, (S,), and its kernel, (S, A, next S)."""

    law: Array
    rows: Array

    def corners(self) -> Array:
        """Reachable distributions, (V, S), among which are all the set's vertices."""
        states, actions, _ = self.rows.shape
        if states == 2:
            ends = jnp.stack([extreme(self.rows[..., 0], axis=1) for extreme in (jnp.min, jnp.max)])
            first = (ends * self.law).sum(axis=1)
            return jnp.stack([first, 1 - first], axis=1)
        corners = jnp.zeros((1, states))
        for share, rows in zip(self.law, self.rows, strict=True):
            corners = (corners[:, None] + share * rows).reshape(len(corners) * actions, states)
        return corners

    def contains(self, points: Array) -> Array:
        """Whether each of some distributions, (M, S), can be reached."""
        normals, heights = self._walls()
        room = (heights.max(axis=1) * self.law[:, None]).sum(axis=0)
        return (_along(points, normals).T - room[:, None] <= _SLACK).all(axis=0)

    def steer(self, target: Array) -> Array:
        """How much of the team takes each action, (S, A), to reach a reachable `target`.

        Each action in turn takes as much of its state as leaves the target within reach of the rest.
        """
        normals, heights = self._walls()
        tops = heights.max(axis=1, keepdims=True)
        room = (tops[:, 0] * self.law[:, None]).sum(axis=0) - _along(target, normals)
        taken = []
        for left, shortfalls in zip(self.law, tops - heights, strict=True):
            for shortfall in shortfalls:
                most = ((room.clip(min=0) + _SLACK) / shortfall.clip(min=_SLACK / 2)).min()
                taken.append(share := jnp.minimum(left, most))
                left, room = left - share, room - share * shortfall
        return jnp.stack(taken).reshape(self.rows.shape[:2])

    def _walls(self) -> tuple[Array, Array]:
        """Directions that include every wall's normal, (W, S), and each row's height along them, (S, A, W)."""
        states, actions, _ = self.rows.shape
        if states <= 2:
            normals = jnp.eye(states)[-1:]
        else:
            first, second = np.triu_indices(actions, 1)
            edges = (self.rows[:, first] - self.rows[:, second]).reshape(-1, states)[:, 1:]
            # With the simplex's own edges, a set that is flat has walls too.
            edges = jax.lax.stop_gradient(jnp.concatenate([edges, jnp.eye(states - 1)]))
            spans = np.array([*itertools.combinations(range(len(edges)), states - 2)])
            normals = jnp.pad(_perpendicular([edges[column] for column in spans.T]), [(0, 0), (1, 0)])
            normals /= jnp.abs(normals).max(axis=1, keepdims=True).clip(min=np.finfo(float).tiny)
        normals = jnp.concatenate([normals, -normals])
        return normals, _along(self.rows, normals)


def count_corners(states: int, actions: int) -> int:
    return 2 if states == 2 else actions**states


def count_walls(states: int, actions: int) -> int:
    return 2 * math.comb(states * math.comb(actions, 2) + states - 1, max(states - 2, 0))


def _along(points: Array, normals: Array) -> Array:
    """Inner products, written out so that they fuse with their readers."""
    return sum((points[..., axis, None] * normal for axis, normal in enumerate(normals.T)), start=jnp.zeros(()))


def _perpendicular(vectors: list[Array]) -> Array:
    """The cross product of d - 1 batches of vectors of length d, by Laplace's expansion."""
    length = len(vectors) + 1
    minors: dict[tuple[int, ...], Any] = {(): 1.0}
    for size, vector in enumerate(vectors, start=1):
        minors = {
            axes: sum(
                (-1) ** k * vector[:, axis] * minors[axes[:k] + axes[k + 1 :]] for k, axis in enumerate(axes)
            )
            for axes in itertools.combinations(range(length), size)
        }
    return jnp.stack([(-1) ** k * minor for k, minor in enumerate(reversed(minors.values()))], axis=1)
