"""A user's function of the distribution, tabulated so that rounding decides none of its comparisons.

Shares are multiples of 1 / N, and people write short decimals. So a result that lies within rounding of a
multiple of 1 / (N 10^6) is replaced by the float nearest to that multiple, after every operation.
"""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Literal

from populax._src.model.errors import ModelError
from populax._src.model.user_code import blaming

_DECIMALS, _ROUNDING = 10**6, 1e-14


def tabulate(function: Callable[[Any], Any], vectors: np.ndarray, agents: int) -> np.ndarray:
    """For each count vector, (M, S), the rank of the function's value among all its values."""
    shares, lattice = vectors / agents, agents * _DECIMALS
    with blaming("The function of `observe`"):
        try:
            traced = jax.make_jaxpr(jax.vmap(lambda mu: function(mu)))(shares)
            columns = _run(traced, [shares], lattice)
        except Exception:  # Not JAX. If it has a fault, it raises that again here.
            values = [jax.tree.leaves(function(_Shares.of(row, lattice))) for row in shares]
            columns = [np.array(column) for column in zip(*values, strict=True)]
        else:
            _require_in_range(function, shares[0])
        if not columns:
            raise ModelError("it returned None. Is a `return` missing?")
        rows = np.column_stack(
            [np.unique(column, return_inverse=True)[1].reshape(len(shares), -1) for column in columns]
        )
    return np.unique(rows, axis=0, return_inverse=True)[1].ravel().astype(np.int32)


def _require_in_range(function: Callable[[Any], Any], shares: np.ndarray) -> None:
    """JAX lets `mu[3]` of three states pass, and NumPy does not."""
    try:
        function(shares)
    except IndexError:
        raise
    except Exception:  # The function needs a JAX array.
        return


def _cleaned(value: Any, lattice: int) -> np.ndarray:
    value = np.asarray(value)
    if value.dtype != np.float64:
        return value
    with np.errstate(all="ignore"):
        nearest = np.rint(value * lattice) / lattice
        return np.where(np.abs(value - nearest) <= _ROUNDING * np.maximum(np.abs(value), 1), nearest, value)


def _run(closed: ClosedJaxpr, arguments: list[Any], lattice: int) -> list[Any]:
    """A traced function, one cleaned operation at a time."""
    jaxpr = closed.jaxpr
    known = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*closed.consts, *arguments], strict=True))

    def read(variable: Any) -> Any:
        return variable.val if isinstance(variable, Literal) else known[variable]

    for step in jaxpr.eqns:
        inputs, primitive = list(map(read, step.invars)), step.primitive
        if primitive.name in ("jit", "custom_jvp_call"):
            results = _run(step.params.get("jaxpr") or step.params["call_jaxpr"], inputs, lattice)
        else:
            results = primitive.bind(*inputs, **step.params)
            results = results if primitive.multiple_results else [results]
        known.update(zip(step.outvars, (_cleaned(result, lattice) for result in results), strict=True))
    return [np.asarray(read(variable)) for variable in jaxpr.outvars]


class _Shares(np.ndarray):
    """An array that cleans the result of each NumPy or Python operation on it."""

    lattice: int

    @classmethod
    def of(cls, value: Any, lattice: int) -> Any:
        if np.asarray(value).dtype != np.float64:
            return value
        shares = _cleaned(value, lattice).view(cls)
        shares.lattice = lattice
        return shares

    def __array_finalize__(self, source: Any) -> None:
        self.lattice = getattr(source, "lattice", 1)

    def __getitem__(self, index: Any) -> Any:
        return self.of(np.asarray(self)[index], self.lattice)

    def __round__(self, digits: int | None = None) -> Any:
        return round(float(self), digits)

    def __array_ufunc__(self, ufunc: Any, method: Any, *inputs: Any, out: Any = None, **options: Any) -> Any:
        plain = [np.asarray(each) if isinstance(each, _Shares) else each for each in inputs]
        if ufunc is np.floor_divide:  # It works from the exact remainder, by which 0.3 // 0.1 is 2.
            return np.floor(self.of(np.divide(*plain), self.lattice))
        return self.of(getattr(ufunc, method)(*plain, **options), self.lattice)
