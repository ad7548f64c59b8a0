"""The equilibrium by routes: add those that have become cheapest, then shift traffic by Newton's method."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from populax._src.roads.costs import Costs
from populax._src.roads.graph import Graph, Trees
from populax._src.roads.newton import best_shifts

# A route is added if it saves this share of the average driver's excess cost, and more than rounding does.
_WORTHWHILE, _ROUNDING = 0.2, 1e-15
# The claim of a dearer route on its main route's traffic, where a cheaper one's is 1.
_DEARER_CLAIM = 0.2


class Routes(NamedTuple):
    """Routes and their traffic. Every pair has one or more."""

    links: csr_array
    """(routes, links): 1 where a route uses a link."""
    pairs: np.ndarray
    flows: np.ndarray
    keys: np.ndarray
    """The sum of a random integer for each link, so that equal detours make equal differences of keys."""

    def link_flows(self) -> np.ndarray:
        return self.links.T @ self.flows


class Balance(NamedTuple):
    """The task of finding the equilibrium under some costs. Its error is the relative gap."""

    graph: Graph
    costs: Costs
    demand: np.ndarray

    def all_or_nothing(self, trees: Trees) -> Routes:
        """Every trip on its pair's route in `trees`."""
        return self._traced(trees, np.arange(len(self.demand)))._replace(flows=self.demand)

    def assess(self, routes: Routes) -> tuple[float, tuple[np.ndarray, Trees]]:
        flows = routes.link_flows()
        prices = self.costs.at(flows)
        trees = self.graph.search(prices)
        paid, least = np.sum(flows * prices), np.sum(self.demand * trees.costs)
        return float(abs(paid - least) / paid) if paid else 0.0, (flows, trees)

    def improve(self, routes: Routes, findings: tuple[np.ndarray, Trees]) -> Routes | None:
        flows, trees = findings
        routes = self._renewed(routes, self.costs.at(flows), trees)
        return None if len(routes.pairs) == len(self.demand) else self._shifted(routes, flows)

    def _traced(self, trees: Trees, pairs: np.ndarray) -> Routes:
        links = self.graph.trace(trees, pairs)
        keys = np.random.default_rng(0).integers(-(2**63), 2**63, links.shape[1])
        return Routes(
            links, pairs, np.zeros(len(pairs)), np.add.reduceat(keys[links.indices], links.indptr[:-1])
        )

    def _renewed(self, routes: Routes, prices: np.ndarray, trees: Trees) -> Routes:
        """With the new routes that are worth having, and without those that are unused and dear."""
        excess = routes.links @ prices - trees.costs[routes.pairs]
        least = np.full(len(self.demand), np.inf)
        np.minimum.at(least, routes.pairs, excess)
        enough = np.maximum(_WORTHWHILE * (routes.flows @ excess) / self.demand.sum(), _ROUNDING * trees.costs)
        new = self._traced(trees, np.flatnonzero(least > enough))
        kept = np.flatnonzero((routes.flows > 0) | (excess == least[routes.pairs]))
        return Routes(
            vstack([routes.links[kept], new.links], format="csr"),
            *(np.concatenate([old[kept], more]) for old, more in zip(routes[1:], new[1:], strict=True)),
        )

    def _shifted(self, routes: Routes, flows: np.ndarray) -> Routes:
        """Move traffic between each pair's main route and its others.

        Many routes leave their main route by the same detour, or by its reverse. Each detour is one unknown,
        which its routes share in proportion to their room. That makes the problem several times smaller, and
        keeps the small flows of single pairs from cutting Newton's steps short.
        """
        others, mains = self._beside_mains(routes)
        keys = routes.keys[others] - routes.keys[mains]
        _, samples, detour_of = np.unique(np.abs(keys), return_index=True, return_inverse=True)
        detours = routes.links[others[samples]] - routes.links[mains[samples]]
        signs = np.where(keys == keys[samples][detour_of], 1.0, -1.0)

        claims = np.where(signs * (detours @ self.costs.at(flows))[detour_of] < 0, 1.0, _DEARER_CLAIM)
        can_gain, can_lose = (
            routes.flows[mains] * claims / np.bincount(mains, claims)[mains],
            routes.flows[others],
        )
        low = -np.bincount(detour_of, np.where(signs > 0, can_lose, can_gain))
        high = np.bincount(detour_of, np.where(signs > 0, can_gain, can_lose))
        shifts = best_shifts(self.costs, flows, detours, low, high)

        used = np.divide(shifts, np.where(shifts > 0, high, -low), out=np.zeros_like(shifts), where=shifts != 0)
        used = signs * used[detour_of]
        gains = used * np.where(used > 0, can_gain, can_lose)
        moved = routes.flows - np.bincount(mains, gains, len(routes.flows))
        moved[others] += gains
        # What rounding leaves on an emptied route would keep it alive.
        return routes._replace(flows=np.where(moved > _ROUNDING * routes.flows, moved, 0))

    def _beside_mains(self, routes: Routes) -> tuple[np.ndarray, np.ndarray]:
        """The routes that are not their pair's main one, which is its busiest, and that main route for each."""
        most, main = np.zeros(len(self.demand)), np.zeros(len(self.demand), dtype=np.int64)
        np.maximum.at(most, routes.pairs, routes.flows)
        busiest = np.flatnonzero(routes.flows == most[routes.pairs])
        np.maximum.at(main, routes.pairs[busiest], busiest)
        others = np.flatnonzero(main[routes.pairs] != np.arange(len(routes.pairs)))
        return others, main[routes.pairs[others]]
