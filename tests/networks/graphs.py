"""Graphs that several tests share."""

import numpy as np
import scipy.sparse


def planted(size, edges, communities, inside=0.9, tail=None, seed=0):
    """A random graph whose node i is in community i % communities. With a `tail`, degrees are Pareto."""
    rng = np.random.default_rng(seed)
    share = size // communities
    pull = np.ones(share) if tail is None else (1 - (np.arange(share) + 0.5) / share) ** (-1 / tail)
    ranks, homes = (
        rng.choice(share, (2, edges), p=pull / pull.sum()),
        rng.integers(communities, size=(2, edges)),
    )
    homes[1] = np.where(rng.random(edges) < inside, homes[0], homes[1])
    return scipy.sparse.coo_array((np.ones(edges), tuple(ranks * communities + homes)), shape=(size, size))
