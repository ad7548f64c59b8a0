"""Time MFGLib's mirror descent in float64. Takes one JSON argument, and prints one JSON object."""

import json
import sys

import torch
from mfglib.alg import OnlineMirrorDescent
from mfglib.env import Environment


def make_environment(name, parameters):
    if name != "random_linear":
        torch.set_default_dtype(torch.float64)
        return getattr(Environment, name)(**parameters)
    # Its draw depends on the precision. The catalogue has the default draw, rounded to 7 decimals.
    drawn = Environment.random_linear(**parameters)
    torch.set_default_dtype(torch.float64)
    environment = Environment.random_linear(**parameters)
    for function in ("reward_fn", "transition_fn"):
        for key, table in vars(getattr(drawn, function)).items():
            setattr(getattr(environment, function), key, table.double().round(decimals=7))
    return environment


def main(name, parameters, step, threads, seconds):
    torch.set_num_threads(threads)
    environment = make_environment(name, parameters)

    def run(iterations):
        return OnlineMirrorDescent(step).solve(environment, max_iter=iterations, atol=None, rtol=None)

    _, errors, clock = run(1)
    best = clock[-1]
    if best < seconds:  # Else the one iteration is all that there is time for.
        for _ in range(3):
            _, errors, clock = run(max(2, int(seconds / 3 / best)))
            best = min(best, clock[-1] / (len(clock) - 1))
    print(json.dumps({"seconds": best, "exploitability": errors[:11]}))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
