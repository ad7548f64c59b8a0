"""Warm time per mirror-descent iteration, exploitability included, beside MFGLib and OpenSpiel."""

import statistics

import numpy as np

import populax as px
from benchmarks.harness import CORES, ask_peer, duration, heading, row, target, timed
from tests.games import as_computed

# Small, so that no game reaches an exact equilibrium and ends its timing early.
STEP = 0.01


def tilted(size):
    """From the even start, linear-quadratic sits on a jump, and MFGLib's rounding errors pick the side."""
    return [2 * (state + 1) / (size * (size + 1)) for state in range(size)]


# Our parameters and MFGLib's for ten times the states, and for ten times the horizon. Its T is one less.
LARGER = {
    "left-right": [],
    "rock-paper-scissors": [({"horizon": 20}, {"T": 19})],
    "susceptible-infected": [({"horizon": 510}, {"T": 509})],
    "beach-bar": [({"size": 40}, {"n": 40}), ({"horizon": 30}, {"T": 29})],
    "building-evacuation": [({"floors": 50}, {"n_floor": 50}), ({"horizon": 40}, {"T": 39})],
    "conservative-treasure-hunting": [
        ({"size": 30}, {"n": 30, "r": [1.0] * 30}),
        ({"horizon": 60}, {"T": 59, "c": [1.0] * 59}),
    ],
    "crowd-motion": [
        ({"rows": 63, "columns": 64}, {"torus_l": 63, "torus_w": 64}),
        ({"horizon": 40}, {"T": 39}),
    ],
    "equilibrium-price": [({"capacity": 39}, {"s_inv": 39}), ({"horizon": 50}, {"T": 49})],
    "linear-quadratic": [
        ({"radius": 55, "start": tilted(111)}, {"el": 55, "mu0": tilted(111)}),
        ({"horizon": 40, "start": tilted(11)}, {"T": 39, "mu0": tilted(11)}),
    ],
    "random-linear": [({"size": 50}, {"n": 50}), ({"horizon": 40}, {"T": 39})],
}
OPEN_SPIEL = {
    "crowd-modelling": (as_computed.CrowdModelling, "mfg_crowd_modelling", {}),
    "crowd-modelling-2d": (as_computed.CrowdModelling2D, "mfg_crowd_modelling_2d", {}),
    "four-rooms": (
        as_computed.FourRooms,
        "mfg_crowd_modelling_2d",
        {"setting": "crowd_modelling_2d_four_rooms"},
    ),
}


def time_ours(game, seconds=0.5):
    """The first call's time, a whole warm call's time per iteration, and the exploitabilities."""

    def call(**budget):
        return timed(lambda: px.solve(game, px.solvers.MirrorDescent(STEP), tol=0, progress=False, **budget))

    first, start = call(max_iterations=10)
    warm = min(took / solution.iterations for took, solution in (call(max_seconds=seconds) for _ in range(3)))
    return first, warm, start.history.exploitability


def compare(label, game, script, name, parameters, least):
    peer = ask_peer(script, name=name, parameters=parameters, step=STEP, threads=CORES, seconds=1.5)
    first, warm, errors = time_ours(game)
    shared = len(peer["exploitability"])
    np.testing.assert_allclose(errors[:shared], peer["exploitability"], rtol=1e-9, atol=1e-9, err_msg=label)
    ratio = peer["seconds"] / warm
    row(
        label,
        duration(peer["seconds"]),
        duration(warm),
        f"{ratio:,.0f}x" + target(label, ratio >= least),
        duration(first),
    )
    return ratio


def mfglib():
    for title, cases in (
        ("default sizes", [(name, {}, {}) for name in LARGER]),
        ("ten times the states or the horizon", [(name, *pair) for name in LARGER for pair in LARGER[name]]),
    ):
        heading(f"One iteration beside MFGLib: {title}", "Game", "MFGLib", "populax", "Ratio", "First call")
        ratios = []
        for name, ours, theirs in cases:
            label = " ".join([name, *(f"{key}={value}" for key, value in ours.items() if key != "start")])
            game = px.games.make(name, **ours)
            ratios.append(compare(label, game, "mfglib_iteration", name.replace("-", "_"), theirs, least=50))
        mean = statistics.geometric_mean(ratios)
        row("Geometric mean", "", "", f"{mean:,.0f}x" + target(f"the mean at {title}", mean >= 300), "")


def open_spiel():
    heading("One iteration beside OpenSpiel", "Game", "OpenSpiel", "populax", "Ratio", "First call")
    for label, (game, name, parameters) in OPEN_SPIEL.items():
        compare(label, game(), "open_spiel_iteration", name, parameters, least=1000)


SUITES = [mfglib, open_spiel]
