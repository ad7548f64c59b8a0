"""What a grid says about the models between its points.

Within a cell, a smooth function exceeds its largest corner by at most the sum, over the axes, of h^2 / 8 times
its downward curvature. Second differences estimate that curvature, and twice the bound is allowed for. So a
cell is ruled out, or certified, with its corners. A list is the case with no axes.
"""

import math
from typing import Any

import numpy as np

from populax._src.model.model_class import ModelClass, ParameterGrid

# A finer grid has about this many points in all, within these limits for each axis.
_USUAL_POINTS, _USUAL_ENTRIES, _SHORTEST_AXIS, _LONGEST_AXIS = 2**10, 2**26, 9, 65
# The region should be this many points wide when it is certified, since its outer cells count in full.
_WIDTH_WANTED = 6
_NARROWEST = 4


class Region:
    """The points of a class, laid out with the values of each range in rising order."""

    def __init__(self, models: ModelClass) -> None:
        self.models, self._members = models, np.arange(len(models))
        self._ranges: dict[int, np.ndarray] = {}
        if isinstance(models, ParameterGrid):
            self._members = self._members.reshape(models.shape)
            for axis, (name, values) in enumerate(models.axes.items()):
                if name in models.ranged:
                    self._members = self._members.take(np.argsort(values), axis)
                    self._ranges[axis] = np.sort(np.array(values, float))
        self._places = np.argsort(self._members.ravel())
        self.has_ranges = bool(self._ranges)

    def _as_members(self, laid_out: np.ndarray) -> np.ndarray:
        return laid_out.ravel()[self._places]

    def around(self, is_inside: np.ndarray) -> np.ndarray:
        """The corners of the cells that touch some points."""
        laid_out = is_inside[self._members]
        for axis in self._ranges:
            laid_out = _largest_nearby(laid_out, axis)
        return self._as_members(laid_out)

    def ceiling(self, values: np.ndarray) -> np.ndarray:
        """Values raised so far that a function is, in each cell, below one of its corners' ceilings."""
        laid_out, rise = values[self._members], 0.0
        for axis, places in self._ranges.items():
            if len(places) < 3:
                return np.full(len(values), np.inf)
            steps = np.diff(places)
            with np.errstate(invalid="ignore"):  # A score may be minus infinity, and a gap unknown.
                bend = -2 * np.diff(np.diff(np.moveaxis(laid_out, axis, -1)) / steps) / (steps[1:] + steps[:-1])
            bend = np.pad(
                np.where(np.isfinite(bend), bend.clip(min=0), 0), [(0, 0)] * (bend.ndim - 1) + [(1, 1)]
            )
            longest = np.maximum(np.append(steps, 0), np.append(0, steps))
            rise = rise + np.moveaxis(_largest_nearby(bend, -1) * longest**2 / 4, -1, axis)
        return self._as_members(laid_out + rise)

    def finer(self, is_alive: np.ndarray, excess: float, entries: int) -> dict[str, Any] | None:
        """The axes of a finer grid over the living cells, if this one is too coarse to certify what is left.

        The certificate is `excess` times too large, and so the region must become about as much narrower.
        """
        alive, corners = is_alive[self._members], self.around(is_alive)[self._members]
        points = min(_USUAL_POINTS, _USUAL_ENTRIES / entries)
        usual = int(np.clip(points ** (1 / len(self._ranges)), _SHORTEST_AXIS, _LONGEST_AXIS))
        axes: dict[str, Any] = {}
        is_worth = False
        for axis, (name, values) in enumerate((self.models.axes or {}).items()):
            kept = np.flatnonzero(np.moveaxis(corners, axis, 0).reshape(len(values), -1).any(axis=1))
            if axis not in self._ranges:
                axes[name] = [values[place] for place in kept]
                continue
            width, span = alive.sum(axis).max(), kept[-1] - kept[0] + 1
            low, high = self._ranges[axis][kept[[0, -1]]]
            is_lost_in_rounding = high - low < 1e-9 * max(abs(low), abs(high))
            count = span if is_lost_in_rounding else max(usual, 2 * span - 1 if width <= _NARROWEST else span)
            is_coarse = width <= max(_NARROWEST, len(values) / 2) and width < _WIDTH_WANTED * excess
            is_worth |= is_coarse and count >= 1.4 * span
            axes[name] = np.linspace(low, high, count)
        return axes if is_worth else None

    def overshoots(self, scores: np.ndarray, leader: int, least: float) -> list[tuple[str, float]]:
        """Where the leader is at an end of a range, and a parabola puts a score `least` higher beyond it.

        Each is the name of that parameter, with its value one step further.
        """
        found, place = [], np.unravel_index(self._places[leader], self._members.shape)
        for axis, places in self._ranges.items():
            if len(places) < 3 or 0 < place[axis] < len(places) - 1:
                continue
            ends = [0, 1, 2] if place[axis] == 0 else [-1, -2, -3]
            line = scores[self._members[(*place[:axis], ends, *place[axis + 1 :])]]
            if np.isfinite(line).all():
                step = places[ends[0]] - places[ends[1]]
                bend, slope, _ = np.polyfit((places[ends] - places[ends[0]]) / step, line - line[0], 2)
                if slope > 0 and (slope**2 / (-4 * bend) if bend < 0 else math.inf) > least:
                    found.append((list(self.models.axes or ())[axis], places[ends[0]] + step))
        return found


def _largest_nearby(values: np.ndarray, axis: int) -> np.ndarray:
    places = np.arange(values.shape[axis])
    return np.max([values.take(places + shift, axis, mode="clip") for shift in (-1, 0, 1)], axis=0)
