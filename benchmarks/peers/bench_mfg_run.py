"""Bench-MFG's mirror descent at its defaults. Takes one JSON argument, and prints one JSON object."""

import json
import os
import sys
import time

os.environ["TQDM_DISABLE"] = "1"

import benchmfg


def main(name):
    def run(*overrides):
        solver = benchmfg.make_solver([f"environment={name}", "algorithm=omd", *overrides])
        began = time.perf_counter()
        policy, _, errors = solver.eval()
        return solver, time.perf_counter() - began, policy, errors

    solver, seconds, policy, errors = run()
    # The same solver again, so that nothing is compiled. A slow one is timed on a tenth of its iterations.
    share = 10 if seconds > 20 else 1
    solver.num_iterations //= share
    began = time.perf_counter()
    solver.eval()
    warm = (time.perf_counter() - began) * share
    print(json.dumps({"seconds": warm, "policy": policy.tolist(), "own_score": errors[-1]}))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
