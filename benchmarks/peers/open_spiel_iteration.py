"""Time OpenSpiel's Munchausen mirror descent. Takes one JSON argument, and prints one JSON object."""

import json
import sys
import time

import pyspiel
from open_spiel.python.mfg.algorithms import munchausen_mirror_descent, nash_conv
from open_spiel.python.mfg.games import factory


def main(name, parameters, step, threads, seconds):
    sys.setrecursionlimit(100_000)  # It walks the game tree by recursion, on one thread.
    game = factory.create_game_with_setting(name, **parameters) if parameters else pyspiel.load_game(name)
    solver = munchausen_mirror_descent.MunchausenMirrorDescent(game, lr=step)
    errors, times = [nash_conv.NashConv(game, solver.get_policy()).nash_conv()], []
    while sum(times) < seconds and len(times) < 10:
        began = time.perf_counter()
        solver.iteration()
        errors.append(nash_conv.NashConv(game, solver.get_policy()).nash_conv())
        times.append(time.perf_counter() - began)
    print(json.dumps({"seconds": min(times), "exploitability": errors}))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
