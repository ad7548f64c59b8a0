"""`px.evaluate_team`: the exact value of a team's policy, for N agents or in the limit."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.certificate import certify, evaluation_fields
from populax._src.engine.compiler import call
from populax._src.engine.count_space import count_space
from populax._src.engine.given_policy import choices_of, read_policy, trace_policy
from populax._src.engine.problem import Problem, about, read_problem
from populax._src.engine.result import Result
from populax._src.engine.world import Policy, keep
from populax._src.model.blueprint import PROBABILITY_SLACK
from populax._src.model.game import Game
from populax._src.teams.checks import model_fault, read_agents, read_coordinator, require_counts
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
    policy = getattr(policy, "policy", policy) if isinstance(policy, Result) else policy
    with jax.enable_x64(True):
        problem = read_problem(game, tables=_TABLES)
        fields = in_the_limit(problem, policy) if agents is None else _among(problem, policy, agents)
        return TeamEvaluation(**about(problem), agents=agents, **fields)


def in_the_limit(problem: Problem, policy: Any) -> dict[str, Any]:
    """The fields of a `TeamEvaluation` of the infinite population."""
    finite = cut(problem, _TABLES)
    if callable(policy):
        tables = read_policy(finite, policy)
    else:
        steps = finite.world.steps
        tables = tuple(
            jnp.broadcast_to(part, (steps, *part.shape[1:])) for part in read_policy(problem, policy)
        )
    found = evaluation_fields(finite, tables, certify(finite, tables))
    return {"value": found["value"], "distribution": found["distribution"], "plan": found["policy"]}


def over_counts(coordinator: Coordinator, value: Any, values: Any) -> dict[str, Any]:
    """The fields of a `TeamEvaluation` of N agents."""
    return {"value": float(value), "counts": np.array(coordinator.space.vectors), "values": np.array(values)}


def _among(problem: Problem, policy: Any, agents: int) -> dict[str, Any]:
    require_counts(problem, agents, "Exact evaluation", "Estimate the value with `px.simulate`.")
    if callable(policy):
        finite = cut(problem, _TABLES)
        given: Any = trace_policy(finite.layout, policy)
        problem = finite if "t" in given.reads else problem
    else:
        given = read_policy(problem, policy)
    coordinator = read_coordinator(problem, count_space(agents, problem.layout.states.size))
    value, values = call(_values, coordinator, given)
    if not np.isfinite(value):
        _check_policy(problem, coordinator, given)
        raise model_fault(problem, coordinator)
    return over_counts(coordinator, value, values)


def _choice(coordinator: Coordinator, policy: Any, t: Any, counts: Array) -> Array:
    """Shape (A, S)."""
    if isinstance(policy, tuple):
        return policy[0][t, 0]
    return choices_of(coordinator.world, policy.tabulator(), t, coordinator.law(counts))[0][0]


def _checked_choice(coordinator: Coordinator, policy: Any, t: Any, counts: Array) -> Array:
    """NaN at a state that has agents, if its row is no law on the allowed actions."""
    choice, allowed = _choice(coordinator, policy, t, counts), coordinator.population.allowed(t)
    kept = keep(allowed, choice.clip(min=0))
    total = kept.sum(axis=0)
    is_law = (abs(choice - kept) <= PROBABILITY_SLACK).all(axis=0) & (abs(total - 1) <= PROBABILITY_SLACK)
    is_used = counts > 0 if allowed is None else (counts > 0) & allowed.any(axis=0)
    return jnp.where(is_used, jnp.where(is_law, kept / total, jnp.nan), 0)


def _values(coordinator: Coordinator, policy: Any) -> tuple[Array, Array]:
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


def _check_policy(problem: Problem, coordinator: Coordinator, policy: Any) -> None:
    """Raise the error of a count vector at which the policy is not one, if there is such a vector."""
    counts, (choices,) = jax.device_get(call(_worst_choices, coordinator, policy))
    uniform = np.asarray(read_policy(problem, "uniform")[0])
    table = np.where(counts > 0, choices, uniform)[:, 0].mT
    try:
        read_policy(problem, table if problem.layout.horizon else table[0])
    except ValueError as error:
        raise ValueError(f"{error} There the counts are {counts.tolist()}.") from None


def _worst_choices(coordinator: Coordinator, policy: Any) -> tuple[Array, Policy]:
    def at_all_times(function: Any, counts: Array) -> Array:
        return jax.lax.map(
            lambda t: function(coordinator, policy, t, counts), jnp.arange(coordinator.world.steps)
        )

    is_faulty = coordinator.each(lambda counts: jnp.isnan(at_all_times(_checked_choice, counts)).any())
    counts = coordinator.space.vectors[is_faulty.argmax()]
    return counts, (at_all_times(_choice, counts)[:, None],)
