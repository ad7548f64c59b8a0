"""The default solver's time to the accuracy that the peers reach."""

import json
import sys

import numpy as np

import populax as px
from benchmarks.harness import ask_peer, duration, heading, row, run_json, target, timed
from benchmarks.iteration import LARGER

BENCH_MFG = {
    "stationary-four-rooms": "four_rooms_obstacles",
    "kinetic-congestion": "kinetic_congestion",
    "garnet": "mf_garnet",
}


def time_ours(name, tol):
    """The first call in a process, and the best of three more."""
    game, solve = px.games.make(name), px.solve
    calls = [timed(lambda: solve(game, tol=tol, progress=False)) for _ in range(4)]
    assert calls[0][1].converged
    return {"cold": calls[0][0], "warm": min(seconds for seconds, _ in calls[1:])}


def in_new_process(name, tol):
    return run_json(sys.executable, "-m", "benchmarks.accuracy", json.dumps([name, tol]))


def mfglib_accuracy():
    heading(
        "Time to MFGLib's accuracy",
        "Game",
        "Its best solver",
        "Exploitability",
        "MFGLib",
        "populax, warm",
        "First call",
    )
    for name in LARGER:
        peer = ask_peer("mfglib_accuracy", name=name.replace("-", "_"), threads=1, trial_seconds=1, seconds=60)
        ours, cells = in_new_process(name, peer["exploitability"]), []
        for kind, least in (("warm", 100), ("cold", 10)):
            ratio = peer["seconds"] / ours[kind]
            mark = target(f"{name}, {kind}", ratio >= least or peer["seconds"] <= 10)
            cells.append(f"{duration(ours[kind])} ({ratio:,.{0 if ratio > 10 else 1}f}x){mark}")
        row(name, peer["solver"], f"{peer['exploitability']:.1e}", duration(peer["seconds"]), *cells)


def bench_mfg():
    heading(
        "Time to Bench-MFG's accuracy",
        "Game",
        "Exploitability",
        "Bench-MFG, warm",
        "populax, warm",
        "First call",
    )
    for name, theirs in BENCH_MFG.items():
        peer = ask_peer("bench_mfg_run", name=theirs)
        reached = px.evaluate(px.games.make(name), np.array(peer["policy"])).exploitability
        ours = in_new_process(name, max(reached, 1e-12))
        ratio = peer["seconds"] / ours["warm"]
        warm = f"{duration(ours['warm'])} ({ratio:.{0 if ratio > 10 else 1}f}x)" + target(
            f"{name} against Bench-MFG", ratio >= 10
        )
        row(name, f"{reached:.1e}", duration(peer["seconds"]), warm, duration(ours["cold"]))


def tight():
    heading("To an exploitability of 1e-9", "Game", "Warm", "First call")
    for name in ("susceptible-infected", "rock-paper-scissors", "random-linear"):
        ours = in_new_process(name, 1e-9)
        row(name, duration(ours["warm"]) + target(f"{name} to 1e-9", ours["warm"] < 1), duration(ours["cold"]))


SUITES = [tight, mfglib_accuracy, bench_mfg]

if __name__ == "__main__":
    print(json.dumps(time_ours(*json.loads(sys.argv[1]))))
