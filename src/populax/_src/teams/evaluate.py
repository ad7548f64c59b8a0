"""`px.evaluate_team`: the exact value of a team's policy, for N agents or in the limit."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.arguments import read_agents
from populax._src.engine.certificate import certify, evaluation_fields
from populax._src.engine.compiler import call
from populax._src.engine.count_space import count_space
from populax._src.engine.given_policy import (
    Chooser,
    along_own_flow,
    check_choices,
    checked_choices,
    choices_of,
    masks_of,
    prepared,
    read_chooser,
    read_policy,
)
from populax._src.engine.problem import Problem, about
from populax._src.engine.world import keep
from populax._src.model.blueprint import PROBABILITY_SLACK
from populax._src.model.game import Game
from populax._src.model.rules import Rule
from populax._src.teams.checks import first_fault, model_fault, read_coordinator, read_team, require_counts
from populax._src.teams.coordinator import Coordinator, Stage
from populax._src.teams.horizon import cut
from populax._src.teams.results import TeamEvaluation

_TABLES = 8


def evaluate_team(game: Game, policy: Any, agents: int | None = None) -> TeamEvaluation:
    """The expected total reward per agent when all play `policy` from `initial`, with no sampling.

    Args:
        game: the model. With N agents it must be a plain game that does not read `field.joint`.
        policy: a table, a function `(t, state, field) -> (A,)`, a result that has a policy, or "uniform".
        agents: N, or None for the infinite population. Each agent draws its own start and its own actions.

    Raises:
        ValueError: if N agents have more than 12,000 count vectors. `px.simulate` takes any N.
        ModelError: if the model has a fault along the flow or, with N agents, at any count vector.
    """
    agents = read_agents(agents)
    with jax.enable_x64(True):
        problem = read_team(game, tables=_TABLES)
        fields = in_the_limit(problem, policy) if agents is None else among(problem, policy, agents)
        return TeamEvaluation(**about(problem), agents=agents, **fields)


def in_the_limit(problem: Problem, policy: Any) -> dict[str, Any]:
    """The fields of a `TeamEvaluation` of the infinite population."""
    finite, chooser = cut(problem, _TABLES), _read_chooser(problem, policy)
    tables = checked_choices(finite, call(along_own_flow, finite.world, chooser))
    certificate = certify(finite, tables)
    found = evaluation_fields(finite, tables, certificate)
    return {"value": float(certificate.value), "distribution": found["distribution"], "plan": found["policy"]}


def over_counts(coordinator: Coordinator, value: Any, values: Any) -> dict[str, Any]:
    """The fields of a `TeamEvaluation` of N agents."""
    return {"value": float(value), "counts": np.array(coordinator.space.vectors), "values": np.array(values)}


def among(problem: Problem, policy: Any, agents: int) -> dict[str, Any]:
    """The same for any policy."""
    require_counts(problem, agents, "Exact evaluation", "Estimate the value with `px.simulate`.")
    (given,) = chooser = _read_chooser(problem, policy)
    if isinstance(given, Rule) and "t" in given.reads:
        problem = cut(problem, _TABLES)
    coordinator = read_coordinator(problem, count_space(agents, problem.layout.size))
    value, values = call(_values, coordinator, chooser)
    if np.isfinite(value):
        return over_counts(coordinator, value, values)
    t, counts, choice = jax.device_get(call(_first_bad_choice, coordinator, chooser))
    uniform = np.asarray(read_policy(problem, "uniform")[0])[t]
    try:
        check_choices(problem, int(t), (np.where(counts > 0, choice, uniform),))
    except ValueError as error:
        raise ValueError(f"{error} There the counts are {counts.tolist()}.") from None
    raise model_fault(problem, coordinator)


def _read_chooser(problem: Problem, policy: Any) -> Chooser:
    """A team starts from `initial`, so its policy function may read the time even without a horizon."""
    layout = dataclasses.replace(problem.layout, horizon=problem.world.steps)
    return read_chooser(layout, masks_of(problem.world), policy)


def _choice(coordinator: Coordinator, policy: Chooser, t: Any, counts: Array) -> Array:
    """Shape (A, S)."""
    return choices_of(coordinator.world, prepared(policy), t, coordinator.law(counts))[0][0]


def _checked_choice(coordinator: Coordinator, policy: Chooser, t: Any, counts: Array) -> Array:
    """NaN at a state that has agents, if its row is no law on the allowed actions."""
    choice, allowed = _choice(coordinator, policy, t, counts), coordinator.population.allowed(t)
    kept = keep(allowed, choice.clip(min=0))
    total = kept.sum(axis=0)
    is_law = (abs(choice - kept) <= PROBABILITY_SLACK).all(axis=0) & (abs(total - 1) <= PROBABILITY_SLACK)
    is_used = counts > 0 if allowed is None else (counts > 0) & allowed.any(axis=0)
    return jnp.where(is_used, jnp.where(is_law, kept / total, jnp.nan), 0)


def _values(coordinator: Coordinator, policy: Chooser) -> tuple[Array, Array]:
    def prescribe(stage: Stage, counts: Array, t: Any = 0) -> Array:
        return _checked_choice(coordinator, policy, t, counts).T[stage.states]

    def step_back(later: Array, t: Array) -> tuple[Array, None]:
        def worth(counts: Array) -> Array:
            stage = coordinator.stage(t, counts)
            return coordinator.worth(stage, later, prescribe(stage, counts, t))

        return coordinator.each(worth), None

    if (horizon := coordinator.world.horizon) is None:
        values = coordinator.stationary_values(prescribe)
    else:
        values, _ = jax.lax.scan(step_back, coordinator.terminal_values(), jnp.arange(horizon), reverse=True)
    return coordinator.at_start(values), values


def _first_bad_choice(coordinator: Coordinator, policy: Chooser) -> tuple[Array, Array, Array]:
    choose = functools.partial(_checked_choice, coordinator, policy)
    t, counts = first_fault(coordinator, coordinator.world.steps, choose)
    return t, counts, _choice(coordinator, policy, t, counts)
