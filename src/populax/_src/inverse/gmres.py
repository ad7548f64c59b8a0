"""GMRES on the host, for systems that may be singular. Work and memory grow with the steps taken."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

_MOST_STEPS, _MOST_DIRECTIONS, _MOST_ENTRIES = 3000, 600, 2**26
# A direction that the operator shrinks by more than this, next to the others, counts as lost.
_SINGULAR = 1e-11


class Solved(NamedTuple):
    """A solution, its residual relative to the first one, and whether more steps would not have helped."""

    solution: np.ndarray
    residual: float
    is_final: bool


def gmres(operator: Callable[[np.ndarray], np.ndarray], target: np.ndarray, accuracy: float) -> Solved:
    """The least-squares solution in the Krylov space of `target`, with restarts if memory is short."""
    solution, first = np.zeros_like(target), float(np.linalg.norm(target))
    if not 0 < first < np.inf:
        return Solved(solution + first, 0 * first, is_final=True)
    most = min(len(target), _MOST_DIRECTIONS, max(20, _MOST_ENTRIES // len(target)))
    residual, size = target, first
    for _ in range(min(_MOST_STEPS // most, 150)):
        step = _cycle(operator, residual, accuracy * first, most)
        left = target - operator(solution + step)
        if not (new_size := float(np.linalg.norm(left))) < size:
            return Solved(solution, size / first if np.isfinite(new_size) else np.nan, is_final=True)
        solution, residual, is_stuck, size = solution + step, left, new_size > 0.99 * size, new_size
        if is_stuck or size <= 2 * accuracy * first:
            return Solved(solution, size / first, is_final=True)
    return Solved(solution, size / first, is_final=False)


def _cycle(operator: Callable[[np.ndarray], np.ndarray], target: np.ndarray, goal: float, most: int) -> Any:
    basis, hessenberg = np.empty((most + 1, len(target))), np.zeros((most + 1, most))
    size, largest = np.linalg.norm(target), 0.0
    # The residual lies along the vector that is orthogonal to the columns of the Hessenberg matrix.
    basis[0], normal = target / size, np.eye(1, most + 1)[0]
    for count in range(1, most + 1):
        image, known, column = operator(basis[count - 1]), basis[:count], hessenberg[:, count - 1]
        length = float(np.linalg.norm(image))
        if not np.isfinite(length):
            return np.full_like(target, np.nan)
        largest = max(largest, length)
        for _ in range(2):  # Again only if the first pass cancelled nearly everything.
            overlap = known @ image
            image, column[:count] = image - overlap @ known, column[:count] + overlap
            if (rest := np.linalg.norm(image)) > 0.1 * length:
                break
        column[count] = rest
        if rest <= _SINGULAR * largest:
            break
        basis[count], normal[count] = image / rest, -(normal[:count] @ column[:count]) / rest
        if size <= goal * np.linalg.norm(normal):
            break
    small = hessenberg[: count + 1, :count]
    return np.linalg.lstsq(small, size * np.eye(1, count + 1)[0], rcond=_SINGULAR)[0] @ basis[:count]
