"""How the shares of finitely many agents stray from the mean field, and weights that allow for it.

The agents play the equilibrium's policy independently. To first order their law strays by x, with
x' = F x + noise: an excess of the ill today is still there tomorrow, and infects others. A Kalman filter
turns deviations that are correlated in this way into independent ones of variance 1.
"""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.compiler import call
from populax._src.engine.flat import Flat
from populax._src.engine.world import World
from populax._src.inverse.conditions import frozen_at
from populax._src.inverse.data import Data
from populax._src.inverse.linearised import Linearised

# A variance in squared counts that each observation gets, so that none is certain, not even an empty state's.
_BLUR = 0.25
# A stationary game's shares have strayed for 2 to this power steps.
_DOUBLINGS = 14


@dataclasses.dataclass(frozen=True)
class Whitener:
    """A Kalman filter: for each time its observed series, their scaling and their gain, and the step's F.

    Attributes:
        freedom: the number of independent observations. Shares that must sum to 1 count one less.
    """

    reading: np.ndarray
    steps: list[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]
    freedom: float

    def __call__(self, deviations: np.ndarray) -> np.ndarray:
        """From (times, M, K) to (observations, K)."""
        strayed, rows = np.zeros((self.reading.shape[1], deviations.shape[-1])), []
        for deviation, (seen, scaling, gain, carry) in zip(deviations, self.steps, strict=True):
            rows.append(scaling @ (deviation[seen] - self.reading[seen] @ strayed))
            strayed = carry @ (strayed + gain @ rows[-1])
        return np.concatenate(rows)


def plain_weights(data: Data) -> np.ndarray:
    """One over each share's own spread, which needs no model; 0 where it is missing."""
    return np.nan_to_num(data.samples / np.sqrt(data.shares * data.samples + 1))


def whitener(data: Data, near: Linearised, classes: np.ndarray) -> Whitener:
    """The filter at an equilibrium. `classes` numbers the class of each flat state."""
    laws = np.asarray(near.found.laws)
    carries, noises = jax.device_get(call(_linear_noise, near.world, near.point.policy, laws, data.agents))
    spread = _multinomial(laws[0], classes) / data.agents
    if near.world.horizon is None:
        spread = _settled(spread, carries[0], noises[0])
    steps, freedom = [], 0.0
    for t, (shares, samples) in enumerate(zip(data.shares, data.samples, strict=True)):
        seen, now = np.flatnonzero(~np.isnan(shares)), min(t, len(carries) - 1)
        reading, blur = data.reading[seen], _BLUR / samples[seen] ** 2
        # A count of only some of the agents adds the error of drawing them.
        drawing = (1 / samples[seen] - 1 / data.members[seen]).clip(min=0)
        variance = _multinomial(reading @ laws[min(t, len(laws) - 1)], data.groups[seen]) * drawing
        scaling = _inverse_root(variance + reading @ spread @ reading.T, blur)
        gain = spread @ reading.T @ scaling.T
        steps.append((seen, scaling, gain, carries[now]))
        freedom += len(seen) - float((scaling**2 * blur).sum())
        spread = carries[now] @ (spread - gain @ gain.T) @ carries[now].T + noises[now]
    return Whitener(data.reading, steps, freedom)


def _inverse_root(variance: np.ndarray, blur: np.ndarray) -> np.ndarray:
    """A W with W (variance + diag(blur)) W' = 1. Rounding may have left the variance a little negative."""
    sizes, directions = np.linalg.eigh(variance / np.sqrt(np.outer(blur, blur)))
    return directions.T / np.sqrt(np.outer(1 + sizes.clip(min=0), blur))


def _multinomial(law: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The covariance of one agent's state, in each group."""
    return np.diag(law) - np.outer(law, law) * (groups == groups[:, None])


def _settled(spread: np.ndarray, carry: np.ndarray, noise: np.ndarray) -> np.ndarray:
    for _ in range(_DOUBLINGS):
        if np.abs(carry).max() > 1e3:  # At a fixed policy the law is unstable, and strays without limit.
            break
        noise, carry = noise + carry @ noise @ carry.T, carry @ carry
    return carry @ spread @ carry.T + noise


def _linear_noise(world: World, policy: Array, laws: Array, agents: Array) -> tuple[Array, Array]:
    """Each step's F, and the covariance that drawing the actions and the moves adds: both (T, N, N)."""
    flat = Flat(world)

    def step(now: Any) -> tuple[Array, Array]:
        t, choice, law = now

        def later(joint: Array) -> Array:
            return frozen_at(flat, t, joint, joint.sum(axis=0)).push(joint)

        joint, actions = law * choice, jnp.eye(flat.actions)[:, :, None] * jnp.ones(flat.size)
        slopes, weights = jax.jacrev(later)(joint), joint / agents
        carry = (slopes * choice).sum(axis=1)
        choosing = (slopes - carry[:, None]).reshape(flat.size, -1)
        kernel = jax.vmap(frozen_at(flat, t, joint, law).chain)(actions).reshape(-1, flat.size).T
        moving = jnp.diag(kernel @ weights.ravel()) - (kernel * weights.ravel()) @ kernel.T
        return carry, moving + (choosing * weights.ravel()) @ choosing.T

    return jax.lax.map(step, (jnp.arange(len(policy)), policy, laws[: len(policy)]))
