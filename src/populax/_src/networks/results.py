"""Graphs, their fitted graphons, and what happens on them."""

import dataclasses
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from populax._src.engine.game_result import GameResult
from populax._src.engine.result import Result, table
from populax._src.model.given_graphons import Blocks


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
    def graphon(self) -> Blocks:
        """The matrix and the masses."""
        return Blocks(self.matrix, self.masses)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.graphon, self.blocks))

    def scalars(self) -> dict[str, Any]:
        return super().scalars() | {"blocks": len(self.masses)}


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Played(GameResult):
    """Runs of a graphon's policy on one graph. All figures but the graphon's own are estimates.

    Attributes:
        nodes, classes: each node's name and class, (N,).
        returns, errors: each node's mean discounted return, and its standard error.
        gains: what each node gains by its best response to its mean neighbourhood.
        distribution: (steps + 1, S), the mean share of the nodes in each state.
        value, error: the mean of `returns`, and its standard error; infinite from one run.
        gain: the mean of `gains`. `excess_gain` is that less `graphon_exploitability`.
        return_gap: the mean distance from a node's return to its class's on the graphon, noise included.
        distribution_gap: the total variation from `distribution` to the graphon's, averaged over time.
    """

    kind: ClassVar[str] = "networks.played"

    nodes: np.ndarray = table("position")
    classes: np.ndarray = table("position")
    returns: np.ndarray = table("position")
    errors: np.ndarray = table("position")
    gains: np.ndarray = table("position")
    distribution: np.ndarray = table("time", "state")
    value: float
    error: float
    gain: float
    excess_gain: float
    return_gap: float
    distribution_gap: float
    graphon_value: float
    graphon_exploitability: float
    runs: int
    steps: int
    seed: int
