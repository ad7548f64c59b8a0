"""How a situation is put to a network, and how its outputs are read. Neither knows the number of agents."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.policies import softmax

_MOST_WAVES = 16


def clock(horizon: int | None) -> np.ndarray:
    """The inputs for each time, (T + 1, K): cosines, which span all functions of a short horizon's times.

    With no horizon there is one time, and no input.
    """
    if horizon is None:
        return np.zeros((1, 0))
    waves = np.arange(1, min(horizon, _MOST_WAVES + 1))
    return np.cos(np.pi * np.outer(np.arange(horizon + 1) + 0.5, waves) / horizon) / np.sqrt(waves)


def observe(time: Array, law: Array) -> Array:
    """A network's inputs, from a row of the `clock` and the distribution over states.

    The root keeps them of order 1, whether the agents are spread over all states or crowd in one.
    """
    return jnp.concatenate([time, 2 * (jnp.sqrt(len(law) * law) - 1)])


def prescribe(logits: Array, allowed: Any, states: int) -> Array:
    """The prescription, (A, S), for A S real numbers: in each state, their softmax over the allowed actions."""
    return softmax(allowed, logits.reshape(-1, states).astype(float))
