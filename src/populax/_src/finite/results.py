"""What `px.simulate` and `px.nash_gap` return."""

import dataclasses
from typing import Any, ClassVar

from populax._src.engine.game_result import GameResult
from populax._src.engine.result import table


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Simulation(GameResult):
    """Independent runs of one policy. With several populations, the arrays and numbers are by name.

    Attributes:
        counts: (runs, steps + 1, S), the agents in each state; in the limit, their shares, in one run.
            On a graphon there is a label axis before the states.
        rewards: (runs, steps), the mean reward of an agent at each step, not discounted.
        returns: (runs,), the mean discounted return of an agent, with the terminal reward at the horizon.
        value: the mean of `returns`, which estimates an agent's expected return.
        error: the standard error of `value`: 0 in the limit, and infinite from one run.
        agents: their total number; None in the limit.
        method: "counts", "agents" or "limit".
    """

    kind: ClassVar[str] = "finite.simulation"

    counts: Any = table("run", "time", "label", "state")
    rewards: Any = table("run", "step")
    returns: Any = table("run")
    value: Any = table()
    error: Any = table()
    agents: int | None
    runs: int
    steps: int
    seed: int
    method: str


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NashGap(GameResult):
    """What one agent among `agents` gains by deviating from a policy that the others keep to.

    Attributes:
        gap: the gain, in reward units. An estimate is of one good deviation's gain, so of a lower bound.
        error: the standard error of an estimate; 0 if the gap is exact.
        value: the expected return of an agent who keeps to the policy; with its own `value_error`.
        method: "exact" or "estimate".
        runs, steps, seed: those of an estimate.
        lookahead: how many steps ahead the estimate's deviator plans from the field that it sees.
    """

    kind: ClassVar[str] = "finite.nash-gap"

    gap: float
    error: float
    value: float
    value_error: float
    method: str
    agents: int
    runs: int | None = None
    steps: int | None = None
    seed: int | None = None
    lookahead: int | None = None
