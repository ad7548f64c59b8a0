"""OpenSpiel's crowd on a circle, in its intended form."""

from typing import Any

import jax.numpy as jnp

import populax as px
from populax._src.games.common import OPEN_SPIEL_EPSILON, StartsAnywhere


class CrowdModelling(StartsAnywhere):
    """On a circle, be near the middle place, but away from the crowd.

    From Perrin et al. (arXiv 2007.03458), with OpenSpiel's parameters. An agent pays for its own move,
    except the last, as in an episode sampled from OpenSpiel. (Its exact solvers charge every visitor of a
    cell for the move of the first path to reach it, and so give other numbers.)
    """

    size: int = 10
    horizon: int = 10
    log_epsilon: float = OPEN_SPIEL_EPSILON

    actions = ("left", "stay", "right")

    @property
    def states(self) -> int:
        return self.size

    def transition(self, t: Any, state: Any, action: Any, field: px.Field) -> px.Outcomes:
        return px.Outcomes((state + action - 1) % self.size, 1.0)

    def noise(self, t: Any, state: Any, field: px.Field) -> px.Outcomes:
        return px.Outcomes((state + jnp.arange(-1, 2)) % self.size, jnp.full(3, 1 / 3))

    def is_charged(self, t: Any, state: Any, action: Any) -> Any:
        return (action != 1) & (t < self.horizon - 1)

    def reward(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        middle = self.size // 2
        comfort = 1 - abs(state - middle) / middle - jnp.log(field.states[state] + self.log_epsilon)
        return comfort - self.is_charged(t, state, action) / self.size
