"""`px.learn.eliminate_exactly`: model elimination by a bridge policy, as its authors state it."""

import math
from collections.abc import Iterable
from typing import Any

import jax
import numpy as np

from populax._src.elimination import frozen
from populax._src.elimination.bridge import MOST_POLICIES, PolicyGrid, bridge_policy
from populax._src.elimination.candidates import Candidates, Reference, read_class
from populax._src.elimination.comparison import compare_members
from populax._src.elimination.results import Elimination
from populax._src.elimination.samples import indices_in, unknown
from populax._src.elimination.study import Settings, Study, studying
from populax._src.engine.arguments import read_amount
from populax._src.engine.memory import require_memory
from populax._src.engine.progress import Watcher
from populax._src.engine.world import Design, Policy
from populax._src.model.spaces import Space, is_count

_MOST_MODELS = 64


def eliminate_exactly(
    models: Any,
    oracle: Any,
    tol: float = 1e-3,
    confidence: float = 0.999,
    seed: int = 0,
    *,
    resolution: int = 200,
    free: Iterable[tuple[Any, ...]] | None = None,
    iterations: int = 20_000,
    reward_lipschitz: float = 0.0,
    max_queries: int = 10**7,
    max_seconds: float | None = None,
    solver: Any = None,
    progress: Watcher = None,
) -> Elimination:
    """Algorithms 1 to 3 of Huang, He and Krause (arXiv 2402.05724), for tiny classes.

    Each round searches all policies for one that scatters the survivors. If there is none, it samples under the
    bridge policy, which is nearly an equilibrium of the majority of models round it. Either the survivors
    halve, or that policy is returned. The search is over a grid of policies, whose size is exponential in the
    number of free rows and at most 100,000. That grid is far coarser than the theory asks, so the status rests
    on the certificate alone, as in `eliminate`. A grid of models is not refined: at best it is "conditional".

    Args:
        models, oracle, tol, confidence, seed, max_queries, max_seconds, solver, progress: as for `eliminate`.
        resolution: the probabilities in the grid are multiples of 1 / `resolution`.
        free: the rows that the grid varies, as (time, state), or (population, time, state). The others stay
            uniform. By default, the rows that can be reached and whose actions differ under the uniform policy.
        iterations: the most in one round. Each takes 2 T queries of each population.
        reward_lipschitz: the rewards' Lipschitz constant in the distribution, which narrows a neighbourhood.
    """
    settings, models = Settings(tol, confidence, seed, max_queries, max_seconds, solver), read_class(models)
    for name, value in (("resolution", resolution), ("iterations", iterations)):
        if not is_count(value):
            raise ValueError(f"`{name}` must be a positive whole number, not {value!r}.")
    if len(models) > _MOST_MODELS:
        raise ValueError(f"The exact algorithm takes up to {_MOST_MODELS} models, not {len(models):,}.")
    if oracle is None:
        raise ValueError("The exact algorithm needs an `oracle`.")
    lipschitz = read_amount("reward_lipschitz", reward_lipschitz, is_finite=True)
    with studying(models if models.axes is None else models[:], oracle, settings, progress) as study:
        candidates, horizon = study.candidates, study.candidates.horizon
        rows = _decisive_rows(candidates) if free is None else _read_rows(candidates, free)
        grid = PolicyGrid(candidates.uniform, rows, resolution)
        if grid.size > MOST_POLICIES:
            count = f"{grid.size:,}" if grid.size < 10**15 else f"about 1e{int(math.log10(grid.size))}"
            raise ValueError(
                f"With {len(rows)} free rows there are {count} policies, and the limit is {MOST_POLICIES:,}. "
                "Lower `resolution`, list fewer rows in `free`, or use px.learn.eliminate."
            )
        status = _run(study, grid, tol / (8 * (1 + lipschitz * horizon) * (horizon + 4)), iterations)
        return study.result("conditional" if status == "certified" and models.ranged else status)


def _run(study: Study, grid: PolicyGrid, radius: float, iterations: int) -> str:
    candidates, tol, policies = study.candidates, study.settings.tol, grid.policies()
    is_near, random = _distances(candidates, policies) <= radius, np.random.default_rng(study.settings.seed)
    delta = (1 - study.settings.confidence) / (math.log2(len(candidates)) + 1)
    while len(survivors := np.flatnonzero(study.evidence.is_survivor)) > 1:
        neighbours = is_near[:, survivors[:, None], survivors].sum(axis=2)
        loosest = neighbours.max(axis=1).argmin()
        if scatters := neighbours[loosest].max() <= len(survivors) / 2:
            reference = Reference(tuple(table[loosest] for table in policies))
        else:
            centres = survivors[neighbours.argmax(axis=1)]
            central = candidates.stack.map(frozen.tables, members=centres, each=(policies,))
            reference = Reference(bridge_policy(candidates, grid, central)[0])
        if not _separate(study, reference, radius / 6, delta, iterations):
            study.certify()
            return "budget"
        left = np.flatnonzero(study.evidence.is_survivor)
        if not scatters and candidates.gaps(reference, random.choice(left, 1)).max() <= 3 * tol / 4:
            study.choose([reference])
            if study.certificate <= tol:
                return "certified"
        if len(left) == len(survivors):  # The grid is too coarse for the bridge.
            study.certify(len(left))
            return "certified" if study.certificate <= tol else "stalled"
    study.choose([study.equilibrium(survivors[0])])
    return "certified" if study.certificate <= tol else "solver"


def _separate(study: Study, reference: Reference, accuracy: float, delta: float, most: int) -> bool:
    """Sample until the survivors are within `accuracy` of each other; false if the budget ends first."""
    members, horizon = np.flatnonzero(study.evidence.is_survivor), study.candidates.horizon
    whole, began = compare_members(study.candidates, reference, members), study.queries
    cap = 2 * horizon * len(study.layout.parts) * most
    study.restart(math.log(cap / 2 * len(members) / delta))
    while adversary := whole.among(study.evidence.is_survivor[members]).adversary_of_farthest(accuracy):
        spent = study.queries - began
        if spent >= cap or not study.can_ask(2 * horizon):
            return False
        study.ask(reference, adversary, min(cap - spent, 1 + spent / 16), stepwise=True)
    return True


def _distances(candidates: Candidates, policies: tuple[np.ndarray, ...]) -> np.ndarray:
    """Between all members under each policy: (policies, members, members)."""
    size, count = len(policies[0]), len(candidates)
    require_memory(
        8 * size * (count**2 + 2 * candidates.entries), "The grid of policies", "Lower `resolution`."
    )
    directed, sees = np.empty((size, count, count)), np.float64(candidates.sees_rewards)
    for other in range(count):
        tables = candidates.stack.map(frozen.tables, members=[other] * size, each=(policies,))
        is_sound = np.all(
            [np.isfinite(leaf).reshape(size, -1).all(axis=1) for leaf in jax.tree.leaves(tables)], axis=0
        )
        suspect = Reference(tuple(table[is_sound.argmin()] for table in policies))
        candidates.require_sound(suspect, np.array([other]), jax.tree.leaves(tables))
        for member in range(count):
            directed[:, member, other] = candidates.stack.map(
                _distance, sees, members=[member] * size, each=(policies, tables)
            )
    return np.maximum(directed, directed.mT)


def _distance(design: Design, policy: Policy, other: tuple[frozen.Tables, ...], sees_rewards: Any) -> Any:
    return jax.numpy.stack(
        [part.distance for part in frozen.contrast(design, policy, other, sees_rewards)]
    ).max()


def _decisive_rows(candidates: Candidates) -> list[tuple[int, int, int]]:
    """The rows that some model reaches under the uniform policy, and in which its actions are not all alike."""
    rows, populations = [], candidates.problem.world.populations
    found = candidates.stack.map(frozen.tables, candidates.uniform)
    flows = candidates.flows(Reference(candidates.uniform), np.arange(len(candidates)))
    for index, (tables, flow, uniform) in enumerate(zip(found, flows, candidates.uniform, strict=True)):
        outcomes = np.concatenate([tables.kernel, tables.reward[:, :, None]], axis=2)
        mean = (outcomes * uniform).sum(axis=3, keepdims=True)
        differs = (~np.isclose(outcomes, mean, rtol=1e-12, atol=1e-12) & (uniform > 0)).any(axis=(2, 3))
        differs |= any(one.reads_joint for one in populations) & ((uniform[:, 0] > 0).sum(axis=1) > 1)
        rows += [(index, t, state) for t, state in np.argwhere((differs & (flow[:, :-1] > 0)).any(axis=0))]
    return rows


def _read_rows(candidates: Candidates, free: Iterable[tuple[Any, ...]]) -> list[tuple[int, int, int]]:
    layout, rows = candidates.layout, []
    for row in free:
        if np.ndim(row) != 1 or len(row) != (2 if layout.names is None else 3):
            form = "(time, state)" if layout.names is None else "(population, time, state)"
            raise ValueError(f"`free` is a list of rows {form}, and {row!r} is not one.")
        index = (
            0 if layout.names is None else _index(Space(len(layout.names), layout.names), "population", row[0])
        )
        t, state = (
            _index(Space(candidates.horizon), "time", row[-2]),
            _index(layout.parts[index].states, "state", row[-1]),
        )
        if np.count_nonzero(candidates.uniform[index][t, 0, :, state]) > 1:
            rows.append((index, t, state))
    return sorted(set(rows))


def _index(space: Space, what: str, given: Any) -> int:
    if (index := int(indices_in(space, np.asarray(given)))) < 0:
        raise ValueError(f"In `free`, {unknown(space, what, given)}")
    return index
