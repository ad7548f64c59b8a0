"""`px.solve_team`: choose a planner, and say what is known of its answer."""

from typing import Any

import jax

from populax._src.engine.arguments import read_agents, read_amount, read_count, read_seed
from populax._src.engine.budget import Budget
from populax._src.engine.count_space import count_size, count_space
from populax._src.engine.problem import Problem, about
from populax._src.engine.progress import Watcher, watching
from populax._src.engine.simplex import SimplexGrid
from populax._src.model.errors import ConvergenceWarning, ModelError, warn
from populax._src.model.game import Game
from populax._src.model.spaces import is_count
from populax._src.nash.derivatives import has_derivatives
from populax._src.teams.checks import read_coordinator, read_team, require_counts
from populax._src.teams.evaluate import among, in_the_limit, over_counts
from populax._src.teams.limit import TABLES, climb
from populax._src.teams.program import plan
from populax._src.teams.results import TeamSolution
from populax._src.teams.tolerance import Tolerance

_LATTICES = {"randomised": None, "randomized": None, "deterministic": 1}
# The grid is the default up to this size, and has at most this resolution and this many points.
_MOST_GRID_STATES, _MOST_GRID_PRESCRIPTIONS, _MOST_GRID_STEPS = 4, 256, 200
_USUAL_RESOLUTION, _USUAL_POINTS = 200, 500
_GRID_SLACK = 100
"""A grid whose plan the ascent will finish is solved to this multiple of the default tolerance."""


def solve_team(
    game: Game,
    agents: int | None = None,
    *,
    prescriptions: str | int = "randomised",
    method: str | None = None,
    resolution: int | None = None,
    restarts: int = 4,
    seed: int = 0,
    tol: float | None = None,
    max_seconds: float | None = None,
    max_iterations: int | None = None,
    progress: Watcher = None,
) -> TeamSolution:
    """Find the policy, the same for all, that maximises the agents' mean total reward from `initial`.

    Each agent sees its own state and the distribution, and draws its own action. `.value` is the exact value
    of the returned policy. `.bound` is set only where it is proven, and else the status is "best found".

    Args:
        game: the model. Several populations and graphons need the adjoint method, as does a model that reads
            `field.joint`.
        agents: N, for the dynamic program over at most 12,000 count vectors; None for the infinite population.
        prescriptions: "randomised" lets each state have any law of the action; "deterministic" gives each
            state one action; a number K allows the probabilities that are multiples of 1 / K.
        method: for the infinite population, "grid" or "adjoint". The grid's dynamic program searches all
            distributions and gives feedback; the adjoint method then finishes its plan. By default the grid
            is used for up to 4 states, 256 deterministic prescriptions and 200 steps.
        resolution: the grid's points are the multiples of 1 / resolution. By default there are at most 500.
        restarts, seed: the adjoint method's random starts, after its first. A concave problem needs none.
        tol: the `gap` to reach, in reward units. By default 1e-6 times the smaller of 1 and the values' size.
        max_seconds, max_iterations: the budget. With neither, a run ends when it has stalled.
        progress: True for a bar on stderr, or a function of `px.Progress`. By default a terminal gets a bar.

    Raises:
        ValueError: if the problem is too large for the method, with its size and the alternatives.
        ModelError: if the model has a fault wherever the planner looks.
    """
    budget = Budget(max_iterations, max_seconds)
    agents, lattice = read_agents(agents), _read_lattice(prescriptions)
    tolerance = Tolerance(None if tol is None else read_amount("tol", tol))
    resolution = None if resolution is None else read_count("resolution", resolution)
    restarts, seed = read_count("restarts", restarts, least=0), read_seed(seed)
    with (
        jax.enable_x64(True),
        watching(budget, progress, type(game).__name__, "gap"),
        budget.catching_interrupt(),
    ):
        problem = read_team(game, tables=TABLES)
        method = _read_method(problem, method, agents, needs_grid=lattice is not None or resolution is not None)
        if agents is not None and resolution is not None:
            raise ValueError("`resolution` is for the infinite population's grid: N agents have their counts.")
        if agents is not None:
            found = _for_agents(problem, agents, lattice, tolerance, budget)
        else:
            resolution = resolution or _usual_resolution(problem) if method == "grid" else None
            found = _for_limit(problem, resolution, lattice, restarts, seed, tolerance, budget)
    converged = found["gap"] is not None and found["gap"] <= tolerance.tol
    status = "optimal" if converged and found["bound"] is not None else "best found"
    solution = TeamSolution(
        **about(problem) | found,
        agents=agents,
        tol=tolerance.tol,
        converged=converged,
        status=status if converged else budget.verdict() or status,
        method=method,
        prescriptions={None: "randomised", 1: "deterministic"}.get(lattice, f"multiples of 1/{lattice}"),
        iterations=budget.evaluations - 1,
        seconds=budget.seconds,
    )
    if not converged:
        left = "it did not finish" if solution.gap is None else f"its gap is {solution.gap:.3g}"
        warn(
            f"The plan for {solution.game} did not converge ({budget.verdict() or 'stalled'}): {left}, and tol "
            f"is {solution.tol:.3g}. The value is still that of the returned policy.",
            ConvergenceWarning,
        )
    return solution


def _read_lattice(prescriptions: Any) -> int | None:
    if is_count(prescriptions):
        return int(prescriptions)
    if not isinstance(prescriptions, str) or prescriptions.lower() not in _LATTICES:
        raise ValueError(
            '`prescriptions` is "randomised", "deterministic", or a whole number K for probabilities in '
            f"multiples of 1/K, not {prescriptions!r}."
        )
    return _LATTICES[prescriptions.lower()]


def _read_method(problem: Problem, method: Any, agents: int | None, *, needs_grid: bool) -> str:
    choices = ("grid", "adjoint") if agents is None else ("counts",)
    if method is not None and method not in choices:
        raise ValueError(
            f"With agents={agents}, `method` is {' or '.join(map(repr, choices))}, not {method!r}."
        )
    if method == "adjoint" and needs_grid:
        raise ValueError(
            '`resolution` and `prescriptions` are for method="grid": the adjoint method has neither.'
        )
    if method is not None or agents is not None or needs_grid:
        return method or choices[0]
    if not problem.layout.is_plain or problem.world.populations[0].reads_joint:
        return "adjoint"
    actions, states = problem.world.populations[0].reward.shape
    is_small = states <= _MOST_GRID_STATES and actions**states <= _MOST_GRID_PRESCRIPTIONS
    return "grid" if is_small and problem.world.steps <= _MOST_GRID_STEPS else "adjoint"


def _usual_resolution(problem: Problem) -> int:
    resolutions = range(_USUAL_RESOLUTION, 1, -1)
    return next((each for each in resolutions if count_size(each, problem.layout.size) <= _USUAL_POINTS), 1)


def _for_agents(
    problem: Problem, agents: int, lattice: int | None, tolerance: Tolerance, budget: Budget
) -> dict[str, Any]:
    alternatives = "Plan for the limit (`agents=None`), whose policy serves any N, or use `px.learn.team`."
    require_counts(problem, agents, f"Exact planning for {agents:,} agents", alternatives)
    lattice = 1 if agents == 1 else lattice  # One agent's worth is linear in its prescription.
    coordinator = read_coordinator(problem, count_space(agents, problem.layout.size))
    found = plan(problem, coordinator, lattice, tolerance, budget)
    if found.gap is None:
        return among(problem, found.policy, agents) | {"policy": found.policy, "gap": None, "bound": None}
    bound = None if lattice is None else found.value + found.gap
    fields = {"policy": found.policy, "gap": found.gap, "bound": bound}
    return over_counts(coordinator, found.value, found.values) | fields


def _for_limit(
    problem: Problem,
    resolution: int | None,
    lattice: int | None,
    restarts: int,
    seed: int,
    tolerance: Tolerance,
    budget: Budget,
) -> dict[str, Any]:
    ascends, grid = lattice is None and has_derivatives(problem.world), None
    if resolution is not None:
        alternative = 'Use method="adjoint", with randomised prescriptions.'
        require_counts(problem, resolution, f"A grid of resolution {resolution:,}", alternative)
        coordinator = read_coordinator(problem, SimplexGrid(resolution, problem.layout.size))
        try:
            grid = plan(
                problem,
                coordinator,
                lattice,
                Tolerance(None, looseness=_GRID_SLACK) if ascends else tolerance,
                budget,
            )
        except ModelError as error:
            raise ModelError(
                f'{error} The grid looks at every distribution; method="adjoint" does not.'
            ) from None
        if not ascends:
            fields = {"policy": grid.policy, "gap": grid.gap, "bound": None, "grid_value": grid.value}
            return in_the_limit(problem, grid.policy) | fields
    elif not ascends:
        raise ValueError(
            f"The adjoint method needs the derivatives of {problem.layout.name} in the field, and JAX cannot "
            'take them through a callback. Write the model with `jnp`, or use method="grid".'
        )
    policy, evaluation, gap, bound = climb(problem, grid and grid.policy, restarts, seed, tolerance, budget)
    return evaluation | {"policy": policy, "gap": gap, "bound": bound, "grid_value": grid and grid.value}
