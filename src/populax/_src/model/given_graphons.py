"""Graphons that a user gives: as a matrix of blocks, or as a function."""

import contextlib
import dataclasses
import itertools
import os
import zlib
from collections.abc import Callable
from typing import Any, ClassVar

import jax
import numpy as np

from populax._src.model.couplings import Coupling, Matrix, Product, Sparse
from populax._src.model.errors import ModelError
from populax._src.model.graphons import Graphon, make
from populax._src.model.labels import Classes, overlaps, read_masses
from populax._src.model.parameters import as_numbers
from populax._src.model.user_code import blaming

_QUADRATURE_NODES, _ENTRIES_AT_ONCE = 6, 2**20


class Blocks(Graphon):
    """A stochastic block model: `matrix[k, l]` is the effect of block l on block k.

    Args:
        matrix: square, and dense or a SciPy sparse matrix. It need not be symmetric.
        masses: each block's share of the labels; by default they are equal.
    """

    def __init__(self, matrix: Any, masses: Any = None) -> None:
        self.matrix = _read_matrix(matrix)
        self.masses = read_masses(masses, range(self.matrix.shape[0]), "block")

    def __repr__(self) -> str:
        matrix, checksum = self.matrix, zlib.crc32(self.masses.data)
        for part in (
            [matrix] if isinstance(matrix, np.ndarray) else [matrix.data, matrix.indices, matrix.indptr]
        ):
            checksum = zlib.crc32(np.ascontiguousarray(part).data, checksum)
        return f"Blocks({len(self.masses)}, checksum={checksum:08x})"

    def __call__(self, u: Any, v: Any) -> Any:
        rows, columns = np.broadcast_arrays(*map(Classes(self.masses, "cells").index, (u, v)))
        return np.reshape(self.matrix[rows.ravel(), columns.ravel()], rows.shape)[()]

    def coupling(self, classes: Classes) -> Coupling:
        size, own = len(self.masses), Classes(self.masses, "cells")
        if isinstance(self.matrix, np.ndarray):
            between: Coupling = Matrix(self.matrix)
        else:
            entries = self.matrix.tocoo()
            between = Sparse(entries.row, entries.col, entries.data, size)
        if len(classes) == size and np.allclose(classes.masses, self.masses, rtol=1e-12, atol=0):
            return between
        if classes.grid == "cells":
            members, blocks, lengths = overlaps(classes.edges, own.edges)
            shares = lengths / classes.masses[members]
        else:
            members, blocks, shares = np.arange(len(classes)), own.index(classes.labels), np.ones(len(classes))
        return Product(
            Sparse(members, blocks, shares, len(classes)), between, Sparse(blocks, members, shares, size)
        )


@dataclasses.dataclass(frozen=True)
class Function(Graphon):
    """A user's function of two labels. It need not take arrays, but is much faster if it does."""

    is_dense: ClassVar[bool] = True

    function: Callable[[Any, Any], Any]

    def __repr__(self) -> str:
        return getattr(self.function, "__qualname__", repr(self.function))

    def __call__(self, u: Any, v: Any) -> Any:
        u, v = np.broadcast_arrays(np.asarray(u, float), np.asarray(v, float))
        one_by_one = np.vectorize(self.function, otypes=[float])
        with jax.enable_x64(True), np.errstate(all="ignore"):
            with contextlib.suppress(Exception):  # Whatever is not about arrays is raised again below.
                weights = np.broadcast_to(np.asarray(self.function(u, v), float), u.shape)
                # A function of numbers may take arrays and mean something else, as np.max([u, v]) does.
                spots = np.random.default_rng(0).integers(u.size, size=8)
                if np.allclose(weights.flat[spots], one_by_one(u.flat[spots], v.flat[spots]), equal_nan=True):
                    return weights[()]
            with blaming("The graphon"):
                return one_by_one(u, v)[()]

    def coupling(self, classes: Classes) -> Coupling:
        points, size = [(classes.labels, 1.0)], len(classes)
        if classes.grid == "cells":
            nodes = zip(*np.polynomial.legendre.leggauss(_QUADRATURE_NODES), strict=True)
            points = [(classes.labels + node * classes.masses / 2, weight / 2) for node, weight in nodes]
        room = np.zeros(size**2 + 8)  # JAX takes an array without copying it if it starts on a cache line.
        matrix = room[-room.ctypes.data % 64 // 8 :][: size**2].reshape(size, size)
        for first in range(0, size, step := max(1, _ENTRIES_AT_ONCE // size)):
            for (u, u_weight), (v, v_weight) in itertools.product(points, repeat=2):
                weights = self(rows := u[first : first + step, None], v)
                for row, column in np.argwhere(~_is_weight(weights))[:1]:
                    raise _bad_weight(
                        f"at the labels ({rows[row, 0]:.6g}, {v[column]:.6g})", weights[row, column]
                    )
                matrix[first : first + step] += u_weight * v_weight * weights
        return Matrix(matrix)


def as_graphon(given: Any, masses: Any = None) -> Graphon:
    """A graphon from a name, a function, a matrix (with its blocks' `masses`) or a fit."""
    if isinstance(given, Graphon):
        return given
    is_file = isinstance(given, os.PathLike) or (isinstance(given, str) and given.endswith((".csv", ".txt")))
    if is_file or (hasattr(given, "edges") and not hasattr(given, "matrix")):
        raise ValueError("Expected a graphon, not a graph or its file. Pass px.graphons.fit(graph, blocks=10).")
    if isinstance(given, str):
        return make(given)
    if isinstance(given, type) and issubclass(given, Graphon):
        raise ValueError(f"Expected a graphon, not its class. Call it: {given.__name__}().")
    if hasattr(given, "matrix") and hasattr(given, "masses"):
        return Blocks(given.matrix, given.masses)
    return Function(given) if callable(given) else Blocks(given, masses)


def _read_matrix(given: Any) -> Any:
    try:
        if hasattr(given, "tocsr"):
            from scipy import sparse

            matrix = sparse.csr_array(given, dtype=float, copy=True)
            matrix.sum_duplicates()
        else:
            matrix = as_numbers(given).astype(float, copy=False)
    except ValueError:
        raise ModelError(f"A graphon is a name, a function (u, v) or a square matrix, not {given!r}.") from None
    if matrix.ndim != 2 or not 0 < matrix.shape[0] == matrix.shape[1]:
        raise ModelError(f"A graphon's matrix must be square, but has shape {matrix.shape}.")
    if not _is_weight(matrix if isinstance(matrix, np.ndarray) else matrix.data).all():
        rows, columns = matrix.nonzero()
        first = _is_weight(weights := matrix[rows, columns]).argmin()
        raise _bad_weight(f"in the block ({rows[first]}, {columns[first]})", weights[first])
    return matrix


def _is_weight(weights: np.ndarray) -> np.ndarray:
    return (weights >= 0) & (weights < np.inf)


def _bad_weight(where: str, weight: float) -> ModelError:
    return ModelError(
        f"The graphon has the weight {weight:.6g} {where}, but weights are finite and not negative."
    )
