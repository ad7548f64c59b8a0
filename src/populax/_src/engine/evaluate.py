"""`px.evaluate`: how good a given policy is."""

import importlib
from typing import Any

import jax

from populax._src.engine.certificate import certify, evaluation_fields
from populax._src.engine.game_result import Evaluation
from populax._src.engine.given_policy import read_policy
from populax._src.engine.problem import read_problem
from populax._src.model.game import Game
from populax._src.model.team_game import TeamGame


def evaluate(game: Game, policy: Any, distribution: Any = None, **options: Any) -> Any:
    """What happens when everybody plays `policy`, and what one agent gains by its exact best response.

    That is an `Evaluation`. For a `TeamGame` the policy is a pair, a whole team replies to each, and the result
    is a `TeamGameEvaluation`.

    Args:
        game: the model.
        policy: a table of shape (T, S, A), or (S, A) for a stationary game; a function
            `(t, state, field) -> (A,)`; a result that has a policy; or "uniform", over the allowed actions.
        distribution: for a stationary game, where the population is. By default it is the long-run law
            from `initial`, or the law of a result of this very game that is given as the policy.
            The result's `stationarity` says how far it is from staying there.
        **options: for a `TeamGame` only: `agents`, `start`, `method`, `resolution`, `runs` and `seed`.

    Raises:
        ModelError: if the model has a fault along this policy's flow.
        ValueError: if the policy is not one: it is never repaired.
    """
    if isinstance(game, TeamGame) and distribution is None:  # Contests are a higher layer.
        contests = importlib.import_module("populax._src.team_games.evaluate")
        return contests.evaluate_contest(game, policy, **options)
    if options:
        raise ValueError(f"px.evaluate takes `{next(iter(options))}` only for a px.TeamGame. See px.nash_gap.")
    with jax.enable_x64(True):
        problem = read_problem(game, tables=4)
        if problem.layout.horizon is None:
            from populax._src.engine import stationary  # SciPy is slow to import.

            table, law = stationary.read_stationary(problem, policy, distribution)
            certificate = stationary.certify_stationary(problem, table, law)
        elif distribution is not None:
            raise ValueError(
                "`distribution` is for stationary games. With a horizon, the flow starts at `initial`."
            )
        else:
            table = read_policy(problem, policy)
            certificate = certify(problem, table)
        return Evaluation(**evaluation_fields(problem, table, certificate))
