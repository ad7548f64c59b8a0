"""`px.equilibria`: whether the answer is unique."""

import contextlib
import itertools
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np

from populax._src.engine.arguments import read_amount, read_seed
from populax._src.engine.budget import Budget
from populax._src.engine.game_result import Solution
from populax._src.engine.given_policy import read_policy
from populax._src.engine.problem import Problem, on_host, read_problem
from populax._src.model.errors import ConvergenceWarning, warn
from populax._src.model.game import Game
from populax._src.model.spaces import is_count
from populax._src.nash.solve import solve


def equilibria(
    game: Game, starts: int | Sequence[Any] = 16, seed: int = 0, distance: float = 0.01, **options: Any
) -> list[Solution]:
    """The distinct equilibria that `solve` finds from several starts, each certified, the best value first.

    Finding one does not prove that there is no other. Starts that do not converge are left out, with a warning.

    Args:
        game: the model.
        starts: a list of policies, or how many to make: the uniform one, then ones that favour a single
            action everywhere (up to half of them), then random, nearly pure ones.
        seed: for the random starts.
        distance: two equilibria are the same if, at every time, their distributions (the joint ones, if the
            model reads `field.joint`) differ by less than this in L1.
        **options: passed to each `solve`, such as `tol`, `temperature` and `max_seconds`.
    """
    distance, seed = read_amount("distance", distance), read_seed(seed)
    with jax.enable_x64(True):
        problem = read_problem(game, tables=4)
        if is_count(starts):
            policies: Any = _starts(problem, on_host(read_policy(problem, "uniform")), starts, seed)  # type: ignore[arg-type]
        elif isinstance(starts, Sequence | np.ndarray) and not isinstance(starts, str) and len(starts):
            policies = starts
        else:
            raise ValueError(f"`starts` must be a positive whole number or a list of policies, not {starts!r}.")

    reads_joint = any(population.reads_joint for population in problem.world.populations)

    def crowd(solution: Solution) -> np.ndarray:
        """A row for each time."""
        layout, rows = problem.layout, []
        arrays = (layout.split(field, "a result") for field in (solution.distribution, solution.policy))
        for part, law, policy in zip(layout.parts, *arrays, strict=True):
            law = law.reshape(-1, part.classes, part.states.size, 1) * np.reshape(part.masses, (-1, 1, 1))
            law = law[: problem.world.steps] * policy if reads_joint else law
            rows.append(law.reshape(len(law), -1))
        return np.concatenate(rows, axis=1)

    found: list[Solution] = []
    failures = 0
    # Ctrl-C ends the search after the present solve, and a second one at once. What was found is kept.
    with (
        contextlib.suppress(KeyboardInterrupt),
        (budget := Budget()).catching_interrupt(),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore", ConvergenceWarning)
        for start in itertools.takewhile(lambda _: not budget.is_interrupted, policies):
            solution = solve(game, start=start, **options)
            failures += not solution.converged
            gaps = (np.abs(crowd(solution) - crowd(other)).sum(axis=1).max() for other in found)
            if solution.converged and all(gap >= distance for gap in gaps):
                found.append(solution)
    if budget.is_interrupted:
        warn("The search was interrupted, so an equilibrium may be missing.", ConvergenceWarning)
    if failures:
        warn(
            f"{failures} of the starts did not converge, so an equilibrium may be missing.", ConvergenceWarning
        )
    return sorted(found, key=lambda solution: -solution.mean_value)


def _starts(problem: Problem, uniform: list[np.ndarray], count: int, seed: int) -> Iterator[Any]:
    yield None
    random = np.random.default_rng(seed)
    favourites = [random.permutation(table.shape[-1])[: count // 2] for table in uniform]

    def tilted(table: np.ndarray, favourite: np.ndarray) -> np.ndarray:
        if favourite.size:
            weights = np.where(np.arange(table.shape[-1]) == favourite, 100.0 * table.shape[-1], 1)
        else:  # The same at all times, since a population that keeps changing its mind ends up nowhere special.
            weights = np.exp(4 * random.normal(size=table.shape[1:]))
        policy = table * weights
        policy /= np.maximum(policy.sum(axis=-1, keepdims=True), np.finfo(float).tiny)
        return policy[0] if problem.layout.horizon is None else policy

    for number in range(count - 1):
        pairs = zip(uniform, favourites, strict=True)
        yield problem.layout.shown(
            [tilted(table, listed[number : number + 1]) for table, listed in pairs], axis=-3
        )
