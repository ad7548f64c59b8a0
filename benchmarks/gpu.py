"""The same runs on a GPU and on the same machine's CPU: equal answers, and the time of each."""

import jax
import numpy as np

import populax as px
from benchmarks.harness import duration, heading, row, target
from benchmarks.iteration import time_ours

GAMES = [
    ("beach-bar", {}),
    ("crowd-motion", {}),
    ("random-linear", {"size": 50}),
    ("maze", {}),
    ("crowd-modelling-2d", {"size": 100, "horizon": 50}),
    ("crowd-modelling-2d", {"size": 300, "horizon": 100}),
]


def gpu():
    if jax.default_backend() != "gpu":
        print("\nThere is no GPU here.")
        return
    heading(
        f"One iteration on {jax.devices()[0].device_kind}",
        "Game",
        "CPU",
        "GPU",
        "First call on the GPU",
        "Difference",
    )
    for name, parameters in GAMES:
        game = px.games.make(name, **parameters)
        first, on_gpu, errors = time_ours(game, seconds=max(1, parameters.get("size", 0) / 30))
        with jax.default_device(jax.devices("cpu")[0]):
            _, on_cpu, expected = time_ours(game, seconds=max(1, parameters.get("size", 0) / 30))
        label = " ".join([name, *(f"{key}={value}" for key, value in parameters.items())])
        difference = np.abs(errors - expected).max()
        row(
            label,
            duration(on_cpu),
            duration(on_gpu),
            duration(first),
            f"{difference:.0e}" + target(label, difference < 1e-9),
        )


SUITES = [gpu]
