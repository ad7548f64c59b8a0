"""The classes into which a graphon's labels, from 0 to 1, are cut."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from populax._src.model.errors import ModelError
from populax._src.model.parameters import as_numbers

GRIDS = ("midpoints", "endpoints", "cells")


@dataclasses.dataclass(frozen=True, eq=False)
class Classes:
    """Consecutive intervals of labels, as long as their `masses`, and how a graphon is read on them."""

    masses: np.ndarray
    grid: str

    def __len__(self) -> int:
        return len(self.masses)

    @property
    def are_equal(self) -> bool:
        return bool(np.ptp(self.masses) == 0)

    @property
    def edges(self) -> np.ndarray:
        """The C + 1 ends of the intervals."""
        if self.are_equal:
            return np.arange(len(self) + 1) / len(self)
        return np.concatenate([[0], self.masses.cumsum()[:-1], [1]])

    @property
    def labels(self) -> np.ndarray:
        """The label that stands for each class."""
        if self.grid == "endpoints":
            return np.linspace(0, 1, len(self))
        return (self.edges[:-1] + self.edges[1:]) / 2

    def index(self, labels: Any) -> np.ndarray:
        """The class of each label."""
        if self.grid == "endpoints":
            return np.rint(np.asarray(labels) * (len(self) - 1)).astype(int)
        return np.searchsorted(self.edges[1:-1], labels, side="right")


def read_masses(masses: Any, parts: Sequence[Any], what: str) -> np.ndarray:
    """Each part's share of all agents: equal by default, else in proportion to `masses`."""
    if masses is None:
        return np.full(len(parts), 1 / len(parts))
    try:
        shares = as_numbers(masses).astype(float)
    except ValueError as error:
        raise ModelError(f"`masses`: {error}.") from None
    if shares.shape != (len(parts),):
        raise ModelError(f"`masses` has shape {shares.shape}, but needs ({len(parts)},): one for each {what}.")
    for index in np.flatnonzero(~((shares > 0) & np.isfinite(shares)))[:1]:
        raise ModelError(f"The {what} {parts[index]!r} has mass {shares[index]}, but masses must be positive.")
    return shares / shares.sum()


def overlaps(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pieces that two partitions, given by their edges, cut each other into: two indices and a length."""
    cuts = np.union1d(first, second)
    rows, columns = (np.searchsorted(edges[1:-1], cuts[:-1], side="right") for edges in (first, second))
    return rows, columns, np.diff(cuts)
