"""Graphons: W(u, v) says how strongly the label v acts on the label u."""

import abc
import dataclasses
import itertools
import math
import numbers
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from populax._src.model.couplings import Coupling, Diagonal, Matrix, Product, Running, Sparse, Sum
from populax._src.model.errors import ModelError
from populax._src.model.labels import Classes, overlaps
from populax._src.model.parameters import require_known

# Up to this many classes, one small product is faster than running sums.
_MOST_WRITTEN_OUT = 128
_ON_THE_LINE = 1e-12


class Graphon(abc.ABC):
    """A function W(u, v) >= 0 of two labels from 0 to 1, which takes NumPy arrays. It may exceed 1."""

    is_dense: ClassVar[bool] = False
    """Whether its coupling holds a number for every pair of classes."""

    @abc.abstractmethod
    def __call__(self, u: Any, v: Any) -> Any:
        """The effect of v on u."""

    @abc.abstractmethod
    def coupling(self, classes: Classes) -> Coupling:
        """The matrix of W on these classes: at their labels, or averaged over their cells."""


@dataclasses.dataclass(frozen=True)
class UniformAttachment(Graphon):
    """W = 1 - max(u, v): a growing network, whose early members are the best connected."""

    def __call__(self, u: Any, v: Any) -> Any:
        return 1 - np.maximum(u, v)

    def coupling(self, classes: Classes) -> Coupling:
        room, before = 1 - classes.labels, np.arange(len(classes))
        own = room - (classes.masses / 6 if classes.grid == "cells" else 0)
        if len(classes) <= _MOST_WRITTEN_OUT:
            return Matrix(np.minimum.outer(room, room) + np.diag(own - room))
        earlier = Product(Diagonal(room), Running(before))
        return Sum(
            earlier, Diagonal(own), Product(Running(before[::-1].copy(), from_last=True), Diagonal(room))
        )


@dataclasses.dataclass(frozen=True)
class RankedAttachment(Graphon):
    """W = 1 - u v."""

    def __call__(self, u: Any, v: Any) -> Any:
        return 1 - np.multiply(u, v)

    def coupling(self, classes: Classes) -> Coupling:
        u = classes.labels  # As (1 - u) + u (1 - v), in which nothing cancels.
        return _low_rank([1 - u, u], [np.ones_like(u), 1 - u])


@dataclasses.dataclass(frozen=True)
class ErdosRenyi(Graphon):
    """W = p: everybody meets everybody alike. With p = 1 it is the plain game."""

    p: float = 0.5

    def __post_init__(self) -> None:
        _require("p", self.p, lambda p: 0 <= p < math.inf, "0 or more")

    def __call__(self, u: Any, v: Any) -> Any:
        return np.full(np.broadcast(u, v).shape, float(self.p))[()]

    def coupling(self, classes: Classes) -> Coupling:
        return _low_rank([np.full(len(classes), float(self.p))], [np.ones(len(classes))])


@dataclasses.dataclass(frozen=True)
class Threshold(Graphon):
    """W = 1 where u + v < 1, and 0 where u + v > 1. On the line it is 1/2, so that rounding decides nothing."""

    def __call__(self, u: Any, v: Any) -> Any:
        excess = np.add(u, v) - 1
        return np.where(np.abs(excess) <= _ON_THE_LINE, 0.5, excess < 0)[()]

    def coupling(self, classes: Classes) -> Coupling:
        labels = classes.labels
        if classes.grid == "cells" and not classes.are_equal:  # The line crosses only a few cells of each row.
            return self._on_unequal_cells(classes)
        if len(classes) <= _MOST_WRITTEN_OUT:
            return Matrix(self(labels[:, None], labels))
        below, through = (
            np.searchsorted(labels, 1 - labels + slack) for slack in (-_ON_THE_LINE, _ON_THE_LINE)
        )
        return Product(Diagonal(np.full(len(labels), 0.5)), Sum(Running(below), Running(through)))

    def _on_unequal_cells(self, classes: Classes) -> Coupling:
        edges, masses = classes.edges, classes.masses
        whole = np.searchsorted(edges[1:], 1 - edges[1:], side="right")
        rows, columns, _ = overlaps(edges, 1 - edges[::-1])
        columns = len(classes) - 1 - columns
        corners = itertools.product((0, 1), repeat=2)
        area = sum(
            (-1) ** (i + j) * (1 - edges[rows + i] - edges[columns + j]).clip(0) ** 2 / 2 for i, j in corners
        )
        share = np.where(columns < whole[rows], 0, (area / (masses[rows] * masses[columns])).clip(0, 1))
        return Sum(Running(whole), Sparse(rows, columns, share, len(classes)))


@dataclasses.dataclass(frozen=True)
class PowerLaw(Graphon):
    """W = f(u) f(v), where f falls as max(u, cutoff) ** -exponent and has mean 1: a network with hubs.

    From Fabian, Cui and Koeppl (arXiv 2209.03880). With no cutoff it is infinite at 0, and so refuses
    `grid="endpoints"`; `grid="cells"` keeps its mean at 1, which midpoints understate.
    """

    exponent: float = 0.5
    cutoff: float = 0.0

    def __post_init__(self) -> None:
        _require("exponent", self.exponent, lambda exponent: 0 < exponent < 1, "between 0 and 1")
        _require("cutoff", self.cutoff, lambda cutoff: 0 <= cutoff <= 1, "from 0 to 1")

    def __call__(self, u: Any, v: Any) -> Any:
        return self._factor(u) * self._factor(v)

    def coupling(self, classes: Classes) -> Coupling:
        if classes.grid == "endpoints" and not self.cutoff:
            raise ModelError('A power law is infinite at the label 0. Use grid="cells", or give it a cutoff.')
        means = np.diff(self._integral(classes.edges)) / self._integral(1.0) / classes.masses
        factor = means if classes.grid == "cells" else self._factor(classes.labels)
        return _low_rank([factor], [factor])

    def _factor(self, u: Any) -> Any:
        return np.maximum(u, self.cutoff) ** -self.exponent / self._integral(1.0)

    def _integral(self, u: Any) -> Any:
        rise, cutoff = 1 - self.exponent, self.cutoff
        flat = np.minimum(u, cutoff) * cutoff**-self.exponent if cutoff else 0
        return flat + (np.maximum(u, cutoff) ** rise - cutoff**rise) / rise


@dataclasses.dataclass(frozen=True)
class CutoffPowerLaw(PowerLaw):
    """The power law, held level below a label of 0.1."""

    cutoff: float = 0.1


_NAMED: dict[str, Callable[..., Graphon]] = {
    "uniform-attachment": UniformAttachment,
    "ranked-attachment": RankedAttachment,
    "erdos-renyi": ErdosRenyi,
    "threshold": Threshold,
    "power-law": PowerLaw,
    "cutoff-power-law": CutoffPowerLaw,
}


def names() -> list[str]:
    """The names that `make` takes."""
    return list(_NAMED)


def make(name: str, /, **parameters: float) -> Graphon:
    """A graphon by name. Its parameters may also follow a colon, in order: "erdos-renyi:0.3"."""
    name, _, listed = name.partition(":")
    require_known([name], _NAMED, "graphon")
    known = [field.name for field in dataclasses.fields(_NAMED[name])]  # type: ignore[arg-type]
    require_known(parameters, known, "parameter")
    try:
        return _NAMED[name](*(map(float, listed.split(",")) if listed else ()), **parameters)
    except ModelError:
        raise
    except (TypeError, ValueError):
        takes = f"numbers for {', '.join(known)}" if known else "no parameters"
        raise ValueError(f"The graphon {name} takes {takes}, not {listed!r}.") from None


def _low_rank(left: list[np.ndarray], right: list[np.ndarray]) -> Coupling:
    return Product(Matrix(np.stack(left, axis=1)), Matrix(np.stack(right)))


def _require(name: str, value: Any, is_valid: Callable[[Any], bool], meaning: str) -> None:
    if not (isinstance(value, numbers.Real) and is_valid(value)):
        raise ModelError(f"A graphon's `{name}` must be a number, {meaning}, not {value!r}.")
