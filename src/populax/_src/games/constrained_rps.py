"""Rock-paper-scissors between two teams, in one direction only."""

import populax as px
from populax._src.games.team_rps import hands


def constrained_rps(horizon: int = 10) -> px.TeamGame:
    """Rock-paper-scissors between two teams whose agents can only stay or turn clockwise. The value is -1/3.

    From Jeloka, Guan and Tsiotras (arXiv 2504.21164). Blue starts on rock and Red on paper. The uniform pair
    scores the value to six digits, although its gap is 1.5.
    """
    return hands(2, horizon)
