"""The default solver: which method runs next, from the game's size and from what the run has shown."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, ClassVar

import equinox as eqx
import jax
import numpy as np

from populax._src.engine.flat import Flat
from populax._src.nash.campaign import Campaign, Stage
from populax._src.nash.chebyshev import Chebyshev
from populax._src.nash.finite_path import FinitePath
from populax._src.nash.sweep import Sweep

PATIENCE = 2000
# Work is counted in multiplications, and never in seconds, so that the path is the same on any machine.
_COSTLY_EVALUATION, _COSTLIEST_SYSTEM, _WORK_WITHOUT_BUDGET = 1e6, 2e11, 1e13
_MOST_ROUNDS, _SWEEPS, _PATH_STEPS = 50, 50, 80
_LARGE_POLICY, _LARGEST_MATRICES = 2**24, 2**27


class Automatic(eqx.Module):
    """The default solver. It has nothing to tune, and its path does not depend on the unit of reward.

    With a horizon it runs mirror descent with Chebyshev steps, which solves crowd-averse games of any size.
    Where that stalls, it takes turns between forward sweeps, which find pure equilibria, and Newton paths,
    which find mixed ones. A stationary game is solved by Newton paths. `history.stage` says what ran.
    """

    name: ClassVar[str] = "automatic"
    tables: ClassVar[int] = Chebyshev.tables

    def stages(self, campaign: Campaign, *, is_limited: bool) -> Iterator[Stage]:
        """With a budget there is no last stage."""
        world = campaign.problem.world
        if world.horizon is None:
            from populax._src.nash.stationary_plan import stationary_stages  # SciPy is slow to import.

            yield from stationary_stages(campaign, is_limited=is_limited)
            return

        def sweep() -> Sweep:
            return Sweep(_scale(campaign))

        flat = Flat(world)
        evaluation, system = _work(flat)
        patience = int(np.clip(20 * system / evaluation, 200, PATIENCE))
        descent, few_sweeps = (
            Stage("chebyshev", Chebyshev, patience=patience),
            Stage("few", sweep, patience=1, most=_SWEEPS),
        )
        if world.steps * flat.size * flat.actions >= _LARGE_POLICY:  # Keeping a sweep's best takes memory.
            yield descent
        elif evaluation > _COSTLY_EVALUATION:  # A few sweeps may save far more than they cost to compile.
            yield from (few_sweeps, descent)
        else:  # Descent can creep towards a pure equilibrium that a sweep finds at once.
            yield from (descent._replace(most=PATIENCE), few_sweeps, descent._replace(only_continues=True))
        if _PATH_STEPS * system > PATIENCE * evaluation:  # A calmer descent costs less than a path.
            yield descent._replace(solver=lambda: Chebyshev(after_rise=0.5), is_new=True)
        if system > _COSTLIEST_SYSTEM:
            yield Stage("sweep", sweep, most=_SWEEPS)
            if is_limited:
                yield Stage("chebyshev", Chebyshev, start=lambda: campaign.best)
            return
        rounds = int(np.clip(_WORK_WITHOUT_BUDGET / (8 * _PATH_STEPS * system), 1, _MOST_ROUNDS))
        for number in itertools.count() if is_limited else range(rounds):
            yield Stage("sweep", sweep, most=_SWEEPS)
            yield from _paths(campaign, number)


def _scale(campaign: Campaign) -> Any:
    """The unit of reward; for a cohort, each member's."""
    scale = np.maximum(campaign.uniform.stakes, campaign.problem.temperature)
    return np.where(scale == 0, 1.0, scale)[()]


def _paths(campaign: Campaign, number: int) -> Iterator[Stage]:
    """A further stretch of the global path, and a new local one from this round's best sweep."""

    def path(loyalty: float, barrier: float, seed: int, patience: float) -> FinitePath:
        return FinitePath(
            scale=_scale(campaign),
            patience=np.float64(patience),
            exact=campaign.can_differentiate,
            loyalty=np.float64(loyalty),
            barrier=np.float64(barrier),
            seed=np.int32(seed),
        )

    def far() -> FinitePath:
        return path(0, 1, seed=2 * number + 1, patience=250 * 2 ** campaign.attempts.get("global", 0))

    def local() -> FinitePath:
        loyalty, barrier = 10 ** np.random.default_rng(number).uniform([-4, -5], -1) if number else (0.03, 1e-3)
        return path(loyalty, barrier, seed=2 * number, patience=math.inf)

    yield Stage("global", far, most=_PATH_STEPS, is_precise=True)
    yield Stage(
        "local", local, lambda: campaign.runs["sweep"].loop.best, most=_PATH_STEPS, is_precise=True, is_new=True
    )


def _work(flat: Flat) -> tuple[float, float]:
    """Roughly, the multiplications in one evaluation and in one Newton system."""
    world = flat.world
    model = sum(
        len(one.initial) * sum(leaf.size for leaf in jax.tree.leaves((one.reward, one.move, one.noise)))
        for one in world.populations
    )
    entries = flat.size * flat.actions
    seen = entries if flat.reads_joint else flat.size
    unknowns = flat.size + entries * flat.reads_joint
    system = seen * (model + entries) + 3 * entries * flat.size * (unknowns + flat.size) + unknowns**3
    is_too_large = world.steps * entries * flat.size > _LARGEST_MATRICES
    return world.steps * (model + entries), math.inf if is_too_large else world.steps * system
