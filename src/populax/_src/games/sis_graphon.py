"""An epidemic on a graphon."""

from typing import Any

import jax.numpy as jnp
import numpy as np

import populax as px


class SIS(px.Game):
    """One person, who catches the illness from infected neighbours unless taking precautions."""

    infection: float = 0.8
    recovery: float = 0.2
    illness_cost: float = 2.0
    precaution_cost: float = 0.5
    saturating: bool = False
    horizon: int = 50
    initial: np.ndarray = np.array([0.5, 0.5])

    states = ("susceptible", "infected")
    actions = ("no precaution", "precaution")

    def transition(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        exposure = jnp.where(action == 0, self.infection * field.states[1], 0.0)
        caught = -jnp.expm1(-exposure) if self.saturating else exposure
        infected = jnp.where(state == 1, 1 - self.recovery, caught)
        return jnp.array([1 - infected, infected])

    def reward(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        return -self.illness_cost * state - self.precaution_cost * action


def sis_graphon() -> px.OnGraphon:
    """An epidemic on a network, in which precautions are safe, but cost.

    From Cui and Koeppl (ICLR 2022), with their parameters. The chance of infection is `infection` times the
    mass of infected neighbours, which can pass 1 where the degree passes 1.25. For a graph with hubs set
    `saturating`, which is ours: the chance is then 1 - exp(-that).
    """
    return px.OnGraphon(SIS(), "uniform-attachment")
