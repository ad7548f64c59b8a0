"""Firms that compete in quality with their neighbours on a graphon."""

from typing import Any

import jax.numpy as jnp
import numpy as np

import populax as px


class Investment(px.Game):
    """One firm, whose quality earns less where its neighbours' is high."""

    profit: float = 0.3
    investment_cost: float = 2.0
    renewal: float = 0.0
    qualities: int = 10
    horizon: int = 50

    actions = ("wait", "invest")

    @property
    def states(self) -> int:
        return self.qualities

    @property
    def initial(self) -> Any:
        return np.eye(1, self.qualities)[0]

    def transition(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        rises, lasts = action * (self.qualities - 1 - state) / self.qualities, 1 - self.renewal
        return px.Outcomes([state, state + 1, 0], [lasts * (1 - rises), lasts * rises, self.renewal])

    def reward(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        rivalry = jnp.arange(self.qualities) @ field.states
        return self.profit * state / (1 + rivalry) - self.investment_cost * action


def investment_graphon() -> px.OnGraphon:
    """Firms on a network invest in quality, which pays less the better their neighbours are.

    From Cui and Koeppl (ICLR 2022), with their parameters. `renewal`, the chance at each step of falling back
    to quality 0, is ours: without it, a stationary game would end with everybody at the top or standing still.
    """
    return px.OnGraphon(Investment(), "uniform-attachment")
