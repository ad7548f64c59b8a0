"""The beach bar, as MFGLib 0.3.0 computes it."""

from typing import Any

import jax.numpy as jnp

import populax as px
from populax._src.games.common import StartsAnywhere


class BeachBar(StartsAnywhere):
    """Be near the bar on a beach, but away from the crowd.

    After Perrin et al. (arXiv 2007.03458). As in MFGLib, the distance to the bar wraps round a circle,
    although movement stops at the two ends. `stillness` is the chance that noise does not shift the agent.
    """

    size: int = 4
    bar: int = 2
    horizon: int = 3
    stillness: float = 0.5
    log_epsilon: float = 1e-20

    actions = ("left", "stay", "right")

    def __check_init__(self) -> None:
        if not 0 <= self.bar < self.size:
            raise ValueError(f"`bar` must be a place from 0 to size - 1 = {self.size - 1}, not {self.bar}.")

    @property
    def states(self) -> int:
        return self.size

    def transition(self, t: Any, state: Any, action: Any, field: px.Field) -> px.Outcomes:
        # The ends stop the move and the noise together, so the noise cannot be a second step.
        places = jnp.clip(state + action - 1 + jnp.arange(-1, 2), 0, self.size - 1)
        shift = (1 - self.stillness) / 2
        return px.Outcomes(places, [shift, self.stillness, shift])

    def reward(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        gap = abs(state - self.bar)
        cost = jnp.minimum(gap, self.size - gap) + abs(action - 1) / self.size
        return -cost - jnp.log(field.states[state] + self.log_epsilon)
