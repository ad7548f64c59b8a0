"""Results about a game: an evaluation and a solution."""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from populax._src.engine.result import History, Result, table
from populax._src.model.field import PLAIN_LABEL, Field
from populax._src.model.spaces import Space


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GameResult(Result):
    """An answer that says which game it is about. With several populations, their parts are dicts by name.

    Attributes:
        labels: on a graphon, each class's label, (C,).
        masses: each population's or class's share of all agents; None for a plain game.
    """

    game: str
    parameters: dict[str, Any]
    states: Space | Any
    actions: Space | Any
    horizon: int | None
    labels: Any = table("label", default=None)
    masses: Any = table("label", default=None)

    def _each(self, function: Callable[..., Any], *fields: Any) -> Any:
        """`function` of some fields, population by population."""
        if not isinstance(self.states, dict):
            return function(*fields)
        return {name: function(*(field and field[name] for field in fields)) for name in self.states}


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation(GameResult):
    """A policy and what it is worth when everybody plays it.

    A stationary game's arrays have no time axis. On a graphon they have a label axis after it.

    Attributes:
        policy: (T, S, A). Rows sum to 1, or to 0 where a state allows no action.
        distribution: (T + 1, S).
        values: (T + 1, S), the expected return from each time and state.
        best_actions: (T, S), an action that is best against this flow; -1 where none is allowed.
        value: an agent's expected total reward; on a graphon, the mean over the classes.
        exploitability: what one agent gains by its exact best response, in reward units. It is always one
            number: the mean of `gaps`, weighted by mass.
        gaps: the exploitability of each population or class; None for a plain game.
        neighbourhood: on a graphon, what each class sees as `field.states`, (T + 1, C, S).
        stationarity: for a stationary game, the L1 distance from `distribution` to the long-run average law
            of the chain that is frozen at it and started from it, in the class where that is largest.
    """

    kind: ClassVar[str] = "evaluation"

    policy: Any = table("step", "label", "state", "action")
    distribution: Any = table("time", "label", "state")
    values: Any = table("time", "label", "state")
    best_actions: Any = table("step", "label", "state")
    value: Any = table()
    exploitability: float
    gaps: Any = table("label", default=None)
    neighbourhood: Any = table("time", "label", "state", default=None)
    stationarity: float | None = None

    @property
    def best_response(self) -> Any:
        """`best_actions` as a policy, (T, S, A)."""
        return self._each(
            lambda best, actions: (best[..., None] == np.arange(actions.size)).astype(np.float64),
            self.best_actions,
            self.actions,
        )

    @property
    def class_values(self) -> Any:
        """The expected total reward in each class of a graphon, (C,)."""
        start = ... if self.horizon is None else 0
        return self._each(
            lambda law, values: (law * values)[start].sum(axis=-1), self.distribution, self.values
        )

    @property
    def mean_value(self) -> float:
        """The expected total reward, over the agents of all populations."""
        if not isinstance(self.value, dict):
            return self.value
        return sum(float(np.sum(self.masses[name])) * value for name, value in self.value.items())

    def field(self, t: int = 0) -> Any:
        """What the model saw at time `t`, for prices and the like. At the horizon it has no `joint`.

        With several populations it is a dict of their fields. On a graphon, `states` and `label` have a row
        for each class, and there is no `joint`.
        """
        if self.horizon is not None and not -self.horizon - 1 <= t <= self.horizon:
            raise ValueError(f"The time {t} is outside 0 to {self.horizon}.")
        now = ... if self.horizon is None else t % (self.horizon + 1)

        def pooled(law: Any, policy: Any, masses: Any) -> Field:
            shares = masses / np.sum(masses) if np.ndim(masses) else np.float64(1)
            joint = None if now == self.horizon else law[now][..., None] * policy[now]
            states, joint = (
                part if part is None or not shares.ndim else (part.T @ shares).T for part in (law[now], joint)
            )
            return Field(joint, states=states)

        everybody = self._each(pooled, self.distribution, self.policy, self.masses)
        others = everybody if isinstance(everybody, dict) else None

        def seen(own: Field, near: Any, labels: Any) -> Field:
            if near is None:
                return Field(own._joint, states=own.states, label=PLAIN_LABEL, populations=others)
            return Field(states=near[now], label=labels, populations=others)

        return self._each(seen, everybody, self.neighbourhood, self.labels)


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solution(Evaluation):
    """The evaluation of the best policy that a solver found, and the record of the run.

    Attributes:
        converged: whether `exploitability <= tol` and `stationarity <= 1e-6`, and nothing else. With a
            temperature, `regularised_exploitability` takes the place of the first.
        status: "converged", or why the run ended short: "max_iterations", "max_seconds", "stalled",
            "interrupted", "diverged" or "precision".
        iterations: the number of updates.
        seconds: the time of the whole call.
        solver: the solver's name; `settings` has its options and the call's limits.
    """

    kind: ClassVar[str] = "solution"

    temperature: float
    regularised_exploitability: float | None
    tol: float
    converged: bool
    status: str
    iterations: int
    seconds: float
    solver: str
    settings: dict[str, Any]
    history: History
    _resume: Any = None

    def __getstate__(self) -> dict[str, Any]:
        """A copy in another process goes on from the policy: the solver's state holds traced programs."""
        return vars(self) | {"_resume": None}
