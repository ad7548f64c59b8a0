"""Time and peak memory as a crowd game grows, each size in a process of its own."""

import json
import resource
import sys
import warnings

import numpy as np

from benchmarks.harness import duration, heading, row, run_json, target

SIZES = [(100, 25), (100, 100), (300, 25), (300, 100)]


def measure(size, horizon, solver):
    import populax as px

    warnings.simplefilter("ignore", px.ConvergenceWarning)
    game = px.games.make("crowd-modelling-2d", size=size, horizon=horizon)
    solution = px.solve(game, solver, max_iterations=20, progress=False)
    steps = np.diff(solution.history.seconds)
    seconds = steps[solution.history.stage[1:] == solution.history.stage[:-1]][
        -10:
    ].mean()  # Without compilation.
    return {"seconds": seconds, "GiB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20}


def scale():
    heading(
        "Large crowds, 5 actions", "Grid", "Steps", "Solver", "Iteration", "Per state and step", "Peak memory"
    )
    for solver in ("mirror-descent", None):
        for size, horizon in SIZES:
            found = run_json(sys.executable, "-m", "benchmarks.scale", json.dumps([size, horizon, solver]))
            memory = f"{found['GiB']:.2f} GiB" + target(f"memory of {size} x {size}", found["GiB"] < 4)
            unit = f"{found['seconds'] / (size**2 * horizon) * 1e9:.0f} ns"
            row(f"{size} x {size}", horizon, solver or "default", duration(found["seconds"]), unit, memory)


SUITES = [scale]

if __name__ == "__main__":
    print(json.dumps(measure(*json.loads(sys.argv[1]))))
