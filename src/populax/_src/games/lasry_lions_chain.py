"""Bench-MFG's Lasry-Lions chain."""

from typing import Any

import populax as px
from populax._src.games.chain import Chain


class LasryLionsChain(Chain):
    """Be near the middle of a line, but away from the crowd.

    From Bench-MFG 0.1.3, with its parameters. The game is monotone, so its equilibrium is unique.
    """

    move_cost: float = 2.0
    distance_cost: float = 3.0
    aversion: float = 40.0

    def reward(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        cost = self.move_cost * abs(action - 1) + self.distance_cost * (state - self.size // 2) ** 2
        return -cost - self.aversion * field.states[state]
