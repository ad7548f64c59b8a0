import jax.numpy as jnp
import numpy as np

import populax as px


class Commute(px.Game):
    """Cross a square to the station in its far corner, and keep out of the crush."""

    aversion: float = 1.0  # Annotated fields are parameters: --set aversion=2
    size: int = 20
    horizon: int = 30

    actions = ("stay", "north", "south", "west", "east")

    @property
    def states(self):
        return px.Grid(self.size, self.size, names=("row", "column"), edge="clip")

    @property
    def initial(self):
        return np.full(self.size**2, 1 / self.size**2)

    def neighbours(self, state):
        row, column = self.states.coordinates(state)
        return self.states.index(row + jnp.array([0, -1, 1, 0, 0]), column + jnp.array([0, 0, 0, -1, 1]))

    def transition(self, t, state, action, field):
        return px.Outcomes(self.neighbours(state)[action], 1.0)

    def noise(self, t, state, field):  # After the move, the agent may be jostled.
        return px.Outcomes(self.neighbours(state), [0.6, 0.1, 0.1, 0.1, 0.1])

    def reward(self, t, state, action, field):
        row, column = self.states.coordinates(state)
        crush = self.aversion * jnp.log(field.states[state] + 1e-12)
        return (row + column) / self.size - 0.1 * (action != 0) - crush
