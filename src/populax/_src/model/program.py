"""A traced function as a flat list of operations, which compares by what it computes.

Every call traces the model afresh. Two traces that compute the same thing give equal programs, and so
share compiled code; captured arrays are inputs, so their values take no part in the comparison.
"""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.extend import core

from populax._src.model.callbacks import call_host
from populax._src.model.products import is_small_product, product

# Derivative rules are new closures at each trace. The function that they belong to is compared.
_DERIVATIVE_RULES = frozenset({"jvp_jaxpr_fun", "fwd_jaxpr_thunk", "bwd", "out_trees"})
_CONTROL_FLOW = frozenset(
    {"cond", "while", "scan", "remat2", "checkpoint", "custom_jvp_call", "custom_vjp_call"}
)
_JAX_FOLDER = str(Path(jax.__file__).parent / "_src")


@dataclasses.dataclass(frozen=True)
class Operation:
    """One JAX equation, reading and writing numbered variables."""

    equation: core.JaxprEqn
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    source: Any
    """Where it was written; for the inside of one of JAX's functions, where that was called."""

    def apply(self, *values: Any) -> list[Any]:
        primitive = self.equation.primitive
        params = self.equation.params
        if primitive.name == "pure_callback":
            return call_host(params["callback"], params["result_avals"], values, params["vmap_method"])
        if primitive is core.primitives.dot_general_p and all(
            jax.typeof(value).dtype == np.float64 for value in values
        ):
            summed, (batch, _) = params["dimension_numbers"]
            if not batch and is_small_product(np.shape(values[0]), np.shape(values[1]), summed[0]):
                return [product(values[0], values[1], summed)]
        result = primitive.bind(*values, **primitive.get_bind_params(params))
        return result if primitive.multiple_results else [result]


class Program:
    """The operations of a jaxpr, with nested `jit` calls inlined.

    The inputs are the variables 0, 1, ...: the jaxpr's captured arrays, then its arguments.

    Attributes:
        may_be_stale: whether JAX may have taken part of the user's code from its cache, as it does for a
            function under `jit`, `cond` or a loop. That part would hold the old values of any globals.
    """

    def __init__(self, closed: core.ClosedJaxpr) -> None:
        self.operations: list[Operation] = []
        self.literals: dict[int, Any] = {}
        self.types: list[Any] = []
        self.may_be_stale = False
        variables = [*closed.jaxpr.constvars, *closed.jaxpr.invars]
        self.inputs = tuple(self._new(variable.aval) for variable in variables)
        self.outputs = self._inline(closed.jaxpr, self.inputs)
        self.key = (
            tuple((aval.shape, aval.dtype) for aval in self.types),
            tuple((variable, _key(np.asarray(value))) for variable, value in self.literals.items()),
            tuple((op.equation.primitive, op.inputs, _key(op.equation.params)) for op in self.operations),
            self.outputs,
        )
        self._hash = hash(self.key)

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Program) and self.key == other.key)

    def __hash__(self) -> int:
        return self._hash

    def _new(self, aval: Any) -> int:
        self.types.append(aval)
        return len(self.types) - 1

    def _literal(self, value: Any, aval: Any) -> int:
        variable = self._new(aval)
        self.literals[variable] = value
        return variable

    def _inline(self, jaxpr: core.Jaxpr, inputs: Sequence[int], source: Any = None) -> tuple[int, ...]:
        known = dict(zip([*jaxpr.constvars, *jaxpr.invars], inputs, strict=True))

        def read(atom: Any) -> int:
            return self._literal(atom.val, atom.aval) if isinstance(atom, core.Literal) else known[atom]

        for equation in jaxpr.eqns:
            arguments = tuple(map(read, equation.invars))
            if equation.primitive is core.primitives.jit_p:
                inner = equation.params["jaxpr"]
                captured = [self._literal(value, jax.typeof(value)) for value in inner.consts]
                is_jaxs = f" at {_JAX_FOLDER}" in (inner.jaxpr.debug_info.func_src_info or "")
                self.may_be_stale |= not is_jaxs
                results = self._inline(
                    inner.jaxpr, [*captured, *arguments], source or (equation.source_info if is_jaxs else None)
                )
            else:
                results = tuple(self._new(variable.aval) for variable in equation.outvars)
                self.operations.append(Operation(equation, arguments, results, source or equation.source_info))
                self.may_be_stale |= equation.primitive.name in _CONTROL_FLOW
            known.update(zip(equation.outvars, results, strict=True))
        return tuple(map(read, jaxpr.outvars))

    @functools.cached_property
    def sources(self) -> dict[int, frozenset[int]]:
        """For each variable, the inputs that it depends on."""
        sources = {variable: frozenset({variable}) for variable in self.inputs}
        sources |= dict.fromkeys(self.literals, frozenset())
        for operation in self.operations:
            union = frozenset(itertools.chain.from_iterable(sources[read] for read in operation.inputs))
            sources |= dict.fromkeys(operation.outputs, union)
        return sources

    def plan(self, wanted: Iterable[int], is_given: Callable[[int], bool]) -> tuple[list[Operation], list[int]]:
        """The operations that compute `wanted`, and the given variables that they start from."""
        needed, operations = set(wanted), []
        for operation in reversed(self.operations):
            if any(output in needed and not is_given(output) for output in operation.outputs):
                operations.append(operation)
                needed.update(operation.inputs)
        return operations[::-1], sorted(filter(is_given, needed - self.literals.keys()))

    def run(self, given: dict[int, Any], wanted: Collection[int]) -> list[Any]:
        """Compute the `wanted` variables from the `given` ones, and nothing else."""
        values = self.literals | given
        for operation in self.plan(wanted, given.__contains__)[0]:
            results = operation.apply(*(values[variable] for variable in operation.inputs))
            values.update(zip(operation.outputs, results, strict=True))
        return [values[variable] for variable in wanted]


def _key(value: Any) -> Hashable:
    """A hashable stand-in that is equal for equation parameters that mean the same."""
    if isinstance(value, dict):
        return tuple((name, _key(item)) for name, item in value.items() if name not in _DERIVATIVE_RULES)
    if isinstance(value, core.ClosedJaxpr):
        return Program(value).key, tuple(_key(np.asarray(captured)) for captured in value.consts)
    if isinstance(value, core.Jaxpr):
        return Program(core.ClosedJaxpr(value, [None] * len(value.constvars))).key
    if isinstance(value, tuple | list):
        return tuple(map(_key, value))
    if isinstance(value, np.ndarray | np.floating | float):  # By bytes, since NaN is unequal to itself.
        array = np.asarray(value)
        return array.shape, array.dtype, array.tobytes()
    return value if isinstance(value, Hashable) else object()
