"""From a caller's number of agents, or their counts, to a simulator."""

import itertools
import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from populax._src.engine.arguments import MOST_AGENTS, is_limit, read_count
from populax._src.engine.memory import require_memory
from populax._src.engine.problem import Problem
from populax._src.finite.agent import Agent
from populax._src.finite.agents import Agents
from populax._src.finite.counts import Counts, Limit
from populax._src.finite.simulator import Simulator
from populax._src.model.layout import Layout, Part

_BYTES_AN_AGENT = 64


def read_sizes(layout: Layout, agents: Any) -> tuple[np.ndarray, ...] | None:
    """The agents in each class of each population, from a total or a dict by name; None for the limit."""
    if is_limit(agents):
        return None
    if isinstance(agents, Mapping | tuple) and layout.names:
        given = zip(layout.names, layout.split(agents, "`agents`"), strict=True)
        totals: Any = [read_count(f"agents[{name!r}]", each) for name, each in given]
    else:
        totals = _apportion(read_count("agents", agents), [sum(part.masses) for part in layout.parts])
    for part, total in zip(layout.parts, totals, strict=True):
        if total == 0:
            raise ValueError(
                f"`agents` is {agents}, which leaves none for {part.name}. Give more, or a dict by name."
            )
    return tuple(_apportion(int(total), part.masses) for part, total in zip(layout.parts, totals, strict=True))


def read_start(layout: Layout, start: Any, *, are_shares: bool) -> tuple[np.ndarray, ...]:
    """Each population's first counts, (C, S). In the limit any amounts will do, and become shares."""
    given = zip(layout.parts, layout.split(start, "`start`"), strict=True)
    return tuple(_read_counts(part, counts, are_shares) for part, counts in given)


def make_simulator(
    problem: Problem, sizes: tuple[np.ndarray, ...] | None, *, expected: bool = False, method: str | None = None
) -> Simulator:
    """The simulator that `method` names, "counts" or "agents". By default it is the quicker that can."""
    if method not in (None, "counts", "agents"):
        raise ValueError(f'`method` is "counts", "agents" or None, not {method!r}.')
    world, blueprints = problem.world, problem.design.blueprints
    is_sampled = any("step" in blueprint.rules for blueprint in blueprints)
    if is_sampled and (sizes is None or method == "counts"):
        raise ValueError(
            "A px.Sampled model runs agent by agent: it needs a finite number of `agents`, not counts."
        )
    if sizes is None:
        if method is not None:
            raise ValueError("`method` is for a finite number of `agents`.")
        return Limit(world)
    counts, totals = Counts(sizes, world, expected), tuple(int(size.sum()) for size in sizes)
    if method == "counts" or not (method or is_sampled or sum(totals) < counts.width):
        return counts
    cure = "Use fewer agents, or a px.Game by counts, which costs the same for any number."
    require_memory(_BYTES_AN_AGENT * sum(totals), f"Simulating {sum(totals):,} agents one by one", cure)
    return Agents(sizes, world, tuple(map(Agent, blueprints)), totals)


def _apportion(total: int, weights: Any) -> np.ndarray:
    """Whole numbers that sum to `total`, each within 1 of its share.

    The running sum is rounded, so that a few agents spread evenly over many labels.
    """
    running = list(itertools.accumulate(map(Fraction, weights)))
    return np.diff([0, *(math.floor(total * part / running[-1] + Fraction(1, 2)) for part in running)])


def _read_counts(part: Part, given: Any, are_shares: bool) -> np.ndarray:
    try:
        counts = np.array(given, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"`start` must be an array of counts: {error}") from error
    needed = (part.states.size,) if part.labels is None else (part.classes, part.states.size)
    if counts.shape not in (needed, part.states.grid and (*needed[:-1], *part.states.grid.sizes)):
        raise ValueError(
            f"`start` has shape {counts.shape}, but {part.name} needs {needed}: a count for each state."
        )
    counts = counts.reshape(part.classes, -1)
    totals = counts.sum(axis=1, keepdims=True)
    if not (
        (counts >= 0).all()
        and (totals.min() if are_shares else totals.sum()) > 0
        and totals.sum() <= MOST_AGENTS
    ):
        raise ValueError(
            f"The counts in `start` must not be negative, and must sum to between 1 and {MOST_AGENTS:.0e}."
        )
    if are_shares:
        return counts / totals
    if (counts % 1).any():
        raise ValueError("`start` counts the agents in each state, so it takes whole numbers, not shares.")
    return counts.astype(np.int64)
