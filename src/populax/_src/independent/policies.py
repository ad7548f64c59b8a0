"""The finite sets of soft tables from which players choose, and how the unsatisfied revise theirs."""

import dataclasses
from typing import Any, Protocol

import numpy as np

from populax._src.engine.arguments import read_amount, read_count
from populax._src.independent.channels import OthersStates
from populax._src.independent.setting import Setting


@dataclasses.dataclass(frozen=True)
class Quantised:
    """All tables whose entries are multiples of 1 / `resolution`, made soft. The set is never listed.

    A table with any allowed entry below `floor` is mixed, whole, with the uniform table at the weight `mixing`.
    """

    resolution: int = 100
    floor: float = 0.025
    mixing: float = 0.1

    def __post_init__(self) -> None:
        object.__setattr__(self, "resolution", read_count("resolution", self.resolution, most=10**9))
        for name in ("floor", "mixing"):
            if not 0 < read_amount(name, getattr(self, name)) <= 1:
                raise ValueError(f"`{name}` must be above 0 and at most 1, not {getattr(self, name)!r}.")

    def soften(self, tables: Any, allowed: Any = True) -> np.ndarray:
        """The members that stand for these tables, (..., Y, A). `allowed` is a mask of shape (Y, A)."""
        tables = np.asarray(tables, dtype=np.float64)
        allowed = np.broadcast_to(allowed, tables.shape[-2:])
        uniform = allowed / np.maximum(allowed.sum(axis=1, keepdims=True), 1)
        is_hard = ((tables < self.floor) & allowed).any(axis=(-2, -1), keepdims=True)
        return np.where(is_hard, (1 - self.mixing) * tables + self.mixing * uniform, tables)

    def grid_tables(self, generator: np.random.Generator, count: int, allowed: np.ndarray) -> np.ndarray:
        """Uniform draws from the grid: a multinomial whose chances are uniform on the simplex is one."""
        weights = generator.exponential(size=(count, *allowed.shape)) * allowed
        order = np.broadcast_to(allowed.argsort(axis=1), weights.shape)  # The last outcome takes what is left.
        weights, totals = np.take_along_axis(weights, order, -1), weights.sum(axis=-1, keepdims=True)
        counts = generator.multinomial(self.resolution, weights / np.where(totals > 0, totals, 1))
        return np.take_along_axis(counts, order.argsort(axis=-1), -1) * allowed / self.resolution


class Policies(Protocol):
    """A set of tables in one setting."""

    def draw(self, generator: np.random.Generator, count: int) -> np.ndarray:
        """Members drawn uniformly, (count, Y, A)."""

    def greedy(self, q: np.ndarray) -> np.ndarray:
        """The members that go best with these action values, (count, Y, A)."""


@dataclasses.dataclass(frozen=True)
class _Grid:
    """`rows` says which row serves each observation: under the global channel, tables ignore who is who."""

    quantised: Quantised
    allowed: np.ndarray
    rows: Any

    def draw(self, generator: np.random.Generator, count: int) -> np.ndarray:
        return self._member(self.quantised.grid_tables(generator, count, self.allowed))

    def greedy(self, q: np.ndarray) -> np.ndarray:
        return self._member(np.eye(q.shape[-1])[q.argmax(axis=-1)] * self.allowed)

    def _member(self, tables: np.ndarray) -> np.ndarray:
        return self.quantised.soften(tables[:, self.rows], self.allowed)


@dataclasses.dataclass(frozen=True)
class Listed:
    """The caller's own tables, (P, Y, A)."""

    tables: np.ndarray

    def draw(self, generator: np.random.Generator, count: int) -> np.ndarray:
        return self.tables[generator.integers(len(self.tables), size=count)]

    def greedy(self, q: np.ndarray) -> np.ndarray:
        worst = np.where(q > -np.inf, q, np.inf).min(axis=-1, keepdims=True)
        advantages = np.where(q > -np.inf, q - worst, 0)
        return self.tables[np.einsum("nya,pya->np", advantages, self.tables).argmax(axis=1)]


def read_listed(setting: Setting, policies: Any) -> Listed:
    """A list of soft tables."""
    tables = setting.read_tables(policies, "`policies`")
    if tables.ndim != 3:
        raise ValueError(f"`policies` has shape {tables.shape}, but must be a list of tables.")
    setting.require_soft(tables, "`policies`")
    return Listed(tables)


def read_policies(setting: Setting, policies: Any) -> Policies:
    """A `Quantised` set, by default the paper's, or a list of soft tables."""
    if policies is not None and not isinstance(policies, Quantised):
        return read_listed(setting, policies)
    rows: Any = slice(None)
    if isinstance(setting.observer, OthersStates):
        rows = setting.observer.unordered(setting.states, setting.agents)
    return _Grid(policies or Quantised(), setting.allowed, rows)


def read_each(name: str, value: Any, agents: int, most: float = np.inf) -> np.ndarray:
    """One number for all players or one for each, as (N,)."""
    if np.ndim(value) and np.shape(value) != (agents,):
        raise ValueError(
            f"`{name}` is one number, or one for each of the {agents} players, not {np.size(value)}."
        )
    numbers = np.array([read_amount(name, each) for each in np.ravel(value).tolist()])
    if numbers.max() > most:
        raise ValueError(f"`{name}` must be at most {most}, not {numbers.max()}.")
    return np.broadcast_to(numbers, agents).copy()


def best_known(q: np.ndarray, tables: np.ndarray) -> np.ndarray:
    """Action values in which an observation with none keeps the order of its table's probabilities."""
    return np.where((q > -np.inf).any(axis=-1, keepdims=True), q, np.where(tables > 0, tables, -np.inf))
