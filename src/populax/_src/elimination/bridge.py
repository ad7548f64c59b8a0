"""A finite grid of policies, and the bridge policy on it."""

import dataclasses
import itertools
import math
from typing import Any

import numpy as np

from populax._src.elimination.candidates import Candidates, HostPolicy
from populax._src.elimination.frozen import Tables
from populax._src.engine.memory import require_memory

MOST_POLICIES = 10**5
_BLOCK = 2**20


@dataclasses.dataclass(frozen=True)
class PolicyGrid:
    """The policies whose free rows hold multiples of 1 / `resolution`, and whose other rows are uniform.

    Attributes:
        rows: each free row's population, time and state.
    """

    uniform: HostPolicy
    rows: list[tuple[int, int, int]]
    resolution: int

    @property
    def widths(self) -> list[int]:
        """How many actions each free row allows."""
        return [int(np.count_nonzero(self.uniform[index][t, 0, :, state])) for index, t, state in self.rows]

    @property
    def size(self) -> int:
        return math.prod(math.comb(self.resolution + width - 1, width - 1) for width in self.widths)

    def choices(self) -> list[np.ndarray]:
        """For each free row, its probabilities in every policy: (policies, allowed actions)."""
        options = []
        for width in self.widths:
            bars = np.array([*itertools.combinations(range(self.resolution + width - 1), width - 1)])
            options.append(
                (np.diff(bars, prepend=-1, append=self.resolution + width - 1) - 1) / self.resolution
            )
        places = np.indices([len(own) for own in options]).reshape(len(options), self.size)
        return [own[place] for own, place in zip(options, places, strict=True)]

    def policies(self) -> HostPolicy:
        """Each population's tables, with the policies first."""
        needed = self.size * sum(table.nbytes for table in self.uniform)
        require_memory(needed, f"A grid of {self.size:,} policies", "Use a lower `resolution`.")
        tables = tuple(np.repeat(table[None], self.size, axis=0) for table in self.uniform)
        for (index, t, state), choice in zip(self.rows, self.choices(), strict=True):
            tables[index][:, t, 0, np.flatnonzero(self.uniform[index][t, 0, :, state]), state] = choice
        return tables


def bridge_policy(
    candidates: Candidates, grid: PolicyGrid, central: tuple[Tables, ...]
) -> tuple[HostPolicy, float]:
    """The policy of a grid twice as fine that is nearest to optimal in its own bridge process, and its gap.

    That process mixes `central`, the central model frozen under each policy q of the grid, with weights
    max(0, 2 eps - rho(policy, q)). Here rho is the largest L1 distance between rows, and eps the grid's radius.
    """
    fine = dataclasses.replace(grid, resolution=2 * grid.resolution)
    policies, weights = fine.policies(), _weights(fine, grid)
    design, gaps = candidates.problem.design, np.zeros(fine.size)
    for some in np.array_split(
        np.arange(fine.size), min(fine.size, 1 + fine.size * candidates.entries // _BLOCK)
    ):
        for blueprint, uniform, table, parts in zip(
            design.blueprints, grid.uniform, policies, central, strict=True
        ):
            mixed = (
                (weights[some] @ part.reshape(grid.size, -1)).reshape(-1, *part.shape[1:]) for part in parts
            )
            lead = _lead(Tables(*mixed), table[some, :, 0], uniform[:, 0] > 0, float(design.discount))
            gaps[some] = np.maximum(gaps[some], lead @ blueprint.initial[0])
    return tuple(table[gaps.argmin()] for table in policies), float(gaps.min())


def _weights(fine: PolicyGrid, grid: PolicyGrid) -> Any:
    """A sparse matrix, whose row for each fine policy sums to 1."""
    from scipy import sparse, spatial  # SciPy is slow to import.

    if not grid.rows:
        return np.ones((1, 1))
    reach, own, others = max(grid.widths) / grid.resolution, fine.choices(), grid.choices()
    # Two rows within an L1 distance differ by at most half of it in any one probability.
    trees = [spatial.KDTree(np.hstack(choices)) for choices in (own, others)]
    require_memory(
        64 * int(trees[0].count_neighbors(trees[1], reach / 2, p=np.inf)), "The bridge", "Free fewer rows."
    )
    near = trees[0].sparse_distance_matrix(trees[1], reach / 2, p=np.inf, output_type="ndarray")
    first, second = near["i"], near["j"]
    apart = np.max([abs(a[first] - b[second]).sum(axis=1) for a, b in zip(own, others, strict=True)], axis=0)
    weights = np.maximum(reach - apart, 0)
    weights /= np.bincount(first, weights)[first]
    return sparse.csr_array((weights, (first, second)), shape=(fine.size, grid.size))


def _lead(process: Tables, policy: np.ndarray, allowed: np.ndarray, discount: float) -> np.ndarray:
    """What the best policy gains over `policy` from each first state, in a stack of decision processes."""
    own = best = process.terminal
    for t in reversed(range(len(allowed))):
        q, best_q = (
            process.reward[:, t] + discount * np.einsum("pn,pnas->pas", ahead, process.kernel[:, t])
            for ahead in (own, best)
        )
        own = (policy[:, t] * q).sum(axis=1)
        best = np.where(allowed[t].any(axis=0), np.where(allowed[t], best_q, -np.inf).max(axis=1), 0)
    return best - own
