"""What the calls about N players with their own tables return.

There are N players, Y observations and A actions. A result about one joint policy has no trial axis.
"""

import dataclasses
from typing import Any, ClassVar

import numpy as np

from populax._src.engine.game_result import GameResult
from populax._src.engine.result import table


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PlayersResult(GameResult):
    """An answer about `agents` players, who observe through the channel named `observe`."""

    agents: int
    observe: str


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Beliefs(PlayersResult):
    """What players come to believe when they take their observations for the states of a decision process.

    Attributes:
        gap: the largest of `gaps`. The tables are a subjective equilibrium at every epsilon from this up.
        gaps: each player's subjective gap: the most by which `q` exceeds `values`.
        values: the value of the player's own table at each observation; NaN at one that never occurs.
        q: that of each action, if the best follow; minus infinity if it is forbidden or never taken.
            The naive method leaves the entries that it has not visited at 0.
        visits: how often each action was taken at each observation; for the exact method, its long-run share.
        method: "exact", or the estimator's name, with its `steps` and `seed`.
    """

    kind: ClassVar[str] = "independent.beliefs"

    gap: float
    gaps: np.ndarray = table("trial", "player")
    values: np.ndarray = table("trial", "player", "observation")
    q: np.ndarray = table("trial", "player", "observation", "action")
    visits: np.ndarray = table("trial", "player", "observation", "action")
    method: str
    steps: int | None = None
    seed: int | None = None


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NashBounds(PlayersResult):
    """Bounds on the objective Nash gap: the most that one player really gains by deviating, from `initial`.

    Attributes:
        gap, error: the mean of `gains` over the trials, or 0 if that is more, and its standard error.
            It estimates a lower bound.
        gains, errors: what the `deviator` gains by always taking the actions `deviation`, in `runs` runs.
        lower, upper: the means over the trials of the largest exact bounds; None unless all trials have them.
        memoryless: each player's exact gain from its best deterministic table, or 0: a lower bound.
        is_exhaustive: whether every search for that table ended. If not, `memoryless` is the best found.
        informed: its exact gain if it saw every player's state: an upper bound.
        informed_anywhere: the same from the worst start that can be reached.
        values: its exact return under the tables.
        exact_trials: how many trials have exact bounds. The others' are NaN, and `why_not` gives the reason.
    """

    kind: ClassVar[str] = "independent.nash-bounds"

    gap: float
    error: float
    lower: float | None
    upper: float | None
    gains: Any = table("trial")
    errors: Any = table("trial")
    deviator: Any = table("trial")
    deviation: np.ndarray = table("trial", "observation")
    memoryless: np.ndarray = table("trial", "player")
    informed: np.ndarray = table("trial", "player")
    informed_anywhere: np.ndarray = table("trial", "player")
    values: np.ndarray = table("trial", "player")
    is_exhaustive: bool
    exact_trials: int
    why_not: str | None
    runs: int
    steps: int
    seed: int


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Oracle(PlayersResult):
    """The exact course of revision among P tables, when players are told their subjective gaps.

    Attributes:
        profiles: every joint policy, as each player's place in the list of tables, (P^N, N).
        gaps: each player's subjective gap under each.
        is_equilibrium: whether all of those are at most epsilon.
        frequencies: the probability of a subjective equilibrium after 0, 1, ... rounds, from uniform draws.
        equilibrium_frequency: the last of them.
    """

    kind: ClassVar[str] = "independent.oracle"

    equilibrium_frequency: float
    frequencies: np.ndarray = table("round")
    profiles: np.ndarray = table("profile", "player")
    gaps: np.ndarray = table("profile", "player")
    is_equilibrium: np.ndarray = table("profile")


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class IndependentLearning(PlayersResult):
    """Independent trials of learning. A phase's records are of the tables played in it, before any revision.

    Attributes:
        equilibrium_frequency: the share of trials in whose last phase every player passed its own test.
            That test is noisy and subjective, and certifies nothing.
        satisfied_players: how many passed it then, on average.
        nash_gap, nash_gap_error: `objective.gap` and `objective.error`: an estimate of a lower bound.
        objective: the `NashBounds` of the `final` tables.
        frequencies: the equilibrium frequency in each phase.
        tables, gaps, satisfied: each player's table, estimated subjective gap and verdict in each phase.
        values, q, visits: the last phase's estimates, as in `Beliefs`.
        signal_table: for a function of the distribution, the signal at each count vector.
        status: "finished", "max_seconds" or "interrupted". `phases` counts those that were played to the end.
        player_steps: those of these phases.
        settings: the other arguments of the call.
    """

    kind: ClassVar[str] = "independent.learning"

    equilibrium_frequency: float
    satisfied_players: float
    nash_gap: float
    nash_gap_error: float
    objective: NashBounds
    frequencies: np.ndarray = table("phase")
    tables: np.ndarray = table("trial", "phase", "player", "observation", "action")
    gaps: np.ndarray = table("trial", "phase", "player")
    satisfied: np.ndarray = table("trial", "phase", "player")
    values: np.ndarray = table("trial", "player", "observation")
    q: np.ndarray = table("trial", "player", "observation", "action")
    visits: np.ndarray = table("trial", "player", "observation", "action")
    signal_table: np.ndarray | None = table("counts", default=None)
    estimator: str
    fallback: str
    status: str
    trials: int
    phases: int
    player_steps: int
    seed: int
    seconds: float
    settings: dict[str, Any]

    def scalars(self) -> dict[str, Any]:
        """With the exact bounds on the Nash gap, or the reason that there are none."""
        found = self.objective
        exact = {"nash_gap_lower": found.lower, "nash_gap_upper": found.upper, "why_not_exact": found.why_not}
        return super().scalars() | exact

    @property
    def final(self) -> np.ndarray:
        """The tables of the last phase, (trials, N, Y, A)."""
        return self.tables[:, -1]
