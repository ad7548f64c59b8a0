"""The discretised linear-quadratic game, as MFGLib 0.3.0 computes it."""

from typing import Any

import jax.numpy as jnp
import numpy as np

import populax as px
from populax._src.games.common import StartsAnywhere


class LinearQuadratic(StartsAnywhere):
    """Steer towards the population's mean position, at a quadratic cost.

    After Perrin et al. (arXiv 2007.03458), on the whole numbers from -`radius` to `radius`. As in
    MFGLib, `volatility` enters a jump twice and also narrows the jumps' weights, so by default 98% of
    steps have no noise; and the last decision only pays the final cost. Rounding to a position makes the
    kernel discontinuous in the mean, so an equilibrium need not exist.
    """

    radius: int = 5
    max_control: int = 2
    horizon: int = 4
    volatility: float = 3.0
    time_step: float = 0.1
    reversion: float = 1.0
    alignment: float = 0.01
    distance_cost: float = 0.5
    final_cost: float = 1.0

    @property
    def states(self) -> range:
        return range(-self.radius, self.radius + 1)

    @property
    def actions(self) -> range:
        return range(-self.max_control, self.max_control + 1)

    def gap_to_mean(self, state: Any, field: px.Field) -> Any:
        return (field.states * np.array(self.states)).sum() - (state - self.radius)

    def transition(self, t: Any, state: Any, action: Any, field: px.Field) -> px.Outcomes:
        drift = (self.reversion * self.gap_to_mean(state, field) + action - self.max_control) * self.time_step
        shocks = self.volatility * jnp.arange(-3, 4)
        position = state - self.radius + drift + self.volatility * shocks * jnp.sqrt(self.time_step)
        # The default game sits exactly on a half, where a rounding error in the mean would pick the side.
        position = jnp.round(jnp.round(position, 9)).astype(int).clip(-self.radius, self.radius)
        weights = jnp.exp(-(shocks**2) / 2)
        return px.Outcomes(position + self.radius, weights / weights.sum())

    def reward(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        gap, control = self.gap_to_mean(state, field), action - self.max_control
        running = self.alignment * control * gap - (control**2 + self.distance_cost * gap**2) / 2
        return jnp.where(t < self.horizon - 1, self.time_step * running, -self.final_cost * gap**2 / 2)
