"""The random linear game, as MFGLib 0.3.0 computes it."""

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np

import populax as px
from populax._src.games.common import StartsAnywhere, torch_words


@functools.lru_cache(maxsize=4)
def draw_tables(size: int, seed: int) -> tuple[np.ndarray, ...]:
    """The rewards' slopes and offsets, then the logits', uniform on [-10, 10].

    They are MFGLib's float32 draw for that seed, rounded to 7 decimals.
    """
    shares = (torch_words(seed, 2 * size**2 + 2 * size**3) % 2**24).astype(np.float32) / np.float32(2**24)
    numbers = (20 * shares - 10).astype(np.float64).round(7)
    rewards, logits = np.split(numbers, [2 * size**2])
    return (*rewards.reshape(2, size, size), *logits.reshape(2, size, size, size))


class RandomLinear(StartsAnywhere):
    """Rewards and transition logits are random linear functions of the joint law.

    MFGLib's own game, with as many actions as states, and coefficients uniform on [-`scale`, `scale`].
    """

    size: int = 5
    horizon: int = 4
    scale: float = 10.0
    seed: int = 0

    @property
    def states(self) -> int:
        return self.size

    @property
    def actions(self) -> int:
        return self.size

    def transition(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        _, _, slopes, offsets = draw_tables(self.size, self.seed)
        logits = (self.scale / 10 * (slopes @ field.joint + offsets))[:, state, action]
        weights = jnp.exp(logits - logits.max())
        return weights / weights.sum()

    def reward(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        slopes, offsets, _, _ = draw_tables(self.size, self.seed)
        return (self.scale / 10 * (slopes @ field.joint + offsets))[state, action]
