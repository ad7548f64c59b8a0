"""Naming the fault that made a step's reward NaN."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.compiler import call
from populax._src.engine.diagnosis import dead_end, fault_at, find_fault
from populax._src.engine.flow import PerPopulation
from populax._src.engine.given_policy import read_policy
from populax._src.engine.problem import Problem
from populax._src.engine.world import World
from populax._src.finite.agents import Agents
from populax._src.finite.counts import Limit
from populax._src.finite.simulator import Simulator
from populax._src.model.bounds import describe_read
from populax._src.model.errors import ModelError
from populax._src.model.layout import Part
from populax._src.model.rules import Rule


def explain(
    problem: Problem, simulator: Simulator, t: int | None, state: Any, choices: Any = None, key: Any = None
) -> ModelError:
    """The model's fault in `simulator.step(t, state, choices, key)`; with no time, in its `terminal`."""
    counts = call(type(simulator).counts, simulator, state)
    if t is None:
        return fault_among(problem, simulator, t, counts, None)
    if isinstance(simulator, Agents) and any("step" in agent.rules for agent in simulator.agents):
        fault = _stuck(problem, t, counts) or _sampled_fault(problem, simulator, t, state, choices, key)
        if fault:
            return fault
    shares = jax.device_get(call(type(simulator).step, simulator, np.int64(t), state, choices, key).joints)
    if not isinstance(simulator, Limit):
        shares = tuple(
            np.rint(share * size[:, None, None]) for share, size in zip(shares, simulator.sizes, strict=True)
        )
    return fault_among(problem, simulator, t, counts, shares)


def fault_among(
    problem: Problem, simulator: Simulator, t: int | None, counts: PerPopulation, joints: Any
) -> ModelError:
    """The fault that agents meet with these counts by state, and by action too unless it is the end."""
    fields = call(type(simulator).seen, simulator, counts, joints)
    used = [np.asarray(part) > 0 for part in joints or [here[:, None] for here in counts]]
    fault = _stuck(problem, t, counts) or fault_at(problem, t, fields, used)
    if fault is None:
        return fault_at(problem, t, fields) or constant_fault(problem)
    if isinstance(simulator, Limit) or not problem.layout.is_plain:
        return fault
    shown = np.array2string(np.asarray(counts[0][0]), separator=", ", threshold=12)
    return ModelError(f"{fault}\nThe agents' counts by state were {shown}.")


def constant_fault(problem: Problem) -> ModelError:
    """The fault in a part of the model that does not depend on the field, wherever it is."""
    is_known = all(population.move is not None for population in problem.world.populations)
    return (is_known and find_fault(problem, read_policy(problem, "uniform"))) or ModelError(
        f"{problem.layout.name}: a total of its rewards overflows, or `allowed` reads past the end of an array."
    )


def require_no_dead_end(problem: Problem) -> None:
    """Refuse a plain game in which an agent can reach a state that allows no action, with others everywhere."""
    if problem.world.populations[0].mask is not None:
        for t, _, state in np.argwhere(np.asarray(call(_trapped, problem.world)))[:1]:
            raise dead_end(problem.layout.parts[0], int(t), int(state))


def _trapped(world: World) -> Array:
    (population,) = world.populations
    actions, states = population.reward.shape
    (field,) = world.fields(
        (jnp.full((1, states), 1 / states),), (jnp.full((1, actions, states), 1 / actions),)
    )
    return population.trapped(world.horizon or states, lambda t: field)


def step_fault(
    part: Part, rule: Rule, t: int, group: int, state: int, action: int, *results: Any
) -> ModelError:
    """The error for a sampled model's faulty step in class `group`, from the results of `rule.at`."""
    later, reward, mark = results
    if mark:
        cause = "it " + describe_read(rule.program, int(mark))
    elif not 0 <= later < part.states.size:
        cause = (
            f"the next state {later} is out of range (the states are 0 to {part.states.size - 1}). "
            "Clip or wrap the index."
        )
    else:
        cause = f"the reward is {reward}, but must be finite. Guard any log of, or division by, 0."
    return ModelError(f"{part.name}.step at {part.place(t, state, action, group=group)}: {cause}")


def _stuck(problem: Problem, t: int | None, counts: PerPopulation) -> ModelError | None:
    for part, population, here in zip(problem.layout.parts, problem.world.populations, counts, strict=True):
        if t is not None and (allowed := population.allowed(t)) is not None:
            is_stuck = (np.asarray(here) > 0) & ~np.asarray(allowed).any(axis=0)
            if is_stuck.any():
                return dead_end(part, t, int(is_stuck.argmax()))
    return None


def _sampled_fault(
    problem: Problem, simulator: Agents, t: int, state: Any, choices: Any, key: Any
) -> ModelError | None:
    found = jax.device_get(call(_first_faulty, simulator, np.int64(t), state, choices, key))
    for index, (is_faulty, *details) in found.items():
        if is_faulty:
            return step_fault(problem.layout.parts[index], simulator.agents[index].rules["step"], t, *details)
    return None


def _first_faulty(simulator: Agents, t: Array, state: Any, choices: Any, key: Array) -> dict[int, Any]:
    """For each sampled population, the situation and the raw results of its first agent to meet a fault."""
    moves, joints = simulator.moves(t, state, choices, key)
    fields, found = simulator.seen(simulator.counts(state), joints), {}

    def replay(index: int, key: Array, group: Any, own: Array, action: Array) -> Any:
        field = jax.tree.map(lambda leaf: leaf[group], fields[index])
        return group, own, action, *simulator.agents[index].rules["step"].at(t, own, action, field, key)

    for index, (actions, _, rewards) in enumerate(moves):
        if "step" in simulator.agents[index].rules:
            results = simulator.each_agent(index, replay, simulator.keys(key)[1], state[index], actions)
            is_faulty = jnp.isnan(rewards)
            found[index] = [column[is_faulty.argmax()] for column in (is_faulty, *results)]
    return found
