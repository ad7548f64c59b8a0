"""A contest in which identical policies lose at every finite size."""

from typing import Any

import jax.numpy as jnp

import populax as px


class Splitter(px.Game):
    """An agent who stays or moves for certain."""

    states = 2
    actions = ("stay", "move")
    initial = (1.0, 0.0)
    horizon = 2

    def transition(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        return px.Outcomes(state ^ action, 1.0)


class Crosser(Splitter):
    """An agent who moves only at t = 1. The further Blue is from `split`, the easier it leaves state 0."""

    split: float = 2**-0.5

    initial = (0.6, 0.4)

    def transition(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        opening = jnp.minimum(1.0, 10 * (field["blue"].states[0] - self.split) ** 2)
        crosses = (t == 1) * action * jnp.where(state == 0, opening, 1.0)
        return px.Outcomes([state, 1 - state], [1 - crosses, crosses])


def irrational_split() -> px.TeamGame:
    """Blue keeps Red out of state 1 by splitting in the ratio 1/sqrt(2), which no finite team can.

    From Guan, Afshari and Tsiotras (arXiv 2303.12243), with the parameters of their code. The value is -0.4.
    """
    return px.TeamGame(Splitter(), Crosser(), _payoff, masses=(0.375, 0.625))


def _payoff(t: Any, field: px.Field) -> Any:
    return jnp.where(t == 2, -field["red"].states[1], 0.0)
