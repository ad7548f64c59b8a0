"""The default solver's stages for a stationary game."""

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jax import Array
from scipy import sparse
from scipy.sparse import csgraph

from populax._src.engine import chains
from populax._src.engine.compiler import call
from populax._src.engine.flat import Flat
from populax._src.engine.policies import normalise
from populax._src.nash.campaign import Campaign, Stage
from populax._src.nash.chebyshev import Chebyshev
from populax._src.nash.fixed_point import FixedPoint
from populax._src.nash.stationary_path import StationaryPath, sharpness

_ATTEMPTS, _STEPS, _RESPONSES = 8, 100, 10
# A path joins all classes in one dense matrix. Past this many states, methods that keep them apart take over.
_MOST_JOINED = 3000
_MISTAKES_LAST, _RESTARTS_LAST = 2.0, 0.6


class _Structure(NamedTuple):
    """What the chain that tries every action shows, at a law that fills every state."""

    uniform: np.ndarray
    initial: np.ndarray
    is_reached: np.ndarray
    groups: np.ndarray
    is_reversible: bool
    scale: float


def stationary_stages(campaign: Campaign, *, is_limited: bool) -> Iterator[Stage]:
    """Newton paths, each more cautious than the last, and plain best responses.

    A path forgets where it began. So responses go first after a given start, and where moves cannot be undone.
    """
    flat = Flat(campaign.problem.world)
    responses = Stage("responses", FixedPoint, patience=1, most=_RESPONSES, is_precise=True)
    if flat.size > max(_MOST_JOINED, *(states for *_, states in flat.shapes)):
        yield from (responses, Stage("chebyshev", Chebyshev, patience=None if is_limited else _STEPS))
        return
    structure = _survey(flat, campaign.problem.temperature)
    responds_first = campaign.given_start is not None or not structure.is_reversible
    if responds_first:
        yield responses
    for attempt in itertools.count() if is_limited else range(_ATTEMPTS):
        path = functools.partial(_path, campaign, structure, attempt)
        yield Stage("path", path, most=_STEPS * 2 ** min(attempt, 4), is_precise=True, is_new=True)
        if attempt == 0 and not responds_first:
            yield responses


def _path(campaign: Campaign, structure: _Structure, attempt: int) -> StationaryPath:
    flat, groups = Flat(campaign.problem.world), structure.groups
    joint = structure.uniform * structure.is_reached
    if campaign.given_start is not None:
        policy, law = campaign.start()
        joint = np.asarray(call(_joint, flat, policy, law)) + 0.01 * joint / joint.sum()
    if attempt:
        joint = joint * np.random.default_rng(attempt).uniform(0.5, 1.5, flat.size)
    if attempt % 4 == 3 and any(population.moves_with_field for population in flat.world.populations):
        sizes = [states for classes, _, states in flat.shapes for _ in range(classes)]
        groups = np.repeat(np.arange(len(sizes)), sizes)  # Another field may join what this one keeps apart.
    held = np.bincount(groups, joint.sum(axis=0))
    joint = joint * (np.bincount(groups, structure.initial) / np.where(held > 0, held, 1))[groups]
    rate = _MISTAKES_LAST if structure.is_reversible == (attempt % 4 != 2) else _RESTARTS_LAST
    return StationaryPath(
        scale=np.float64(structure.scale / sharpness(flat)),
        patience=np.float64(np.inf),
        exact=campaign.can_differentiate,
        joint=joint,
        groups=groups.astype(np.int32),
        rate=np.float64(rate),
        caution=np.float64(2 ** min(attempt, 1 + attempt % 4)),
    )


def _joint(flat: Flat, policy: tuple[Array, ...], law: tuple[Array, ...]) -> Array:
    return flat.table(policy)[0] * flat.vector(law)


def _sample(flat: Flat, weights: Array) -> tuple[Array, Array, Array, Array]:
    uniform = normalise(flat.allowed(0).astype(weights.dtype))
    frozen = flat.at(0, flat.seen(uniform * weights, uniform.sum(axis=0) * weights))
    return uniform, flat.initial, frozen.rewards, frozen.chain(uniform) != 0


def _survey(flat: Flat, temperature: float) -> _Structure:
    uniform, initial, rewards, is_linked = map(np.asarray, call(_sample, flat, np.ones(flat.size)))
    tilted = np.asarray(call(_sample, flat, np.linspace(0.5, 1.5, flat.size))[2])
    links = sparse.csr_array(is_linked)
    is_reached = chains.reachable(links, initial)
    links = (sparse.diags_array(is_reached.astype(float)) @ links).tocoo()
    links.eliminate_zeros()
    _, groups = csgraph.connected_components(links, connection="weak")
    _, cycles = csgraph.connected_components(links, connection="strong")
    # A set of states in which one can stay, but to which one can never return; or two such ends in one group.
    is_inside = cycles[links.row] == cycles[links.col]
    lasting = np.unique(links.row[is_inside])
    is_reversible = len(set(cycles[lasting])) == len(set(groups[lasting]))
    pooled = np.concatenate([table[(uniform > 0) & is_reached] for table in (rewards, tilted)])
    return _Structure(
        uniform, initial, is_reached, groups, is_reversible, max(_spread(pooled), temperature) or 1.0
    )


def _spread(rewards: np.ndarray) -> float:
    """The range, unless a few extreme rewards make it far larger than the usual difference."""
    rewards = np.append(rewards[np.isfinite(rewards)], [] if np.isfinite(rewards).any() else 0)
    middle = np.median(rewards)
    deviation = np.median(np.abs(rewards - middle))
    return float(np.ptp(rewards) if deviation <= 1e-12 * abs(middle) else min(np.ptp(rewards), 10 * deviation))
