"""The movement that Bench-MFG's games on a chain share."""

from typing import Any

import jax.numpy as jnp

import populax as px
from populax._src.games.common import StartsAnywhere


class Chain(StartsAnywhere):
    """A stationary walk on a line. After its move the agent slips, left or right, with probability `slip`."""

    size: int = 7
    slip: float = 0.05
    horizon: int | None = None
    discount: float = 0.9

    actions = ("left", "stay", "right")

    @property
    def states(self) -> int:
        return self.size

    def transition(self, t: Any, state: Any, action: Any, field: px.Field) -> px.Outcomes:
        places = jnp.clip(state + action - 1 + jnp.arange(-1, 2), 0, self.size - 1)
        return px.Outcomes(places, [self.slip / 2, 1 - self.slip, self.slip / 2])
