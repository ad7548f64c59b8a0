"""What a player makes of its own observations and rewards while all tables stand still."""

import abc
import functools
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.inflow import IN_RANGE
from populax._src.independent.arena import read

_MOST_WRITTEN_OUT = 8


class Estimate(NamedTuple):
    """Players' beliefs. Any axes come first.

    Attributes:
        q: (Y, A), the value of an action if the best ones follow; minus infinity where there is none.
        values: (Y,), that of the player's own table.
        weights: (Y, A), how often each action was taken at each observation, or its long-run share.
    """

    q: np.ndarray
    values: np.ndarray
    weights: np.ndarray

    @property
    def gaps(self) -> np.ndarray:
        """The most that each player believes it could gain, at any observation."""
        best = self.q.max(axis=-1)
        return np.where(best > -np.inf, best - self.values, -np.inf).max(axis=-1)


class Estimator(eqx.Module):
    """A tally of flat arrays, in which row (R, N, Y) belongs to one player's one observation."""

    discount: Any
    observations: int = eqx.field(static=True)
    actions: int = eqx.field(static=True)

    @property
    @abc.abstractmethod
    def entries(self) -> int:
        """The length of a player's longest array."""

    @abc.abstractmethod
    def empty(self, allowed: np.ndarray) -> Any:
        """The tally before the first step, from the allowed actions, (R, N, Y, A)."""

    @abc.abstractmethod
    def add(self, tally: Any, rows: Array, actions: Array, rewards: Array, later: Array, seen: Array) -> Any:
        """The tally after a step of each player from its row to the row `later`, where it observes `seen`."""

    @abc.abstractmethod
    def finish(self, tally: Any, tables: np.ndarray) -> Estimate:
        """The beliefs of the players of these tables, (R, N, Y, A), in NumPy."""


class Naive(Estimator):
    """Q-learning and temporal differences from 0, with steps of 1 / visits."""

    @property
    def entries(self) -> int:
        return self.observations * self.actions

    def empty(self, allowed: np.ndarray) -> Any:
        rows = allowed.size // self.actions
        tried = np.where(allowed.ravel(), 0, -np.inf), np.zeros(allowed.size, np.int32)
        return tried, (np.zeros(rows), np.zeros(rows, np.int32))

    def add(self, tally: Any, rows: Array, actions: Array, rewards: Array, later: Array, seen: Array) -> Any:
        def averaged(table: Array, visits: Array, entries: Array, ahead: Array) -> tuple[Array, Array]:
            visits = _add(visits, entries, 1)
            change = (rewards + self.discount * ahead - read(table, entries)) / read(visits, entries)
            return _add(table, entries, change), visits

        (q, tries), (values, visits) = tally
        if self.actions > _MOST_WRITTEN_OUT:
            best = read(q.reshape(-1, self.actions), later).max(axis=-1)
        else:
            best = functools.reduce(
                jnp.maximum, (read(q, later * self.actions + a) for a in range(self.actions))
            )
        # Only a fault leads to an observation that allows no action, and the next step reports it.
        return averaged(q, tries, rows * self.actions + actions, best), averaged(
            values, visits, rows, read(values, later)
        )

    def finish(self, tally: Any, tables: np.ndarray) -> Estimate:
        (q, tries), (values, _) = tally
        return Estimate(q.reshape(tables.shape), values.reshape(tables.shape[:-1]), tries.reshape(tables.shape))


class PlugIn(Estimator):
    """Count the moves between observations and average the rewards, then solve that decision process."""

    @property
    def entries(self) -> int:
        return self.observations**2 * self.actions

    def empty(self, allowed: np.ndarray) -> Any:
        return np.zeros(allowed.size), np.zeros(allowed.size * self.observations, np.int32)

    def add(self, tally: Any, rows: Array, actions: Array, rewards: Array, later: Array, seen: Array) -> Any:
        entries = rows * self.actions + actions
        return _add(tally[0], entries, rewards), _add(tally[1], entries * self.observations + seen, 1)

    def finish(self, tally: Any, tables: np.ndarray) -> Estimate:
        return implied(
            tally[0].reshape(tables.shape), tally[1].reshape(*tables.shape, -1), tables, self.discount
        )


ESTIMATORS: dict[str, Any] = {"naive": Naive, "plug-in": PlugIn}


def implied(paid: np.ndarray, moves: np.ndarray, tables: np.ndarray, discount: float) -> Estimate:
    """Solve the decision processes with these totals of rewards, (..., Y, A), and of moves, (..., Y, A, Y).

    An action that was never tried is left out. An observation that was never left has the value NaN, and
    for the others' sake is worth the player's mean reward for ever.
    """
    from scipy import sparse  # The paper's learner needs no SciPy, which is slow to import.

    from populax._src.engine.chains import discounted_sum, optimal_q, under_policy

    weights = moves.sum(axis=-1)
    is_tried, (size, actions) = weights > 0, tables.shape[-2:]
    is_left, totals = is_tried.any(axis=-1), np.where(is_tried, weights, 1)
    # Rewards are measured from that mean, so that a value of 0 stands for it.
    mean = paid.sum(axis=(-2, -1), keepdims=True) / weights.sum(axis=(-2, -1), keepdims=True)
    rewards, policy = np.where(is_tried, paid / totals - mean, 0), np.where(is_tried, tables, 0)
    policy /= np.where(is_left, policy.sum(axis=-1), 1)[..., None]
    rewards, policy, known = (table.reshape(-1, actions).T for table in (rewards, policy, is_tried))
    row, action, later = found = np.nonzero(moves.reshape(-1, actions, size))
    chances = moves.reshape(-1, actions, size)[found] / totals.reshape(-1, actions)[row, action]
    matrix = sparse.csr_array(
        (chances, (action * is_left.size + row, row - row % size + later)), (weights.size, is_left.size)
    )
    values = discounted_sum(under_policy(matrix, policy), (policy * rewards).sum(axis=0), discount)
    q, level = optimal_q(matrix, rewards, known, discount, values), mean / (1 - discount)
    values = np.where(is_left, values.reshape(is_left.shape) + level[..., 0], np.nan)
    return Estimate(q.T.reshape(tables.shape) + level, values, weights)


def _add(table: Array, entries: Array, amounts: Any) -> Array:
    return table.at[entries].add(amounts, unique_indices=True, **IN_RANGE)
