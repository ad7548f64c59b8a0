"""Bench-MFG's kinetic congestion."""

from typing import Any

import jax.numpy as jnp

import populax as px
from populax._src.games.common import COMPASS_ACTIONS, COMPASS_MOVES, StartsAnywhere


class KineticCongestion(StartsAnywhere):
    """Reach the far corner of a square, through cells that get harder to enter as they fill.

    From Bench-MFG 0.1.3, with its parameters, but with probabilities that are not rounded to hundredths.
    A move succeeds with probability 1 - (the mass in the cell) / `capacity`, or not at all.
    """

    size: int = 5
    capacity: float = 0.18
    move_cost: float = 0.1
    horizon: int | None = None
    discount: float = 0.9

    actions = COMPASS_ACTIONS

    @property
    def states(self) -> px.Grid:
        return px.Grid(self.size, self.size, names=("row", "column"), edge="clip")

    def transition(self, t: Any, state: Any, action: Any, field: px.Field) -> px.Outcomes:
        target = self.states.index(
            jnp.array(self.states.coordinates(state)) + jnp.asarray(COMPASS_MOVES)[action]
        )
        blocked = jnp.minimum(1, field.states[target] / self.capacity)
        return px.Outcomes([target, state], [1 - blocked, blocked])

    def reward(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        return -1.0 * (state != self.size**2 - 1) - self.move_cost * (action != self.actions.index("stay"))
