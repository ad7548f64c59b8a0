"""A contest that has no value."""

from typing import Any

import jax.numpy as jnp

import populax as px


class NodeHolder(px.Game):
    """An agent on one of two nodes, whose choice to stay or move works better where its team leads.

    `rho` is Blue's weight in the head count, and `share` the team's share on node 0 at the start.
    """

    team: str
    share: float
    rho: float = 0.6
    horizon: int = 2

    states = 2
    actions = ("stay", "move")

    @property
    def initial(self) -> Any:
        return [self.share, 1 - self.share]

    def transition(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        blue_lead = self.rho * field["blue"].states[state] - (1 - self.rho) * field["red"].states[state]
        lead = blue_lead if self.team == "blue" else -blue_lead
        remains = 0.5 * (1 + jnp.where(action == 0, lead, -0.3 * lead))
        return jnp.where(jnp.arange(2) == state, remains, 1 - remains)


def two_nodes(blue: float = 0.96, red: float = 0.04, rho: float = 0.6, horizon: int = 2) -> px.TeamGame:
    """Two teams on two nodes; Blue wants to end on node 1. The lower and upper values differ.

    From Guan, Afshari and Tsiotras (arXiv 2303.12243), with the parameters of their code. `blue` and `red`
    are the teams' shares on node 0 at the start.
    """

    def payoff(t: Any, field: px.Field) -> Any:
        return (t == horizon) * field["blue"].states[1]

    teams = NodeHolder("blue", blue, rho, horizon), NodeHolder("red", red, rho, horizon)
    return px.TeamGame(*teams, payoff, masses=(rho, 1 - rho))
