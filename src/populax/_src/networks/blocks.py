"""Grouping a graph's nodes into blocks whose members have like neighbourhoods."""

import heapq
import itertools
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse
from scipy.special import xlogy

_MOST_COMMUNITIES = 32
_SPARE_VECTORS, _FILTER_DEGREE, _FILTER_ROUNDS = 4, 4, 8
_LLOYD_ROUNDS = 8


def by_degree(adjacency: Any, count: int) -> np.ndarray:
    """Blocks of equal size, by falling degree; ties go by position."""
    size = adjacency.shape[0]
    blocks = np.empty(size, dtype=np.int64)
    blocks[np.argsort(-adjacency.sum(axis=1), kind="stable")] = np.arange(size) * count // size
    return blocks


def by_spectrum(adjacency: Any, count: int) -> np.ndarray:
    """As many communities as blocks, whatever the degrees."""
    vectors, _ = _leading_vectors(adjacency, min(count, _MOST_COMMUNITIES))
    return _split_by_degree(adjacency.sum(axis=1), _communities(vectors), count)


def by_likelihood(adjacency: Any, count: int) -> np.ndarray:
    """Communities split by degree, with the number of communities that explains the edges best."""
    vectors, found = _leading_vectors(adjacency, min(count, _MOST_COMMUNITIES))
    degrees = adjacency.sum(axis=1)
    tries = sorted({1, *(round(found * 0.7**step) for step in range(8))} - {0})
    fits = (_split_by_degree(degrees, _communities(vectors[:, :number]), count) for number in tries)
    return max(fits, key=lambda blocks: _likelihood(adjacency, blocks))


def links_between(adjacency: Any, blocks: np.ndarray) -> Any:
    """The summed weights from each block to each, as a sparse matrix. An edge inside a block counts twice."""
    members = scipy.sparse.csr_array((np.ones(len(blocks)), blocks, np.arange(len(blocks) + 1)))
    return (members.T @ (adjacency @ members)).tocoo()


def _likelihood(adjacency: Any, blocks: np.ndarray) -> float:
    """The log-likelihood of a Poisson block model, up to constants."""
    links, sizes = links_between(adjacency, blocks), np.bincount(blocks)
    return xlogy(links.data, links.data / (sizes[links.row] * sizes[links.col])).sum()


def _leading_vectors(adjacency: Any, count: int) -> tuple[np.ndarray, int]:
    """Eigenvectors that show communities, strongest first, and how many of them stand out from noise.

    They are those of r A / (D + r^2 - 1), where r^2 is the mean number of further edges at an edge's end.
    Adding to the degrees D keeps hubs and dangling trees from taking the vectors. An eigenvalue lies outside
    -1 to 1 just where the Bethe Hessian at r or -r has a negative one, which in a random graph marks a
    community. Chebyshev polynomials raise that part in a fixed number of passes over the edges, and find
    repeated eigenvalues, which Lanczos's method can miss.
    """
    adjacency = adjacency / adjacency.data.mean()
    degrees = adjacency.sum(axis=1)
    branching = max((degrees**2).sum() / degrees.sum() - 1, 2)
    shrink = scipy.sparse.diags_array((branching**0.5 / (degrees + branching - 1)) ** 0.5)
    operator = (shrink @ adjacency @ shrink).tocsr()
    basis = np.random.default_rng(0).standard_normal((len(degrees), min(count + _SPARE_VECTORS, len(degrees))))
    for _ in range(_FILTER_ROUNDS):
        before, basis = basis, operator @ basis
        for _ in range(_FILTER_DEGREE - 1):
            before, basis = basis, 2 * (operator @ basis) - before
        basis = np.ascontiguousarray(scipy.linalg.qr(basis, mode="economic", check_finite=False)[0])
    values, rotation = np.linalg.eigh(basis.T @ (operator @ basis))
    order = np.argsort(-np.abs(values))[:count]
    return basis @ rotation[:, order], int((np.abs(values[order]) > 1).sum())


def _communities(vectors: np.ndarray) -> np.ndarray:
    """k-means on the directions of the rows. A pivoted QR gives the first centres, so nothing is random."""
    count = vectors.shape[1]
    pivots = scipy.linalg.qr(vectors.T, mode="r", pivoting=True, check_finite=False)[1][:count]
    centres, directions = scipy.linalg.polar(vectors[pivots])[0], _unit(vectors)
    for _ in range(_LLOYD_ROUNDS):
        nearest = (directions @ centres.T).argmax(axis=1)
        centres = _unit(np.stack([np.bincount(nearest, column, count) for column in directions.T], axis=1))
    return np.unique(nearest, return_inverse=True)[1]


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)


def _split_by_degree(degrees: np.ndarray, communities: np.ndarray, count: int) -> np.ndarray:
    """Cut at the degree that raises the likelihood most, until there are `count` blocks. Hubs come first."""
    order = np.lexsort((-degrees, communities))
    ranked = degrees[order]
    totals = np.concatenate([[0], ranked.cumsum()])

    def worth(start: Any, stop: Any) -> Any:
        total = totals[stop] - totals[start]
        return xlogy(total, total / (stop - start))

    def best_cut(start: int, stop: int) -> tuple[float, int, int, int]:
        """The loss of the best cut, and its place. Equal degrees are parted last, the largest block first."""
        cuts = start + 1 + np.flatnonzero(np.diff(ranked[start:stop]))
        if not len(cuts):
            return 1 / (stop - start), start, (start + stop) // 2, stop
        gains = worth(start, cuts) + worth(cuts, stop) - worth(start, stop)
        return -gains.max(), start, int(cuts[gains.argmax()]), stop

    heap = sorted(itertools.starmap(best_cut, itertools.pairwise([0, *np.bincount(communities).cumsum()])))
    while len(heap) < count:
        _, start, cut, stop = heapq.heappop(heap)
        heapq.heappush(heap, best_cut(start, cut))
        heapq.heappush(heap, best_cut(cut, stop))
    blocks = np.empty(len(degrees), dtype=np.int64)
    spans = sorted((-ranked[start:stop].mean(), order[start], start, stop) for _, start, _, stop in heap)
    for block, (*_, start, stop) in enumerate(spans):
        blocks[order[start:stop]] = block
    return blocks
