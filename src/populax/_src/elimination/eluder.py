"""The partial model-based eluder dimension: how often a class can still surprise a learner."""

from typing import Any, NamedTuple

import jax
import numpy as np

from populax._src.elimination.candidates import Candidates, Reference, read_class
from populax._src.engine.arguments import read_amount
from populax._src.engine.memory import require_memory

_MOST_EXACT = 16


class Dimension(NamedTuple):
    """Bounds on the dimension, which are equal where it is exact.

    Attributes:
        lower, upper: on its maximum over the steps and the given policies.
        ceiling: on its maximum over all policies.
        steps: the two bounds at each step, (T, 2).
    """

    lower: int
    upper: int
    ceiling: int
    steps: np.ndarray


def eluder_dimension(models: Any, accuracy: float, *policies: Any) -> Dimension:
    """The partial model-based eluder dimension (Huang, He and Krause, arXiv 2402.05724).

    Freeze the models under a policy, and let D be the L1 distance between two models' laws of the next state.
    A state and action is independent of some others if, for some pair of models, its D exceeds `accuracy`
    although their D^2 sum to at most `accuracy`^2. The dimension is the length of the longest sequence in which
    each is independent of those before it. It is not monotone in `accuracy`.

    It is exact if at most 16 states and actions tell models apart. Otherwise a greedy sequence bounds it from
    below, and counting from above. With several populations it is the sum of theirs.

    Args:
        models: a `px.ModelClass`, or a list of games.
        accuracy: the distance that counts as a surprise.
        *policies: what the population may play: tables, results or "uniform", which is the default.
    """
    accuracy = read_amount("accuracy", accuracy, is_finite=True)
    with jax.enable_x64(True):
        candidates = Candidates(read_class(models))
        pairs = len(candidates) * (len(candidates) - 1) // 2
        points = [len(part.states) * len(part.actions) for part in candidates.layout.parts]
        needed = 8 * pairs * (candidates.horizon + 3) * sum(points)
        require_memory(needed, f"A table of {pairs:,} pairs of models", "Use some of them, as in models[:100].")
        references = [candidates.reference(policy) for policy in policies or ["uniform"]]
        bounds = np.max([_bounds_under(candidates, each, accuracy) for each in references], axis=0)
    lower, upper = bounds.max(axis=1).sum(axis=0).tolist()
    return Dimension(lower, upper, sum(min(pairs, count) for count in points), bounds.sum(axis=0))


def _bounds_under(candidates: Candidates, reference: Reference, accuracy: float) -> np.ndarray:
    """Shape (populations, T, 2)."""
    bounds = np.zeros((len(candidates.layout.parts), candidates.horizon, 2), int)
    found = [candidates.contrasts(reference, np.arange(other), other) for other in range(1, len(candidates))]
    for index, t in np.ndindex(bounds.shape[:2]) if found else ():
        differences = np.concatenate([parts[index].differences[:, t] for parts in found])
        bounds[index, t] = longest_sequence(differences.reshape(len(differences), -1), accuracy)
    return bounds


def longest_sequence(differences: np.ndarray, accuracy: float) -> tuple[int, int]:
    """Bounds on the dimension, from D for each pair of models and each point."""
    is_large = differences > accuracy
    differences = differences[np.ix_(is_large.any(axis=1), is_large.any(axis=0))]
    if not differences.size:
        return 0, 0
    # Once a point is in the sequence, no pair can vouch for another point with the same column.
    differences = np.array([*{column.tobytes(): column for column in differences.T}.values()]).T
    squares, vouches = differences**2, (differences > accuracy).astype(np.float32)
    if differences.shape[1] > _MOST_EXACT:
        return _greedy(squares, vouches, accuracy**2), min(differences.shape)
    # Independence depends on the set of earlier points, and not on their order.
    sets, bits, length = np.zeros(1, int), 1 << np.arange(differences.shape[1]), -1
    while len(sets):
        longer = []
        for some in np.array_split(sets, 1 + len(sets) * len(squares) // 2**22):
            is_free = (some[:, None] & bits > 0) @ squares.T <= accuracy**2
            longer.append((some[:, None] | bits)[is_free @ vouches > 0])
        sets, length = np.unique(np.concatenate(longer)), length + 1
    return length, length


def _greedy(squares: np.ndarray, vouches: np.ndarray, budget: float) -> int:
    """Always take the independent point that leaves the most pairs within their budget."""
    spent, length = np.zeros(len(squares)), 0
    while len(spent):
        is_left = squares <= budget - spent[:, None]
        point = np.where(vouches.any(axis=0), is_left.sum(axis=0), -1).argmax()
        spent, squares, vouches = (
            part[is_left[:, point]] for part in (spent + squares[:, point], squares, vouches)
        )
        length += 1
    return length
