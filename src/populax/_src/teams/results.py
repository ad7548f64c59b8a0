"""What the team calls return."""

import dataclasses
from typing import Any, ClassVar

from populax._src.engine.game_result import GameResult, Solution
from populax._src.engine.result import table
from populax._src.teams.policies import GridPolicy, PlanPolicy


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


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TeamSolution(TeamEvaluation):
    """The best policy that a planner found, with its exact value.

    Attributes:
        policy: a function `(t, state, field) -> (A,)`, or a dict of them by population.
        bound: no policy with such prescriptions has a higher value; None unless that is proven.
        gap: `bound - value` where there is a bound. Elsewhere it is the same for small changes of the policy
            (on a grid alone, for the grid's own problem). None if the planner was stopped before it had one.
        converged: whether `gap <= tol`.
        status: "optimal" if the bound shows it, else "best found"; or the limit that cut the run short:
            "max_iterations", "max_seconds" or "interrupted".
        method: "counts", "grid" or "adjoint".
        grid_value: the value that the grid interpolated, which is no policy's value.
    """

    kind: ClassVar[str] = "teams.solution"

    policy: GridPolicy | PlanPolicy | Any
    bound: float | None
    gap: float | None
    tol: float
    converged: bool
    status: str
    method: str
    prescriptions: str
    grid_value: float | None = None
    iterations: int
    seconds: float


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PriceOfAnarchy(GameResult):
    """The team's optimum beside an equilibrium, both from `initial`.

    Attributes:
        ratio: the equilibrium's value over the optimum's if both are costs (negative), the inverse if both
            are positive, and otherwise None.
        gap: the optimum's value minus the equilibrium's.
        exploitability: the equilibrium's.
        converged: whether both reached the tolerance.
    """

    kind: ClassVar[str] = "teams.anarchy"

    ratio: float | None
    gap: float
    optimum_value: float
    equilibrium_value: float
    exploitability: float
    converged: bool
    optimum: TeamSolution
    equilibrium: Solution
