"""`px.graphons.fit`: the block graphon of a real graph."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np

from populax._src.engine.memory import require_memory
from populax._src.model.spaces import is_count
from populax._src.networks import blocks as grouping
from populax._src.networks.graphs import as_names, read_graph
from populax._src.networks.results import Fit, Network

_METHODS = {"auto": grouping.by_likelihood, "degree": grouping.by_degree, "spectral": grouping.by_spectrum}
_USUAL_BLOCKS = 10


def fit(
    graph: Any,
    blocks: Any = None,
    *,
    method: str = "auto",
    scale: str | float | None = None,
    weights: bool | str = False,
    nodes: Iterable[Any] | int | None = None,
    header: bool | None = None,
) -> Fit:
    """Group a graph's nodes into blocks, and average its edges over each pair of blocks.

    With n_k nodes in block k and a summed weight E[k, l] from block k to block l, the masses are n_k / N and
    the matrix is E[k, l] / (n_k n_l) times N / divisor. A block's neighbourhood measure is then the mean of
    its nodes'. Loops are dropped, repeated edges merged and directions forgotten. Time and memory grow in
    proportion to the edges.

    Args:
        graph: a NetworkX graph, a SciPy sparse matrix or square array, an edge list in a file or a DataFrame,
            a Matrix Market file, or what `sample` returns.
        blocks: how many to find, by default 10. Or the blocks themselves: one name for each node, in order
            or as a dict; a list of sets of nodes; or the name of a NetworkX node attribute.
        method: "degree" makes blocks of equal size by falling degree. "spectral" finds communities.
            "auto" finds the communities that stand out from noise, and splits them by degree.
        scale: the divisor of a node's count of neighbours. By default the mean degree ("degree"), which gives
            the average agent's `field.states` mass 1; or "nodes", for N; or a number. A sampled graph keeps
            its own.
        weights: whether to use the edges' weights, or the name of their column or attribute.
        nodes: all the nodes, in order, where some have no edge; a count means 0, 1, ...
        header: whether a file's first line is a header, where the file does not show it.

    Returns:
        A `Fit`, which `px.OnGraphon` takes as it is, and which unpacks as (graphon, each node's block).
    """
    if not isinstance(method, str) or method not in _METHODS:
        raise ValueError(f'`method` is "auto", "degree" or "spectral", not {method!r}.')
    network = read_graph(graph, scale, weights, nodes, header)
    size, names = len(network.nodes), None
    blocks = min(_USUAL_BLOCKS, size) if blocks is None else blocks
    if isinstance(blocks, Iterable):
        names, members = np.unique(_given_blocks(graph, network, blocks), return_inverse=True)
        method, blocks = "given", len(names)
    elif not is_count(blocks) or blocks > size:
        raise ValueError(f"`blocks` must be from 1 to the number of nodes, {size:,}, not {blocks!r}.")
    require_memory(16 * blocks**2, f"A graphon of {blocks:,} blocks", "Use fewer blocks.")
    adjacency = network.adjacency
    if names is None:
        members = np.arange(size) if blocks == size else _METHODS[method](adjacency, blocks)
    sizes = np.bincount(members)
    return Fit(
        **vars(network),
        matrix=grouping.links_between(adjacency, members).toarray()
        / sizes
        / sizes[:, None]
        * (size / network.divisor),
        masses=sizes / size,
        blocks=members,
        block_names=names,
        method=method,
    )


def _given_blocks(graph: Any, network: Network, blocks: Any) -> np.ndarray:
    """The name of each node's block."""
    if isinstance(blocks, str):
        if not hasattr(graph, "is_multigraph") or not any(blocks in each for each in graph.nodes.values()):
            cure = f" Write method={blocks!r}." if blocks in _METHODS else ""
            raise ValueError(f"`blocks` is {blocks!r}, which is no node attribute of a NetworkX graph.{cure}")
        blocks = dict(graph.nodes(data=blocks))
    if isinstance(blocks, list | tuple) and blocks and all(isinstance(each, Set) for each in blocks):
        members = {node: block for block, community in enumerate(blocks) for node in community}
        if len(members) < sum(map(len, blocks)):
            raise ValueError("The sets in `blocks` overlap. Give each node one block.")
        blocks = members
    if isinstance(blocks, Mapping) or hasattr(blocks, "iloc"):
        by_name = {str(node): block for node, block in blocks.items()}
        blocks = [by_name.get(str(node)) for node in network.nodes.tolist()]
    blocks = list(blocks)
    if len(blocks) != len(network.nodes) or isinstance(blocks[0], Set | list):
        raise ValueError(f"`blocks` must name one block for each of the {len(network.nodes):,} nodes.")
    for node, block in zip(network.nodes.tolist(), blocks, strict=True):
        if block is None or block != block:
            raise ValueError(f"`blocks` gives the node {node!r} no block.")
    return as_names(blocks)
