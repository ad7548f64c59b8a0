"""One method of a model, traced for one agent, and its table over all states and actions."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from populax._src.model.bounds import with_mark
from populax._src.model.field import Field
from populax._src.model.program import Program
from populax._src.model.strong_zeros import with_strong_zeros
from populax._src.model.user_code import blaming, refusing_names

# The inputs that every rule's program ends with, in this order, after the arrays that it was given.
# The last two hold every population's distribution, end to end.
SITUATION = ("t", "state", "action", "states", "joint", "label", "all states", "all joint")
_FIELD = frozenset({"states", "joint", "label"})
_AGENT = ("action", "state")
# An intermediate result larger than this for each agent is computed again, not kept.
_MOST_KEPT = 64
# JAX keys its caches of traces by this context, so under a new value it finds nothing in them.
_FRESH_CACHES, _CALLS = jax.make_user_context(0), itertools.count(1)


class Rule(eqx.Module):
    """A function of one agent's situation. Its arrays are leaves, and its program is static."""

    arrays: tuple[Any, ...]
    program: Program = eqx.field(static=True)
    shape: tuple[int, ...] = eqx.field(static=True)
    """The axes of its table: (A, S) if it takes an action, else (S,)."""
    has_strong_zeros: bool = eqx.field(static=True, default=False)

    @property
    def reads(self) -> frozenset[str]:
        """The names in `SITUATION` that the result depends on. "states" and "joint" are any population's."""
        return _reads(self.program, self.program.outputs)

    @property
    def reads_field(self) -> bool:
        return bool(self.reads & _FIELD)

    def is_constant(self, result: int | None = None) -> bool:
        """Whether one table of that result, or of them all, serves for every time and field."""
        outputs = self.program.outputs
        return _reads(self.program, outputs if result is None else [outputs[result]]) <= set(_AGENT)

    def at(self, t: Any, state: Any, action: Any, field: Field | None, key: Any = None) -> list[Any]:
        """The results for one agent, then the mark of `bounds.with_mark`. A `step` needs a random `key`."""
        program, captured = with_mark(self.program)
        arrays = self.arrays if key is None else (*self.arrays[:-1], jax.random.key_data(key))
        given = dict(enumerate((*captured, *arrays))) | _situation(program, t, field, state, action)
        return program.run(given, program.outputs)

    def tabulator(self) -> "Tabulator":
        """Compute, once, all that depends on neither the time nor the field."""
        program, captured = with_mark(self.program)
        program = with_strong_zeros(program) if self.has_strong_zeros else program

        def is_kept(variable: int) -> bool:
            reads = _reads(program, [variable])
            is_small = math.prod(program.types[variable].shape) <= _MOST_KEPT
            return not reads or (reads <= set(_AGENT) and is_small)

        _, kept = program.plan(program.outputs, is_kept)
        given = dict(enumerate((*captured, *self.arrays)))
        for name, size in zip(reversed(_AGENT), reversed(self.shape), strict=False):
            given[_variable(program, name)] = jnp.arange(size)
        values = _for_all_agents(program, given, kept, self.shape, broadcast=False)
        return Tabulator(dict(zip(kept, values, strict=True)), program, self.shape)


class Tabulator(eqx.Module):
    """A rule whose constant part is done."""

    kept: dict[int, Any]
    program: Program = eqx.field(static=True)
    shape: tuple[int, ...] = eqx.field(static=True)

    def __call__(self, t: Any, field: Field | None, only: int | None = None) -> list[Any]:
        """Each result with the table's axes added last, then the marks of `bounds.with_mark`; or `only` one."""
        given = self.kept | _situation(self.program, t, field)
        wanted = self.program.outputs if only is None else [self.program.outputs[only]]
        return _for_all_agents(self.program, given, wanted, self.shape, broadcast=True)


def for_gradients(tree: Any) -> Any:
    """A design or a world whose unused entries, such as forbidden actions, cannot make a gradient NaN."""

    def safer(node: Any) -> Any:
        if isinstance(node, Tabulator):
            return dataclasses.replace(node, program=with_strong_zeros(node.program))
        return dataclasses.replace(node, has_strong_zeros=True) if isinstance(node, Rule) else node

    return jax.tree.map(safer, tree, is_leaf=lambda node: isinstance(node, Rule | Tabulator))


def trace_afresh(function: Callable[..., Any], *arguments: Any) -> tuple[Program, list[Any]]:
    """The program of a new closure, with nothing from an earlier trace, and the arrays that it captures."""
    closed = jax.make_jaxpr(function)(*arguments)
    if (program := Program(closed)).may_be_stale:
        with _FRESH_CACHES(next(_CALLS)):  # Slower, since JAX's own functions are traced again too.
            closed = jax.make_jaxpr(function)(*arguments)
        program = Program(closed)
    # Copies, so that neither JAX's caches nor a later change to a captured array reach this call.
    return program, [value if isinstance(value, jax.Array) else np.array(value) for value in closed.consts]


def trace_rule(
    what: str,
    function: Callable[..., Sequence[Any]],
    owner: Any,
    shape: tuple[int, ...],
    *,
    joint: Any,
    actions: Collection[str] = (),
    everybody: Mapping[str, tuple[int, int]] | None = None,
) -> Rule:
    """Trace `function(owner, t, state, action, field)`, with the arrays of `owner` as inputs.

    `joint` is the shape (S, A) of the field's joint law, or None where there is none.
    `actions` are their names, and `everybody` has each population's (S, A), if they have names.
    """
    leaves, structure = jax.tree.flatten(owner)
    arrays = [leaf for leaf in leaves if eqx.is_array(leaf)]

    shapes = dict(everybody or {})

    def traced(arrays: list[Any], t: Any, state: Any, action: Any, *seen: Any) -> Any:
        fresh, (states, law, label, *joined) = iter(arrays), seen
        owner = jax.tree.unflatten(structure, [next(fresh) if eqx.is_array(leaf) else leaf for leaf in leaves])
        populations = _separate(shapes, joined[0], joined[1] if joint else None)
        field = Field(law if joint else None, states=states, label=label, populations=populations)
        with blaming(what), refusing_names(actions):
            return function(owner, t, state, action, field)

    index = jax.ShapeDtypeStruct((), jnp.result_type(int))
    lengths = [(sum(math.prod(axes[:rank]) for axes in shapes.values()),) for rank in (1, 2)]
    seen = [
        jax.ShapeDtypeStruct(axes, jnp.result_type(float)) for axes in (shape[-1:], joint or (), (), *lengths)
    ]
    program, captured = trace_afresh(traced, arrays, index, index, index, *seen)
    return Rule((*captured, *arrays), program, shape)


def _separate(shapes: dict[str, tuple[int, int]], states: Any, joints: Any) -> dict[str, Field]:
    fields = {}
    for name, (size, actions) in shapes.items():
        joint = None if joints is None else joints[: size * actions].reshape(size, actions)
        fields[name] = Field(joint, states=states[:size])
        states, joints = states[size:], None if joints is None else joints[size * actions :]
    return fields


def _situation(
    program: Program, t: Any, field: Field | None, state: Any = None, action: Any = None
) -> dict[int, Any]:
    """The program's variables for as much of a situation as is known."""
    known = {"t": t, "state": state, "action": action}
    if field is not None:
        known |= {"states": field.states, "joint": field._joint, "label": field.label}
        if field._everybody:
            known["all states"] = jnp.concatenate([each.states for each in field._everybody])
        if field._everybody and field._joint is not None:
            known["all joint"] = jnp.concatenate([each.joint.ravel() for each in field._everybody])
    given = {_variable(program, name): value for name, value in known.items() if value is not None}
    return {variable: jnp.asarray(value, program.types[variable].dtype) for variable, value in given.items()}


def _variable(program: Program, name: str) -> int:
    return program.inputs[SITUATION.index(name) - len(SITUATION)]


def _reads(program: Program, variables: Sequence[int]) -> frozenset[str]:
    sources = frozenset().union(*(program.sources[variable] for variable in variables))
    return frozenset(name.removeprefix("all ") for name in SITUATION if _variable(program, name) in sources)


def _for_all_agents(
    program: Program, given: dict[int, Any], wanted: Sequence[int], shape: tuple[int, ...], *, broadcast: bool
) -> list[Any]:
    """Run a program for every action and state. A value has, last, the axes that it depends on.

    The state is the last axis, since long contiguous rows are what processors vectorise.
    """

    def run(values: list[Any]) -> list[Any]:
        return program.run(dict(zip(given, values, strict=True)), wanted)

    for name, size in zip(_AGENT[-len(shape) :], shape, strict=True):
        axes_in, axes_out = (
            [-1 if name in _reads(program, [v]) else None for v in vs] for vs in (given, wanted)
        )
        run = jax.vmap(run, in_axes=(axes_in,), out_axes=-1 if broadcast else axes_out, axis_size=size)
    return run(list(given.values()))
