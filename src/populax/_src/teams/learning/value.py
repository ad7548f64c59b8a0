"""What a learned policy is worth in the true model, of which the learner saw only samples."""

import math
from typing import Any

from populax._src.engine.count_space import count_size
from populax._src.engine.problem import Problem
from populax._src.finite.simulate import simulate
from populax._src.teams.evaluate import evaluate_team

# Exact evaluation takes more vectors, but would then take longer than the training.
_MOST_VECTORS = 2000
# A simulation stops where this share of the discount's weight is left.
_TAIL = 1e-6
_STEPS_IN_ALL, _FEWEST_RUNS, _MOST_RUNS = 150_000, 30, 1000


def measure(problem: Problem, policy: Any, agents: int | None, seed: int) -> dict[str, Any]:
    """The `value`, `error` and `evaluation` of a `LearnedTeam`."""
    if _can_be_exact(problem, agents):
        return {"value": evaluate_team(problem.game, policy, agents).value, "error": 0.0, "evaluation": "exact"}
    discount = max(float(problem.design.discount), _TAIL)
    steps = problem.layout.horizon or math.ceil(math.log(_TAIL) / math.log(discount))
    runs = min(max(_STEPS_IN_ALL // steps, _FEWEST_RUNS), _MOST_RUNS)
    simulation = simulate(problem.game, policy, agents, runs, seed, steps=steps)
    return {"value": simulation.value, "error": simulation.error, "evaluation": "estimate"}


def _can_be_exact(problem: Problem, agents: int | None) -> bool:
    if agents is None:
        return True
    (population,) = problem.world.populations
    is_known = population.move is not None and not population.reads_joint
    return is_known and count_size(agents, problem.layout.states.size) <= _MOST_VECTORS
