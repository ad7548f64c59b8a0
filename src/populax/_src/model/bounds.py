"""Finding reads past the end of an array, which JAX silently clamps.

Each value gets a mark: 0, or the number of an out-of-range read that it depends on. Marks follow the
branch that `where` or `cond` takes, so `jnp.where(t < n, prices[t], 0.0)` is no fault.
"""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend import core

from populax._src.model.program import Operation, Program
from populax._src.model.user_code import users_line

# A mark is None where no read can reach the value, else a scalar or an array of the value's shape.
Mark = Any

_ELEMENTWISE = frozenset(
    {"add", "sub", "mul", "div", "rem", "neg", "abs", "sign", "max", "min", "pow", "integer_pow", "square"}
    | {"exp", "log", "log1p", "expm1", "sqrt", "tanh", "logistic", "sin", "cos", "floor", "ceil", "round"}
    | {"eq", "ne", "lt", "le", "gt", "ge", "and", "or", "not", "convert_element_type", "copy", "clamp"}
)
# With this value on one side, the other side does not matter.
_DECIDING = {"and": False, "or": True, "mul": 0}
_REARRANGING = frozenset(
    {"squeeze", "reshape", "broadcast_in_dim", "transpose", "slice", "rev"} | {"concatenate", "stack"}
)


@functools.lru_cache(maxsize=256)
def with_mark(program: Program) -> tuple[Program, tuple[Any, ...]]:
    """The program with its results' mark as one more result, and the arrays that it now takes first."""
    types = [program.types[variable] for variable in program.inputs]
    arguments = [jax.ShapeDtypeStruct(aval.shape, aval.dtype, weak_type=aval.weak_type) for aval in types]

    def marked(*inputs: Any) -> list[Any]:
        results, mark = _follow(program, inputs)
        return [*results, mark]

    closed = jax.make_jaxpr(marked)(*arguments)
    return Program(closed), tuple(closed.consts)


def describe_read(program: Program, mark: int) -> str:
    """The cause, the cure and the user's line for a mark that `with_mark` gave."""
    operation = program.operations[mark - 1]
    is_direct = operation.equation.primitive.name in ("gather", "dynamic_slice")
    array = f"an array of shape {program.types[operation.inputs[0]].shape}" if is_direct else "an array"
    frames: Any = operation.source.traceback.frames if operation.source.traceback else []
    line = users_line((frame.file_name, frame.line_num) for frame in frames)
    return f"reads past the end of {array}. Make the array long enough, or clip the index.{line}"


def _follow(program: Program, inputs: Sequence[Any]) -> tuple[list[Any], Any]:
    values = program.literals | dict(zip(program.inputs, inputs, strict=True))
    marks: dict[int, Mark] = {}
    for number, operation in enumerate(program.operations, start=1):
        arguments = [values[variable] for variable in operation.inputs]
        results = operation.apply(*arguments)
        mark = _carry(operation, arguments, [marks.get(variable) for variable in operation.inputs])
        if (overruns := _overruns(operation, arguments)) is not None:
            mark = _join([mark, lax.convert_element_type(overruns, "int32") * jnp.int32(number)])
        values.update(zip(operation.outputs, results, strict=True))
        marks |= dict.fromkeys(operation.outputs, mark)
    mark = _overall([marks.get(variable) for variable in program.outputs])
    return [values[variable] for variable in program.outputs], jnp.int32(0) if mark is None else mark


def _join(marks: Sequence[Mark]) -> Mark:
    present = [mark for mark in marks if mark is not None]
    return functools.reduce(lax.max, present) if present else None


def _overall(marks: Sequence[Mark]) -> Mark:
    return _join([mark if mark is None or mark.ndim == 0 else mark.max(initial=0) for mark in marks])


def _carry(operation: Operation, arguments: list[Any], marks: list[Mark]) -> Mark:
    """The mark that an operation's results inherit from its arguments."""
    name = operation.equation.primitive.name
    if all(mark is None for mark in marks):
        return None
    if name in _DECIDING and (name == "mul" or jnp.result_type(arguments[0]).kind == "b"):
        # `inside & table[index]` and `inside * table[index]` are guards too.
        pairs = zip(arguments, marks, strict=True)
        decided = [(value == _DECIDING[name]) & (True if mark is None else mark == 0) for value, mark in pairs]
        return jnp.where(decided[0] | decided[1], 0, _join(marks))
    if name in _ELEMENTWISE:
        return _join(marks)

    def spread(start: int) -> list[Any]:
        return list(map(_full, marks[start:], arguments[start:]))

    if name == "select_n":
        return _join([marks[0], lax.select_n(arguments[0], *spread(1))])
    if name in _REARRANGING:
        return operation.apply(*spread(0))[0]
    return _overall(marks)


def _full(mark: Mark, value: Any) -> Any:
    return jnp.broadcast_to(jnp.int32(0) if mark is None else mark, jnp.shape(value))


def _overruns(operation: Operation, arguments: list[Any]) -> Any:
    """Where an operation itself reads out of range; None if it cannot."""
    name, params = operation.equation.primitive.name, operation.equation.params
    if name == "dynamic_slice":
        array, *starts = arguments
        axes = zip(starts, array.shape, params["slice_sizes"], strict=True)
        return functools.reduce(lax.bitwise_or, [(at < 0) | (at > size - span) for at, size, span in axes])
    if name == "gather" and _is_accidental(params, jnp.result_type(arguments[0])):
        array, indices = arguments
        filling = params | {"mode": lax.GatherScatterMode.FILL_OR_DROP, "fill_value": True}
        return lax.gather_p.bind(jnp.zeros(array.shape, bool), indices, **filling)
    if not any(map(_has_reads, core.jaxprs_in_params(params))):
        return None
    if name == "cond":
        branches = [lambda *values, branch=branch: _inside(branch, values)[1] for branch in params["branches"]]
        return lax.switch(arguments[0], branches, *arguments[1:])
    if name == "scan":
        return _scan_overruns(operation.equation, arguments)
    if name == "while":
        return _while_overruns(params, arguments)
    return _inside(params["call_jaxpr"], arguments)[1] if "call_jaxpr" in params else None


def _is_accidental(gather: dict[str, Any], dtype: Any) -> bool:
    """False where the author said what a read out of range means: a clip, or a fill value."""
    if gather["mode"] == lax.GatherScatterMode.CLIP:  # Plain indexing under `vmap` looks like this too.
        return not gather["dimension_numbers"].collapsed_slice_dims
    if gather["mode"] != lax.GatherScatterMode.FILL_OR_DROP:
        return True
    fill = gather["fill_value"]
    if dtype.kind in "iu":  # These are the defaults of `jnp.take`.
        return fill == (jnp.iinfo(dtype).min if dtype.kind == "i" else jnp.iinfo(dtype).max)
    return bool(fill) if dtype.kind == "b" else fill != fill


def _inside(body: Any, arguments: Sequence[Any]) -> tuple[list[Any], Any]:
    """The results of a branch or a loop's body, and whether they come from a read out of range."""
    results, mark = _follow(Program(body), [*body.consts, *arguments])
    return results, mark > 0


def _scan_overruns(equation: Any, arguments: list[Any]) -> Any:
    def unstacked(outside: Any, inside: Any) -> int:
        """How many have no time axis. The parameters that say so differ between versions of JAX."""
        return sum(whole.aval.shape == part.aval.shape for whole, part in zip(outside, inside, strict=True))

    params, body = equation.params, equation.params["jaxpr"].jaxpr
    carried = unstacked(equation.outvars, body.outvars)
    fixed = unstacked(equation.invars, body.invars) - carried

    def step(carry: list[Any], now: list[Any]) -> tuple[list[Any], Any]:
        results, overruns = _inside(params["jaxpr"], [*arguments[:fixed], *carry, *now])
        return results[:carried], overruns

    first, inputs = arguments[fixed : fixed + carried], arguments[fixed + carried :]
    return lax.scan(step, first, inputs, params["length"], params["reverse"])[1].any()


def _while_overruns(params: dict[str, Any], arguments: list[Any]) -> Any:
    tested, fixed = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]

    def test(carry: list[Any]) -> tuple[list[Any], Any]:
        return _inside(params["cond_jaxpr"], [*arguments[:tested], *carry])

    def step(carry: tuple[list[Any], Any]) -> tuple[list[Any], Any]:
        results, overruns = _inside(params["body_jaxpr"], [*arguments[tested:fixed], *carry[0]])
        return results, overruns | test(results)[1]

    first = arguments[fixed:]
    return lax.while_loop(lambda carry: test(carry[0])[0][0] & ~carry[1], step, (first, test(first)[1]))[1]


def _has_reads(jaxpr: core.Jaxpr) -> bool:
    reads = any(equation.primitive.name in ("gather", "dynamic_slice") for equation in jaxpr.eqns)
    return reads or any(map(_has_reads, core.subjaxprs(jaxpr)))
