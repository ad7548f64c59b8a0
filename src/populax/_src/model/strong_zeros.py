"""Derivatives in which 0 times anything is 0.

A table holds entries that nobody uses, such as a forbidden action's reward. Going backwards, each gets the
weight 0, and JAX multiplies that by its derivative: NaN, if the model takes log(0) there. A rule with strong
zeros computes the same values, and passes a weight of 0 through any slope.
"""

import copy
import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero
from jax.extend import core
from jax.interpreters import ad, batching, mlir

from populax._src.model.program import Operation, Program

# The elementwise operations whose slope can be infinite or NaN.
_CURVED = frozenset(
    {"mul", "div", "pow", "integer_pow", "square", "sqrt", "rsqrt", "cbrt", "exp", "exp2", "expm1"}
    | {"log", "log1p", "logistic", "tanh", "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "atanh"}
    | {"sinh", "cosh", "asinh", "acosh", "lgamma", "digamma", "erf", "erfc", "erf_inv"}
)


@functools.lru_cache(maxsize=256)
def with_strong_zeros(program: Program) -> Program:
    """The same program, with the same variables, and the safer derivatives."""
    safer = copy.copy(program)
    safer.operations = [_Strong(**vars(old)) if _is_curved(program, old) else old for old in program.operations]
    safer.key = (*program.key, "strong zeros")  # type: ignore[assignment]
    return safer


def _is_curved(program: Program, operation: Operation) -> bool:
    name = operation.equation.primitive.name
    return name in _CURVED and program.types[operation.outputs[0]].dtype.kind == "f"


@dataclasses.dataclass(frozen=True)
class _Strong(Operation):
    def apply(self, *values: Any) -> list[Any]:
        return [_apply(functools.partial(Operation.apply, self), *values)]


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _apply(function: Any, *values: Any) -> Any:
    return function(*values)[0]


@functools.partial(_apply.defjvp, symbolic_zeros=True)
def _apply_jvp(function: Any, values: Any, changes: Any) -> Any:
    result = function(*values)[0]

    def part(index: int) -> Any:
        def along(value: Any) -> Any:
            return function(*values[:index], value, *values[index + 1 :])[0]

        slope = jax.jvp(along, (values[index],), (jnp.ones_like(values[index]),))[1]
        return _times.bind(slope, jnp.broadcast_to(changes[index], slope.shape).astype(slope.dtype))

    parts = [part(index) for index, change in enumerate(changes) if not isinstance(change, SymbolicZero)]
    return result, functools.reduce(jnp.add, parts) if parts else jnp.zeros_like(result)


def _product(slope: Any, change: Any) -> Any:
    return jnp.where(change == 0, 0, slope * change)


def _batch(arguments: Any, axes: Any) -> Any:
    moved = [
        value if axis is None else jnp.moveaxis(value, axis, 0)
        for value, axis in zip(arguments, axes, strict=True)
    ]
    return _times.bind(*jnp.broadcast_arrays(*moved)), 0


# A primitive, since JAX must know that it is linear in the change, and is its own transpose.
_times = core.Primitive("times_slope")
_times.def_impl(_product)
_times.def_abstract_eval(lambda slope, change: change)
mlir.register_lowering(_times, mlir.lower_fun(_product, multiple_results=False))
batching.primitive_batchers[_times] = _batch
ad.defjvp(
    _times, lambda new, _, change: _times.bind(new, change), lambda new, slope, _: _times.bind(slope, new)
)
ad.primitive_transposes[_times] = lambda weight, slope, _: [
    None,
    _times.bind(slope, ad.instantiate_zeros(weight)),
]
