"""How far apart models are, as one agent can find out while the population plays a reference policy."""

import dataclasses
from typing import Any

import jax
import numpy as np

from populax._src.elimination.candidates import Candidates, HostPolicy, Reference, read_class
from populax._src.engine.arguments import read_amount
from populax._src.engine.memory import require_memory
from populax._src.engine.problem import from_engine


@dataclasses.dataclass(frozen=True, eq=False)
class Comparison:
    """The distances between models, each frozen at its own flow under one policy.

    Attributes:
        directed: entry (i, j) is the most that an agent who moves by model i can collect, over the horizon, of
            the L1 distance between the two models' laws of its next state. With several populations it is the
            largest over them.
    """

    directed: np.ndarray
    _actions: tuple[np.ndarray, ...] = dataclasses.field(repr=False)
    _candidates: Candidates = dataclasses.field(repr=False)

    @property
    def distances(self) -> np.ndarray:
        """The larger of the two directions."""
        return np.maximum(self.directed, self.directed.T)

    def adversary(self, first: int, second: int) -> Any:
        """The pure policy, (T, S, A), that collects `directed[first, second]`."""
        return from_engine(self._candidates.layout, self._adversary(first, second))

    def adversary_of_farthest(self, least: float) -> HostPolicy | None:
        """That of the farthest pair, as the engine holds a policy; None if all are within `least`."""
        pair = divmod(int(self.directed.argmax()), len(self.directed))
        return self._adversary(*pair) if self.directed[pair] > least else None

    def _adversary(self, first: int, second: int) -> HostPolicy:
        return self._candidates.pure([actions[first, second] for actions in self._actions])

    def neighbours(self, radius: float) -> np.ndarray:
        """How many models are within `radius` of each, itself included."""
        return (self.distances <= read_amount("radius", radius)).sum(axis=1)

    def central(self, radius: float) -> int:
        """The first model with the most neighbours."""
        return int(self.neighbours(radius).argmax())

    def scatters(self, radius: float) -> bool:
        """Whether no model has more than half of them as neighbours."""
        return bool(self.neighbours(radius).max() <= len(self.directed) / 2)

    def among(self, models: np.ndarray) -> "Comparison":
        """The comparison of some of the models."""
        pairs = np.ix_(models, models)
        return Comparison(self.directed[pairs], tuple(own[pairs] for own in self._actions), self._candidates)


def compare(models: Any, policy: Any = "uniform") -> Comparison:
    """The distances between all models of a class, their adversarial policies, and the central model.

    Models that are close under a policy give it nearly the same exploitability. The cost grows with the square
    of their number.

    Args:
        models: a `px.ModelClass`, or a list of games.
        policy: what the population plays: a table, a result or "uniform".
    """
    with jax.enable_x64(True):
        candidates = Candidates(read_class(models))
        return compare_members(candidates, candidates.reference(policy), np.arange(len(candidates)))


def compare_members(candidates: Candidates, reference: Reference, members: np.ndarray) -> Comparison:
    """The comparison of some members, which it numbers from 0."""
    count, parts = len(members), candidates.layout.parts
    needed = count**2 * (8 + 4 * candidates.horizon * candidates.layout.size)
    require_memory(needed, f"A comparison of {count:,} models", "Compare some of them, as in models[:100].")
    directed = np.empty((count, count))
    actions = tuple(np.empty((count, count, candidates.horizon, len(part.states)), np.int32) for part in parts)
    for column, other in enumerate(members):
        found = candidates.contrasts(reference, members, other)
        directed[:, column] = np.max([part.distance for part in found], axis=0)
        for own, part in zip(actions, found, strict=True):
            own[:, column] = part.actions
    np.fill_diagonal(directed, 0)
    return Comparison(directed, actions, candidates)
