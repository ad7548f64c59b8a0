"""What the calls about contests return."""

import dataclasses
from typing import Any, ClassVar

import jax
import numpy as np

from populax._src.engine.game_result import GameResult
from populax._src.engine.problem import about
from populax._src.engine.result import table
from populax._src.model.team_game import TeamGame
from populax._src.team_games.arena import Contest, read_contest
from populax._src.team_games.grid import Grids
from populax._src.team_games.strategy import Coordinator


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TeamGameSolution(GameResult):
    """A contest's values with infinite teams, as estimated on a grid, and the policies `blue` and `red`.

    Attributes:
        lower: what Blue can guarantee.
        upper: what Red can hold Blue to. If the two differ, the game has no value.
        grid_error: the larger of their changes when the grid is refined from half the `resolution`. It is an
            estimate of their error, not a bound.
        lower_values, upper_values: (T, M, M'), for the times 1 to T and each pair of the grid's `points`,
            discounted to time 0.
    """

    kind: ClassVar[str] = "team_games.solution"

    lower: float
    upper: float
    grid_error: float
    resolution: int
    seconds: float
    lower_values: np.ndarray = table("step", "blue_point", "red_point")
    upper_values: np.ndarray = table("step", "blue_point", "red_point")
    _contest: Contest | None = None

    @property
    def blue(self) -> Coordinator:
        """The policy `(t, state, field) -> (A,)` that guarantees `lower`."""
        return self._coordinator(0, self.lower_values)

    @property
    def red(self) -> Coordinator:
        """The policy that holds Blue to `upper`."""
        return self._coordinator(1, self.upper_values)

    @property
    def policy(self) -> dict[str, Coordinator]:
        return {"blue": self.blue, "red": self.red}

    @property
    def points(self) -> dict[str, np.ndarray]:
        """Each team's grid of distributions, (M, S)."""
        return dict(zip(self.states, self._grids.points, strict=True))  # type: ignore[arg-type]

    def with_model(self, contest: TeamGame) -> "TeamGameSolution":
        """A loaded solution with its policies. They need the model, which no file holds."""
        with jax.enable_x64(True):
            checked = read_contest(contest, "with_model")
        given = about(checked.problem)
        if any(given[size] != getattr(self, size) for size in ("states", "actions", "horizon")):
            raise ValueError("This solution is of a contest with other states, actions or horizon.")
        return dataclasses.replace(self, _contest=checked)

    def __getstate__(self) -> dict[str, Any]:
        """Traced programs do not go to another process."""
        return vars(self) | {"_contest": None}

    @property
    def _grids(self) -> Grids:
        return Grids([len(space) for space in self.states.values()], self.resolution)  # type: ignore[union-attr]

    def _coordinator(self, side: int, values: np.ndarray) -> Coordinator:
        if self._contest is None:
            raise ValueError("A loaded solution's policies need the model. Use `solution.with_model(contest)`.")
        return Coordinator(self._contest.arena, self._grids, values, side)
