"""The scores of the models, and which of them the samples have not ruled out.

A model's score is its log likelihood. Whatever policies are chosen on the way, exp(L(M) - L(truth)) is a
supermartingale that starts at 1. So with probability 1 - delta, none of n models ever leads the truth by
log(n / delta), whether or not the truth is one of them.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from populax._src.elimination import frozen
from populax._src.elimination.candidates import Candidates, Reference
from populax._src.elimination.fit import Forecasters, RewardErrors
from populax._src.elimination.region import Region
from populax._src.elimination.samples import Samples
from populax._src.engine.compiler import call


class Evidence:
    """What the samples say about one class.

    Attributes:
        is_survivor: the models that are not ruled out.
        is_alive: the points next to which some model may not be. For a list these are the survivors.
        scores: each model's, less the best one's; for a listed model that is ruled out, as it was then.
        margin: the lead that rules a model out.
        surprise: the log likelihood ratio of the test of fit.
        misfit: what no model explains, once the test of fit has failed.
    """

    def __init__(self, candidates: Candidates, region: Region, delta: float, noise: float | None) -> None:
        self.candidates, self.region, self.delta = candidates, region, delta
        self.is_alive, self.is_survivor = np.ones((2, len(candidates)), bool)
        self.scores, self._moves = np.zeros((2, len(candidates)))
        self.margin, self.surprise = math.log(len(candidates) / delta), 0.0
        self.misfit: str | None = None
        self._forecasters, self._rewards = Forecasters(candidates.layout), RewardErrors(len(candidates), noise)

    @property
    def ranking(self) -> np.ndarray:
        """The survivors, the best first."""
        survivors = np.flatnonzero(self.is_survivor)
        return survivors[np.argsort(-self.scores[survivors], kind="stable")]

    def observe(self, reference: Reference, samples: Samples) -> None:
        """Score steps that were taken while the population played `reference`."""
        candidates, stack = self.candidates, self.candidates.stack
        members = np.flatnonzero(self.is_alive | self.region.has_ranges)  # A region needs its surroundings.
        flows, leader = candidates.flows(reference, members), self.ranking[0]
        leading = stack.design(leader), tuple(flow[members.searchsorted(leader)] for flow in flows)
        distinct, counts, rewards = samples.merged(candidates.layout)
        forecasts = np.empty((len(distinct), flows[samples.population].shape[-1]))
        for rows, place, steps in self._blocks(distinct):
            entries = steps[samples.population].state.size * forecasts.shape[1]
            found = stack.map(
                frozen.chances, reference.policy, steps, members=members, each=(flows,), entries=entries
            )
            chances, means = (part[:, *place] for part in found)
            candidates.require_sound(reference, members, [chances, means])
            with np.errstate(divide="ignore"):
                self._moves[members] += np.log(chances) @ counts[rows]
            if rewards is not None:
                self._rewards.observe(members, means, counts[rows], *rewards[:, rows])
            forecasts[rows] = np.asarray(call(frozen.forecast, *leading, reference.policy, steps)[0])[place]
        self._forecasters.observe(reference, distinct, counts, forecasts)
        self._judge(members)

    def _blocks(self, distinct: Samples) -> Iterator[tuple[np.ndarray, Any, tuple[Any, ...]]]:
        """Some of the steps, their places in `Steps` of one fixed shape, and those as `forecast` takes them."""
        parts, time = self.candidates.layout.parts, distinct.time
        own = parts[distinct.population]
        width = frozen.ROWS if distinct.laws else min(frozen.ROWS, own.actions.size * own.states.size**2)
        block, column = np.divmod(np.arange(len(time)) - time.searchsorted(time), width)
        order = np.argsort(block, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(block[order])) + 1):
            filled, place = np.zeros((self.candidates.horizon, width), int), (time[rows], column[rows])
            filled[place] = rows
            padded = distinct[filled]
            steps = frozen.Steps(padded.state, padded.action, padded.following, padded.laws)
            yield rows, place, tuple(steps if part is own else None for part in parts)

    def _judge(self, members: np.ndarray) -> None:
        """Test the fit, and rule out what trails by more than the margin."""
        self.surprise = self._forecasters.score - self.region.ceiling(self._moves)[self.is_alive].max()
        if self.surprise >= -math.log(self.delta):
            self.misfit = self.misfit or "the moves"
        if self.region.ceiling(self._rewards.plausibility(self.delta))[self.is_alive].max() < 0:
            self.misfit = self.misfit or "the rewards (if they are rounded or noisy, give `reward_noise`)"
        totals = self._moves + self._rewards.scores(members)
        if np.isfinite(best := totals[self.is_survivor].max()):
            self.scores[members] = totals[members] - best
            self.is_alive &= self.region.ceiling(self.scores) >= -self.margin
            self.is_survivor &= self.scores >= -self.margin
        else:
            self.misfit = "a move that is impossible in all that are left"
