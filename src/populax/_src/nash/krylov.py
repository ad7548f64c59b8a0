"""A matrix-free linear solve for Newton's method."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

_MOST_DIRECTIONS = 200


class _Krylov(NamedTuple):
    solution: Array
    residual: Array
    direction: Array
    directions: Array
    images: Array
    steps: Array


def solve_linear(operator: Callable[[Array], Array], target: Array, accuracy: float) -> Array:
    """GMRES without restarts, in the form that keeps the images of its directions orthonormal.

    It stops when the residual is below `accuracy` times the size of the solution. The usual test, against
    the right side, would accept nonsense here: near the end of a path that side is larger by 1 / barrier.
    """
    most, size = min(len(target) + 2, _MOST_DIRECTIONS), jnp.linalg.norm

    def goes_on(now: _Krylov) -> Array:
        enough = jnp.maximum(accuracy * size(now.solution), 1e-15 * size(target))
        return (size(now.residual) > enough) & (now.steps < most)

    def step(now: _Krylov) -> _Krylov:
        direction = now.direction / size(now.direction)
        image = operator(direction)
        for _ in range(2):  # Once loses orthogonality.
            overlap = now.images @ image
            image, direction = image - overlap @ now.images, direction - overlap @ now.directions
        scale = jnp.where(size(image) > 0, 1 / size(image), 0)
        image, direction = scale * image, scale * direction
        share = image @ now.residual
        residual = now.residual - share * image
        # The residual is the better next direction, unless it has hardly changed and so adds nothing new.
        following = jnp.where(size(residual) < 0.9 * size(now.residual), residual, image)
        directions, images = now.directions.at[now.steps].set(direction), now.images.at[now.steps].set(image)
        return _Krylov(now.solution + share * direction, residual, following, directions, images, now.steps + 1)

    basis = jnp.zeros((most, len(target)), target.dtype)
    return jax.lax.while_loop(
        goes_on, step, _Krylov(0 * target, target, target, basis, basis, jnp.int32(0))
    ).solution
