"""One agent's values, when it keeps to a policy and when it does its best, beside a chain of other agents.

The agent sees its own state and the chain's. Nothing here depends on what the chain's states stand for.
"""

import itertools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.compiler import call
from populax._src.engine.values import maximum

_SWEEP_ENTRIES = 2**26
# Sweeps end when the change in the values is the same everywhere, to this share of the largest.
_EVEN = 1e-13


class Stage(NamedTuple):
    """One step, for the agent in each of S states, with the others in each of G situations.

    A situation is one of their M states, such as a count vector; or if actions matter, a state and actions.

    Attributes:
        parents: each situation's state, (G,).
        weights: its chance given that state, (S, G).
        choices: the agent's, if it keeps to the policy, (S, G, A).
        allowed: (S, 1, A), or None if all actions are.
        rewards: (S, G, A).
        own: the law of the agent's next state, (S, G, A, S).
        others: the law of the others' next state, (S, G, A, M); or (S, G, 1, M) if actions do not matter.
    """

    parents: Array
    weights: Array
    choices: Array
    allowed: Array | None
    rewards: Array
    own: Array
    others: Array


def back_up(stage: Stage, discount: Any, ahead: Array) -> Array:
    """The values, (2, S, M), of keeping to the policy and of the best response, from those one step later."""
    by_own_state = jnp.einsum("xgam,vym->vxgay", stage.others, ahead, precision="highest")
    q = stage.rewards + discount * (stage.own * by_own_state).sum(axis=-1)

    def given_counts(table: Array) -> Array:
        weighted = jnp.moveaxis(stage.weights[..., None] * table, 1, 0)
        return jnp.moveaxis(jax.ops.segment_sum(weighted, stage.parents, ahead.shape[-1]), 0, -1)

    allowed = None if stage.allowed is None else stage.allowed.mT
    return jnp.stack([given_counts(stage.choices * q[0]).sum(axis=1), maximum(given_counts(q[1]), allowed)])


def stationary_values(stage: Stage, discount: float) -> np.ndarray:
    """The fixed point of `back_up`, to rounding.

    It lies between the values plus discount / (1 - discount) times their least and greatest last change
    (MacQueen's bounds). Those close as fast as the chain mixes, however near 1 the discount is.
    """
    values = np.zeros((2, len(stage.weights), stage.others.shape[-1]))
    sweeps = max(min(_SWEEP_ENTRIES // stage.others.size, 64), 1)
    for done in itertools.count(sweeps, sweeps):
        values, change = jax.device_get(call(_sweep, stage, np.float64(discount), values, np.int64(sweeps)))
        if np.ptp(change, axis=(1, 2)).max() <= _EVEN * np.abs(values).max() or discount**done < _EVEN**2:
            break
    return values + discount / (1 - discount) * change.mean(axis=(1, 2), keepdims=True)


def _sweep(stage: Stage, discount: Array, values: Array, sweeps: Array) -> tuple[Array, Array]:
    values, before = jax.lax.fori_loop(
        0, sweeps, lambda _, pair: (back_up(stage, discount, pair[0]), pair[0]), (values, values)
    )
    return values, values - before
