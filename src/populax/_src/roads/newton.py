"""How much traffic to send along each detour: Newton's method in a box, by conjugate gradients."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from populax._src.roads.costs import Costs

# New routes soon change the problem, so it is solved only until its excess cost is this share of the first.
_NEWTON_STEPS, _NEWTON_SHARE = 3, 1e-2
_GRADIENT_STEPS, _GRADIENT_SHARE = 300, 4e-2
# With more detours than this for each link, most are sums of others, and few steps are spent on them all.
_DETOURS_PER_LINK, _EARLY_STEPS, _LATE_STEPS = 3, 60, 10
_FINE_STEPS, _FINE_SHARE = 1000, 1e-2
_HALVINGS = 60


class _Model(NamedTuple):
    """For each detour: the objective's slope, the inverse of its curvature, and the bounds of a step."""

    gradient: np.ndarray
    scale: np.ndarray
    low: np.ndarray
    high: np.ndarray


def best_shifts(
    costs: Costs, flows: np.ndarray, detours: csr_array, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """Shifts from `low` to `high` that nearly minimise Beckmann's objective at `flows + shifts @ detours`."""
    shifts, excesses = np.zeros(len(low)), []
    to_links = detours.T.tocsr()
    touched = abs(to_links).T
    for _ in range(_NEWTON_STEPS):
        slopes, gradient = costs.slopes(flows), detours @ costs.at(flows)
        below, above = low - shifts, high - shifts
        excesses.append(-np.minimum(gradient * below, gradient * above).sum())
        if excesses[-1] <= _NEWTON_SHARE * excesses[0]:
            break
        # Where costs are flat, a unit step goes across the box and no further.
        bend = np.maximum((touched @ slopes) * (high - low), np.abs(gradient))
        scale = np.divide(high - low, bend, out=np.zeros_like(bend), where=bend > 0)
        step = _newton_step(detours, to_links, slopes, _Model(gradient, scale, below, above))
        change = to_links @ step
        length = _step_length(costs, flows, change, gradient @ step)
        shifts, flows = np.clip(shifts + length * step, low, high), flows + length * change
    return shifts


def _newton_step(detours: csr_array, to_links: csr_array, slopes: np.ndarray, model: _Model) -> np.ndarray:
    """Lower the quadratic model. Among very many detours, the widest do the fine work for all."""
    size, enough = detours.shape[0], _DETOURS_PER_LINK * len(slopes)
    if size <= enough:
        return _minimise(detours, to_links, slopes, model, _GRADIENT_STEPS)
    free = np.flatnonzero((model.low < 0) & (model.high > 0))
    if 2 * len(free) < size:  # The routes are still changing, so fine work would be wasted.
        return _minimise(detours, to_links, slopes, model, _EARLY_STEPS)
    widest = np.sort(free[np.argsort(np.maximum(model.low, -model.high)[free])[:enough]])
    few, step = detours[widest], np.zeros(size)
    fine = widest, few, few.T.tocsr(), (_FINE_STEPS, _FINE_SHARE)
    for chosen, rows, columns, effort in (fine, (slice(None), detours, to_links, (_LATE_STEPS,)), fine):
        gradient, scale, low, high = (each[chosen] for each in model)
        gradient = gradient + rows @ (slopes * (to_links @ step))
        rest = _Model(gradient, scale, low - step[chosen], high - step[chosen])
        step[chosen] += _minimise(rows, columns, slopes, rest, *effort)
    return step


def _minimise(
    detours: csr_array,
    to_links: csr_array,
    slopes: np.ndarray,
    model: _Model,
    most_steps: int,
    share: float = _GRADIENT_SHARE,
) -> np.ndarray:
    """Lower the quadratic model within the box. Polak and Ribiere's directions survive a clipping."""
    gradient, scale, low, high = model
    first_size, last_size = None, np.inf
    step = direction = last_descent = np.zeros(len(low))
    for _ in range(most_steps):
        can_fall, can_rise = step > low, step < high
        descent = -scale * gradient * np.where(gradient > 0, can_fall, can_rise)
        size = -(descent @ gradient)
        first_size = first_size or size
        if size <= share**2 * first_size:
            break
        direction = descent + max(0.0, (size + last_descent @ gradient) / last_size) * direction
        direction *= np.where(direction < 0, can_fall, can_rise)
        if (slope := gradient @ direction) >= 0:
            direction, slope = descent, -size
        last_descent, last_size = descent, size
        change = to_links @ direction
        length = -slope / max(change @ (slopes * change), -1e-6 * slope)
        wanted, change = step + length * direction, length * change
        reached = np.clip(wanted, low, high)
        if (reached != wanted).any():
            move = reached - step
            slope, change = gradient @ move, to_links @ move
            if slope >= 0:
                last_size = np.inf  # Start again from the gradient, which descends however it is clipped.
                continue
            # A bound that is reached stays reached, unless going so far is worse than not moving.
            if (bend := change @ (slopes * change)) > -2 * slope:
                reached, change = step - slope / bend * move, -slope / bend * change
        step, gradient = reached, gradient + detours @ (slopes * change)
    return step


def _step_length(costs: Costs, flows: np.ndarray, change: np.ndarray, slope: float) -> float:
    """A length up to 1 near the objective's least. It uses slopes, as values soon differ only by rounding."""
    prices, short, long, length = costs.at(flows), 0.0, 1.0, 1.0
    for _ in range(_HALVINGS):
        here = slope + change @ (costs.at(flows + length * change) - prices)
        if abs(here) <= -0.2 * slope or (length == 1 and here <= 0):
            return length
        short, long = (length, long) if here < 0 else (short, length)
        length = (short + long) / 2
    return short
