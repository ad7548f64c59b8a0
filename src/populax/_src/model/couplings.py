"""Linear maps from each class's distribution to each class's neighbourhood, in the form that costs least."""

import abc
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from populax._src.model.products import product


class Coupling(eqx.Module):
    """A C by C matrix W, which need not be held as one."""

    @abc.abstractmethod
    def __call__(self, masses: Array) -> Array:
        """W times `masses`, which is (C, K)."""


class Matrix(Coupling):
    """Every entry."""

    entries: Any

    def __call__(self, masses: Array) -> Array:
        return product(self.entries, masses, ([1], [0]))


class Sparse(Coupling):
    """The entries that are not 0, in the order of their rows."""

    rows: Any
    columns: Any
    entries: Any
    size: int = eqx.field(static=True)

    def __call__(self, masses: Array) -> Array:
        terms = self.entries[:, None] * masses[self.columns]
        return jax.ops.segment_sum(terms, self.rows, self.size, indices_are_sorted=True)


class Running(Coupling):
    """Row d is 1 in its first `ends[d]` columns, or in its last ones, and 0 elsewhere."""

    ends: Any
    from_last: bool = eqx.field(static=True, default=False)

    def __call__(self, masses: Array) -> Array:
        sums = jax.lax.associative_scan(jnp.add, masses[::-1] if self.from_last else masses)
        return jnp.pad(sums, [(1, 0), (0, 0)])[self.ends]


class Diagonal(Coupling):
    """A factor for each class."""

    entries: Any

    def __call__(self, masses: Array) -> Array:
        return self.entries[:, None] * masses


class Product(Coupling):
    """The product of some matrices, which need not be square."""

    factors: tuple[Coupling, ...]

    def __init__(self, *factors: Coupling) -> None:
        self.factors = factors

    def __call__(self, masses: Array) -> Array:
        for factor in reversed(self.factors):
            masses = factor(masses)
        return masses


class Sum(Coupling):
    """The sum of some matrices."""

    terms: tuple[Coupling, ...]

    def __init__(self, *terms: Coupling) -> None:
        self.terms = terms

    def __call__(self, masses: Array) -> Array:
        first, *rest = (term(masses) for term in self.terms)
        return sum(rest, start=first)
