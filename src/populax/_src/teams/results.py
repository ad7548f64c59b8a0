"""What the team calls return."""

import dataclasses
from typing import Any, ClassVar

from populax._src.engine.game_result import GameResult
from populax._src.engine.result import table


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TeamEvaluation(GameResult):
    """What a policy earns a team.

    Attributes:
        agents: their number; None for the infinite population.
        value: the expected total reward from `initial`, averaged over all agents of all populations.
        distribution: the infinite population's flow, (T + 1, S). An infinite horizon is cut at some T.
        plan: the policy along that flow, as a table (T, S, A).
        counts: for N agents, all M count vectors, (M, S).
        values: the value of starting from each of them, (M,).
    """

    kind: ClassVar[str] = "teams.evaluation"

    agents: int | None
    value: float
    distribution: Any = table("time", "label", "state", default=None)
    plan: Any = table("step", "label", "state", "action", default=None)
    counts: Any = table("vector", "state", default=None)
    values: Any = table("vector", default=None)
