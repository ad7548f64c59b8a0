"""Graphs, their fitted graphons, and what happens on them."""

import dataclasses
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from populax._src.engine.result import Result, table


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Network(Result):
    """An undirected graph without loops, and the scale of its interactions.

    Attributes:
        nodes: their names, (N,): whole numbers if all are, and otherwise text.
        edges: (E, 2), positions in `nodes`, the lower first.
        weights: (E,), or None where each is 1.
        divisor: a node's `field.states` is the weight of its neighbours in each state, divided by this.
        node_labels: (N,), for a sampled graph.
    """

    kind: ClassVar[str] = "networks.network"

    nodes: np.ndarray = table("position")
    edges: np.ndarray = table("edge", "end")
    weights: np.ndarray | None = table("edge")
    divisor: float
    node_labels: np.ndarray | None = table("position", default=None)

    @property
    def adjacency(self) -> Any:
        """The symmetric matrix of weights, as a SciPy sparse array."""
        import scipy.sparse

        size, weights = len(self.nodes), np.ones(len(self.edges)) if self.weights is None else self.weights
        ends = self.edges.T.astype(np.int32 if size < 2**31 else np.int64)
        upper = scipy.sparse.csr_array((weights, tuple(ends)), shape=(size, size))
        return upper + upper.T

    def scalars(self) -> dict[str, Any]:
        return {"kind": self.kind, "nodes": len(self.nodes), "edges": len(self.edges)} | super().scalars()


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(Network):
    """A graph with its block graphon. It unpacks as `graphon, blocks = fit`.

    Attributes:
        matrix: (D, D), the effect of each block on each.
        masses: (D,), each block's share of the nodes.
        blocks: (N,), each node's block.
        block_names: (D,), if the caller gave the blocks; they are in sorted order.
        method: how the blocks were found.
    """

    kind: ClassVar[str] = "networks.fit"

    matrix: np.ndarray = table("block", "other_block")
    masses: np.ndarray = table("block")
    blocks: np.ndarray = table("position")
    block_names: np.ndarray | None = table("block")
    method: str

    @property
    def graphon(self) -> Any:
        """The matrix and the masses."""
        return self

    def __iter__(self) -> Iterator[Any]:
        return iter((self.graphon, self.blocks))

    def scalars(self) -> dict[str, Any]:
        return super().scalars() | {"blocks": len(self.masses)}
