"""Cheapest routes for all pairs of origin and destination."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra


class Trees(NamedTuple):
    """The cheapest routes from every origin."""

    costs: np.ndarray
    """Of each pair; infinite where no route exists."""
    parents: np.ndarray
    """(origins, nodes): the node before each node."""
    links: np.ndarray
    """The cheapest link of each edge."""


class Graph:
    """Links and pairs over nodes 0, 1, ... An edge stands for all the links from one node to another."""

    def __init__(
        self,
        tails: np.ndarray,
        heads: np.ndarray,
        is_thru: np.ndarray,
        origins: np.ndarray,
        destinations: np.ndarray,
    ) -> None:
        # Routes leave a node that is closed to through traffic from a copy of it, which no link enters.
        exits = np.where(is_thru, np.arange(len(is_thru)), len(is_thru) + np.cumsum(~is_thru) - 1)
        self.size = len(is_thru) + np.count_nonzero(~is_thru)
        self.sources, self._tree_of = np.unique(exits[origins], return_inverse=True)
        self._destinations = destinations
        edges, self._edge_of, counts = np.unique(
            exits[tails] * self.size + heads, return_inverse=True, return_counts=True
        )
        self._first_link = np.cumsum(counts) - counts
        self._heads = (edges % self.size).astype(np.int32)
        self._first_edge = np.searchsorted(edges // self.size, np.arange(self.size + 1)).astype(np.int32)

    def search(self, costs: np.ndarray) -> Trees:
        links = np.lexsort((costs, self._edge_of))[self._first_link]
        distances, parents = dijkstra(
            self._matrix(costs[links]), indices=self.sources, return_predecessors=True
        )
        return Trees(distances[self._tree_of, self._destinations], parents, links)

    def trace(self, trees: Trees, pairs: np.ndarray) -> csr_array:
        """The cheapest routes of these pairs, as rows of ones over the links. All walk back in step."""
        steps: list[tuple[np.ndarray, ...]] = []
        lengths = np.zeros(len(pairs), dtype=np.int64)
        link_between, parents = self._matrix(trees.links.astype(np.int32)), trees.parents.ravel()
        walkers, nodes = np.arange(len(pairs)), self._destinations[pairs]
        offsets = self._tree_of[pairs] * self.size
        while len(walkers):
            before = parents[offsets + nodes]
            if not (goes_on := before >= 0).all():
                lengths[walkers[~goes_on]] = len(steps)
                walkers, offsets, nodes, before = (each[goes_on] for each in (walkers, offsets, nodes, before))
            steps.append((walkers, before, nodes))
            nodes = before
        starts = np.concatenate([[0], np.cumsum(lengths)])
        tails, heads = np.empty((2, starts[-1]), dtype=np.int32)
        for step, (walkers, before, nodes) in enumerate(steps):
            places = starts[walkers] + step
            tails[places], heads[places] = before, nodes
        links = link_between[tails, heads] if len(pairs) else tails
        starts = starts.astype(np.int32 if starts[-1] < 2**31 else np.int64)
        return csr_array((np.ones(len(links)), links, starts), shape=(len(pairs), len(self._edge_of)))

    def _matrix(self, values: np.ndarray) -> csr_array:
        """Built from its parts, so that an edge of cost 0 stays an edge."""
        return csr_array((values, self._heads, self._first_edge), shape=(self.size, self.size))
