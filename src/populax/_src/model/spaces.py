"""Sets of states and of actions: a count, a list of names, or a grid."""

import collections
import dataclasses
import math
import numbers
from collections.abc import Iterable, Sequence
from typing import Any, Literal, get_args

import numpy as np

from populax._src.model.errors import ModelError

Edge = Literal["clip", "wrap"]


def is_count(value: object, least: int = 1) -> bool:
    """Whether `value` is a whole number, not a bool, and at least `least`."""
    return isinstance(value, numbers.Integral) and not isinstance(value, bool) and int(value) >= least


@dataclasses.dataclass(frozen=True, init=False)
class Grid:
    """States or actions laid out on a grid, numbered in row-major order.

    Args:
        *sizes: the length of each axis.
        names: a name for each axis, used in messages and in result files.
        edge: what `index` does with coordinates off the grid, unless its own `edge` says otherwise.
    """

    sizes: tuple[int, ...]
    names: tuple[str, ...] | None
    edge: Edge | None

    def __init__(self, *sizes: int, names: Sequence[str] | None = None, edge: Edge | None = None) -> None:
        if not sizes or not all(map(is_count, sizes)):
            raise ModelError(
                f"A Grid's sizes are positive whole numbers, as in Grid(4, 5), not {sizes}. "
                "A parameter that sets a size must be annotated `int`."
            )
        if names is not None and not len(names) == len(set(names)) == len(sizes):
            raise ModelError(f"A Grid of {len(sizes)} axes needs as many different names, not {names}.")
        object.__setattr__(self, "sizes", tuple(map(int, sizes)))
        object.__setattr__(self, "names", None if names is None else tuple(names))
        object.__setattr__(self, "edge", _checked_edge(edge))

    @property
    def size(self) -> int:
        """The number of cells."""
        return math.prod(self.sizes)

    def __len__(self) -> int:
        return self.size

    def coordinates(self, index: Any) -> tuple[Any, ...]:
        """The coordinates of a cell, or of an array of cells: one entry for each axis."""
        backwards = []
        for size in reversed(self.sizes[1:]):
            backwards.append(index % size)
            index = index // size
        return (index, *reversed(backwards))

    def index(self, *coordinates: Any, edge: Edge | None = None) -> Any:
        """The index of the cell at `coordinates`, given one by one or as one tuple. Arrays broadcast.

        Off the grid the result is `size`, which is no cell, so that a slip is an error and never the
        next row. With `edge="clip"` it is the nearest cell, and with `edge="wrap"` the grid is a torus.
        """
        import jax  # Only here, so that the calls that have no model need not wait for JAX.
        import jax.numpy as jnp

        edge = _checked_edge(edge) or self.edge
        first = coordinates[0] if len(coordinates) == 1 else None
        if isinstance(first, tuple) or (len(self.sizes) > 1 and hasattr(first, "__len__")):
            coordinates = tuple(coordinates[0])
        if len(coordinates) != len(self.sizes):
            raise ModelError(f"{self} takes {len(self.sizes)} coordinates, not {len(coordinates)}.")
        xp: Any = jnp if any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(coordinates)) else np
        index, inside = 0, True
        for coordinate, size in zip(map(xp.asarray, coordinates), self.sizes, strict=True):
            if coordinate.dtype.kind in "iub":  # A narrow type would overflow.
                coordinate = coordinate.astype(int)
            if edge == "clip":
                coordinate = xp.clip(coordinate, 0, size - 1)
            elif edge == "wrap":
                coordinate = coordinate % size
            else:
                inside = inside & (coordinate >= 0) & (coordinate < size)
            index = index * size + coordinate
        return index if edge else xp.where(inside, index, self.size)[()]


def _checked_edge(edge: Edge | None) -> Edge | None:
    if edge is not None and edge not in get_args(Edge):
        raise ModelError(f'`edge` is "clip", "wrap" or None, not {edge!r}.')
    return edge


@dataclasses.dataclass(frozen=True)
class Space:
    """A game's states or actions, however they were declared."""

    size: int
    names: tuple[str, ...] | None = None
    grid: Grid | None = None

    def __len__(self) -> int:
        return self.size

    def label(self, index: int) -> str:
        """How to call one member in a message or a table."""
        if self.names is not None:
            return self.names[index]
        if self.grid is None:
            return str(index)
        axes = [f"{name}=" for name in self.grid.names or ()] or [""] * len(self.grid.sizes)
        cell = self.grid.coordinates(int(index))
        return "(" + ", ".join(f"{axis}{place}" for axis, place in zip(axes, cell, strict=True)) + ")"

    def mention(self, index: int) -> str:
        """The label as it reads inside a sentence: names are quoted."""
        return repr(self.label(index)) if self.names else self.label(index)


def read_space(declared: Any, what: str) -> Space:
    """The space that a game's `states` or `actions` declares."""
    if isinstance(declared, Grid):
        return Space(declared.size, grid=declared)
    if is_count(declared):
        return Space(int(declared))
    is_ordered = isinstance(declared, Iterable) and not isinstance(declared, str | set | frozenset)
    if not is_ordered or getattr(declared, "ndim", 1) == 0 or not (names := tuple(map(str, declared))):
        raise ModelError(
            f"`{what}` must be a positive whole number, a sequence of names or a px.Grid, not {declared!r}. "
            "A parameter that sets a size must be annotated `int`."
        )
    name, times = collections.Counter(names).most_common(1)[0]
    if times > 1:
        raise ModelError(f"`{what}` has the name {name!r} {times} times. Give each its own name.")
    return Space(len(names), names=names)
