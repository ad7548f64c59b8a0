"""The certificate of a stationary policy and distribution, in a game without a horizon."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine import chains
from populax._src.engine.certificate import Certificate
from populax._src.engine.compiler import call
from populax._src.engine.diagnosis import dead_end, find_fault
from populax._src.engine.flow import Flow, PerPopulation, advance
from populax._src.engine.given_policy import checked_choices, choices_of
from populax._src.engine.kernels import Kernel
from populax._src.engine.problem import Problem
from populax._src.engine.world import Policy, World
from populax._src.model.errors import ModelError
from populax._src.model.rules import Rule

# A stationary policy: a table of one step, or a traced function of the field.
Chooser = Policy | Rule

_SETTLED = 1e-12
_DIED_OUT = 1e-15
# The population's own dynamics are followed for about this many table entries in all.
_DYNAMICS_WORK = 2e8
_MOST_STEPS = 2**20
_MOST_RELAXATIONS = 200


def table_at(problem: Problem, policy: Chooser, law: np.ndarray) -> Policy:
    """The policy's checked table when the population is at `law`."""
    if not isinstance(policy, Rule):
        return policy
    return checked_choices(problem, call(_choose, problem.world, policy, (law[None],)))


def certify_stationary(problem: Problem, policy: Policy, law: np.ndarray) -> Certificate:
    """Evaluate a policy in the decision process that is frozen at `law`. Values are averaged over `law`."""
    rewards, matrix = _frozen(problem, policy, law)
    table, mask, discount = (
        np.asarray(policy[0])[0, 0],
        problem.world.populations[0].mask,
        float(problem.world.discount),
    )
    allowed = np.ones(table.shape, bool) if mask is None else np.asarray(mask)[0]
    is_open = allowed.any(axis=0)
    if not is_open.all():
        reached = chains.reachable(
            chains.under_policy(matrix, allowed), law + np.asarray(problem.world.populations[0].initial)[0]
        )
        for state in np.flatnonzero(reached & ~is_open)[:1]:
            raise dead_end(problem, None, state)
    chain = chains.under_policy(matrix, table)
    values = chains.discounted_sum(chain, (table * rewards).sum(axis=0), discount)
    best_q = np.where(is_open, chains.optimal_q(matrix, rewards, allowed, discount, values), 0)
    regret = (table * np.where(allowed, best_q.max(axis=0) - best_q, 0)).sum(axis=0)
    exploitability = max(law @ chains.discounted_sum(chain, regret, discount), 0)
    return Certificate(
        distribution=law,
        values=values,
        best_actions=np.where(is_open, best_q.argmax(axis=0), -1).astype(np.int32),
        value=law @ values,
        exploitability=exploitability,
        best=law @ values + exploitability,
        worst=None,
        stationarity=float(np.abs(chains.long_run_law(chain, law) - law).sum()),
    )


def settle(problem: Problem, policy: Chooser) -> np.ndarray:
    """The long-run law from `initial` when everybody plays `policy`.

    Where the chain depends on the field, the true dynamics are followed first, since they decide which
    law is reached. If they are periodic or too slow, the law then relaxes to that of its own frozen chain.
    """

    def frozen_limit(law: np.ndarray) -> np.ndarray:
        table = table_at(problem, policy, law)
        return chains.long_run_law(
            chains.under_policy(_frozen(problem, table, law)[1], np.asarray(table[0])[0, 0]), law
        )

    law = np.array(problem.world.populations[0].initial)[0]
    limit = frozen_limit(law)
    rules = [
        rule for hook, rule in problem.design.blueprints[0].rules.items() if hook in ("transition", "noise")
    ]
    if not any(isinstance(rule, Rule) and rule.reads_field for rule in (*rules, policy)):
        return limit
    steps, most = (
        256,
        min(_MOST_STEPS, _DYNAMICS_WORK / (problem.layout.states.size * problem.layout.actions.size)),
    )
    while steps <= max(most, 256):
        later = np.array(call(_follow, problem.world, policy, (law[None],), np.int64(steps))[0])[0]
        # An epidemic that has died out must be at exactly 0, or its frozen chain would infect everybody.
        later[(later < _DIED_OUT) & (later < law)] = 0
        law, steps = later / later.sum(), 2 * steps
        limit = frozen_limit(law)
        if np.abs(limit - law).sum() <= _SETTLED:
            return law
    weight = 1.0
    for _ in range(_MOST_RELAXATIONS):
        change, law = limit - law, law + weight * (limit - law)
        limit = frozen_limit(law)
        if np.abs(limit - law).sum() <= _SETTLED:
            break
        weight = weight / 2 if change @ (limit - law) < 0 else min(1.0, 1.2 * weight)
    return law


def _frozen(problem: Problem, policy: Policy, law: np.ndarray) -> tuple[np.ndarray, chains.Matrix]:
    """The rewards and the kernel's matrix at `law`, or the `ModelError` that they hold."""
    tables = jax.device_get(call(_tables, problem.world, policy, (law[None],)))
    if not (
        problem.world.populations[0].is_sound
        and all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(tables))
    ):
        crowd = Flow((law[None, None],), (law[None],))  # type: ignore[arg-type]
        raise find_fault(problem, policy, crowd) or ModelError(
            f"{problem.layout.name} has tables that are not finite."
        )
    return tables[0], chains.as_matrix(tables[1])


def _tables(world: World, policy: Policy, states: PerPopulation) -> tuple[Array, Kernel]:
    (population,), (fields,) = world.populations, world.fields(states, tuple(table[0] for table in policy))
    field = jax.tree.map(lambda leaf: leaf[0], fields)
    return population.rewards(0, field), population.kernel(0, field)


def _choose(world: World, policy: Chooser, states: PerPopulation) -> Policy:
    if not isinstance(policy, Rule):
        return policy
    return tuple(choice[None] for choice in choices_of(world, policy.tabulator(), 0, states))


def _follow(world: World, policy: Chooser, states: PerPopulation, steps: Any) -> PerPopulation:
    """The law after some steps, or the last one before a fault."""

    def step(_: Any, states: PerPopulation) -> PerPopulation:
        later, _ = advance(world, 0, states, tuple(table[0] for table in _choose(world, policy, states)))
        return tuple(
            jnp.where(jnp.isfinite(new).all(), new / new.sum(), old)
            for old, new in zip(states, later, strict=True)
        )

    return jax.lax.fori_loop(0, steps, step, states)
