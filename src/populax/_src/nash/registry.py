"""The solvers by name."""

from typing import Any

from populax._src.model.parameters import require_known, with_parameters
from populax._src.nash.automatic import Automatic
from populax._src.nash.chebyshev import Chebyshev
from populax._src.nash.fictitious_play import FictitiousPlay
from populax._src.nash.fixed_point import FixedPoint
from populax._src.nash.mf_omo import MFOMO
from populax._src.nash.mirror_descent import MirrorDescent
from populax._src.nash.prior_descent import PriorDescent
from populax._src.nash.solver import Solver

_CLASSES: list[Any] = [Automatic, Chebyshev, MirrorDescent, FictitiousPlay, FixedPoint, PriorDescent, MFOMO]
SOLVERS = {solver.name: solver for solver in _CLASSES}


def make_solver(name: str | None, /, **options: Any) -> Solver | Automatic:
    """The solver of that name with those options; None is the default solver."""
    name = Automatic.name if name is None else name
    require_known([name], SOLVERS, "solver")
    return with_parameters(SOLVERS[name], options, f"option of {name}")


def read_solver(solver: Any) -> Solver | Automatic:
    """The solver that a caller means."""
    if solver is None or isinstance(solver, str):
        return make_solver(solver)
    if not isinstance(solver, Solver | Automatic):
        raise ValueError(
            f"`solver` must be a solver, such as px.solvers.MirrorDescent(), or its name, not {solver!r}."
        )
    return solver
