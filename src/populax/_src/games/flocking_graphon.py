"""A flock on a graphon."""

from typing import Any

import jax.numpy as jnp
import numpy as np

import populax as px

_SPEEDS = (-1.0, -0.5, 0.0, 0.5, 1.0)


class Flocking(px.Game):
    """One bird on the line from 0 to 1, which pays for speed, and for ending far from its neighbours."""

    cohesion: float = 5.0
    drift: float = 0.1
    cells: int = 21
    horizon: int = 10

    actions = tuple(f"{speed:g}" for speed in _SPEEDS)

    @property
    def states(self) -> px.Grid:
        return px.Grid(self.cells, names=("position",), edge="clip")

    @property
    def initial(self) -> Any:
        return np.full(self.cells, 1 / self.cells)

    def transition(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        reached = self.states.index(state + action - 2 + jnp.array([-1, 0, 1]))
        return px.Outcomes(reached, [self.drift, 1 - 2 * self.drift, self.drift])

    def reward(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        step = 2 / (self.cells - 1)  # The time in which the speed 1 crosses two cells.
        return -step * jnp.array(_SPEEDS)[action] ** 2

    def terminal(self, state: Any, field: px.Field) -> Any:
        positions = jnp.arange(self.cells) / (self.cells - 1)
        return -self.cohesion * (positions[state] - positions @ field.states) ** 2


def flocking_graphon() -> px.OnGraphon:
    """Birds on a line steer towards the centre of their neighbours in a network.

    All the numbers are ours. The centre is not divided by the degree, so a degree below 1 pulls towards 0.
    """
    return px.OnGraphon(Flocking(), "uniform-attachment")
