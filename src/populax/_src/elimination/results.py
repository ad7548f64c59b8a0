"""What model elimination returns."""

import dataclasses
from typing import Any, ClassVar

import numpy as np

from populax._src.engine.game_result import GameResult
from populax._src.engine.result import table


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Elimination(GameResult):
    """A policy, and how far from an equilibrium it can be in any model that the samples have not ruled out.

    `parameters` are those of the model that fits best.

    Attributes:
        status: "certified"; "conditional", if a grid was left before its whole region was certified; "misfit",
            if the samples refute the class, which voids the certificate; "budget"; "stalled", if no query
            can tell the survivors apart; or "solver", if no equilibrium was found.
        policy: (T, S, A), or a dict of them by population.
        certificate: the policy's largest exploitability over the survivors, or over a grid's surviving region,
            and over the populations. If the class holds the truth, then with probability `confidence` the true
            exploitability is no larger.
        gaps: that bound for each population; None for a plain game.
        queries: the number of trajectories drawn from the oracle. `logged` counts those of a log.
        remaining: the number of survivors.
        refinements: how many finer grids were made.
        surprise: the log likelihood ratio of the test of fit, which fails at -log(1 - confidence).
        survivors: indices into `models`, in rising order.
        scores: each model's log likelihood, less the best one's; for one that left a list, as it was then.
        eliminated: the number of queries at which each model was ruled out; -1 for a survivor.
        candidates: each model's value of each parameter that varies.
        ranges: each such parameter's lowest and highest value that is not ruled out.
        history: `queries`, `survivors`, `refinements` and the last `certificate`, after each batch of queries.
    """

    kind: ClassVar[str] = "elimination.result"

    status: str
    policy: Any = table("step", "label", "state", "action")
    certificate: float
    gaps: Any = table("label", default=None)
    tol: float
    confidence: float
    queries: int
    logged: int
    remaining: int
    refinements: int
    surprise: float
    seconds: float
    survivors: np.ndarray = table("survivor")
    scores: np.ndarray = table("model")
    eliminated: np.ndarray = table("model")
    candidates: dict[str, Any]
    ranges: dict[str, Any]
    history: dict[str, Any]
    _models: Any = None

    def scalars(self) -> dict[str, Any]:
        """With the `ranges`."""
        return super().scalars() | ({"ranges": self.ranges} if self.ranges else {})

    @property
    def models(self) -> Any:
        """The class that was given, or the last refinement of a grid. A file holds only `candidates`."""
        return self._models
