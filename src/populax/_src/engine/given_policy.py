"""A policy as a caller gives it: a table, a function, a result or "uniform". It is checked, never repaired."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.compiler import call
from populax._src.engine.diagnosis import find_fault
from populax._src.engine.flow import PerPopulation, feedback_flow
from populax._src.engine.problem import Problem, on_device, on_host
from populax._src.engine.result import Result
from populax._src.engine.world import Policy, World
from populax._src.model.blueprint import PROBABILITY_SLACK, trace_in
from populax._src.model.errors import ModelError
from populax._src.model.field import Field
from populax._src.model.layout import Layout, Part
from populax._src.model.rules import Rule, Tabulator

_OVERRUN = " A read past the end of an array gives NaN, as does a plan that was made for fewer steps."

Chooser = tuple[Any, ...]
"""For each population, a table of shape (T, C, A, S) or the `Rule` of a policy function."""


def read_policy(problem: Problem, policy: Any) -> Policy:
    """The policy as a checked table on the device. A function is tabulated along its own flow."""
    chooser = read_chooser(problem.layout, masks_of(problem.world), policy)
    if not any(isinstance(part, Rule) for part in chooser):
        return chooser
    return checked_choices(problem, call(along_own_flow, problem.world, chooser))


def masks_of(world: World) -> list[Any]:
    """Each population's allowed actions, (T, A, S) or (1, A, S); None if all are."""
    return [population.mask for population in world.populations]


def read_chooser(layout: Layout, masks: Sequence[Any], policy: Any) -> Chooser:
    """Check each population's table, and trace its function. One function, or "uniform", may serve for all."""

    def unwrapped(given: Any) -> Any:
        if isinstance(given, Result) and not hasattr(given, "policy"):
            cure = " Use px.players.simulate or px.players.nash_gap." * hasattr(given, "observe")
            raise ValueError(f"This {type(given).__name__} holds no policy that all agents share.{cure}")
        return cast(Any, given).policy if isinstance(given, Result) else given

    policy = unwrapped(policy)
    is_shared = isinstance(policy, str) or (callable(policy) and not isinstance(policy, Mapping))
    given = [policy] * len(layout.parts) if is_shared else map(unwrapped, layout.split(policy, "the policy"))
    return tuple(
        _trace(layout, part, each) if callable(each) else on_device([_read_table(part, mask, each)])[0]
        for part, mask, each in zip(layout.parts, masks, given, strict=True)
    )


def with_class_axis(part: Part, table: Any) -> Any:
    """A table as (T, C, S, A). It has no T in a stationary game, and may be the same for all classes."""
    labels = None if part.labels is None else part.classes
    sizes = {"time": part.horizon, "label": labels, "state": part.states.size, "action": part.actions.size}
    axes = {name: size for name, size in sizes.items() if size}
    shared = tuple(size for name, size in axes.items() if name != "label")
    if table.shape not in (needed := tuple(axes.values()), shared):
        raise ValueError(
            f"The policy has shape {table.shape}, but {part.name} needs {needed}: "
            f"its axes are ({', '.join(axes)})."
        )
    table = table.reshape(part.horizon or 1, -1, *shared[-2:])
    return table if table.shape[1] == part.classes else table.repeat(part.classes, axis=1)


def prepared(chooser: Chooser) -> tuple[Any, ...]:
    """A chooser with the constant part of each function done, for `choices_of`."""
    return tuple(part.tabulator() if isinstance(part, Rule) else part for part in chooser)


def choices_of(world: World, policy: tuple[Any, ...], t: Any, states: PerPopulation) -> PerPopulation:
    """What a `prepared` chooser chooses at one time; NaN where a function reads past the end of an array."""

    def choose(function: Tabulator, field: Field) -> Array:
        choice, marks = function(t, field)
        return jnp.where(marks == 0, choice, jnp.nan)

    return tuple(
        one.each_class(functools.partial(choose, part), field)
        if isinstance(part, Tabulator)
        else part[t if len(part) > 1 else 0]
        for one, part, field in zip(world.populations, policy, world.fields(states, None), strict=True)
    )


def checked_choices(problem: Problem, policy: Policy) -> Policy:
    """Check a table that a policy function made."""
    parts, masks, tables = problem.layout.parts, masks_of(problem.world), on_host(policy)
    is_finite = np.all([np.isfinite(table).all(axis=(1, 2, 3)) for table in tables], axis=0)
    # A fault in the model spoils the later fields, and with them the later choices.
    if is_finite[0] and not is_finite.all():
        for part, mask, table in zip(parts, masks, tables, strict=True):
            table[is_finite.argmin() :] = _read_table(part, mask, "uniform")[is_finite.argmin() :]
        if fault := find_fault(problem, on_device(list(map(normalised, parts, masks, tables)))):
            raise fault
    return on_device(list(map(functools.partial(normalised, hint=_OVERRUN), parts, masks, on_host(policy))))


def check_choices(problem: Problem, t: int, choices: PerPopulation) -> None:
    """Raise a `ValueError` unless what a policy function chose at one time, (C, A, S), is a policy."""
    tables = on_host(tuple(choice[None] for choice in choices))
    for part, mask, table in zip(problem.layout.parts, masks_of(problem.world), tables, strict=True):
        normalised(part, mask if mask is None or len(mask) == 1 else mask[t : t + 1], table, _OVERRUN, t)


def normalised(part: Part, mask: Any, table: np.ndarray, hint: str = "", start: int = 0) -> np.ndarray:
    """Check a table of our own, (T, C, S, A) from the time `start`, and remove its rounding errors in place."""
    allowed = _allowed(part, mask)
    is_open = allowed.any(axis=-1, keepdims=True)
    np.copyto(table, 0.0, where=~is_open)  # Nobody is ever there, so whatever such a row holds is unused.
    faults = {
        f"Probabilities are numbers from 0 to 1.{hint}": ~(table >= -PROBABILITY_SLACK) | np.isinf(table),
        "The model forbids that action, so it needs 0.": (table > PROBABILITY_SLACK) & ~allowed,
    }

    def first(is_faulty: np.ndarray) -> tuple[str, Any]:
        t, group, *entry = place = np.unravel_index(is_faulty.argmax(), is_faulty.shape)
        whose = f" of {part.name}" if part.masses[0] < 1 and part.labels is None else ""
        return f"The policy{whose} at {part.place(start + int(t), *map(int, entry), group=int(group))}", place

    for rule, is_faulty in faults.items():
        if is_faulty.any():
            where, place = first(is_faulty)
            raise ValueError(f"{where} has probability {table[place]}. {rule}")
    np.copyto(table, 0.0, where=(table < 0) | ~allowed)
    total = np.where(is_open, table.sum(axis=-1, keepdims=True), 1)
    if (is_off := np.abs(total[..., 0] - 1) > PROBABILITY_SLACK).any():
        where, place = first(is_off)
        raise ValueError(f"{where} sums to {total[place][0]:.10g}, not 1.")
    return np.divide(table, total, out=table)


def _read_table(part: Part, mask: Any, policy: Any) -> np.ndarray:
    if isinstance(policy, str):
        if policy != "uniform":
            raise ValueError(f'The one policy with a name is "uniform", not {policy!r}.')
        allowed = _allowed(part, mask)
        uniform = allowed / np.maximum(allowed.sum(axis=-1, keepdims=True), 1)
        return np.broadcast_to(uniform, (part.horizon or 1, part.classes, *uniform.shape[2:]))
    try:
        table = np.array(policy, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"A policy is an array of probabilities or a function (t, state, field): {error}"
        ) from error
    return normalised(part, mask, with_class_axis(part, table))


def _trace(layout: Layout, part: Part, function: Callable[..., Any]) -> Rule:
    def probabilities(function: Any, t: Any, state: Any, action: Any, field: Field) -> list[Array]:
        choice = jnp.asarray(function(t, state, field), dtype=float)
        if choice.shape != (part.actions.size,):
            raise ModelError(f"it returned shape {choice.shape}, but must return ({part.actions.size},).")
        return [choice]

    rule = trace_in(layout, part, "The policy", probabilities, function, acts=False, sees_joint=False)
    if layout.horizon is None and "t" in rule.reads:
        raise ValueError("The policy of a stationary game must not depend on `t`.")
    return rule


def along_own_flow(world: World, chooser: Chooser) -> Policy:
    """What a chooser chooses along the flow that it brings about."""
    policy = prepared(chooser)
    return feedback_flow(world, lambda t, states, _: choices_of(world, policy, t, states))[1]


def _allowed(part: Part, mask: Any) -> np.ndarray:
    """Shape (T, 1, S, A) or (1, 1, S, A)."""
    shape = (1, 1, part.states.size, part.actions.size)
    return np.ones(shape, bool) if mask is None else np.asarray(mask).mT[:, None]
