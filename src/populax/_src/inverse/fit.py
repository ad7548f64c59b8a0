"""Least squares through the equilibrium, with weights that the model's own fluctuations give."""

import functools
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from scipy import optimize

from populax._src.engine.budget import Budget
from populax._src.inverse.data import Data
from populax._src.inverse.fluctuations import Whitener, plain_weights, whitener
from populax._src.inverse.linearised import Linearised
from populax._src.inverse.relaxed import relaxed_fits
from populax._src.inverse.tracker import Equilibrium, Tracker, spend

_ACCURACY, _MOST_TRIALS, _MOST_REWEIGHTINGS = 1e-8, 20, 8
# The weights are settled when a new fit with them gains less than this much chi-square, times any
# excess of scatter. That is a step of a tenth of a standard error.
_SETTLED = 0.01
# In the game's unit of reward.
_TEMPERATURES = (0.3, 0.03)
_HOPS = 20
# Where to look for a second fit, as shares of a large change; and the chi-square that a 95% test lets pass.
_TWIN_STEPS, _AS_GOOD = (0.25, -0.25, 0.75, -0.75), 3.84


class Fitted:
    """An equilibrium, against the data."""

    def __init__(self, tracker: Tracker, data: Data, found: Equilibrium) -> None:
        self._tracker, self._data, self.found = tracker, data, found
        layout = found.problem.layout
        parts = zip(layout.parts, layout.split(found.solution.distribution, "the distribution"), strict=True)
        laws = np.hstack([law.reshape(-1, part.classes * part.states.size) for part, law in parts])
        self.deviations = self._series(laws[..., None]) - data.shares[..., None]

    def _series(self, laws: np.ndarray) -> np.ndarray:
        return self._data.reading @ laws[np.arange(len(self._data.shares)).clip(max=len(laws) - 1)]

    @functools.cached_property
    def _near(self) -> Linearised:
        return self._tracker.linearise(self.found)

    @functools.cached_property
    def slopes(self) -> np.ndarray:
        """Of the series in the setting, (times, M, P)."""
        return np.nan_to_num(self._series(self._near.law_slopes(_ACCURACY)), posinf=1e10, neginf=-1e10)

    @functools.cached_property
    def whiten(self) -> Whitener:
        """The weights that hold if this equilibrium is the true one."""
        sizes = [part.states.size for part in self.found.problem.layout.parts for _ in range(part.classes)]
        return whitener(self._data, self._near, np.arange(len(sizes)).repeat(sizes))

    def misfit(self, weigh: Callable[[np.ndarray], np.ndarray]) -> float:
        """The sum of squares under some weights."""
        return float((weigh(self.deviations) ** 2).sum())


class Fitter:
    """Fits from a start, and remembers the last whole answer in case the budget runs out."""

    def __init__(self, tracker: Tracker, data: Data, first: Equilibrium, budget: Budget) -> None:
        self.tracker, self.data, self.budget = tracker, data, budget
        seen, weights = ~np.isnan(data.shares), plain_weights(data)
        self.plain = lambda deviations: deviations[seen] * weights[seen, None]
        self.best = Fitted(tracker, data, first)
        self.is_settled = False
        self._temperature = first.solution.temperature

    def fit(self) -> None:
        """Weights that need no model come first, since the model's own are wrong far from the answer."""
        self._descend(self.best, self.plain)
        self.reweight()

    def reweight(self) -> None:
        """Fit with the weights of the last fit, until that changes nothing."""
        for _ in range(_MOST_REWEIGHTINGS):
            before = self.best
            self._descend(before, before.whiten)
            old, new = before.misfit(before.whiten), self.best.misfit(before.whiten)
            self.is_settled = old - new < _SETTLED * max(1, new / max(before.whiten.freedom, 1))
            if self.is_settled:
                return

    def relax(self, setting: np.ndarray) -> None:
        """Fit again from the equilibria next to a fit with a free policy. The better fit is kept."""
        if self.tracker.problem.layout.horizon and not self._temperature:
            fits = relaxed_fits(self.tracker, self.data, setting)
            self._challenge([self._try(setting, 0, policy) for setting, policy in fits])

    def smooth(self) -> None:
        """Fit again through smoothed equilibria, which have no flat stretches. The better fit is kept."""
        heats = [heat for share in _TEMPERATURES if (heat := share * self.tracker.unit) > self._temperature]
        last = self.best
        for heat in heats:
            if (fitted := self._try(last.found.setting, heat, last.found.solution.policy)) is None:
                return
            last = self._descend(fitted, self.plain, keeps=False)
        if heats:
            self._challenge([self._try(last.found.setting, self._temperature, None)])

    def hop(self, root: np.ndarray, random: np.random.Generator) -> None:
        """Try settings around the best, and fit from the best of those. `root` factors their covariance."""
        levers, centre = self.tracker.levers, self.best.found.setting
        steps = random.normal(size=(_HOPS, root.shape[1])) @ root.T * np.geomspace(0.3, 6, _HOPS)[:, None]
        settings = levers.inside(centre + steps)
        self._challenge(self._try(setting, self._temperature, None) for setting in settings)

    def twin(self, spreads: np.ndarray) -> np.ndarray | None:
        """A setting that fits as well as the best but is more than `spreads` from it, if one is found."""
        levers, best = self.tracker.levers, self.best
        centre, limit = best.found.setting, best.misfit(best.whiten) + _AS_GOOD
        for step in np.kron(np.array(_TWIN_STEPS)[:, None], np.diag(levers.scales)):
            if start := self._try(levers.inside(centre + step), self._temperature, None):
                other = self._descend(start, best.whiten, keeps=False)
                if other.misfit(best.whiten) < limit and (abs(other.found.setting - centre) > spreads).any():
                    return other.found.setting
        return None

    def _challenge(self, starts: Iterable[Fitted | None]) -> None:
        """Fit from the best of some starts, and take that fit if it is clearly better."""
        if (start := min(filter(None, starts), key=lambda each: each.misfit(self.plain), default=None)) is None:
            return
        kept, rival = self.best, self._descend(start, self.plain, keeps=False)
        if rival.misfit(self.plain) < 0.9 * kept.misfit(self.plain):
            self.best = rival
            self.reweight()

    def _try(self, setting: np.ndarray, temperature: float, start: Any) -> Fitted | None:
        spend(self.budget, self.best.misfit(self.plain))
        found = self.tracker.at(setting, temperature, start)
        return found and Fitted(self.tracker, self.data, found)

    def _descend(self, start: Fitted, weigh: Callable[..., np.ndarray], *, keeps: bool = True) -> Fitted:
        levers, origin, scales = self.tracker.levers, start.found.setting, self.tracker.levers.scales
        best = latest = start

        # The optimiser's first radius is the size of its start, so a setting is put in as 1 + step / scale.
        def residuals(place: np.ndarray) -> np.ndarray:
            nonlocal best, latest
            if (place != 1).any():
                setting = levers.inside(origin + (place - 1) * scales / 4)
                fitted = self._try(setting, start.found.solution.temperature, best.found.solution.policy)
                if fitted is None:
                    return np.full(np.count_nonzero(~np.isnan(self.data.shares)), math.inf)
                latest, best = fitted, fitted if fitted.misfit(weigh) < best.misfit(weigh) else best
                self.best = best if keeps else self.best
            return weigh(latest.deviations)[:, 0]

        def slopes(_: np.ndarray) -> np.ndarray:
            return weigh(latest.slopes) * scales / 4

        optimize.least_squares(
            residuals,
            np.ones_like(origin),
            slopes,
            bounds=tuple(1 + 4 * (end - origin) / scales for end in (levers.low, levers.high)),
            ftol=1e-3 if weigh is self.plain else 1e-5,
            xtol=1e-3 if weigh is self.plain else 1e-5,
            gtol=1e-10,
            max_nfev=_MOST_TRIALS + 5 * len(origin),
        )
        return best
