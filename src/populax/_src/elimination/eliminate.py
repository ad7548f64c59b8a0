"""`px.learn.eliminate`: a certified equilibrium from few trajectories."""

import os
from collections.abc import Mapping
from typing import Any

from populax._src.elimination.logs import Log
from populax._src.elimination.results import Elimination
from populax._src.elimination.rounds import GridRounds, Rounds
from populax._src.elimination.study import Settings, studying
from populax._src.engine.progress import Watcher
from populax._src.model.model_class import ParameterGrid


def eliminate(
    models: Any,
    oracle: Any = None,
    tol: float = 1e-3,
    confidence: float = 0.999,
    seed: int = 0,
    *,
    log: Any = None,
    policy: Any = None,
    max_queries: int = 10**7,
    max_seconds: float | None = None,
    reward_noise: float | None = None,
    solver: Any = None,
    progress: Watcher = None,
) -> Elimination:
    """Find a policy that is near an equilibrium in every candidate model that samples cannot rule out.

    This is the model elimination of Huang, He and Krause (arXiv 2402.05724). Each model is frozen at its own
    flow under a reference policy, and scored by the log likelihood of one agent's trajectories. A model that
    trails the best by log(n / (1 - confidence)) is dropped. The run ends when one policy's exploitability is at
    most `tol` in all that is left, and warns if it ends sooner. The truth need not be identified.

    The certificate holds only if the class holds the truth, so a test of fit always runs. A grid is refined
    round its survivors, on fresh samples, until the certificate holds between its points too.

    Args:
        models: a `px.ModelClass` or a list of games, with one finite horizon, start and set of allowed actions.
        oracle: a game to sample, or a function `(deviation, reference, count, key)`. That draws `count`
            trajectories of one agent who plays `deviation` while the population plays `reference`, both
            (T, S, A). `key` seeds NumPy or JAX. It returns states (count, T + 1) and actions (count, T), by
            index or name; then optionally rewards (count, T), the last with any discounted terminal reward;
            then the population's observed distributions (count, T + 1, S). With several populations the
            policies are dicts, and the keyword `population` names the agent's. A log may stand here too.
        tol: the exploitability to certify, for every population.
        confidence: the probability that the certificate holds.
        seed: for the samples.
        log: a CSV file or a DataFrame with the columns episode, time, state and action. It is scored first.
        policy: what the population played in the log, unless that has its observed distribution.
        max_queries, max_seconds: the budget. A query is one trajectory.
        reward_noise: the standard deviation of Gaussian noise on observed rewards, or a bound on any noise.
            By default it is estimated, as the best model's largest error.
        solver: finds each model's equilibrium, as in `px.solve`.
        progress: True for a bar on stderr, or a function of `px.Progress`, whose iterations are queries.

    Raises:
        ModelError: if a model has a fault, wherever the run goes.
        DataError: if the oracle's answer or the log has one.
    """
    if log is None and (isinstance(oracle, str | os.PathLike | Mapping) or hasattr(oracle, "columns")):
        oracle, log = None, oracle
    if oracle is None and log is None:
        raise ValueError("There is nothing to learn from. Give an `oracle`, a `log`, or both.")
    if log is None and policy is not None:
        raise ValueError("`policy` is what the population played in a log, and there is no `log`.")
    settings = Settings(tol, confidence, seed, max_queries, max_seconds, solver, reward_noise)
    with studying(models, oracle, settings, progress) as study:
        if log is not None:
            logged = Log(log, study.candidates, policy)
            study.logged = logged.episodes
            for index, states in enumerate(logged.starts()):  # All at once, since a log may be sorted by them.
                study.test_starts(index, states)
            for reference, samples in logged.batches():
                study.observe(reference, samples)
        given = study.candidates.models
        rounds = (
            GridRounds(study, given) if isinstance(given, ParameterGrid) and given.ranged else Rounds(study)
        )
        return study.result(rounds.run())
