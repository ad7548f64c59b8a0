"""The max-min of two teams of two states each, whose reachable sets are intervals, in time linear in the grid.

It gives the values of `grid.secured`. The least of a run of rows is that of two overlapping runs whose length
is a power of 2, and those are tabulated once.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from populax._src.engine.inflow import IN_RANGE

_ROUNDING, _SLICES = 1e-11, 8


class Interval(NamedTuple):
    """The ends, in steps of the grid, between which a team's share in state 1 can next lie."""

    low: Array
    high: Array

    @property
    def points(self) -> tuple[Array, Array]:
        """The first and the last grid point inside."""
        return jnp.ceil(self.low - _ROUNDING).astype(int), jnp.floor(self.high + _ROUNDING).astype(int)

    def at_ends(self, read: Callable[[Array], Array], size: int) -> list[Array]:
        """What `read` gives at each of `size` grid points, interpolated at the two ends."""
        below = [jnp.clip(end.astype(int), 0, size - 2) for end in self]
        return [(k + 1 - end) * read(k) + (end - k) * read(k + 1) for end, k in zip(self, below, strict=True)]

    def least(self, values: Array) -> Array:
        """Over the grid points inside. XLA's own minimum is not vectorised, so slices are compared first."""
        (first, last), places, size = self.points, jnp.arange(len(values)), -(-len(values) // _SLICES)
        values = jnp.where((first <= places) & (places <= last), values, jnp.inf)
        starts = (min(start, len(values) - size) for start in range(0, len(values), size))
        return _minimum([values[start : start + size] for start in starts]).min()


def max_min(table: Array) -> Callable[[Interval, Interval], Array]:
    """What a side secures from a table, (own, other), as a function of its own interval and the other's."""
    levels, size = [table.T], len(table)
    while 2 ** len(levels) <= size:
        levels.append(jnp.minimum(levels[-1], jnp.roll(levels[-1], -(2 ** (len(levels) - 1)), axis=0)))
    runs = jnp.concatenate([*levels, jnp.full_like(table[:1], jnp.inf)])

    def secured(own: Interval, other: Interval) -> Array:
        first, last = other.points
        level = (last - first + 1 >= 2 ** jnp.arange(1, len(levels))).sum()
        starts = (level * size + start for start in (first, last + 1 - (1 << level)))
        halves = [_at(runs, jnp.where(first <= last, start, len(runs) - 1)) for start in starts]
        on_grid = -own.least(-_minimum([*halves, *other.at_ends(lambda j: _at(runs, j), size)]))
        rows = own.at_ends(lambda i: _at(table, i), size)
        # Read from the table again: with a second reader, XLA would copy those rows.
        corners = own.at_ends(lambda i: jnp.stack(other.at_ends(lambda j: _at(table, i, j), size)), size)
        at_ends = [jnp.minimum(other.least(row), pair.min()) for row, pair in zip(rows, corners, strict=True)]
        return functools.reduce(jnp.maximum, at_ends, on_grid)

    return secured


def _at(table: Array, *index: Array) -> Array:
    return table.at[index].get(**IN_RANGE)


def _minimum(arrays: list[Array]) -> Array:
    return functools.reduce(jnp.minimum, arrays)
