"""Observed steps of single agents, and reading the states and actions in them."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from populax._src.model.layout import Layout
from populax._src.model.spaces import Space

# Shares that were rounded for a table may sum to a little more or less.
TOTAL_SLACK = 0.02


@dataclasses.dataclass(frozen=True)
class Samples:
    """Steps of agents of one population, as arrays with an entry for each.

    Attributes:
        laws: every population's observed distribution at that step, (steps, S) each.
    """

    population: int
    time: np.ndarray
    state: np.ndarray
    action: np.ndarray
    following: np.ndarray
    reward: np.ndarray | None = None
    laws: tuple[np.ndarray, ...] | None = None

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Any) -> "Samples":
        def taken(column: Any) -> Any:
            if isinstance(column, tuple):
                return tuple(map(taken, column))
            return column[rows] if isinstance(column, np.ndarray) else column

        return Samples(*map(taken, vars(self).values()))

    def __add__(self, other: "Samples") -> "Samples":
        def joined(own: Any, others: Any) -> Any:
            if isinstance(own, tuple):
                return tuple(map(joined, own, others))
            return np.concatenate([own, others]) if isinstance(own, np.ndarray) else own

        return Samples(*map(joined, vars(self).values(), vars(other).values()))

    def merged(self, layout: Layout) -> tuple["Samples", np.ndarray, np.ndarray | None]:
        """The distinct steps in order of time; how often each came; and its mean, lowest and highest reward."""
        part = layout.parts[self.population]
        shape = self.time.max() + 1, part.states.size, part.actions.size, part.states.size
        codes = np.ravel_multi_index((self.time, self.state, self.action, self.following), shape)
        if self.laws is not None:
            codes = codes * len(self) + np.unique(np.hstack(self.laws), axis=0, return_inverse=True)[1].ravel()
        elif self.reward is None:  # Far faster, since it need not find where each one was.
            codes, counts = np.unique(codes, return_counts=True)
            time, state, action, following = np.unravel_index(codes, shape)
            return Samples(self.population, time, state, action, following), counts, None
        order = np.argsort(codes)
        _, firsts, counts = np.unique(codes[order], return_index=True, return_counts=True)
        if self.reward is None:
            return self[order[firsts]], counts, None
        total, low, high = (
            way.reduceat(self.reward[order], firsts) for way in (np.add, np.minimum, np.maximum)
        )
        return self[order[firsts]], counts, np.stack([total / counts, low, high])


def indices_in(space: Space, given: np.ndarray | Sequence[str]) -> np.ndarray:
    """The index of each state or action, given by number or by name in any letter case; -1 if it is unknown."""
    given = np.asarray(given)
    if given.dtype.kind in "biuf":
        is_known = (given >= 0) & (given < space.size)
        is_known &= given == np.floor(given) if given.dtype.kind == "f" else True
        return np.where(is_known, given, -1).astype(np.int64)
    labels = [space.label(index) for index in range(space.size)]
    exact, loose = {label: index for index, label in enumerate(labels)}, {}
    if not (space.names and any(map(str.isdigit, labels))):
        loose = {spelling: index for index in range(space.size) for spelling in (str(index), f"{index}.0")}
    for index, key in enumerate(map(_loosely, labels)):
        loose[key] = index if loose.get(key, index) == index else -1
    names, places = np.unique(given.astype(str), return_inverse=True)
    return np.array([exact.get(name, loose.get(_loosely(name), -1)) for name in names])[places].reshape(
        given.shape
    )


def unknown(space: Space, what: str, given: Any) -> str:
    """Why a state or an action is refused."""
    known = ", ".join(map(repr, space.names[:20])) if space.names else f"0 to {space.size - 1}"
    return f"the {what} {np.asarray(given).tolist()!r} is unknown. The {what}s are {known}."


def _loosely(name: str) -> str:
    return "".join(name.casefold().replace("_", " ").split())
