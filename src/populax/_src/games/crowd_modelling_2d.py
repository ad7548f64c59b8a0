"""OpenSpiel's crowd on a torus, in its intended form."""

from typing import Any

import jax.numpy as jnp
import numpy as np

import populax as px
from populax._src.games.walkers import STAY, Walkers


class CrowdModelling2D(Walkers):
    """On a torus, be near the targets, but away from the crowd.

    The crowd of Perrin et al. (arXiv 2007.03458) in two dimensions, with OpenSpiel's parameters. Cells
    are (row, column) pairs, and distances do not wrap. By default there is one target, in the middle, and
    the crowd starts evenly on the free cells. An agent pays for its own move, except the last; with
    `congestion`, in proportion to the crowd in its cell.
    """

    size: int = 10
    horizon: int = 10
    walls: tuple[tuple[int, int], ...] = ()
    targets: np.ndarray | None = None
    target_weights: np.ndarray = np.array(1.0)
    congestion: bool = False
    start: np.ndarray | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.size, self.size

    @property
    def wall_map(self) -> np.ndarray:
        walls = np.zeros(self.shape, bool)
        for row, column in self.walls:
            walls[row, column] = True
        return walls

    @property
    def initial(self) -> Any:
        is_free = ~self.wall_map
        return is_free / is_free.sum() if self.start is None else self.start

    def is_charged(self, t: Any, state: Any, action: Any) -> Any:
        return (action != STAY) & (t < self.horizon - 1)

    def reward(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        targets = np.full((1, 2), self.size // 2) if self.targets is None else self.targets
        distances = abs(jnp.array(self.states.coordinates(state)) - targets).sum(axis=-1)
        nearness = 2 - 2 * (self.target_weights * distances).sum() / self.size
        effort = (
            self.is_charged(t, state, action) * (field.states[state] if self.congestion else 1.0) / self.size
        )
        return nearness + super().reward(t, state, action, field) - effort
