"""`px.graphons.sample`: a random graph from a graphon."""

from typing import Any

import numpy as np
import scipy.sparse

from populax._src.engine.arguments import read_amount, read_count, read_seed
from populax._src.engine.memory import require_memory
from populax._src.model.errors import ModelError, warn
from populax._src.model.given_graphons import Blocks, as_graphon
from populax._src.model.graphons import Graphon
from populax._src.model.labels import Classes
from populax._src.model.on_graphon import OnGraphon
from populax._src.networks.results import Network

_MOST_EXACT = 2048
_BYTES_AN_EDGE = 160


def sample(
    graphon: Any, nodes: int, *, degree: float | None = None, labels: str = "midpoints", seed: int = 0
) -> Network:
    """Join each pair of nodes independently, with probability min(1, rho W(u, v)). The divisor is rho N.

    Time and memory grow with the edges, not with the pairs. For that, above 2,048 nodes a function is read
    once for each pair of some 2,000 groups of neighbouring labels, which are finest near 0. Blocks are exact.

    Args:
        graphon: a symmetric one, in any form that `px.OnGraphon` takes, or a game that is on one.
        nodes: their number, N.
        degree: the mean degree, which sets rho. By default rho is 1, and the graph is dense.
        labels: "midpoints" gives node i the label (i + 0.5) / N. "random" draws them, and sorts them.
        seed: the same seed gives the same graph.
    """
    nodes, seed = read_count("nodes", nodes, most=2**31), read_seed(seed)
    if not isinstance(labels, str) or labels not in ("midpoints", "random"):
        raise ValueError(f'`labels` is "midpoints" or "random", not {labels!r}.')
    if degree is not None and not 0 < read_amount("degree", degree) < nodes:
        raise ValueError(f"`degree` must be above 0 and below the number of nodes, not {degree!r}.")
    require_memory(64 * nodes, f"A graph of {nodes:,} nodes", "Use fewer.")
    rng = np.random.default_rng(seed)
    places = np.sort(rng.random(nodes)) if labels == "random" else (np.arange(nodes) + 0.5) / nodes
    starts, weights = _groups(
        graphon.graphon if isinstance(graphon, OnGraphon) else as_graphon(graphon), places
    )
    (rows, columns), sizes = weights.coords, np.diff(starts).astype(float)
    pairs = np.where(rows == columns, sizes[rows] * (sizes[rows] - 1) / 2, sizes[rows] * sizes[columns])
    dense = pairs @ weights.data
    density = 1.0 if degree is None or dense == 0 else degree * nodes / 2 / dense
    chances = np.minimum(density * weights.data, 1)
    expected = pairs @ chances
    require_memory(_BYTES_AN_EDGE * expected, f"A graph of {expected:,.0f} edges", "Give a mean `degree`.")
    if expected < 0.99 * density * dense:
        lost = 1 - expected / (density * dense)
        warn(f"{lost:.0%} of the edges are lost, as no probability exceeds 1. Lower `degree`.", UserWarning)
    edges = _draw(rng, starts, rows, columns, chances)
    return Network(
        nodes=np.arange(nodes), edges=edges, weights=None, divisor=density * nodes, node_labels=places
    )


def _groups(graphon: Graphon, labels: np.ndarray) -> tuple[np.ndarray, Any]:
    """Where each group of nodes starts, and the upper triangle of W between the groups."""
    size = len(labels)
    if isinstance(graphon, Blocks):
        starts = np.array([0, *np.searchsorted(labels, Classes(graphon.masses, "cells").edges[1:-1]), size])
        weights = graphon.matrix
    else:
        graded = [space(1, size, _MOST_EXACT // 2).round() for space in (np.linspace, np.geomspace)]
        starts = np.arange(size + 1) if size <= _MOST_EXACT else np.unique(np.r_[0, *graded]).astype(int)
        middles = np.add.reduceat(labels, starts[:-1]) / np.diff(starts)
        weights = graphon(middles[:, None], middles)
        for row, column in np.argwhere(~(weights >= 0) | np.isinf(weights))[:1]:
            raise ModelError(
                f"The graphon is {weights[row, column]:.6g} at the labels ({middles[row]:.6g}, "
                f"{middles[column]:.6g}), but must be finite and not negative."
            )
    if abs(weights - weights.T).max() > 1e-9 * weights.max():
        raise ModelError("The graphon is not symmetric, so no undirected graph can be drawn from it.")
    return starts, scipy.sparse.triu(scipy.sparse.coo_array(weights))


def _draw(
    rng: np.random.Generator, starts: np.ndarray, rows: np.ndarray, columns: np.ndarray, chances: np.ndarray
) -> np.ndarray:
    """The edges, in order, given the chance of one between each of these pairs of groups.

    A Poisson number of darts is thrown at a sparse rectangle of the adjacency matrix, which hits each cell
    independently with the right chance. In a dense one, each cell is tried.
    """
    size, sizes = starts[-1], np.diff(starts)
    cells, is_dense = sizes[rows] * sizes[columns], chances > 0.5
    tries = np.where(is_dense, cells, rng.poisson(-cells * np.log1p(-np.minimum(chances, 0.5))))
    owner = np.repeat(np.arange(len(tries)), tries)
    in_turn = np.arange(len(owner)) - (tries.cumsum() - tries)[owner]
    cell = np.where(is_dense[owner], in_turn, rng.integers(cells[owner]))
    down, across = np.divmod(cell, sizes[columns][owner])
    first, second = starts[rows][owner] + down, starts[columns][owner] + across
    is_hit = (first < second) & (rng.random(len(owner)) < np.where(is_dense, chances, 1)[owner])
    hits = np.sort((first * size + second)[is_hit])
    return np.stack(np.divmod(hits[np.diff(hits, prepend=-1) > 0], size), axis=1)
