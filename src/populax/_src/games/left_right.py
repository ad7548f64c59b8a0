"""Left-right, as MFGLib 0.3.0 computes it."""

from typing import Any

import numpy as np

import populax as px


class LeftRight(px.Game):
    """Go left or right; a crowd on the right hurts twice as much.

    From Cui and Koeppl (AISTATS 2021). In equilibrium 2/3 go left, and the value is -2/3.
    """

    initial: np.ndarray = np.array([1.0, 0.0, 0.0])

    states = ("centre", "left", "right")
    actions = ("go left", "go right")
    horizon = 2

    def transition(self, t: Any, state: Any, action: Any, field: px.Field) -> px.Outcomes:
        return px.Outcomes(action + 1, 1.0)

    def reward(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        return -state * field.states[state]
