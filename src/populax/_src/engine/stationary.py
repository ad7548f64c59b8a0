"""The certificate of a stationary policy and distribution, in a game without a horizon."""

import functools
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from populax._src.engine import chains
from populax._src.engine.certificate import Certificate, neighbourhoods
from populax._src.engine.compiler import call
from populax._src.engine.diagnosis import dead_end, find_fault
from populax._src.engine.flow import PerPopulation
from populax._src.engine.game_result import Evaluation
from populax._src.engine.given_policy import (
    Chooser,
    checked_choices,
    choices_of,
    masks_of,
    prepared,
    read_chooser,
)
from populax._src.engine.kernels import Kernel
from populax._src.engine.long_run import settle
from populax._src.engine.problem import Problem
from populax._src.engine.records import record
from populax._src.engine.scoring import crowd_of
from populax._src.engine.world import Policy, World
from populax._src.model.blueprint import read_distributions
from populax._src.model.errors import ModelError
from populax._src.model.layout import Part
from populax._src.model.parameters import parameters_of
from populax._src.model.rules import Rule

Laws = tuple[Any, ...]
"""For each population, a distribution for each class, (C, S)."""
_SAME_LAW = 1e-3


class _Frozen(NamedTuple):
    """One population's decision process at a fixed field. Its states are those of all its classes."""

    rewards: np.ndarray
    matrix: chains.Matrix
    allowed: np.ndarray
    table: np.ndarray
    initial: np.ndarray
    law: np.ndarray
    chain: chains.Matrix


def read_stationary(problem: Problem, policy: Any, distribution: Any = None) -> tuple[Policy, Laws]:
    """A caller's policy as a checked table, and the law that goes with it.

    That is `distribution`; else a result's own, if it is of this very game; else the long-run law.
    """
    chooser = read_chooser(problem.layout, masks_of(problem.world), policy)
    if distribution is not None:
        laws = _read_laws(problem, distribution)
    elif isinstance(policy, Evaluation) and _is_own_law(problem, chooser, policy):
        laws = _read_laws(problem, policy.distribution)
    else:
        laws = tuple(map(np.array, call(_settle, problem.world, chooser)))
    if any(isinstance(part, Rule) for part in chooser):
        return checked_choices(problem, call(_choose, problem.world, chooser, laws)), laws
    return chooser, laws


def _read_laws(problem: Problem, distribution: Any) -> Laws:
    try:
        return tuple(map(read_distributions, problem.layout.split(distribution, "it"), problem.layout.parts))
    except ValueError as error:
        raise ValueError(f"`distribution`: {error}") from None


def _is_own_law(problem: Problem, policy: Policy, result: Evaluation) -> bool:
    """Whether a result's law belongs to this game. Being stationary is not enough: `initial` may differ."""
    parameters = record(parameters_of(problem.game))
    if parameters.keys() != result.parameters.keys() or not all(
        np.array_equal(value, result.parameters[name])
        if isinstance(value, np.ndarray)
        else value == result.parameters[name]
        for name, value in parameters.items()
    ):
        return False
    laws = _read_laws(problem, result.distribution)
    pairs = zip(_freeze(problem, policy, laws), laws, strict=True)
    return max(_distance_to_limit(frozen.chain, frozen.initial, law) for frozen, law in pairs) <= _SAME_LAW


def certify_stationary(
    problem: Problem, policy: Policy, laws: Laws, *, with_range: bool = False
) -> Certificate:
    """Evaluate a policy in the decision process that is frozen at `laws`. Values are averaged over them."""
    parts, discount = problem.layout.parts, float(problem.world.discount)
    each = zip(parts, _freeze(problem, policy, laws), strict=True)
    found = Certificate(
        *zip(*(_certify_one(part, frozen, discount, with_range) for part, frozen in each), strict=True)
    )
    is_near = any(part.labels for part in parts)
    return found._replace(
        neighbourhood=jax.tree.map(np.array, call(neighbourhoods, problem.world, laws)) if is_near else [None],
        **{name: sum(getattr(found, name)) for name in ("value", "exploitability", "best", "worst")},
        stationarity=max(found.stationarity),
        stakes=None,
    )


def _certify_one(part: Part, frozen: _Frozen, discount: float, with_range: bool) -> Certificate:
    """One population's certificate. Its means are weighted by mass, for the caller to add up."""
    rewards, matrix, allowed, table, initial, law, chain = frozen
    is_open, shape = allowed.any(axis=0), (part.classes, part.states.size)

    def by_class(law: np.ndarray, values: np.ndarray) -> np.ndarray:
        return (law * values).reshape(shape).sum(axis=1)

    if not is_open.all():
        reached = chains.reachable(chains.under_policy(matrix, allowed), law + initial)
        for index in np.flatnonzero(reached & ~is_open)[:1]:
            raise dead_end(part, None, index)
    values = chains.discounted_sum(chain, (table * rewards).sum(axis=0), discount)
    best_q = np.where(is_open, chains.optimal_q(matrix, rewards, allowed, discount, values), 0)
    regret = (table * np.where(allowed, best_q.max(axis=0) - best_q, 0)).sum(axis=0)
    returns, gaps = (
        by_class(law, values),
        by_class(law, chains.discounted_sum(chain, regret, discount)).clip(min=0),
    )
    best = worst = np.nan
    if with_range:  # From `initial` too, since the law may sit where no choice matters any more.
        least = -np.where(
            is_open, chains.optimal_q(matrix, -rewards, allowed, discount, -values).max(axis=0), 0
        )
        best, worst = (
            by_class((law + initial) / 2, each) @ part.masses for each in (best_q.max(axis=0), least)
        )
    return Certificate(
        distribution=law.reshape(shape),
        neighbourhood=None,
        values=values.reshape(shape),
        best_actions=np.where(is_open, best_q.argmax(axis=0), -1).astype(np.int32).reshape(shape),
        returns=returns,
        gaps=gaps,
        value=returns @ part.masses,
        exploitability=gaps @ part.masses,
        best=best,
        worst=worst,
        stationarity=_distance_to_limit(chain, law, law.reshape(shape)),
    )


def _distance_to_limit(chain: chains.Matrix, start: np.ndarray, law: np.ndarray) -> float:
    """The L1 distance from `law`, (C, S), to the long-run law from `start`, in the farthest class."""
    return float(np.abs(chains.long_run_law(chain, start).reshape(law.shape) - law).sum(axis=1).max())


def _freeze(problem: Problem, policy: Policy, laws: Laws) -> list[_Frozen]:
    """Each population's process at `laws`, or the `ModelError` that its tables hold."""
    populations, tables = problem.world.populations, jax.device_get(call(_tables, problem.world, policy, laws))
    is_sound = all(one.is_sound for one in populations)
    if not (is_sound and all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(tables))):
        raise find_fault(problem, policy, crowd_of(problem.world, policy, laws)) or ModelError(
            f"{problem.layout.name} has tables that are not finite."
        )
    processes = []
    for one, (rewards, kernel), choices, law in zip(populations, tables, policy, laws, strict=True):
        allowed = np.broadcast_to(True if one.mask is None else np.asarray(one.mask), rewards.shape)
        rewards, allowed, table = map(chains.joined, (rewards, allowed, np.asarray(choices)[0]))
        matrix, initial = chains.as_matrix(kernel), np.asarray(one.initial).ravel()
        processes.append(
            _Frozen(rewards, matrix, allowed, table, initial, law.ravel(), chains.under_policy(matrix, table))
        )
    return processes


def _tables(world: World, policy: Policy, states: PerPopulation) -> list[tuple[Array, Kernel]]:
    fields = world.fields(states, tuple(table[0] for table in policy))
    return [
        one.each_class(functools.partial(one.tables, 0), field)
        for one, field in zip(world.populations, fields, strict=True)
    ]


def _choose(world: World, chooser: Chooser, states: PerPopulation) -> Policy:
    return tuple(choice[None] for choice in choices_of(world, prepared(chooser), 0, states))


def _settle(world: World, chooser: Chooser) -> PerPopulation:
    sees_field = any(isinstance(part, Rule) and part.reads_field for part in chooser)
    return settle(world, functools.partial(choices_of, world, prepared(chooser), 0), sees_field=sees_field)
