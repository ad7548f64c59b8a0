"""The pictures of what the learners return."""

from typing import Any

import numpy as np

from populax._src.report.of_solving import evaluation_panels, pair_panels
from populax._src.report.panels import (
    Curve,
    Panels,
    Pictures,
    bars,
    curves,
    histogram,
    smoothed,
)


def _learned_team(result: Any) -> Panels:
    lines, title = {"while exploring": smoothed(result.returns)}, "Learning, with two standard errors"
    yield curves(title, "iteration", "return", lines, level=("learned policy", result.value))


def _learned_online(result: Any) -> Panels:
    yield curves(
        "Learning, with two standard errors",
        "epoch",
        "change of the law",
        {"": smoothed(result.drift)},
        log=True,
    )
    yield from evaluation_panels(result)


def _learned_pair(result: Any) -> Panels:
    yield curves(
        "Learning", "iteration", "gap (a lower bound)", {"": Curve(result.checks, result.training_gaps)}
    )
    yield from pair_panels(result.evaluation)


def _elimination(result: Any) -> Panels:
    for column, title in (("survivors", "Models not ruled out"), ("certificate", "The certificate")):
        line = {"": Curve(result.history["queries"], result.history[column])}
        level = ("tolerance", result.tol) if column == "certificate" else None
        yield curves(title, "trajectories", column, line, log=True, level=level)
    for name, values in list(result.candidates.items())[:4]:
        levels, groups = np.unique(values, return_inverse=True)
        best = np.full(len(levels), -np.inf)
        np.maximum.at(best, groups, result.scores)
        yield curves(f"The evidence on {name}", name, "best log likelihood", {"": Curve(levels, best)})


def _independent(result: Any) -> Panels:
    def mean(by_trial: np.ndarray) -> Curve:
        middle, error = by_trial.mean(axis=0), 2 * by_trial.std(axis=0) / np.sqrt(max(len(by_trial) - 1, 1))
        return Curve(1 + np.arange(len(middle)), middle, (middle - error, middle + error))

    lines = {
        "trials with all satisfied": mean(result.satisfied.all(axis=2)),
        "players": mean(result.satisfied.mean(axis=2)),
    }
    yield curves("Satisfaction, with two standard errors", "phase", "share", lines)
    yield histogram("Subjective gaps in the last phase", "gap", "players", result.gaps[:, -1])
    yield from _nash_bounds(result.objective)


def _nash_bounds(result: Any) -> Panels:
    bounds = {
        "simulated lower bound": result.gap,
        "exact lower bound": result.lower,
        "exact upper bound": result.upper,
    }
    known = {name: bound for name, bound in bounds.items() if bound is not None}
    errors = [2 * result.error, *[np.nan] * (len(known) - 1)]
    yield bars("What one player could really gain", "reward", [*known], {"": [*known.values()]}, errors)


def _beliefs(result: Any) -> Panels:
    yield histogram("Subjective gaps", "gap", "players", result.gaps)


def _oracle(result: Any) -> Panels:
    line = Curve(np.arange(len(result.frequencies)), result.frequencies)
    yield curves("Subjective equilibrium", "round", "probability", {"": line})


PICTURES: Pictures = {
    "elimination.result": _elimination,
    "independent.beliefs": _beliefs,
    "independent.learning": _independent,
    "independent.nash-bounds": _nash_bounds,
    "independent.oracle": _oracle,
    "online.learned": _learned_online,
    "team_games.learned": _learned_pair,
    "teams.learned": _learned_team,
}
