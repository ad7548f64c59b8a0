"""What the calls about contests return."""

import dataclasses
from typing import Any, ClassVar

import jax
import numpy as np

from populax._src.engine.game_result import GameResult
from populax._src.engine.problem import about
from populax._src.engine.result import Record, table
from populax._src.model.layout import Layout
from populax._src.model.team_game import TEAMS, TeamGame
from populax._src.rl.networks import Dense
from populax._src.team_games.arena import Contest, read_contest
from populax._src.team_games.grid import Grids
from populax._src.team_games.networks import Actor, Network
from populax._src.team_games.strategy import Coordinator, Strategy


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


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TeamGameEvaluation(GameResult):
    """A pair of policies, from one start. With exact replies, lo <= lower value <= upper value <= hi.

    Attributes:
        value: J, the pair's payoff; with its standard error `value_error` if it was simulated.
        hi, lo: the payoff when Blue, or Red, replies to the other's policy.
        gap: hi - lo, which is 0 if neither team can gain.
        gap_is: "exact"; "estimate", from replies that are best on a grid; or "lower bound", from the best
            replies that a search found. A lower bound can refute a pair, but never proves it good.
        error: of an estimate, how far the grid's own values are from what its replies really get. Of a
            simulated gap, the standard error.
        method: "counts", "linear", "grid", "gradient" or "learned"; of two, the weaker.
        agents: the teams' sizes; None in the limit.
        start: each team's first distribution. `distribution` is the pair's flow in the limit.
        replies: each team's reply as a table, (T, S, A), where it is one.
    """

    kind: ClassVar[str] = "team_games.evaluation"

    value: float
    hi: float
    lo: float
    gap: float
    gap_is: str
    method: str
    error: float | None = None
    value_error: float | None = None
    resolution: int | None = None
    agents: tuple[int, int] | None = None
    start: Any = table("state")
    distribution: Any = table("time", "state", default=None)
    replies: Any = table("step", "state", "action", default=None)

    @property
    def exploitability(self) -> float:
        """The gap."""
        return self.gap

    @property
    def gaps(self) -> dict[str, float]:
        """What each team gains by its reply. The two add up to the gap."""
        return {"blue": self.hi - self.value, "red": self.value - self.lo}


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NetworkPolicy(Record, Strategy):
    """A team's learned policy `(t, state, field) -> (A,)`.

    Attributes:
        weights: those of the `layers` in turn: the head, and the convolutions of crowd and own state.
        allowed: the model's mask, (T, A, S) or (1, A, S), if it has one. A forbidden action gets exactly 0.
        sizes: each team's number of states.
    """

    kind: ClassVar[str] = "team_games.network-policy"

    team: str
    weights: np.ndarray = table("weight")
    layers: tuple[Any, ...]
    times: int
    board: tuple[int, ...]
    allowed: np.ndarray | None
    sizes: tuple[int, ...]
    horizon: int

    @classmethod
    def of(cls, actor: Actor, layout: Layout) -> "NetworkPolicy":
        network = actor.network
        return cls(
            team=TEAMS[actor.side],
            weights=np.concatenate(jax.tree.leaves(network)),
            layers=tuple(
                tuple(each.sizes for each in part) for part in ([network.head], network.crowd, network.own)
            ),
            times=network.times,
            board=network.board,
            allowed=None if actor.mask is None else np.array(actor.mask),
            sizes=tuple(part.states.size for part in layout.parts),
            horizon=layout.horizon or 1,
        )

    def _described(self) -> tuple[str, int, tuple[int, ...], Actor]:
        counts = [np.dot(np.add(sizes[:-1], 1), sizes[1:]) for part in self.layers for sizes in part]
        weights = iter(np.split(self.weights.astype(np.float64), np.cumsum(counts)))
        (head,), crowd, own = (tuple(Dense(next(weights), sizes) for sizes in part) for part in self.layers)
        mask = None if self.allowed is None else self.allowed.astype(bool)
        actor = Actor(Network(head, crowd, own, self.times, self.board), mask, TEAMS.index(self.team))
        return self.team, self.horizon, self.sizes, actor


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LearnedTeamGame(GameResult):
    """The best pair that a training met, its gap, and the record of the training.

    Attributes:
        blue, red: the learned policies; None for a team that was frozen.
        value, hi, lo, gap, gap_is: those of `evaluation`, of infinite teams from the contest's own start.
        agents: the teams' sizes in training; None for infinite ones.
        status: "finished", or why the training ended early: "max_seconds" or "interrupted".
        checks: the iterations at which the gap was measured, `elapsed` seconds after the call began.
        training_gaps: those quick lower bounds, on average over up to 8 training starts. With a frozen team
            they count only the learner's gain, which is negative if it does better than the quick reply.
    """

    kind: ClassVar[str] = "team_games.learned"

    blue: NetworkPolicy | None
    red: NetworkPolicy | None
    value: float
    hi: float
    lo: float
    gap: float
    gap_is: str
    evaluation: TeamGameEvaluation
    method: str
    agents: tuple[int, int] | None
    status: str
    iterations: int
    best_iteration: int
    seconds: float
    seed: int
    settings: dict[str, Any]
    checks: np.ndarray = table("check")
    training_gaps: np.ndarray = table("check")
    elapsed: np.ndarray = table("check")
    _frozen: tuple[Any, Any] = (None, None)

    @property
    def policy(self) -> dict[str, Any]:
        """Both teams' policies. A frozen one is not saved, and so is None after loading."""
        return {"blue": self.blue or self._frozen[0], "red": self.red or self._frozen[1]}
