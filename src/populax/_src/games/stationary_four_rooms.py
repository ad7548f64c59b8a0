"""Bench-MFG's four rooms."""

from typing import Any

import jax.numpy as jnp
import numpy as np

import populax as px
from populax._src.games.common import COMPASS_ACTIONS, COMPASS_MOVES


class StationaryFourRooms(px.Game):
    """Keep away from the crowd in four connected rooms, for ever.

    From Bench-MFG 0.1.3, with its parameters, except that nobody starts inside a wall. The agent's move and
    a random one are added; if the sum ends in a wall or outside, the agent stays.
    """

    room_size: int = 5
    aversion: float = 1.0
    log_epsilon: float = 1e-12
    horizon: int | None = None
    discount: float = 0.9

    actions = COMPASS_ACTIONS

    @property
    def states(self) -> px.Grid:
        return px.Grid(2 * self.room_size + 1, 2 * self.room_size + 1, names=("row", "column"))

    @property
    def free_cells(self) -> np.ndarray:
        places = np.array(self.states.coordinates(np.arange(self.states.size)))
        in_wall, at_door = places == self.room_size, places % (self.room_size + 1) == self.room_size // 2
        return ~in_wall.any(axis=0) | at_door.any(axis=0)

    @property
    def initial(self) -> np.ndarray:
        return self.free_cells / self.free_cells.sum()

    def allowed(self, t: Any, state: Any, action: Any) -> Any:
        return jnp.asarray(self.free_cells)[state]

    def transition(self, t: Any, state: Any, action: Any, field: px.Field) -> px.Outcomes:
        cells = jnp.array(self.states.coordinates(state)) + jnp.asarray(COMPASS_MOVES)[action] + COMPASS_MOVES
        targets = self.states.index(cells.T)
        is_free = jnp.asarray(np.append(self.free_cells, False))[targets]
        return px.Outcomes(
            jnp.where(is_free, targets, state), np.full(len(COMPASS_MOVES), 1 / len(COMPASS_MOVES))
        )

    def reward(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        return -self.aversion * jnp.log(jnp.maximum(field.states[state], self.log_epsilon))
