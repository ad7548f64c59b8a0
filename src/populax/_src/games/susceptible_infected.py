"""The susceptible-infected epidemic, as MFGLib 0.3.0 computes it."""

from typing import Any

import jax.numpy as jnp
import numpy as np

import populax as px


class SusceptibleInfected(px.Game):
    """An epidemic in which keeping one's distance is safe, but costs.

    From Cui and Koeppl (AISTATS 2021). Being infected costs 1 a step. MFGLib's T = 50 is 51 decisions.
    """

    infection: float = 0.81
    recovery: float = 0.3
    distancing_cost: float = 0.5
    horizon: int = 51
    initial: np.ndarray = np.array([0.4, 0.6])

    states = ("susceptible", "infected")
    actions = ("go out", "keep distance")

    def transition(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        caught = jnp.where(action == 0, self.infection * field.states[1], 0.0)
        infected = jnp.where(state == 1, 1 - self.recovery, caught)
        return jnp.array([1 - infected, infected])

    def reward(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        return -state - self.distancing_cost * action
