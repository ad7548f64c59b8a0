"""`px.evaluate`: how good a given policy is."""

from typing import Any

import jax

from populax._src.engine.certificate import Certificate, certify, evaluation_fields
from populax._src.engine.given_policy import read_policy, trace_policy
from populax._src.engine.problem import Problem, read_problem
from populax._src.engine.result import Evaluation
from populax._src.engine.world import Policy
from populax._src.model.blueprint import read_distribution
from populax._src.model.errors import ModelError
from populax._src.model.game import Game


def evaluate(game: Game, policy: Any, distribution: Any = None) -> Evaluation:
    """What happens when everybody plays `policy`, and what one agent gains by its exact best response.

    Args:
        game: the model.
        policy: a table of shape (T, S, A), or (S, A) for a stationary game; a function
            `(t, state, field) -> (A,)`; a result that has a policy; or "uniform", over the allowed actions.
        distribution: for a stationary game, where the population is. By default it is the long-run law
            from `initial`. The result's `stationarity` says how far it is from staying there.

    Raises:
        ModelError: if the model has a fault along this policy's flow.
        ValueError: if the policy is not one: it is never repaired.
    """
    with jax.enable_x64(True):
        problem = read_problem(game, tables=4)
        if problem.layout.horizon is None:
            table, certificate = _evaluate_stationary(problem, policy, distribution)
        elif distribution is not None:
            raise ValueError(
                "`distribution` is for stationary games. With a horizon, the flow starts at `initial`."
            )
        else:
            table = read_policy(problem, policy)
            certificate = certify(problem, table)
        return Evaluation(**evaluation_fields(problem, table, certificate))


def _evaluate_stationary(problem: Problem, policy: Any, distribution: Any) -> tuple[Policy, Certificate]:
    from populax._src.engine import stationary  # SciPy is slow to import.

    chooser = trace_policy(problem.layout, policy) if callable(policy) else read_policy(problem, policy)
    try:
        given = None if distribution is None else read_distribution(distribution, problem.layout.states)
    except ModelError as error:
        raise ValueError(f"`distribution`: {error}") from None
    law = stationary.settle(problem, chooser) if given is None else given
    table = stationary.table_at(problem, chooser, law)
    return table, stationary.certify_stationary(problem, table, law)
