"""The movement that OpenSpiel's two-dimensional crowds share."""

from typing import Any

import jax.numpy as jnp
import numpy as np

import populax as px
from populax._src.games.common import OPEN_SPIEL_EPSILON

MOVES = np.array([(-1, 0), (0, -1), (0, 0), (0, 1), (1, 0)])
STAY = 2


class Walkers(px.Game):
    """A crowd-averse population on a torus with walls. A subclass gives `wall_map` and `initial`.

    A move into a wall is forbidden. After the move, with probability `noise_intensity`, the agent
    makes a second one, drawn evenly from those that it could make there, staying included.
    """

    aversion: float = 1.0
    noise_intensity: float = 1.0
    log_epsilon: float = OPEN_SPIEL_EPSILON

    actions = ("up", "left", "stay", "right", "down")

    @property
    def wall_map(self) -> np.ndarray:
        """True at each wall, by row and column."""
        raise NotImplementedError

    @property
    def shape(self) -> tuple[int, ...]:
        return self.wall_map.shape

    @property
    def states(self) -> px.Grid:
        return px.Grid(*self.shape, names=("row", "column"), edge="wrap")

    def neighbours(self, state: Any) -> Any:
        grid = self.states
        row, column = grid.coordinates(state)
        return grid.index(row + MOVES[:, 0], column + MOVES[:, 1])

    def is_free(self, cells: Any) -> Any:
        return jnp.asarray(~self.wall_map.ravel())[cells]

    def allowed(self, t: Any, state: Any, action: Any) -> Any:
        return self.is_free(state) & self.is_free(self.neighbours(state)[action])

    def transition(self, t: Any, state: Any, action: Any, field: px.Field) -> px.Outcomes:
        return px.Outcomes(self.neighbours(state)[action], 1.0)

    def noise(self, t: Any, state: Any, field: px.Field) -> px.Outcomes:
        cells = self.neighbours(state)
        is_free, stays = self.is_free(cells), np.arange(len(MOVES)) == STAY
        return px.Outcomes(
            cells, self.noise_intensity * is_free / is_free.sum() + (1 - self.noise_intensity) * stays
        )

    def reward(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        return -self.aversion * jnp.log(field.states[state] + self.log_epsilon)


class Explorers(Walkers):
    """Walkers who all start at row 1, column 1 of a `floor_plan`: rows of text, with # for a wall."""

    floor_plan: tuple[str, ...] = ()

    @property
    def wall_map(self) -> np.ndarray:
        if len({len(row) for row in self.floor_plan}) != 1:
            raise px.ModelError("`floor_plan` must be rows of text that all have one length.")
        return np.array([list(row) for row in self.floor_plan]) == "#"

    @property
    def initial(self) -> np.ndarray:
        law = np.zeros(self.shape)
        law[1, 1] = 1
        return law
