"""Rock-paper-scissors between two teams."""

from typing import Any

import jax.numpy as jnp
import numpy as np

import populax as px

_TURNS = ("stay", "clockwise", "anticlockwise")
_WINS = np.array([[0.0, -1, 1], [1, 0, -1], [-1, 1, 0]])


class Hand(px.Game):
    """An agent who shows rock, paper or scissors, and has the first `turns` of three ways to change."""

    start: np.ndarray
    turns: int
    horizon: int

    states = ("rock", "paper", "scissors")

    @property
    def actions(self) -> tuple[str, ...]:
        return _TURNS[: self.turns]

    @property
    def initial(self) -> Any:
        return self.start

    def transition(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        return px.Outcomes((state + action) % 3, 1.0)


def team_rps(horizon: int = 1) -> px.TeamGame:
    """Rock-paper-scissors between two teams that can reach any distribution in one step. The value is 0.

    From Jeloka, Guan and Tsiotras (arXiv 2504.21164). Blue starts on rock and Red on paper.
    """
    return hands(3, horizon)


def hands(turns: int, horizon: int) -> px.TeamGame:
    """The contest in which Blue is paid, after each move, its chance to win less its chance to lose."""
    blue, red = (Hand(start, turns, horizon) for start in np.eye(3)[:2])
    return px.TeamGame(blue, red, _payoff)


def _payoff(t: Any, field: px.Field) -> Any:
    return jnp.where(t > 0, field["blue"].states @ _WINS @ field["red"].states, 0.0)
