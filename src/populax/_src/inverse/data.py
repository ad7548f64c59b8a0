"""Observations as shares of known numbers of agents, and which part of the population each one is about."""

import math
import numbers
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from populax._src.inverse.observed import read_observed
from populax._src.model.errors import DataError
from populax._src.model.layout import Layout, Part

# Shares alone are weighted as if they came from this many agents. Their misfit then sets the errors.
_NOMINAL_AGENTS = 1000.0
# Shares that were rounded may sum to this much more or less than 1.
_ROUNDING = 0.02


class Data(NamedTuple):
    """M observed series. A group of them is the states of one population, or of one class of it.

    Attributes:
        shares: (times, M), with NaN for what is missing.
        samples: the number of agents that each share was counted among, (times, M).
        reading: the matrix (M, N) that makes the series from the flat law.
        groups: each series' group; `members` has the number of agents in that group.
        agents: for each flat state, the number of agents in its class, over all runs.
        total: the agents in one run, if the data or the caller tell.
    """

    shares: np.ndarray
    samples: np.ndarray
    reading: np.ndarray
    groups: np.ndarray
    members: np.ndarray
    agents: np.ndarray
    total: float | None


def read_data(observed: Any, layout: Layout, agents: Any) -> Data:
    """Check a caller's `observed` and `agents`. Independent runs are added up, as one of more agents."""
    arrays = read_observed(observed, layout)
    given = [array for array in arrays if array is not None]
    if len(runs := {len(array) for array in given}) > 1:
        raise DataError("`observed` must have the same number of runs for each population.")
    are_shares = _are_shares(given)
    known = _read_agents(agents, layout) or (None if are_shares else _counted_agents(arrays, layout))
    sizes = known or [_NOMINAL_AGENTS * sum(part.masses) for part in layout.parts]
    times, count, blocks = max(array.shape[1] for array in given), runs.pop(), []
    begins = np.cumsum([0, *(part.classes * part.states.size for part in layout.parts)])
    for array, part, size, begin in zip(arrays, layout.parts, sizes, begins, strict=False):
        if array is not None:
            padded = np.pad(
                array, [(0, 0), (0, times - array.shape[1]), (0, 0), (0, 0)], constant_values=np.nan
            )
            is_by_class, states = array.shape[2] > 1, part.states.size
            members = size * (part.shares if is_by_class else np.ones(1))
            reading = np.kron(np.eye(part.classes) if is_by_class else part.shares[None], np.eye(states))
            reading = np.pad(reading, [(0, 0), (begin, layout.size - begin - reading.shape[1])])
            groups, pooled = (
                begin + np.arange(len(members)),
                _pooled(padded, members, part, are_shares=are_shares),
            )
            blocks.append((*pooled, reading, groups.repeat(states), count * members.repeat(states)))
    shares, samples, reading, groups, members = map(np.concatenate, zip(*blocks, strict=True))
    pairs, total = zip(layout.parts, sizes, strict=True), sum(known) if known else None
    in_class = np.concatenate([(count * size * part.shares).repeat(part.states.size) for part, size in pairs])
    return Data(shares.T, samples.T, reading, groups, members, in_class, total)


def compared(data: Data, layout: Layout, distribution: Any) -> dict[str, Any]:
    """The observed series with their names, beside those of a solution's `distribution`."""
    laws, names = [], []
    for name, part, law in zip(
        layout.names or [""], layout.parts, layout.split(distribution, "it"), strict=True
    ):
        laws.append(law.reshape(-1, part.classes * part.states.size))
        names += [
            f"{name} {part.states.label(state)}".strip() for state in range(part.states.size)
        ] * part.classes
    fitted = np.hstack(laws)[: len(data.shares)] @ data.reading.T
    return {
        "observed": data.shares,
        "fitted": np.broadcast_to(fitted, data.shares.shape).copy(),
        "series": tuple(names[index] for index in data.reading.argmax(axis=1)),
    }


def _are_shares(arrays: list[np.ndarray]) -> bool:
    """A few lone counts of 0 and 1 are not shares."""
    return all((np.nansum(array, axis=-1) <= 1 + _ROUNDING).all() for array in arrays) and any(
        (np.nan_to_num(array) % 1).any() or not np.isnan(array.sum(axis=-1)).all() for array in arrays
    )


def _read_agents(agents: Any, layout: Layout) -> list[float] | None:
    """Each population's number of agents."""
    if agents is None:
        return None
    is_split = layout.names is not None and isinstance(agents, Mapping)
    given = layout.split(agents, "`agents`") if is_split else [agents] * len(layout.parts)
    if not all(
        isinstance(each, numbers.Real) and 1 <= float(each) < math.inf and not isinstance(each, bool)
        for each in given
    ):
        raise ValueError(f"`agents` is the size of the population, a number from 1 up, not {agents!r}.")
    return [
        float(each) * (1 if is_split else sum(part.masses))
        for each, part in zip(given, layout.parts, strict=True)
    ]


def _counted_agents(arrays: list[np.ndarray | None], layout: Layout) -> list[float]:
    """Each population's largest full count; or where it has none, what its mass and the others' imply."""
    totals = [0.0 if array is None else float(np.nan_to_num(array.sum(axis=(2, 3))).max()) for array in arrays]
    masses = [sum(part.masses) for part in layout.parts]
    if not any(totals):
        raise ValueError(
            "No time in `observed` has a count for every state, so give the population's size as `agents`."
        )
    per_mass = sum(totals) / sum(mass for mass, total in zip(masses, totals, strict=True) if total)
    return [total or mass * per_mass for mass, total in zip(masses, totals, strict=True)]


def _pooled(array: np.ndarray, members: np.ndarray, part: Part, *, are_shares: bool) -> tuple[Any, Any]:
    """The shares and the sizes of their samples, over all runs, each (series, times)."""
    if (np.isnan(array) != np.isnan(array[0])).any():
        raise DataError("The runs in `observed` must all have the same times and states.")
    totals, whole = np.nansum(array, axis=-1), np.ones_like(members) if are_shares else members
    is_full = ~np.isnan(array).any(axis=-1)
    # Splitting a number of agents by mass leaves a class one agent off.
    is_wrong = (
        (is_full & (totals > 0) & (abs(totals - 1) > _ROUNDING)) if are_shares else totals > 1.001 * whole + 1
    )
    for run, t, group in np.argwhere(is_wrong)[:1]:
        kind, limit = ("shares", "not 1") if are_shares else ("counts", f"but it has {whole[group]:g} agents")
        raise DataError(
            f"In `observed`, the {kind} of {part.name} at t={t} sum to {totals[run, t, group]:g}, {limit}."
        )
    among = np.where(is_full, totals, whole).sum(axis=0)[..., None] * np.ones(array.shape[-1])
    among[among == 0] = np.nan  # A row of zeros counts nobody.
    samples = among * (members[:, None] if are_shares else 1)
    return (array.sum(axis=0) / among).reshape(len(among), -1).T, samples.reshape(len(among), -1).T
