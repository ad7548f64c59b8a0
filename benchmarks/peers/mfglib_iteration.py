"""Time MFGLib's mirror descent in float64. Takes one JSON argument, and prints one JSON object."""

import json
import sys

import torch
from mfglib.alg import OnlineMirrorDescent
from mfglib.env import Environment


def make_environment(name, parameters):
    if name != "random_linear":
        torch.set_default_dtype(torch.float64)
        start = {"mu0": torch.tensor(parameters["mu0"])} if "mu0" in parameters else {}
        return getattr(Environment, name)(**parameters | start)
    # Its draw depends on the precision. The catalogue has the default draw, rounded to 7 decimals.
    drawn = Environment.random_linear(**parameters)
    torch.set_default_dtype(torch.float64)
    environment = Environment.random_linear(**parameters)
    for function in ("reward_fn", "transition_fn"):
        for key, table in vars(getattr(drawn, function)).items():
            setattr(getattr(environment, function), key, table.double().round(decimals=7))
    return environment


def main(name, parameters, step, threads, seconds):
    environment = make_environment(name, parameters)

    def run(iterations):
        _, errors, clock = OnlineMirrorDescent(step).solve(
            environment, max_iter=iterations, atol=None, rtol=None
        )
        return clock[-1] / iterations, errors

    times, longest = [], []
    for count in {1, threads}:  # It may use as many as populax has, but is sometimes far faster on one.
        torch.set_num_threads(count)
        for _ in range(4):
            pace, errors = run(max(1, int(seconds / 4 / times[-1])) if times else 1)
            times.append(pace)
            longest = max(longest, errors, key=len)
            if pace > seconds:
                break
    print(json.dumps({"seconds": min(times), "exploitability": longest[:11]}))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
