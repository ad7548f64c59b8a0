"""Finding the place and the cause of a fault, once a pass has come back not finite."""

from typing import Any

import jax
import numpy as np

from populax._src.engine.compiler import call
from populax._src.engine.flow import Flow, fields_at, flow
from populax._src.engine.kernels import Factored
from populax._src.engine.problem import Problem
from populax._src.engine.world import Design, Policy, World, build_world
from populax._src.model.blueprint import PROBABILITY_SLACK
from populax._src.model.bounds import describe_read
from populax._src.model.errors import ModelError
from populax._src.model.field import Field

_EMPTY_STATE_CURE = "If it takes the log of, or divides by, an empty state's mass, write `log(x + 1e-12)`."


def find_fault(problem: Problem, policy: Policy, crowd: Flow | None = None) -> ModelError | None:
    """The model's earliest fault along the flow of `policy`, or along `crowd`, if there is one."""
    # With every kernel built at its own time, a fault spoils nothing that comes before it.
    world = call(_build_unfinished, problem.design)
    crowd = jax.device_get(crowd or call(flow, world, policy))
    policy = jax.device_get(policy)
    trapped = None
    if world.horizon is not None and world.populations[0].mask is not None:
        trapped = np.asarray(call(_trapped, world, policy, crowd))[:, 0]
    for t in range(world.steps):
        now = tuple(states[t] for states in crowd.states), tuple(table[t] for table in policy)
        tables, faults = jax.device_get(call(_inspect, problem.design, world, np.int64(t), *now))
        for hook in ("allowed", "transition", "noise", "reward"):
            if fault := _first_fault(problem, hook, t, tables, faults):
                return fault
            if hook == "allowed" and trapped is not None and trapped[t].any():
                return dead_end(problem, t, int(trapped[t].argmax()))
    if world.populations[0].terminal is None:
        return None
    return _first_fault(problem, "terminal", None, *jax.device_get(call(_inspect_terminal, world, crowd.final)))


def dead_end(problem: Problem, t: int | None, state: int) -> ModelError:
    """The error for a state that can be reached and allows no action."""
    return ModelError(
        f"{problem.layout.name}.allowed at {problem.layout.place(t, state)}: there is no allowed action, "
        "but the state can be reached. Allow one, such as staying, or make the state unreachable."
    )


def _build_unfinished(design: Design) -> World:
    return build_world(design, finish_kernels=False)


def _trapped(world: World, policy: Policy, crowd: Flow) -> Any:
    return world.populations[0].trapped(world.steps, lambda t: fields_at(world, policy, crowd, t)[0])


def _only_class(fields: tuple[Field, ...]) -> Field:
    return jax.tree.map(lambda leaf: leaf[0], fields[0])


def _inspect(design: Design, world: World, t: Any, states: Any, choices: Any) -> tuple[Any, Any]:
    """Each method's raw tables at one time, and the entries that the engine rejects."""
    population, field = world.populations[0], _only_class(world.fields(states, choices))
    rules = design.blueprints[0].rules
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
    return tables, faults


def _inspect_terminal(world: World, states: Any) -> tuple[Any, Any]:
    population, field = world.populations[0], _only_class(world.fields(states, None))
    assert population.terminal is not None
    is_faulty = ~jax.numpy.isfinite(population.terminal_rewards(field))
    return {"terminal": population.terminal(0, field)}, {"terminal": is_faulty}


def _first_fault(problem: Problem, hook: str, t: int | None, tables: Any, faults: Any) -> ModelError | None:
    if hook not in faults or not faults[hook].any():
        return None
    state, *action = np.argwhere(faults[hook].T)[0]
    *results, mark = (table[(..., *action, state)] for table in tables[hook])
    if mark:
        cause = "it " + describe_read(problem.design.blueprints[0].rules[hook].program, int(mark))
    elif hook in ("reward", "terminal"):
        cure = _EMPTY_STATE_CURE + (" To forbid an action, define `allowed`." if hook == "reward" else "")
        cause = f"the reward is {_spell(results[0])}, but must be finite. {cure}"
    else:
        cause = _describe_law(problem, *results)
    return ModelError(f"{problem.layout.name}.{hook} at {problem.layout.place(t, state, *action)}: {cause}")


def _describe_law(problem: Problem, probabilities: np.ndarray, successors: np.ndarray | None = None) -> str:
    space = problem.layout.states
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
