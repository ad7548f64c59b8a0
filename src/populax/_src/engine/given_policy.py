"""A policy as a caller gives it: a table, a function, a result or "uniform". It is checked, never repaired."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.compiler import call
from populax._src.engine.diagnosis import find_fault
from populax._src.engine.flow import PerPopulation, feedback_flow
from populax._src.engine.game_result import Evaluation
from populax._src.engine.problem import Problem, from_engine, to_engine
from populax._src.engine.world import Policy, World
from populax._src.model.blueprint import PROBABILITY_SLACK, Layout
from populax._src.model.errors import ModelError
from populax._src.model.field import Field
from populax._src.model.rules import Rule, Tabulator, trace_rule


def read_policy(problem: Problem, policy: Any) -> Policy:
    """The policy as a checked table on the device. A function is tabulated along its own flow."""
    if isinstance(policy, str):
        if policy != "uniform":
            raise ValueError(f'The one policy with a name is "uniform", not {policy!r}.')
        allowed = _allowed(problem)
        uniform = allowed / np.maximum(allowed.sum(axis=-1, keepdims=True), 1)
        return to_engine(np.broadcast_to(uniform, (problem.world.steps, *uniform.shape[1:])))
    if callable(policy):
        return checked_choices(
            problem, call(_along_own_flow, problem.world, trace_policy(problem.layout, policy))
        )
    try:
        table = np.array(policy.policy if isinstance(policy, Evaluation) else policy, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"A policy is an array of probabilities or a function (t, state, field): {error}"
        ) from error
    require_policy_shape(problem.layout, table.shape)
    return to_engine(_normalised(problem, table.reshape(-1, *table.shape[-2:])))


def require_policy_shape(layout: Layout, shape: tuple[int, ...]) -> None:
    """Refuse a table that is not (T, S, A), or (S, A) for a stationary game."""
    needed, axes = (layout.states.size, layout.actions.size), "state, action"
    if layout.horizon is not None:
        needed, axes = (layout.horizon, *needed), f"time, {axes}"  # type: ignore[assignment]
    if shape != needed:
        raise ValueError(f"The policy has shape {shape}, but this game needs {needed}: its axes are ({axes}).")


def trace_policy(layout: Layout, function: Callable[..., Any]) -> Rule:
    """Trace a policy `(t, state, field) -> (A,)` afresh."""

    def probabilities(function: Any, t: Any, state: Any, action: Any, field: Field) -> list[Array]:
        choice = jnp.asarray(function(t, state, field), dtype=float)
        if choice.shape != (layout.actions.size,):
            raise ModelError(f"it returned shape {choice.shape}, but must return ({layout.actions.size},).")
        return [choice]

    rule = trace_rule("The policy", probabilities, function, (layout.states.size,), joint=None)
    if layout.horizon is None and "t" in rule.reads:
        raise ValueError("The policy of a stationary game must not depend on `t`.")
    return rule


def choices_of(world: World, policy: Tabulator, t: Any, states: PerPopulation) -> PerPopulation:
    """What a policy function chooses at one time; NaN where it reads past the end of an array."""

    def choose(field: Field) -> Array:
        choice, marks = policy(t, field)
        return jnp.where(marks == 0, choice, jnp.nan)

    (population,), (field,) = world.populations, world.fields(states, None)
    return (population.each_class(choose, field),)


def checked_choices(problem: Problem, policy: Policy) -> Policy:
    """Check a table that a policy function made."""
    table = from_engine(policy)
    # A fault in the model spoils the later fields, and with them the later choices.
    if np.isfinite(table[0]).all() and not np.isfinite(table).all():
        first_spoilt = np.isfinite(table).all(axis=(1, 2)).argmin()
        table[first_spoilt:] = np.asarray(read_policy(problem, "uniform")[0])[first_spoilt:, 0].mT
        if fault := find_fault(problem, to_engine(_normalised(problem, table))):
            raise fault
    return to_engine(_normalised(problem, from_engine(policy), " A read past the end of an array gives NaN."))


def _along_own_flow(world: World, rule: Rule) -> Policy:
    tabulator = rule.tabulator()
    return feedback_flow(world, lambda t, states, _: choices_of(world, tabulator, t, states))[1]


def _allowed(problem: Problem) -> np.ndarray:
    """Shape (T, S, A) or (1, S, A)."""
    mask = problem.world.populations[0].mask
    shape = (1, problem.layout.states.size, problem.layout.actions.size)
    return np.ones(shape, bool) if mask is None else np.asarray(mask).mT


def _normalised(problem: Problem, table: np.ndarray, hint: str = "") -> np.ndarray:
    """Check a table of our own, and remove its rounding errors in place."""
    allowed = _allowed(problem)
    is_open = allowed.any(axis=-1, keepdims=True)
    np.copyto(table, 0.0, where=~is_open)  # Nobody is ever there, so whatever such a row holds is unused.
    faults = {
        f"Probabilities are numbers from 0 to 1.{hint}": ~(table >= -PROBABILITY_SLACK) | np.isinf(table),
        "The model forbids that action, so it needs 0.": (table > PROBABILITY_SLACK) & ~allowed,
    }
    for rule, is_faulty in faults.items():
        if is_faulty.any():
            place = np.unravel_index(is_faulty.argmax(), table.shape)
            raise ValueError(
                f"The policy at {problem.layout.place(*place)} has probability {table[place]}. {rule}"
            )
    np.copyto(table, 0.0, where=(table < 0) | ~allowed)
    total = np.where(is_open, table.sum(axis=-1, keepdims=True), 1)
    if (is_off := np.abs(total[..., 0] - 1) > PROBABILITY_SLACK).any():
        place = np.unravel_index(is_off.argmax(), is_off.shape)
        raise ValueError(f"The policy at {problem.layout.place(*place)} sums to {total[place][0]:.10g}, not 1.")
    return np.divide(table, total, out=table)
