"""Bench-MFG's game with several equilibria."""

from typing import Any

import populax as px
from populax._src.games.chain import Chain


class MultipleEquilibria(Chain):
    """Gather at either of two places on a line; company pays.

    From Bench-MFG 0.1.3, with its parameters. The places are either side of the middle.
    """

    move_cost: float = 4.0
    distance_cost: float = 20.0
    attraction: float = 5.0

    def reward(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        cost = self.move_cost * abs(action - 1) + self.distance_cost * abs(abs(state - self.size // 2) - 1)
        return self.attraction * field.states[state] - cost
