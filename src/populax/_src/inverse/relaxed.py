"""A fit in which the policy is free, and only pays for its exploitability.

Where agents switch all at once, the equilibrium jumps as a parameter moves, and gradients through it cannot
cross. This fit has no jumps. It ends near the equilibrium that explains the data, even among several.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import optimize

from populax._src.engine.compiler import compiled
from populax._src.engine.flat import Flat
from populax._src.engine.policies import normalise
from populax._src.engine.problem import from_engine
from populax._src.engine.scoring import score
from populax._src.inverse.data import Data
from populax._src.inverse.fluctuations import plain_weights
from populax._src.inverse.tracker import Tracker
from populax._src.inverse.wiring import Wiring

# The price of a unit of exploitability, in chi-square for each agent: while the data lead, and then to settle.
_LOW_PRICE, _PRICE, _HIGH_PRICES = 0.01, 0.1, (1.0, 5.0, 25.0)
_MOST_STEPS, _LEAST_WEIGHT = 150, 1e-14


def relaxed_fits(tracker: Tracker, data: Data, setting: np.ndarray) -> list[tuple[np.ndarray, Any]]:
    """Settings and policies that fit the data, and are near an equilibrium. The game has a horizon.

    A free policy also fits the data's noise. So the later fits hold it at its likeliest actions.
    """
    levers, layout, size = tracker.levers, tracker.problem.layout, len(setting)
    shapes = [(tracker.problem.world.steps, *shape) for shape in Flat(tracker.problem.world).shapes]
    ends, agents = np.cumsum([size, *map(np.prod, shapes)]), np.nanmean(data.samples)
    fixed = tracker.wiring, data.reading, np.nan_to_num(data.shares), plain_weights(data) / np.sqrt(agents)

    def unpack(point: np.ndarray) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        own, *tables = np.split(point, ends[:-1])
        return levers.inside(own * levers.scales), tuple(map(np.reshape, tables, shapes))

    point = np.append(setting / levers.scales, np.full(ends[-1] - size, 0.5))
    program = compiled(_loss, *unpack(point), np.float64(0), *fixed)

    def loss(price: float, point: np.ndarray) -> tuple[float, np.ndarray]:
        (value, _), (own, tables) = jax.device_get(program(*unpack(point), np.float64(price), *fixed))
        gradient = np.concatenate([own * levers.scales, *map(np.ravel, tables)])
        return (value, gradient) if np.isfinite(value + gradient.sum()) else (1e3, np.zeros_like(point))

    def descend(point: np.ndarray, price: float, *weights: Any) -> np.ndarray:
        pairs = zip((levers.low, levers.high), weights, strict=True)
        limits = (
            np.append(end / levers.scales, np.broadcast_to(weight, ends[-1] - size)) for end, weight in pairs
        )
        options: Any = {"maxiter": _MOST_STEPS, "ftol": 1e-4 / agents}
        priced, bounds = functools.partial(loss, price / tracker.unit), optimize.Bounds(*limits)
        return optimize.minimize(priced, point, method="L-BFGS-B", jac=True, bounds=bounds, options=options).x

    def policy_at(point: np.ndarray) -> Any:
        return jax.device_get(program(*unpack(point), np.float64(0), *fixed)[0][1])

    free = descend(descend(point, _LOW_PRICE, _LEAST_WEIGHT, 1), _PRICE, _LEAST_WEIGHT, 1)
    likeliest = [(table == table.max(axis=-2, keepdims=True)).ravel() for table in policy_at(free)]
    pure = np.concatenate(likeliest).astype(float)
    edge = fitting = descend(np.append(free[:size], pure), 0, pure, pure)
    for price in _HIGH_PRICES:  # To where that policy only just becomes an equilibrium.
        edge = descend(edge, price, pure, pure)
    points = (free, edge, edge + 0.1 * (edge - fitting))
    return [(unpack(point)[0], from_engine(layout, policy_at(point))) for point in points]


def _loss(setting: Array, weights: Any, price: Array, wiring: Wiring, *observed: Array) -> Any:
    reading, shares, precision = observed

    def total(setting: Array, weights: Any) -> tuple[Array, Any]:
        flat = Flat(wiring(setting))
        policy = flat.split_table(normalise(jnp.where(flat.masks, flat.table(weights), 0)))
        crowd, _, exploitability = score(flat.world, policy)
        laws = flat.vector([crowd.whole(index) for index in range(len(policy))])[: len(shares)]
        return (((laws @ reading.T - shares) * precision) ** 2).sum() + price * exploitability, policy

    return jax.value_and_grad(total, argnums=(0, 1), has_aux=True)(setting, weights)
