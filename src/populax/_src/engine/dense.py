"""Dense solves with the matrices of Markov chains."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import linalg


def factorise(matrix: Array, *, transposed: bool = False) -> Callable[[Array], Array]:
    """A function that solves with `matrix`, whose rows are diagonally dominant, or with its transpose.

    The transpose is what is factorised. That is how LAPACK finds it in memory, and it then needs no row
    exchanges, whose bookkeeping takes JAX as long on a CPU as the factorisation.
    """
    factors, pivots, _ = linalg.lu(matrix.T)
    same = jnp.arange(len(matrix), dtype=pivots.dtype)
    order = jax.lax.cond(
        (pivots == same).all(), lambda: same, lambda: linalg.lu_pivots_to_permutation(pivots, len(same))
    )

    def solve(target: Array) -> Array:
        column = (target[order] if transposed else target)[:, None]
        for lower in (transposed, not transposed):
            column = linalg.triangular_solve(
                factors, column, left_side=True, lower=lower, unit_diagonal=lower, transpose_a=not transposed
            )
        return (
            column[:, 0]
            if transposed
            else jnp.zeros_like(target).at[order].set(column[:, 0], unique_indices=True)
        )

    return solve
