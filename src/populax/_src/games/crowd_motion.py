"""Crowd motion, as MFGLib 0.3.0 computes it."""

from typing import Any

import jax.numpy as jnp
import numpy as np

import populax as px
from populax._src.games.common import StartsAnywhere, torch_words

MOVES = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (0, 0)])


class CrowdMotion(StartsAnywhere):
    """Follow a moving bar across a square, but keep out of the crowd.

    MFGLib's adaptation of Perolat et al. (arXiv 2103.00623). Neither movement nor distance wraps. Agents
    know the bar's whole path. `bar_path`, of shape (horizon, 2), gives it; by default it is MFGLib's for
    `seed`: from the centre, one random diagonal step every `bar_period` steps, unless that leaves the grid.
    """

    rows: int = 20
    columns: int = 20
    horizon: int = 4
    attraction: float = 10.0
    stillness: float = 0.5
    log_epsilon: float = 1e-10
    bar_path: np.ndarray | None = None
    bar_period: int = 2
    seed: int = 0

    actions = ("south", "north", "east", "west", "stay")

    @property
    def states(self) -> px.Grid:
        return px.Grid(self.rows, self.columns, names=("row", "column"))

    def random_path(self) -> np.ndarray:
        steps = iter(2 * (torch_words(self.seed, 2 * self.horizon) % 2).astype(int).reshape(-1, 2) - 1)
        path = [np.array([self.rows // 2, self.columns // 2])]
        for t in range(1, self.horizon):
            moved = path[-1] + (next(steps) if t % self.bar_period == 0 else 0)
            path.append(moved if self.states.index(moved) < self.states.size else path[-1])
        return np.array(path)

    def transition(self, t: Any, state: Any, action: Any, field: px.Field) -> px.Outcomes:
        # The edges stop the move and the noise together, so the noise cannot be a second step.
        cells = jnp.array(self.states.coordinates(state)) + jnp.asarray(MOVES)[action] + MOVES
        shift = (1 - self.stillness) / 4
        return px.Outcomes(self.states.index(cells.T, edge="clip"), [shift] * 4 + [self.stillness])

    def reward(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        bar = jnp.asarray(self.random_path() if self.bar_path is None else self.bar_path)[t]
        row, column = self.states.coordinates(state)
        nearness = 1 - (abs(row - bar[0]) + abs(column - bar[1])) / (self.rows + self.columns)
        return self.attraction * nearness - jnp.log(field.states[state] + self.log_epsilon)
