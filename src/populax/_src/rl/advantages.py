"""From rewards to what a learner is told of them. Time is the first axis."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

# The weight of the newest batch in the running unit of reward.
_ADAPTATION = 0.05


def discounted_sums(terms: Array, discount: Any) -> Array:
    """At each time t, the sum over k of discount^k terms[t + k]."""

    def add(later: Array, term: Array) -> tuple[Array, Array]:
        total = (term + discount * later).astype(terms.dtype)
        return total, total

    return jax.lax.scan(add, jnp.zeros(terms.shape[1:], terms.dtype), terms, reverse=True)[1]


def advantages(rewards: Array, values: Array, discount: Any, trace_decay: Any) -> Array:
    """Generalised advantage estimates (Schulman et al., arXiv 1506.02438).

    Args:
        rewards: (T, ...), where rewards[t] follows the action at t.
        values: (T + 1, ...). The last is 0 where the episode ended, and the critic's estimate where it was cut.
        trace_decay: lambda, from 0 (trust the critic after one step) to 1 (trust only the rewards).
    """
    surprises = rewards + discount * values[1:] - values[:-1]
    return discounted_sums(surprises.astype(values.dtype), discount * trace_decay)


def standardised(numbers: Array) -> Array:
    """With mean 0 and deviation 1; all 0 if they are equal."""
    centred = numbers - numbers.mean()
    return centred / _positive(jnp.sqrt(jnp.mean(centred**2)))


class RewardUnit(NamedTuple):
    """A running origin and unit of reward, in which values are of order 1 whatever the model's own are.

    Where all episodes have one length, neither changes the best policy, even if the origin varies in time.
    """

    origin: Any
    """Shape (T,) for an origin at each time, or (1,) for one in all."""
    size: Any
    batches: Any

    def updated(self, rewards: Array, horizon: Any) -> "RewardUnit":
        """After a batch (T, episodes) from a problem whose values add up about `horizon` rewards."""
        weight = jnp.maximum(1 / (self.batches + 1), _ADAPTATION)
        origin = rewards.reshape(len(self.origin), -1).mean(axis=1)
        size = jnp.sqrt(horizon * jnp.mean((rewards - origin[:, None]) ** 2))
        return RewardUnit(origin, self.size + weight * (size - self.size), self.batches + 1)

    def measure(self, rewards: Array, t: Array | None = None) -> Array:
        """A batch (T, episodes) of rewards in this unit, as float32; or single ones, earned at times `t`."""
        origin = self.origin[:, None] if t is None else self.origin[t % len(self.origin)]
        return ((rewards - origin) / _positive(self.size)).astype(jnp.float32)


def _positive(size: Array) -> Array:
    return jnp.where(size > 0, size, 1)
