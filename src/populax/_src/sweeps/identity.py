"""What tells one sweep from another, for its checkpoint."""

import dataclasses
import dis
import functools
import types
import warnings
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from populax._src.engine.checkpoints import digest, model_of
from populax._src.engine.problem import Problem, read_design
from populax._src.engine.result import History
from populax._src.model.layout import read_layout
from populax._src.sweeps.plan import Plan
from populax._src.sweeps.shipping import is_users_module


def identity_of(plan: Plan) -> dict[str, Any]:
    """The traced code and the arrays of a few of its games, its axes, and its call."""
    job = plan.job
    with jax.enable_x64(True), warnings.catch_warnings(action="ignore"):
        models = [_model(game) for game in plan.probes()]
    return {
        "call": "sweep",
        "over": [(name, _contents(values)) for name, values in plan.axes.items()],
        "model": models,
        "run": _contents(job.run),
        "set of options": _contents(job.options),
    }


def _model(game: Any) -> str:
    try:
        layout = read_layout(game)
        return digest(model_of(Problem(game, layout, read_design(game, layout), None)))  # type: ignore[arg-type]
    except ValueError:  # It is not a game, or has a fault, which is for `run` to say.
        return digest(_contents(game))


def _contents(value: Any, within: tuple[int, ...] = ()) -> Any:
    """A value as plain data and arrays. A user's function is its code, and all that it refers to."""
    if isinstance(value, float | int | str | np.ndarray | jax.Array | None):
        return value
    if id(value) in within or isinstance(value, History):
        return None
    inside = functools.partial(_contents, within=(*within, id(value)))
    if isinstance(value, Mapping):
        return [(str(name), inside(value[name])) for name in sorted(value, key=str)]
    if isinstance(value, list | tuple | set | frozenset):
        return [*map(inside, value if isinstance(value, list | tuple) else sorted(value, key=repr))]
    if isinstance(value, functools.partial):
        return inside((value.func, value.args, value.keywords))
    if isinstance(value, types.CodeType):
        return value.co_code.hex(), value.co_names, inside(value.co_consts)
    if isinstance(value, types.FunctionType) and is_users_module(value.__module__):
        used = {name: value.__globals__.get(name) for name in _globals_in(value.__code__)}
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return inside((value.__code__, value.__defaults__, value.__kwdefaults__, cells, used))
    if isinstance(value, types.MethodType):
        return inside((value.__func__, value.__self__))
    if isinstance(getattr(value, "__wrapped__", None), types.FunctionType):  # As by `jax.jit`.
        return inside(value.__wrapped__)
    if isinstance(value, type | types.FunctionType | types.ModuleType):
        return value.__name__
    if dataclasses.is_dataclass(value):
        fields = {name: part for name, part in vars(value).items() if name not in ("_resume", "seconds")}
        return type(value).__name__, inside(fields)
    return value


def _globals_in(code: types.CodeType) -> set[str]:
    own = {step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}
    return own.union(*(_globals_in(inner) for inner in code.co_consts if isinstance(inner, types.CodeType)))
