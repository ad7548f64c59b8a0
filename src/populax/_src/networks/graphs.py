"""Any graph that a caller gives, as a simple undirected one."""

import numbers
import os
from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy.sparse

from populax._src.engine.memory import require_memory
from populax._src.model.errors import DataError
from populax._src.networks.results import Network
from populax._src.readers.edges import Edges, read_edges


def read_graph(
    graph: Any,
    scale: str | float | None = None,
    weights: bool | str = False,
    nodes: Iterable[Any] | int | None = None,
    header: bool | None = None,
) -> Network:
    """Drop loops, merge repeated edges and forget directions. The arguments are those of `fit`."""
    if not isinstance(weights, bool | str) or not isinstance(header, bool | None):
        raise ValueError("`weights` is True, False or a name, and `header` is True, False or None.")
    given = _as_edges(graph, weights, header)
    given = given if nodes is None else _with_nodes(given, nodes)
    edges, kept = _merged(given)
    if not len(edges):
        raise DataError("The graph has no edge between two different nodes.")
    total = 2 * (len(edges) if kept is None else kept.sum())
    size = len(given.nodes)
    if scale is None and isinstance(graph, Network):
        scale = graph.divisor
    divisors: dict[Any, float] = {None: total / size, "degree": total / size, "nodes": size}
    if isinstance(scale, numbers.Real) and not isinstance(scale, bool) and 0 < float(scale) < np.inf:
        divisors[scale] = float(scale)
    if not isinstance(scale, str | numbers.Real | None) or scale not in divisors:
        raise ValueError(f'`scale` is "degree", "nodes" or a positive number, not {scale!r}.')
    return Network(nodes=given.nodes, edges=edges, weights=kept, divisor=float(divisors[scale]))


def _as_edges(graph: Any, weights: bool | str, header: bool | None) -> Edges:
    if isinstance(graph, Network):
        return Edges(graph.nodes, graph.edges, graph.weights, lambda edge: f"edge {edge}")
    if isinstance(graph, str | os.PathLike) and os.fspath(graph).lower().endswith(".mtx"):
        from scipy.io import mmread

        return _from_matrix(mmread(os.fspath(graph), spmatrix=False), weights)
    if hasattr(graph, "columns") and _is_adjacency(graph):
        return _from_matrix(graph.to_numpy(), weights)._replace(nodes=as_names(graph.index))
    if isinstance(graph, str | os.PathLike) or hasattr(graph, "columns"):
        return read_edges(graph, weights, header)
    if hasattr(graph, "is_multigraph"):
        return _from_networkx(graph, weights)
    if scipy.sparse.issparse(graph) or isinstance(graph, np.ndarray):
        return _from_matrix(graph, weights)
    raise ValueError(
        "A graph is a NetworkX graph, a SciPy sparse matrix, a square array, or a file or DataFrame of edges, "
        f"not {type(graph).__name__}."
    )


def _is_adjacency(frame: Any) -> bool:
    """Whether rows and columns have the same names. Two or three edges with none given have that by chance."""
    return frame.index.equals(frame.columns) and list(frame.columns) not in ([0, 1], [0, 1, 2])


def _from_matrix(matrix: Any, weights: bool | str) -> Edges:
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.dtype.kind not in "biuf":
        raise ValueError(
            f"An adjacency matrix is square and real, not {matrix.dtype} of shape {matrix.shape}. "
            "Pass a list of edges as a DataFrame."
        )
    entries = scipy.sparse.coo_array(matrix.astype(float))
    entries.sum_duplicates()
    entries.eliminate_zeros()
    ends = np.stack(entries.coords, axis=1)
    edges = Edges(np.arange(matrix.shape[0]), ends, entries.data, lambda edge: f"entry {ends[edge].tolist()}")
    return _checked(edges, weights)


def _from_networkx(graph: Any, weights: bool | str) -> Edges:
    name = weights if isinstance(weights, str) else "weight"
    places, given = {node: place for place, node in enumerate(graph)}, list(graph.edges(data=name))
    if weights and all(weight is None for _, _, weight in given):
        raise ValueError(f"No edge of the graph has the attribute {name!r}.")
    ends = np.array([[places[edge[end]] for edge in given] for end in (0, 1)], dtype=int).T
    values = [1 if w is None else w if isinstance(w, numbers.Real) else np.nan for _, _, w in given]
    edges = Edges(as_names(graph), ends, np.array(values, float), lambda edge: f"edge {given[edge][:2]}")
    return _checked(edges, weights)


def _checked(edges: Edges, weights: bool | str) -> Edges:
    assert edges.weights is not None
    for edge in np.flatnonzero(~np.isfinite(edges.weights) | (edges.weights < 0))[:1]:
        fault = f"negative ({edges.weights[edge]:g})" if edges.weights[edge] < 0 else "not a finite number"
        raise DataError(f"The graph's {edges.place(edge)}: the weight is {fault}. Weights are 0 or more.")
    return edges if weights else edges._replace(weights=None)


def as_names(names: Iterable[Any]) -> np.ndarray:
    """Whole numbers if all are, and otherwise text."""
    names = list(names)
    if all(
        isinstance(name, numbers.Real) and -(2**63) < float(name) < 2**63 and name % 1 == 0 for name in names
    ):
        return np.array(names, dtype=np.int64)
    return np.array(list(map(str, names)), dtype=object)


def _with_nodes(given: Edges, nodes: Iterable[Any] | int) -> Edges:
    """The same edges among the caller's nodes, in the caller's order."""
    if isinstance(nodes, str) or not isinstance(nodes, Iterable | numbers.Integral):
        raise ValueError(f"`nodes` is a list of names, or a count for the names 0, 1, ..., not {nodes!r}.")
    if isinstance(nodes, numbers.Integral):
        require_memory(256 * int(nodes), f"A graph of {nodes:,} nodes", "Give fewer `nodes`.")
    names = as_names(nodes) if isinstance(nodes, Iterable) else np.arange(nodes)
    places = {str(name): place for place, name in enumerate(names.tolist())}
    if len(places) < len(names):
        raise ValueError("`nodes` names a node twice.")
    try:
        moved = np.array([places[str(name)] for name in given.nodes.tolist()], dtype=int)
    except KeyError as error:
        raise ValueError(f"The graph has the node {error}, which is not among `nodes`.") from None
    return given._replace(nodes=names, ends=moved[given.ends])


def _merged(given: Edges) -> tuple[np.ndarray, np.ndarray | None]:
    """Each pair of different nodes once, in order and with the lower first, and its weight."""
    size, (first, second) = len(given.nodes), given.ends.astype(np.int64).T
    pairs = np.minimum(first, second) * size + np.maximum(first, second)
    order = np.flatnonzero(first != second)
    order = order[pairs[order].argsort(kind=None if given.weights is None else "stable")]
    is_kept, weights = np.diff(pairs[order], prepend=-1) > 0, None
    if given.weights is not None:
        weights = given.weights[order]
        for at in np.flatnonzero(~is_kept[1:] & ~np.isclose(weights[1:], weights[:-1], 1e-9, 0))[:1]:
            raise DataError(
                f"{given.place(order[at + 1])}: this edge has the weight {weights[at + 1]:g}, and "
                f"{given.place(order[at])} gives it {weights[at]:g}. Give each pair of nodes one weight."
            )
        is_kept &= weights > 0
        weights = weights[is_kept]
    return np.stack(np.divmod(pairs[order[is_kept]], size), axis=1), weights
