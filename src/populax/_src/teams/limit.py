"""The infinite population's optimum: a grid's plan and other starts, the ascent from each, and the policy."""

import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from populax._src.engine.budget import Budget
from populax._src.engine.compiler import call
from populax._src.engine.diagnosis import find_fault
from populax._src.engine.driver import Run, begin, drive
from populax._src.engine.flow import flow
from populax._src.engine.given_policy import read_policy
from populax._src.engine.problem import Problem, on_host
from populax._src.engine.world import Policy, World
from populax._src.model.errors import ModelError
from populax._src.model.rules import for_gradients
from populax._src.teams.adjoint import Ascent
from populax._src.teams.concavity import is_concave
from populax._src.teams.evaluate import in_the_limit
from populax._src.teams.horizon import cut
from populax._src.teams.policies import GridPolicy, PlanPolicy
from populax._src.teams.tolerance import Tolerance

TABLES = 24
"""How many arrays of a policy's size the ascent holds."""

_PATIENCE, _LEAST_POLISH = 500, 300
_SCREENING = 1e3
"""Rival starts are compared at this multiple of the tolerance."""
_SPREAD, _SOFTENING = 2.0, 1e-4


class Climbed(NamedTuple):
    """A policy with the fields of its evaluation, and the gap of the plan that it follows."""

    policy: Any
    evaluation: dict[str, Any]
    gap: float | None
    bound: float | None


def climb(
    problem: Problem, grid: GridPolicy | None, restarts: int, seed: int, tolerance: Tolerance, budget: Budget
) -> Climbed:
    """Ascend from a grid's plan, if there is one, and unless the problem is concave from other starts too."""
    finite = cut(problem, TABLES)
    ascent, is_proven = Ascent(for_gradients(finite.world)), is_concave(problem)
    best: Run | None = None
    for start in _starts(finite, grid, 0 if is_proven else restarts, seed):
        if budget.verdict():
            break
        run = begin(ascent, start, 0.0)
        drive([run], budget, most=1)
        if best is None:
            _require_sound(finite, run)
            tolerance.size = max(abs(_value(run)), _gap(run))
        if np.isfinite(_value(run)):
            _go_on(run, _SCREENING * tolerance.tol, budget)
        best = run if best is None or _value(run) > _value(best) + tolerance.tol else best
    if best is None:
        evaluation = in_the_limit(problem, grid)
        tolerance.size = abs(evaluation["value"])
        return Climbed(grid, evaluation, None, None)
    _go_on(best, tolerance.tol, budget)
    if _gap(best) <= tolerance.tol:
        _go_on(best, tolerance.aim, budget, max(_LEAST_POLISH, int(best.loop.tried)))
    else:
        _require_sound(finite, best)
    for policy in _policies(problem, finite, best.loop.state.logits, grid, tolerance):
        evaluation = in_the_limit(problem, policy)
        loss = max(_value(best) - evaluation["value"], 0.0)
        gap = _gap(best) + loss
        if gap <= tolerance.tol or (_gap(best) > tolerance.tol and loss <= _gap(best)):
            break
    return Climbed(policy, evaluation, gap, evaluation["value"] + gap if is_proven else None)


def _value(run: Run) -> float:
    return float(run.loop.state.margins.value)


def _gap(run: Run) -> float:
    return float(run.loop.state.margins.gap)


def _go_on(run: Run, tol: float, budget: Budget, most: float = np.inf) -> None:
    if _gap(run) > tol:
        run.tol = tol
        drive([run], budget, _PATIENCE, most)


def _starts(finite: Problem, grid: GridPolicy | None, restarts: int, seed: int) -> Iterator[tuple[Any, ...]]:
    """Logits. Every action keeps some probability, from which it can grow."""
    world, random = finite.world, np.random.default_rng(seed)
    shapes = [(world.steps, len(one.initial), *one.reward.shape) for one in world.populations]
    if grid is None:
        yield tuple(np.zeros(shape) for shape in shapes)
    else:
        yield tuple(np.log(np.asarray(table) + _SOFTENING) for table in read_policy(finite, grid))
    for _ in range(restarts):
        yield tuple(random.normal(0, _SPREAD, shape) for shape in shapes)


def _require_sound(finite: Problem, run: Run) -> None:
    if run.faulty is not None:
        raise find_fault(finite, call(_plan_and_path, finite.world, run.faulty)[0]) or ModelError(
            f"The returns of {finite.layout.name} overflow, or have no finite derivative in the field. "
            "Guard any root or logarithm of a number that can be 0, or use a larger unit of reward."
        )


def _plan_and_path(world: World, logits: Policy) -> tuple[Policy, Any]:
    plan = Ascent(world).policy(logits)
    seen = jax.vmap(lambda states: tuple(field.states for field in world.fields(states, None)))
    return plan, seen(flow(world, plan).states)


def _policies(
    problem: Problem, finite: Problem, logits: Policy, grid: GridPolicy | None, tolerance: Tolerance
) -> Iterator[Any]:
    """Ways to follow a plan, the most useful first. The last is sure to earn the plan's value."""
    plans, paths = jax.device_get(call(_plan_and_path, finite.world, logits))
    timed = [
        PlanPolicy(
            plan=part.shown(plan, 1),
            path=part.shown(np.array(path), 1),
            follows="time" if problem.layout.horizon else "time up to the last",
            labels=None if part.labels is None else np.array(part.labels),
            feedback=grid,
        )
        for part, plan, path in zip(problem.layout.parts, on_host(plans), paths, strict=True)
    ]
    if problem.layout.horizon is None:
        whole = np.concatenate([path.reshape(len(path), -1) for path in paths], axis=1)
        kept = _until_it_repeats(whole, float(problem.world.discount), tolerance.aim / (tolerance.size or 1))
        yield problem.layout.named(
            dataclasses.replace(one, plan=one.plan[kept], path=one.path[kept], follows="field") for one in timed
        )
    yield problem.layout.named(timed)
    yield problem.layout.named(dataclasses.replace(one, feedback=None) for one in timed)


def _until_it_repeats(path: np.ndarray, discount: float, negligible: float) -> np.ndarray:
    """The steps before the path returns to an earlier point, as nearly as the discount lets it matter.

    A stationary policy needs no others, and must not have the last ones, which know of the cut.
    """
    steps = 1
    while steps < len(path):
        if discount**steps * abs(path[:steps] - path[steps]).max(axis=1).min() <= negligible:
            break
        steps += 1
    return np.arange(2 ** (steps - 1).bit_length()).clip(max=steps - 1)  # Few lengths, so few compilations.
