"""Rock-paper-scissors, as MFGLib 0.3.0 computes it."""

from typing import Any

import numpy as np

import populax as px


class RockPaperScissors(px.Game):
    """Pick a hand, and score it against the whole population's.

    From Cui and Koeppl (AISTATS 2021). Rock wins 2 and loses 1; paper's stakes are twice those, and
    scissors' three times. The equilibrium is (26, 20, 31) / 77, with value 6/11.
    """

    horizon: int = 2
    initial: np.ndarray = np.array([1.0, 0.0, 0.0, 0.0])

    states = ("start", "rock", "paper", "scissors")
    actions = ("rock", "paper", "scissors")

    def transition(self, t: Any, state: Any, action: Any, field: px.Field) -> px.Outcomes:
        return px.Outcomes(action + 1, 1.0)

    def reward(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        beaten, victor = (state + 1) % 3 + 1, state % 3 + 1
        return state * (2 * field.states[beaten] - field.states[victor])
