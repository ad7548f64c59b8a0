"""What the calls return: plain NumPy and Python values, which say what they are of and how right."""

import dataclasses
import os
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from populax._src.model.field import Field
from populax._src.model.spaces import Space

if TYPE_CHECKING:
    import xarray

KINDS: dict[str, type["Result"]] = {}


def table(*dimensions: str) -> Any:
    """Declare an array of a result. Without a horizon it lacks the first dimension, which is time."""
    return dataclasses.field(metadata={"dimensions": dimensions})


@dataclasses.dataclass(frozen=True, eq=False)
class History:
    """A run, iteration by iteration. Entry k is for the policy after k updates.

    Attributes:
        exploitability: regularised if there is a temperature; infinite for a trial step that met a fault.
        seconds: since the call began, compilation included. The clock is read a few times a second,
            and interpolated in between.
        stage: the name of the method that made each policy.
    """

    exploitability: np.ndarray
    seconds: np.ndarray
    stage: np.ndarray

    def __len__(self) -> int:
        return len(self.seconds)

    def __getitem__(self, column: str) -> np.ndarray:
        return vars(self)[column]


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    """An answer about a game. A subclass declares its fields, and its file and summary follow from them."""

    kind: ClassVar[str]

    game: str
    parameters: dict[str, Any]
    states: Space
    actions: Space
    horizon: int | None

    def __init_subclass__(cls) -> None:
        KINDS[cls.kind] = cls

    def scalars(self) -> dict[str, Any]:
        """The fields that are one number, word or flag, by name."""
        values = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        plain = {name: value for name, value in values.items() if isinstance(value, float | int | str | None)}
        return {"kind": self.kind, **plain}

    def to_xarray(self) -> "xarray.Dataset":
        """The arrays with labelled axes, and the scalars as attributes."""
        from populax._src.engine.result_file import as_dataset  # xarray is slow to import.

        return as_dataset(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a NetCDF file that `px.load` reads. An existing file is replaced whole or not at all."""
        from populax._src.engine.result_file import save

        save(self, path)

    def __repr__(self) -> str:
        shown = {name: value for name, value in self.scalars().items() if name != "kind" and value is not None}
        parts = (
            f"{name}={value:.6g}" if isinstance(value, float) else f"{name}={value!r}"
            for name, value in shown.items()
        )
        return f"{type(self).__name__}({', '.join(parts)})"


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation(Result):
    """A policy and what it is worth when everybody plays it. A stationary game's arrays have no time axis.

    Attributes:
        policy: (T, S, A). Rows sum to 1, or to 0 where a state allows no action.
        distribution: (T + 1, S).
        values: (T + 1, S), the expected return from each time and state.
        best_actions: (T, S), an action that is best against this flow; -1 where none is allowed.
        value: an agent's expected total reward.
        exploitability: what one agent gains by its exact best response, in reward units.
        stationarity: for a stationary game, the L1 distance from `distribution` to the long-run
            average law of the chain that is frozen at it and started from it.
    """

    kind: ClassVar[str] = "evaluation"

    policy: np.ndarray = table("step", "state", "action")
    distribution: np.ndarray = table("time", "state")
    values: np.ndarray = table("time", "state")
    best_actions: np.ndarray = table("step", "state")
    value: float
    exploitability: float
    stationarity: float | None = None

    @property
    def best_response(self) -> np.ndarray:
        """`best_actions` as a policy, (T, S, A)."""
        return (self.best_actions[..., None] == np.arange(self.actions.size)).astype(np.float64)

    def field(self, t: int = 0) -> Field:
        """What the model saw at time `t`, for prices and the like. At the horizon it has no `joint`."""
        if self.horizon is None:
            return Field(self.distribution[:, None] * self.policy, states=self.distribution)
        if not -self.horizon - 1 <= t <= self.horizon:
            raise ValueError(f"The time {t} is outside 0 to {self.horizon}.")
        t %= self.horizon + 1
        joint = self.distribution[t, :, None] * self.policy[t] if t < self.horizon else None
        return Field(joint, states=self.distribution[t])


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
