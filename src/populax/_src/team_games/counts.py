"""Exact replies of finite teams, by backward induction on pairs of count vectors.

The replying team says how many of its agents in each state take each action. That covers every policy of
its agents, identical or not.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.compiler import call
from populax._src.engine.count_space import CountSpace, count_index, count_size, count_space, count_vectors
from populax._src.engine.inflow import IN_RANGE
from populax._src.model.layout import Layout
from populax._src.team_games.arena import SIDES, Contest, Pair
from populax._src.team_games.backups import Backup, Payment, tabulate

# No table, and no array of one reply, has more entries.
_MOST_ENTRIES = 2**23


class _Team(eqx.Module):
    """A finite team's moves. A count vector's index ignores state 0, so part of the team has one too.

    Attributes:
        splits: every way to give up to N agents to the actions after the first, (O, A - 1).
        sums: the index of the sum of two count vectors, (M, M).
    """

    space: CountSpace
    splits: Any
    sums: Any

    def __init__(self, agents: int, states: int, actions: int) -> None:
        self.space, self.splits = count_space(agents, states), count_vectors(agents, actions)[:, 1:]
        sums = self.space.vectors[:, None] + self.space.vectors
        is_possible = sums[..., 1:].sum(axis=-1, keepdims=True) <= agents
        self.sums = count_index(np.where(is_possible, sums, 0), agents).astype(np.int32)

    def outcomes(self, values: Array, counts: Array, rows: Array) -> Array:
        """The mean of `values`, (M,), at the next counts, for every split of every state's agents."""

        def law(split: Array, count: Array, rows: Array) -> Array:
            split = jnp.where(split.sum() <= count, split, 0)
            groups = jnp.concatenate([jnp.array([self.space.agents - count, count - split.sum()]), split])
            return self.space.law(groups, [jnp.eye(len(counts))[0], *rows])

        *laws, last = jax.vmap(jax.vmap(law, (0, None, None)), (None, 0, 0))(self.splits, counts, rows)
        for one_state in laws:
            values = one_state @ values.at[..., self.sums].get(**IN_RANGE)
        return values @ last.T


class _Extent(Backup):
    """The fewest agents, negated, and the most that each state of each team can have next."""

    def prepared(self) -> Callable[[Pair], Array]:
        def extent(laws: Pair) -> Array:
            rows = [self.arena.rows(side, self.t, laws) for side in SIDES]
            is_sure = [((each > 0) & ((each > 0).sum(axis=2, keepdims=True) == 1)).all(axis=1) for each in rows]
            fewest = [-law @ sure for law, sure in zip(laws, is_sure, strict=True)]
            most = [law @ jnp.sign(each).max(axis=1) for law, each in zip(laws, rows, strict=True)]
            return jnp.stack([jnp.concatenate(fewest), jnp.concatenate(most)])

        return extent


class _Replies(Backup):
    """The pair's payoff, and that of Blue's and of Red's best reply, from `tables` of them: (3, M, M')."""

    teams: Pair
    tables: Any
    players: Pair

    def prepared(self) -> Callable[[Pair], Array]:
        def values(laws: Pair) -> Array:
            moves, laws_ahead = [], []
            for side, (team, law) in enumerate(zip(self.teams, laws, strict=True)):
                counts, rows = (
                    jnp.rint(law * team.space.agents).astype(int),
                    self.arena.rows(side, self.t, laws),
                )
                mixed = (self.players[side].choices(self.t, laws).T[..., None] * rows).sum(axis=1)
                moves.append((counts, rows))
                laws_ahead.append(team.space.law(counts, mixed))
            (blue, red), (usual, high, low) = laws_ahead, self.tables
            hi = self.teams[0].outcomes(high @ red, *moves[0]).max()
            lo = self.teams[1].outcomes(blue @ low, *moves[1]).min()
            is_whole = jnp.abs(blue.sum() * red.sum() - 1) < 1e-6
            return jnp.where(is_whole, jnp.array([blue @ usual @ red, hi, lo]), jnp.nan) + self.arena.pay(
                self.t, laws
            )

        return values


class CountProgram:
    """The dynamic program over the counts that a contest can reach, from `start` or from independent draws."""

    def __init__(self, contest: Contest, players: Pair, agents: tuple[int, ...], start: Pair | None) -> None:
        self.contest, self.players, self.agents, self.start = contest, players, agents, start
        self._cost = _cost(contest.layout, agents) + sum(player.cost for player in players)

    @functools.cached_property
    def _points(self) -> Pair:
        return tuple(
            count_vectors(n, size) / n for n, size in zip(self.agents, self.contest.sizes, strict=True)
        )

    def values(self, most_work: float) -> np.ndarray | None:
        """J, hi and lo; or None, quickly, if they would take more multiplications than that."""
        if self._cost > most_work or (course := self._forward(most_work / self._cost)) is None:
            return None
        arena, parts = self.contest.arena, zip(self.agents, self.contest.layout.parts, strict=True)
        teams = tuple(_Team(agents, part.states.size, part.actions.size) for agents, part in parts)
        backup: Backup = Payment(arena, np.int64(arena.horizon))
        for t in reversed(range(arena.horizon + 1)):
            tables, reached = np.zeros((3, *map(len, self._points))), course[t]
            values = np.atleast_3d(tabulate(self.contest, backup, self._among(reached)))
            tables[:, np.outer(*reached)] = values.reshape(-1, values.shape[-1]).T
            backup = _Replies(arena, np.int64(t - 1), teams, tables, self.players, cost=self._cost)
        if self.start is not None:
            return values.ravel()
        blue, red = (
            call(CountSpace.multinomial, team.space, law)
            for team, law in zip(teams, arena.initial, strict=True)
        )
        return np.asarray(blue) @ tables @ np.asarray(red)

    def _forward(self, most_points: float) -> list[Pair] | None:
        """For each time and team, which count vectors lie within the bounds of each state's count."""
        if self.start is None:
            bounds = [(0, np.asarray(law) > 0) for law in self.contest.arena.initial]
        else:
            bounds = [(counts / counts.sum(),) * 2 for counts in self.start]
        reached = [self._within(bounds)]
        for t in range(self.contest.arena.horizon):
            if sum(blue.sum() * red.sum() for blue, red in reached) > most_points:
                return None
            extents = tabulate(self.contest, _Extent(self.contest.arena, np.int64(t)), self._among(reached[-1]))
            by_team = np.split(extents.max(axis=(0, 1)), self.contest.sizes[:1], axis=1)
            reached.append(self._within([(-fewest, most) for fewest, most in by_team]))
        return reached

    def _within(self, bounds: list[Any]) -> Pair:
        parts = zip(self._points, self.agents, bounds, strict=True)
        return tuple(
            ((low - 0.5 / n < laws) & (laws < high + 0.5 / n)).all(axis=1) for laws, n, (low, high) in parts
        )

    def _among(self, reached: Pair) -> Pair:
        return tuple(laws[is_reached] for laws, is_reached in zip(self._points, reached, strict=True))


def _cost(layout: Layout, agents: tuple[int, ...]) -> float:
    """The multiplications at one pair of count vectors."""
    total = 0
    for part, size in zip(layout.parts, agents, strict=True):
        states, vectors = part.states.size, count_size(size, part.states.size)
        splits = count_size(size, part.actions.size)
        largest = max(splits**states, splits ** max(states - 2, 0) * vectors**2, splits * vectors)
        if max(largest, states * vectors**2) > _MOST_ENTRIES:
            return math.inf
        total += (
            splits**states * vectors + splits ** (states - 1) * vectors**2 + 100 * states * splits * vectors
        )
    return total
