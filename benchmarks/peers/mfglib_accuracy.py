"""MFGLib's best solver and step for a game, and how far it gets. Takes and prints one JSON object."""

import json
import math
import sys

import torch
from mfglib.alg import MFOMO, FictitiousPlay, OccupationMeasureInclusion, OnlineMirrorDescent, PriorDescent
from mfglib_iteration import make_environment

TRIALS = [
    *((OnlineMirrorDescent, {"alpha": step}) for step in (0.03, 0.1, 0.3, 1, 3)),
    *((FictitiousPlay, {"alpha": weight}) for weight in (0, 0.01, 0.1)),
    *((PriorDescent, {"eta": eta, "n_inner": 5}) for eta in (1, 10)),
    *((MFOMO, {"optimizer": {"name": "Adam", "config": {"lr": rate}}}) for rate in (0.01, 0.1)),
    *((OccupationMeasureInclusion, {"alpha": step}) for step in (0.01, 0.1)),
]
# A run that gets here has solved the game, and ends.
SOLVED = 1e-9


def run(solver, environment, seconds):
    """The lowest exploitability within the time, and when it was first within 1% of that."""
    pace = solver.solve(environment, max_iter=3, atol=None, rtol=None)[2][-1] / 3
    iterations = max(3, int(1.2 * seconds / pace))
    _, errors, clock = solver.solve(environment, max_iter=iterations, atol=SOLVED, rtol=0)
    errors = [
        math.inf if math.isnan(error) or when > seconds else error
        for error, when in zip(errors, clock, strict=True)
    ]
    lowest = max(min(errors), SOLVED)
    return lowest, next(when for error, when in zip(errors, clock, strict=True) if error <= 1.01 * lowest)


def main(name, threads, trial_seconds, seconds):
    torch.set_num_threads(threads)
    environment, scores = make_environment(name, {}), {}
    for number, (solver, options) in enumerate(TRIALS):
        if solver is OccupationMeasureInclusion and environment.n_states > 100:
            continue  # One of its iterations would outlast the whole run.
        try:
            scores[number] = run(solver(**options), environment, trial_seconds)
        except (RuntimeError, ValueError) as error:
            print(f"{solver.__name__} fails on {name}: {error}", file=sys.stderr)
    best = min(scores, key=scores.get)
    solver, options = TRIALS[best]
    lowest, when = scores[best] if scores[best][0] <= SOLVED else run(solver(**options), environment, seconds)
    print(json.dumps({"solver": str(solver(**options)), "exploitability": lowest, "seconds": when}))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
