"""The results of `px.sensitivity`, `px.design` and `px.calibrate`."""

import dataclasses
from typing import Any, ClassVar

import numpy as np

from populax._src.engine.game_result import Solution
from populax._src.engine.result import Result, saved_fields


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _AtEquilibrium(Result):
    """An answer about some parameters, with the certified equilibrium that it rests on."""

    solution: Solution
    _game: Any = None

    @property
    def game(self) -> Any:
        """The game that `solution` solves. A file holds no code, so after `px.load` this is its name."""
        return self.solution.game if self._game is None else self._game

    def scalars(self) -> dict[str, Any]:
        """With the numbers for each parameter, and the solution's certificate."""
        plain, found = super().scalars(), {"kind": self.kind, "game": self.solution.game}
        for name in (field.name for field in saved_fields(self)):
            if name in plain or isinstance(getattr(self, name), dict | tuple):
                found[name] = getattr(self, name)
        certificate = ("exploitability", "regularised_exploitability", "stationarity")
        return found | {name: getattr(self.solution, name) for name in certificate}

    def __repr__(self) -> str:
        with np.printoptions(precision=4, threshold=8, edgeitems=1):
            return " ".join(super().__repr__().split())


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Sensitivity(_AtEquilibrium):
    """How an outcome moves with each parameter. `result["toll"]` is `result.gradient["toll"]`.

    Attributes:
        outcome: its value at `solution`.
        gradient: for each parameter, the derivative in that parameter's shape.
        kinks: the parameters in which the outcome has a kink or a jump, and so no derivative.
        residual: the relative residual of the linear solve.
        converged: whether the equilibrium and the linear solve both converged.
    """

    kind: ClassVar[str] = "inverse.sensitivity"

    outcome: float
    gradient: dict[str, Any]
    kinks: tuple[str, ...]
    residual: float
    converged: bool

    def __getitem__(self, name: str) -> Any:
        return self.gradient[name]


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Intervention(_AtEquilibrium):
    """The best parameters that a design found. `game` has them.

    Attributes:
        parameters: the chosen values, by name.
        objective: its value at `solution`, which is the worst equilibrium found, of the worst member.
        baseline: the objective before the search, at the equilibrium that `px.solve` finds.
        equilibria: how many distinct equilibria of `game` the starts found.
        best_objective: the objective at the most favourable of them.
        member: for a model class, the index of the worst member; `objectives` has each member's.
        converged: whether every member's equilibrium is certified, and no limit cut the search short.
        status: "converged", "unsolved", "max_iterations", "max_seconds" or "interrupted".
        iterations: the number of settings that were tried.
    """

    kind: ClassVar[str] = "inverse.intervention"

    parameters: dict[str, Any]
    objective: float
    baseline: float
    equilibria: int
    best_objective: float
    member: int | None
    objectives: np.ndarray | None
    converged: bool
    status: str
    iterations: int
    seconds: float


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Calibration(_AtEquilibrium):
    """The parameters that explain some data best. `game` has them.

    Attributes:
        parameters: the estimates, by name.
        standard_errors: by name; infinite where the data do not identify a parameter.
        intervals: by name, the low and the high end of the 95% interval.
        covariance: of all the estimates, flattened and in the order of `over`.
        observed, fitted: the shares in the data, NaN where missing, and in `solution`, (times, series).
        series: what each of those is the share of.
        unidentified: the parameters that can move, alone or together, without changing the fit.
        agents: the number of agents behind the data; None for shares without `agents`.
        dispersion: the misfit, as a multiple of what chance gives with that many agents. It is near 1 for a
            model that is right.
        degrees_of_freedom: the independent observations, less the identified parameters.
        converged: whether the equilibrium is certified, and the fit settled before any limit.
        status: "converged", "stalled", "unsolved", "max_iterations", "max_seconds" or "interrupted".
        iterations: the number of settings that were tried.
    """

    kind: ClassVar[str] = "inverse.calibration"

    parameters: dict[str, Any]
    standard_errors: dict[str, Any]
    intervals: dict[str, Any]
    covariance: np.ndarray
    observed: np.ndarray
    fitted: np.ndarray
    series: tuple[str, ...]
    unidentified: tuple[str, ...]
    agents: float | None
    dispersion: float | None
    degrees_of_freedom: float
    converged: bool
    status: str
    iterations: int
    seconds: float
