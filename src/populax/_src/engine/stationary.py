"""The certificate of a stationary policy and distribution, in a game without a horizon."""

from typing import Any

import jax
import numpy as np
from jax import Array

from populax._src.engine import chains
from populax._src.engine.certificate import Certificate
from populax._src.engine.compiler import call
from populax._src.engine.diagnosis import dead_end, find_fault
from populax._src.engine.flow import Flow, PerPopulation
from populax._src.engine.game_result import Evaluation
from populax._src.engine.given_policy import checked_choices, choices_of, read_policy, trace_policy
from populax._src.engine.kernels import Kernel
from populax._src.engine.long_run import settle
from populax._src.engine.problem import Problem
from populax._src.engine.records import record
from populax._src.engine.world import Policy, World
from populax._src.model.blueprint import read_distribution
from populax._src.model.errors import ModelError
from populax._src.model.parameters import parameters_of
from populax._src.model.rules import Rule

# A stationary policy: a table of one step, or a traced function of the field.
Chooser = Policy | Rule
_SAME_LAW = 1e-3


def read_stationary(problem: Problem, policy: Any, distribution: Any = None) -> tuple[Policy, np.ndarray]:
    """A caller's policy as a checked table, and the law that goes with it.

    That is `distribution`; else a result's own, if it is of this very game; else the long-run law.
    """
    chooser = trace_policy(problem.layout, policy) if callable(policy) else read_policy(problem, policy)
    if distribution is not None:
        try:
            law = read_distribution(distribution, problem.layout.states)
        except ModelError as error:
            raise ValueError(f"`distribution`: {error}") from None
    elif isinstance(policy, Evaluation) and _is_own_law(problem, chooser, policy):
        law = np.array(policy.distribution)
    else:
        law = np.array(call(_settle, problem.world, chooser)[0])[0]
    if isinstance(chooser, Rule):
        return checked_choices(problem, call(_choose, problem.world, chooser, (law[None],))), law
    return chooser, law


def _is_own_law(problem: Problem, policy: Any, result: Evaluation) -> bool:
    """Whether a result's law belongs to this game. Being stationary is not enough: `initial` may differ."""
    parameters, law = record(parameters_of(problem.game)), result.distribution
    if parameters.keys() != result.parameters.keys() or not all(
        np.array_equal(value, result.parameters[name])
        if isinstance(value, np.ndarray)
        else value == result.parameters[name]
        for name, value in parameters.items()
    ):
        return False
    chain = chains.under_policy(_frozen(problem, policy, law)[1], np.asarray(policy[0])[0, 0])
    initial = np.asarray(problem.world.populations[0].initial)[0]
    return np.abs(chains.long_run_law(chain, initial) - law).sum() <= _SAME_LAW


def certify_stationary(
    problem: Problem, policy: Policy, law: np.ndarray, *, with_range: bool = False
) -> Certificate:
    """Evaluate a policy in the decision process that is frozen at `law`. Values are averaged over `law`."""
    rewards, matrix = _frozen(problem, policy, law)
    table, mask, discount = (
        np.asarray(policy[0])[0, 0],
        problem.world.populations[0].mask,
        float(problem.world.discount),
    )
    allowed = np.ones(table.shape, bool) if mask is None else np.asarray(mask)[0]
    is_open, initial = allowed.any(axis=0), np.asarray(problem.world.populations[0].initial)[0]
    if not is_open.all():
        reached = chains.reachable(chains.under_policy(matrix, allowed), law + initial)
        for state in np.flatnonzero(reached & ~is_open)[:1]:
            raise dead_end(problem, None, state)
    chain = chains.under_policy(matrix, table)
    values = chains.discounted_sum(chain, (table * rewards).sum(axis=0), discount)
    best_q = np.where(is_open, chains.optimal_q(matrix, rewards, allowed, discount, values), 0)
    regret = (table * np.where(allowed, best_q.max(axis=0) - best_q, 0)).sum(axis=0)
    exploitability = max(law @ chains.discounted_sum(chain, regret, discount), 0)
    best = worst = None
    if with_range:  # From `initial` too, since the law may sit where no choice matters any more.
        least = -np.where(
            is_open, chains.optimal_q(matrix, -rewards, allowed, discount, -values).max(axis=0), 0
        )
        best, worst = ((law + initial) / 2 @ returns for returns in (best_q.max(axis=0), least))
    return Certificate(
        distribution=law,
        values=values,
        best_actions=np.where(is_open, best_q.argmax(axis=0), -1).astype(np.int32),
        value=law @ values,
        exploitability=exploitability,
        best=best,
        worst=worst,
        stationarity=float(np.abs(chains.long_run_law(chain, law) - law).sum()),
    )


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


def _settle(world: World, policy: Chooser) -> PerPopulation:
    def chooser(states: PerPopulation) -> PerPopulation:
        return tuple(table[0] for table in _choose(world, policy, states))

    return settle(world, chooser, sees_field=isinstance(policy, Rule) and policy.reads_field)
