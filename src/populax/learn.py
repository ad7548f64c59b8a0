"""Learners. All but the default of `team_game` touch a model through samples only."""

from typing import TYPE_CHECKING

from populax._src.exports import lazy

if TYPE_CHECKING:
    from populax._src.elimination.comparison import compare as compare
    from populax._src.elimination.eliminate import eliminate as eliminate
    from populax._src.elimination.eluder import eluder_dimension as eluder_dimension
    from populax._src.elimination.exact import eliminate_exactly as eliminate_exactly
    from populax._src.elimination.results import Elimination as Elimination
    from populax._src.independent.learn import independent as independent
    from populax._src.online.learn import graphon as graphon
    from populax._src.team_games.learn import team_game as team_game
    from populax._src.teams.learning.team import team as team
else:
    __getattr__, __dir__, __all__ = lazy(
        __name__,
        {
            "team": "teams.learning.team",
            "graphon": "online.learn",
            "eliminate": "elimination.eliminate",
            "team_game": "team_games.learn",
            "independent": "independent.learn",
            "eliminate_exactly": "elimination.exact",
            "compare": "elimination.comparison",
            "eluder_dimension": "elimination.eluder",
            "Elimination": "elimination.results",
        },
    )
