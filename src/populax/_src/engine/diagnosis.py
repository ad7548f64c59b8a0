"""Finding the place and the cause of a fault, once a pass has come back not finite."""

from typing import Any, NamedTuple

import jax
import numpy as np

from populax._src.engine.compiler import call
from populax._src.engine.flow import Flow, fields_at, flow
from populax._src.engine.kernels import Factored
from populax._src.engine.problem import Problem, built
from populax._src.engine.world import Design, Policy, Population, World, build_world
from populax._src.model.blueprint import PROBABILITY_SLACK
from populax._src.model.bounds import describe_read
from populax._src.model.errors import ModelError
from populax._src.model.field import Field
from populax._src.model.layout import Part
from populax._src.model.rules import Rule
from populax._src.model.spaces import Space

_EMPTY_STATE_CURE = "If it takes the log of, or divides by, an empty state's mass, write `log(x + 1e-12)`."


def find_fault(problem: Problem, policy: Policy, crowd: Flow | None = None) -> ModelError | None:
    """The model's earliest fault along the flow of `policy`, or along `crowd`, if there is one."""
    # With every kernel built at its own time, a fault spoils nothing that comes before it.
    world = built(problem.design, _build_unfinished)
    crowd = jax.device_get(crowd or call(flow, world, policy))
    policy, trapped = jax.device_get((policy, call(_trapped, world, policy, crowd)))
    for t in range(world.steps):
        for part, stuck in zip(problem.layout.parts, trapped, strict=True):
            if stuck is not None and stuck[t].any():
                return dead_end(part, t, int(stuck[t].argmax()))
        now = tuple(states[t] for states in crowd.states), tuple(table[t] for table in policy)
        if fault := _fault_in(problem, world, t, call(World.fields, world, *now)):
            return fault
    return _fault_in(problem, world, None, call(World.fields, world, crowd.final, None))


def fault_at(problem: Problem, t: int | None, fields: tuple[Field, ...], used: Any = None) -> ModelError | None:
    """The model's fault at one time and field, if there is one; with no time, that of `terminal`.

    `used` has for each population the entries that count, (C, A, S); by default all that are allowed.
    """
    return _fault_in(problem, built(problem.design, _build_unfinished), t, fields, used)


def _fault_in(
    problem: Problem, world: World, t: int | None, fields: tuple[Field, ...], used: Any = None
) -> ModelError | None:
    for index, (part, blueprint) in enumerate(
        zip(problem.layout.parts, problem.design.blueprints, strict=True)
    ):
        inspect = _inspect_terminal if t is None else _inspect
        seen = jax.device_get(
            call(inspect, blueprint.rules, world.populations[index], np.int64(t or 0), fields[index])
        )
        for hook in ("allowed", "transition", "noise", "reward", "terminal"):
            if used is not None and hook in seen.faults and hook not in ("allowed", "noise"):
                counts = np.asarray(used[index], bool)
                seen.faults[hook] = seen.faults[hook] & (
                    counts.any(axis=1) if counts.ndim > seen.faults[hook].ndim else counts
                )
            if fault := _first_fault(part, blueprint.rules, hook, t, seen):
                return fault
    return None


def dead_end(part: Part, t: int | None, index: int) -> ModelError:
    """The error for a state that can be reached and allows no action. `index` runs over classes and states."""
    group, state = divmod(index, part.states.size)
    return ModelError(
        f"{part.name}.allowed at {part.place(t, state, group=group)}: there is no allowed action, "
        "but the state can be reached. Allow one, such as staying, or make the state unreachable."
    )


class _Seen(NamedTuple):
    """For each class: each method's raw tables, the entries that the engine rejects, and the field's mass."""

    tables: dict[str, Any]
    faults: dict[str, Any]
    degree: Any


def _build_unfinished(design: Design) -> World:
    return build_world(design, finish_kernels=False)


def _trapped(world: World, policy: Policy, crowd: Flow) -> list[Any]:
    return [
        None
        if world.horizon is None or one.mask is None
        else one.trapped(world.steps, lambda t, index=index: fields_at(world, policy, crowd, t)[index])  # type: ignore[misc]
        for index, one in enumerate(world.populations)
    ]


def _inspect(rules: dict[str, Rule], population: Population, t: Any, fields: Field) -> _Seen:
    def inspect(field: Field) -> _Seen:
        tables = {hook: rule.tabulator()(t, field) for hook, rule in rules.items() if hook != "terminal"}
        kernel = population.kernel(t, field)
        parts: Any = (
            {"transition": kernel.move, "noise": kernel.noise}
            if isinstance(kernel, Factored)
            else {"transition": kernel}
        )
        faults = {hook: ~jax.numpy.isfinite(part.probabilities).all(axis=0) for hook, part in parts.items()}
        faults["reward"] = ~jax.numpy.isfinite(population.rewards(t, field))
        if "allowed" in tables:
            faults["allowed"] = tables["allowed"][-1] > 0
        return _Seen(tables, faults, field.states.sum())

    return population.each_class(inspect, fields)


def _inspect_terminal(rules: dict[str, Rule], population: Population, t: Any, fields: Field) -> _Seen:
    def inspect(field: Field) -> _Seen:
        tables = {"terminal": population.terminal and population.terminal(0, field)}
        is_faulty = ~jax.numpy.isfinite(population.terminal_rewards(field))
        return _Seen(tables, {"terminal": is_faulty}, field.states.sum())

    return population.each_class(inspect, fields)


def _first_fault(
    part: Part, rules: dict[str, Rule], hook: str, t: int | None, seen: _Seen
) -> ModelError | None:
    if hook not in seen.faults or not seen.faults[hook].any():
        return None
    group, state, *action = np.argwhere(np.moveaxis(seen.faults[hook], -1, 1))[0]
    *results, mark = (table[(group, ..., *action, state)] for table in seen.tables[hook])
    if mark:
        cause = "it " + describe_read(rules[hook].program, int(mark))
    elif hook in ("reward", "terminal"):
        cure = _EMPTY_STATE_CURE + (" To forbid an action, define `allowed`." if hook == "reward" else "")
        cause = f"the reward is {_spell(results[0])}, but must be finite. {cure}"
    else:
        cause = _describe_law(part.states, *results)
        if part.labels is not None and "states" in rules[hook].reads:
            cause += (
                f" On a graphon the mass of `field.states` is the degree, here {seen.degree[group]:.4g}, "
                "so a rate that grows with it must saturate, as 1 - exp(-rate) does."
            )
    return ModelError(f"{part.name}.{hook} at {part.place(t, state, *action, group=group)}: {cause}")


def _describe_law(space: Space, probabilities: np.ndarray, successors: np.ndarray | None = None) -> str:
    successors = np.arange(space.size) if successors is None else successors
    for successor, probability in zip(successors, probabilities, strict=True):
        is_inside = 0 <= successor < space.size
        name = space.mention(int(successor)) if is_inside else successor
        if not np.isfinite(probability):
            cure = "Guard any division by an empty state's mass."
            return f"next state {name} has probability {_spell(probability)}. {cure}"
        if probability < -PROBABILITY_SLACK:
            return (
                f"next state {name} has the negative probability {probability:.10g}. "
                "Keep each probability from 0 to 1 for every field, with `jnp.clip` if need be."
            )
        if probability > 0 and not is_inside:
            cure = 'Pass edge="clip" or "wrap" to `Grid.index`' if space.grid else "Clip or wrap the index"
            return (
                f"the successor {successor} is out of range (the states are 0 to {space.size - 1}) and has "
                f"probability {probability:.10g}. {cure}, or forbid the action in `allowed`."
            )
    return (
        f"the probabilities sum to {probabilities.sum():.10g}, not 1. "
        "Give the rest to staying, or check that the next state is the last axis of your table."
    )


def _spell(number: Any) -> str:
    return "NaN" if np.isnan(number) else f"infinite ({number})"
