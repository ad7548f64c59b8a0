"""Building evacuation, as MFGLib 0.3.0 computes it."""

from typing import Any

import jax.numpy as jnp

import populax as px
from populax._src.games.common import StartsAnywhere


class BuildingEvacuation(StartsAnywhere):
    """Get down to the ground floor of a building, avoiding the crowd.

    After Perolat et al. (arXiv 2103.00623). As in MFGLib, the stairs down are in the first corner of
    every floor and land on that corner, so nobody has to cross a floor between two flights. The stairs up
    are in the opposite corner. Away from them, both stair actions stay in place.
    """

    floors: int = 5
    rows: int = 10
    columns: int = 10
    horizon: int = 4
    aversion: float = 1.0
    safety_reward: float = 10.0
    log_epsilon: float = 1e-20

    actions = ("south", "north", "west", "east", "downstairs", "upstairs")

    @property
    def states(self) -> px.Grid:
        return px.Grid(self.floors, self.rows, self.columns, names=("floor", "row", "column"))

    def transition(self, t: Any, state: Any, action: Any, field: px.Field) -> px.Outcomes:
        floor, row, column = self.states.coordinates(state)
        descends = (action == 4) & (row == 0) & (column == 0)
        climbs = (action == 5) & (row == self.rows - 1) & (column == self.columns - 1)
        cell = (
            floor + climbs - descends,
            row + (action == 0) - (action == 1),
            column + (action == 3) - (action == 2),
        )
        return px.Outcomes(self.states.index(cell, edge="clip"), 1.0)

    def reward(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        floor, _, _ = self.states.coordinates(state)
        crowding = jnp.log(jnp.maximum(field.states[state], self.log_epsilon))
        return self.safety_reward * (floor == 0) - self.aversion * crowding
