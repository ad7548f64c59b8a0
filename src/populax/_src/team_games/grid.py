"""Choosing the next distribution against a table of values on a grid.

A team's candidates are the corners of its reachable set, where the table is interpolated, and the grid points
inside that set. Each side has a table of what it can guarantee itself, so Red's is minus the upper value.
"""

import functools
import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.count_space import count_size, count_vectors
from populax._src.engine.inflow import IN_RANGE
from populax._src.engine.memory import require_memory
from populax._src.engine.policies import normalise
from populax._src.engine.simplex import barycentric
from populax._src.engine.world import keep
from populax._src.model.layout import Layout
from populax._src.model.spaces import is_count
from populax._src.model.team_game import SIGNS
from populax._src.team_games.arena import SIDES, Arena, Contest, Pair
from populax._src.team_games.backups import Backup, Payment, tabulate
from populax._src.team_games.intervals import Interval, max_min
from populax._src.team_games.reachable import Reachable, count_corners, count_walls

# Multiples of 6, and their halves, hold the thirds at which many equilibria lie.
_DEFAULT_RESOLUTIONS = range(300, 0, -6)
_USUAL_POINTS, _USUAL_WORK, _MOST_WORK = 110_000, 3e9, 1e12


class Menu(NamedTuple):
    """A team's candidates: `corners`, (V, S), with the grid points `around` each; and those `inside`, (M,)."""

    reachable: Reachable
    corners: Array
    around: Array
    weights: Array
    inside: Array

    def at_corners(self, table: Array) -> Array:
        """A table, (M, ...), at the corners: (V, ...)."""
        weights = jnp.expand_dims(self.weights, range(2, table.ndim + 1))
        terms = (weights[:, k] * table.at[around].get(**IN_RANGE) for k, around in enumerate(self.around.T))
        return sum(terms, start=jnp.zeros(()))

    def offered(self, at_corners: Array, on_grid: Array) -> Array:
        """The value of each candidate, (V + M,), and minus infinity out of reach."""
        return jnp.concatenate([at_corners, jnp.where(self.inside, on_grid, -jnp.inf)])


class Grids(eqx.Module):
    """For each team, the distributions k / resolution, (M, S)."""

    points: Pair
    resolution: int = eqx.field(static=True)

    def __init__(self, sizes: Iterable[int], resolution: int) -> None:
        self.points = tuple(count_vectors(resolution, states) / resolution for states in sizes)
        self.resolution = resolution

    def menu(self, arena: Arena, side: int, t: Any, laws: Pair) -> Menu:
        reachable = Reachable(laws[side], arena.rows(side, t, laws))
        corners = reachable.corners()
        return Menu(
            reachable, corners, *barycentric(corners, self.resolution), reachable.contains(self.points[side])
        )

    def best_choices(self, arena: Arena, side: int, t: Any, menu: Menu, values: Array) -> Array:
        """The choices, (A, S), that reach the first of the best candidates. An empty state's are uniform."""
        target = jnp.concatenate([menu.corners, self.points[side]])[values.argmax()]
        shares, allowed = menu.reachable.steer(target).T, arena.allowed(side, t)
        if allowed is not None:  # A forbidden action stood for the first allowed one.
            shares += (allowed.cumsum(axis=0) == 1) * jnp.where(allowed, 0, shares).sum(axis=0)
        return normalise(keep(allowed, jnp.where(shares.sum(axis=0) > 0, shares, 1)))


def secured(table: Array, own: Menu, other: Menu) -> Array:
    """What each of a side's candidates is worth against the worst answer to it. `table` is (own M, other M)."""

    def worst(rows: Array) -> Array:
        return jnp.minimum(
            jnp.where(other.inside, rows, jnp.inf).min(axis=1), other.at_corners(rows.T).min(axis=0)
        )

    return own.offered(worst(own.at_corners(table)), worst(table))


class MaxMin(Backup):
    """What Blue and Red can each guarantee itself, from their `tables` for the next time."""

    grids: Grids
    tables: Pair

    def prepared(self) -> Callable[[Pair], Array]:
        arena, are_intervals = self.arena, all(points.shape[1] == 2 for points in self.grids.points)
        searches = [
            max_min(table) if are_intervals else functools.partial(_best, table) for table in self.tables
        ]

        def options(side: int, laws: Pair) -> Any:
            if not are_intervals:
                return self.grids.menu(arena, side, self.t, laws)
            corners = Reachable(laws[side], arena.rows(side, self.t, laws)).corners()
            return Interval(*(self.grids.resolution * corners[::-1, 1]))

        def values(laws: Pair) -> Array:
            blue, red = (options(side, laws) for side in SIDES)
            later = jnp.stack([searches[0](blue, red), searches[1](red, blue)])
            return later + jnp.array(SIGNS) * arena.pay(self.t, laws)

        return values


def _best(table: Array, own: Any, other: Any) -> Array:
    return secured(table, own, other).max()


def backward_pass(
    contest: Contest, grids: Grids, start: Pair, backup: Callable[[Any, Pair], Backup]
) -> tuple[np.ndarray, np.ndarray]:
    """The payoff that each side gets from the start, and its tables for the times 1 to T: (2, T, M, M').

    `backup(t, tables)` gives what each side gets, in its own sign, from such tables for the next time.
    """
    horizon = contest.arena.horizon
    tables = np.empty((2, horizon, *map(len, grids.points)))
    tables[:, -1] = tabulate(contest, Payment(contest.arena, np.int64(horizon)), grids.points)
    for t in reversed(range(horizon)):
        points = grids.points if t else tuple(np.asarray(law)[None] for law in start)
        values = np.array(SIGNS) * tabulate(
            contest, backup(np.int64(t), (tables[0, t], -tables[1, t].T)), points
        )
        if t:
            tables[:, t - 1] = np.moveaxis(values, -1, 0)
    return values.ravel() + 0.0, tables


def grid_points(layout: Layout, resolution: int) -> int:
    """The number of pairs of grid points."""
    return math.prod(count_size(resolution, part.states.size) for part in layout.parts)


def reads_to_choose(layout: Layout, resolution: int, *, against_all: bool) -> int:
    """About how many numbers both sides read at one point, against all answers or against one."""
    total = 0
    for own, other in (layout.parts, layout.parts[::-1]):
        states, actions = own.states.size, own.actions.size
        size, answers = count_size(resolution, states), count_size(resolution, other.states.size)
        corners = states * count_corners(states, actions)
        total += count_walls(states, actions) * (size + states**2 * actions) + corners * states**2
        total += (
            corners * 2 * answers + size * (2 if other.states.size == states == 2 else answers)
            if against_all
            else size * other.states.size
        )
    return total


def usual_resolution(layout: Layout, reads: Callable[[int], float]) -> int:
    """The finest grid that takes a second or two, if each point takes `reads(resolution)`; at least 6."""
    usual = (resolution for resolution in _DEFAULT_RESOLUTIONS if is_usual(layout, resolution, reads))
    return next(usual, _DEFAULT_RESOLUTIONS[-1])


def is_usual(layout: Layout, resolution: int, reads: Callable[[int], float]) -> bool:
    """Whether a grid takes a second or two at most."""
    is_small = grid_points(layout, resolution) <= _USUAL_POINTS
    return is_small and grid_work(layout, resolution, reads(resolution)) <= _USUAL_WORK


def grid_work(layout: Layout, resolution: int, reads: float) -> float:
    """The reads of a whole backward pass. The first step is taken at the start alone."""
    points = grid_points(layout, resolution)
    return points + (points * ((layout.horizon or 1) - 1) + 1) * reads


def read_resolution(resolution: Any) -> int:
    if not is_count(resolution, least=2):
        raise ValueError(f"`resolution` must be a whole number, 2 or more, not {resolution!r}.")
    return int(resolution)


def require_small_grid(layout: Layout, resolution: int, reads: float, instead: str) -> None:
    """Refuse a grid that would take hours, or more memory than there is."""
    points, states = grid_points(layout, resolution), " and ".join(str(len(p.states)) for p in layout.parts)
    what = f"A grid of resolution {resolution}, for teams of {states} states,"
    cure = f"Use a lower `resolution`, fewer states, or {instead}."
    if (work := grid_work(layout, resolution, reads)) > _MOST_WORK:
        raise ValueError(
            f"{what} is too large: it takes about 10^{math.log10(work):.1f} operations, and the limit is "
            f"10^{math.log10(_MOST_WORK):.0f}. {cure}"
        )
    require_memory(16 * points * ((layout.horizon or 1) + 8 + 2 * resolution.bit_length()), what, cure)
