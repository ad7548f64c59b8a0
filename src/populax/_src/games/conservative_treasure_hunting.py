"""Conservative treasure hunting, as MFGLib 0.3.0 computes it."""

from typing import Any

import jax.numpy as jnp
import numpy as np

import populax as px
from populax._src.games.common import StartsAnywhere


class ConservativeTreasureHunting(StartsAnywhere):
    """Dig at one site; digging pays, and moves succeed, only if all dig together.

    From Guo, Hu and Zhang (arXiv 2206.09608). Everybody's staying at any one site is an equilibrium.
    `treasure` is a number, or one for each site. `confusion` scales how much disunity randomises a move:
    a number, or one for each step after the first.
    """

    size: int = 3
    horizon: int = 6
    treasure: np.ndarray = np.array(1.0)
    confusion: np.ndarray = np.array(1.0)

    @property
    def states(self) -> int:
        return self.size

    @property
    def actions(self) -> int:
        return self.size

    def disunity(self, state: Any, field: px.Field) -> Any:
        """The squared distance of the joint law from everybody's being at `state` and staying."""
        return (field.joint**2).sum() - 2 * field.joint[state, state] + 1

    def transition(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        confusion = self.confusion[t - 1] if self.confusion.ndim else self.confusion
        blur = jnp.where(t == 0, 0.0, confusion * self.disunity(state, field))
        return ((jnp.arange(self.size) == action) + blur) / (1 + self.size * blur)

    def reward(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        treasure = self.treasure[state] if self.treasure.ndim else self.treasure
        return jnp.where((t > 0) & (action == state), treasure * (1 - self.disunity(state, field) / 2), 0.0)
