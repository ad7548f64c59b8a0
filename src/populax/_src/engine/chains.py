"""Fixed Markov chains and decision processes, solved exactly with SciPy's sparse matrices."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from populax._src.engine.kernels import Dense, Factored, Kernel, Lists

Matrix = Any
# Up to this many states, a stationary law is found without subtraction, and so to full relative accuracy.
_MOST_ELIMINATED = 600
_BELLMAN_STEPS = 30


def as_matrix(kernel: Kernel) -> Matrix:
    """The kernels of all classes, stacked on a first axis, as one matrix with no stored zeros.

    Its rows are (action, class, state), in that order, and its columns are (class, state).
    """
    if isinstance(kernel, Factored):
        return as_matrix(kernel.move) @ as_matrix(kernel.noise)
    assert isinstance(kernel, Dense | Lists)
    weights = np.ones(np.shape(kernel.successors)) if kernel.probabilities is None else kernel.probabilities
    weights = np.moveaxis(np.asarray(weights), 0, -2)
    outcome, *row = np.nonzero(weights)
    (classes, size), entry = weights.shape[-2:], (outcome, *row)
    successor = (
        outcome if isinstance(kernel, Dense) else np.moveaxis(np.asarray(kernel.successors), 0, -2)[entry]
    )
    places = np.ravel_multi_index(row, weights.shape[1:]), row[-2] * size + successor
    return sparse.csr_array((weights[entry], places), shape=(weights[0].size, classes * size))


def joined(table: Any) -> np.ndarray:
    """From (C, A, S) to (A, C * S), as if all classes' states were one class's."""
    return np.swapaxes(table, 0, 1).reshape(np.shape(table)[1], -1)


def under_policy(matrix: Matrix, policy: np.ndarray) -> Matrix:
    """The chain, (S, S), of a policy of shape (A, S)."""
    actions, states = np.nonzero(policy)
    size = policy.shape[1]
    chain = (
        sparse.csr_array(
            (policy[actions, states].astype(float), (states, actions * size + states)), (size, policy.size)
        )
        @ matrix
    )
    chain.eliminate_zeros()
    return chain


def reachable(chain: Matrix, start: np.ndarray) -> np.ndarray:
    """Which states can be reached from those where `start` is positive."""
    return np.isfinite(
        csgraph.dijkstra(chain, indices=np.flatnonzero(start > 0), unweighted=True, min_only=True)
    )


def discounted_sum(chain: Matrix, rewards: np.ndarray, discount: float) -> np.ndarray:
    """The solution of V = rewards + discount * chain V."""
    return linalg.splu((sparse.eye_array(chain.shape[0]) - discount * chain).tocsc()).solve(rewards)


def optimal_q(
    matrix: Matrix, rewards: np.ndarray, allowed: np.ndarray, discount: float, guess: np.ndarray
) -> np.ndarray:
    """Q*, (A, S), by policy iteration from the values of some policy; -inf for a forbidden action."""
    is_open, states = allowed.any(axis=0), np.arange(len(guess))

    def q_of(values: np.ndarray) -> np.ndarray:
        return np.where(allowed, rewards + discount * (matrix @ values).reshape(rewards.shape), -np.inf)

    values = guess
    while True:
        improved = np.where(is_open, (q := q_of(values)).max(axis=0), 0)
        if not (improved - values).max() > 8 * np.finfo(float).eps * np.abs(values).max():
            return q
        for _ in range(_BELLMAN_STEPS):  # Far cheaper than a factorisation, and they save many.
            improved = np.where(is_open, q_of(improved).max(axis=0), 0)
        actions = q_of(improved).argmax(axis=0)
        chain = under_policy(matrix, np.arange(len(rewards))[:, None] == actions)
        values, before = (
            discounted_sum(chain, np.where(is_open, rewards[actions, states], 0), discount),
            values,
        )
        if not (values - before).max() > 8 * np.finfo(float).eps * np.abs(values).max() / (1 - discount):
            return q_of(values)


def long_run_law(chain: Matrix, start: np.ndarray) -> np.ndarray:
    """The limit of the time average of start, start P, start P^2, ...

    It exists for every chain, periodic or reducible: each closed class gets the mass that ends in it,
    spread by its own stationary law.
    """
    visited = np.flatnonzero(reachable(chain, start))
    chain = chain[visited][:, visited]
    count, classes = csgraph.connected_components(chain, connection="strong")
    if count == 1:
        return np.bincount(visited, _stationary_law(chain), len(start))
    chain = chain.tocoo()
    is_closed = np.ones(count, bool)
    is_closed[classes[chain.row[classes[chain.row] != classes[chain.col]]]] = False
    masses = _absorbed(chain, start[visited], classes, is_closed)
    law, chain, sizes = np.zeros(len(start)), chain.tocsr(), np.bincount(classes)
    law[visited] = masses[classes]
    order, ends = np.argsort(classes, kind="stable"), np.cumsum(sizes)
    for group in np.flatnonzero((masses > 0) & (sizes > 1)):
        members = order[ends[group] - sizes[group] : ends[group]]
        law[visited[members]] *= _stationary_law(chain[members][:, members])
    return law


def _absorbed(chain: Matrix, start: np.ndarray, classes: np.ndarray, is_closed: np.ndarray) -> np.ndarray:
    """The mass that ends in each class."""
    is_passing = ~is_closed[classes]
    arrived = np.where(is_passing, 0, start)
    if is_passing.any():
        # Send whoever leaves back to the start. That chain's stationary law is in proportion to the visits.
        rows = chain.tocsr()[is_passing]
        leaving = (rows @ (~is_passing).astype(float))[:, None]
        cycle = sparse.block_array(
            [[rows[:, is_passing], leaving], [start[None, is_passing], None]], format="csr"
        )
        exits = np.where(is_passing, 0, _stationary_law(cycle)[:-1] @ rows)
        arrived = arrived + start[is_passing].sum() * exits / exits.sum()
    return np.bincount(classes, arrived, len(is_closed))


def _stationary_law(chain: Matrix) -> np.ndarray:
    """For an irreducible chain. Only moves between different states are read, so slow rates lose no digits."""
    size = chain.shape[0]
    if size <= _MOST_ELIMINATED:
        return _by_elimination(chain.toarray())
    moves = chain - sparse.diags_array(chain.diagonal())
    balance = (sparse.diags_array(moves.sum(axis=1)) - moves).T.tocsc()
    # Fixing the mass of a nearly empty state would be ill-conditioned, so a rough solve finds a full one.
    rough = linalg.splu(balance + sparse.diags_array(1e-10 * balance.diagonal(), format="csc")).solve(
        np.ones(size)
    )
    is_free = np.arange(size) != rough.argmax()
    law = np.ones(size)
    law[is_free] = linalg.splu(balance[is_free][:, is_free].tocsc()).solve(
        -balance[is_free][:, ~is_free].toarray()[:, 0]
    )
    return law.clip(min=0) / law.clip(min=0).sum()


def _by_elimination(rates: np.ndarray) -> np.ndarray:
    """The algorithm of Grassmann, Taksar and Heyman."""
    size, tiny = len(rates), np.finfo(float).tiny
    leaving = [1.0] * size
    for last in range(size - 1, 0, -1):
        row = rates[last, :last]
        leaving[last] = max(float(np.add.reduce(row)), tiny)
        rates[:last, :last] += rates[:last, last, None] * (row / leaving[last])
    law = np.ones(size)
    for state in range(1, size):
        arriving = float(law[:state] @ rates[:state, state])
        if arriving > leaving[state]:  # Keep the largest mass at 1, so that none overflows.
            law[:state] *= leaving[state] / arriving
        else:
            law[state] = arriving / leaving[state]
    return law / law.sum()
