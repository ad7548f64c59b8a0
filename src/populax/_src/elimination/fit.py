"""The test of fit: whether a forecaster that is free of the class beats every model in it.

A forecaster gives each step a probability Q before it sees it. Under the truth, the product of Q / P is a
martingale that starts at 1, so it ever reaches 1 / delta with probability at most delta. If the truth is in
the class, the best model's likelihood is no lower than the truth's, and the same bound holds for it.
"""

import math
from typing import Any

import numpy as np

from populax._src.elimination.samples import Samples
from populax._src.model.layout import Layout

# The leading model's forecast is worth this many observations, and this share of it goes to any state.
# That share fades after some steps, or its cost would come to hide any error.
_PRIOR_COUNT, _SMOOTHING, _SMOOTHED_STEPS = 10.0, 0.01, 1000
_BLURS = np.array([0.1, 0.5])
# An estimate of the rewards' noise needs this many of them, and is no less than this share of their spread.
_FEWEST_REWARDS, _LEAST_NOISE = 50, 1e-3
_FEWEST_REPEATS = 8


class Forecasters:
    """Four, which each alter the leading model's forecast.

    Two tilt it, by how often each next state came against how often it was due. One of them counts for each
    state and action, and soon finds an error that is the same at all times. The other counts for each time and
    reference policy too, and in the end finds any error. The last two blur it, and so find a gross error even
    where there are too many states to count.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout, self._totals = layout, np.zeros(2 + len(_BLURS))
        self._reference: Any = None
        self._steps = 0
        self._counts = [self._blank(1), self._blank(1)]

    def _blank(self, times: Any) -> list[np.ndarray]:
        sizes = [(part.states.size, part.actions.size) for part in self._layout.parts]
        return [np.zeros((2, times, states, actions, states)) for states, actions in sizes]

    @property
    def score(self) -> float:
        """The log likelihood of their even mixture."""
        return float(np.logaddexp.reduce(self._totals) - np.log(len(self._totals)))

    def observe(self, reference: Any, samples: Samples, counts: np.ndarray, rows: np.ndarray) -> None:
        """Forecast steps that each came `counts` times, then learn. `rows` are the leader's laws for them."""
        if reference is not self._reference:
            self._reference, self._counts[1] = reference, self._blank(self._layout.horizon)
        came = np.arange(len(samples)), samples.following
        self._totals[2:] += counts @ np.log(np.outer(rows[came], 1 - _BLURS) + _BLURS / rows.shape[1])
        smoothing = _SMOOTHING * (_SMOOTHED_STEPS / max(self._steps, _SMOOTHED_STEPS)) ** 2
        base, self._steps = (1 - smoothing) * rows + smoothing / rows.shape[1], self._steps + counts.sum()
        for which, time in enumerate((0 * samples.time, samples.time)):
            (seen, due), cell = self._counts[which][samples.population], (time, samples.state, samples.action)
            weights = base * (seen[cell] + _PRIOR_COUNT * base) / (due[cell] + _PRIOR_COUNT * base)
            chances = weights[came] / weights.sum(axis=1)
            self._totals[which] += counts @ np.log(chances)
            np.add.at(seen, (*cell, samples.following), counts)
            np.add.at(due, cell, counts[:, None] * base)


def surprise_of_starts(counts: np.ndarray, initial: np.ndarray) -> float:
    """The like log ratio for the states that trajectories began in, against the known initial law."""
    if counts[initial == 0].any():
        return np.inf
    priors = _PRIOR_COUNT * initial
    total = math.lgamma(_PRIOR_COUNT) - math.lgamma(_PRIOR_COUNT + counts.sum())
    for state in np.flatnonzero(counts):
        total += math.lgamma(priors[state] + counts[state]) - math.lgamma(priors[state])
        total -= counts[state] * math.log(initial[state])
    return total


class RewardErrors:
    """How far each model's rewards are from those seen. Their score is a Gaussian log likelihood.

    Its ratio is a supermartingale for any sub-Gaussian noise of that scale, and so for any that it bounds.
    """

    def __init__(self, models: int, noise: float | None) -> None:
        self._noise, (self._squares, self._widest, self._repeated) = noise, np.zeros((3, models))
        self._count, self._lowest, self._highest = 0, math.inf, -math.inf
        self._looks, self._means, self._scatter = 0, 0, 0.0

    def observe(self, members: Any, expected: Any, counts: Any, mean: Any, low: Any, high: Any) -> None:
        """Add some members' errors at steps that each came `counts` times, with rewards `low` to `high`."""
        squares, is_repeated = (expected - mean) ** 2 * counts, counts >= _FEWEST_REPEATS
        self._squares[members] += squares.sum(axis=1)
        self._repeated[members] += squares @ is_repeated
        widest = np.maximum(high - expected, expected - low).max(axis=1)
        self._widest[members] = np.maximum(self._widest[members], widest)
        self._count, self._scatter = self._count + counts.sum(), max(self._scatter, (high - low).max())
        self._lowest, self._highest = min(self._lowest, low.min()), max(self._highest, high.max())
        self._looks, self._means = self._looks + 1, self._means + is_repeated.sum()

    def scores(self, members: np.ndarray) -> np.ndarray:
        """With no noise given, that is the largest error of the member for which that is least."""
        return self._scaled(self._squares, self._widest[members].min())

    def plausibility(self, delta: float) -> np.ndarray:
        """For the test of fit: the truth's stays above 0, by Laurent and Massart's bound on a sum of squares.

        With no noise given, that is the widest scatter among the rewards of one step.
        """
        rarity = math.log(max(self._looks * (self._looks + 1), 1) / delta)
        allowance = self._means / 2 + math.sqrt(self._means * rarity) + rarity
        return self._scaled(self._repeated, self._scatter) + allowance

    def _scaled(self, squares: np.ndarray, estimate: float) -> np.ndarray:
        if self._noise is None and self._count < _FEWEST_REWARDS:
            return np.zeros_like(squares)
        least = _LEAST_NOISE * (self._highest - self._lowest or abs(self._highest) or 1)
        return -squares / (2 * (self._noise or max(estimate, least)) ** 2)
