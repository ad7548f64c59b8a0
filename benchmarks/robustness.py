"""The default solver, with no option but a time limit, on the catalogue and on 200 random games."""

import concurrent.futures
import json
import os
import queue
import statistics
import sys
import warnings

import populax as px
from benchmarks import random_games
from benchmarks.harness import CORES, duration, heading, row, run_json, target, timed

# The solver was tuned on seeds below 100.
SEEDS = range(1000, 1040)
CORES_EACH = min(2, CORES)


def attempt(family, seeds):
    """Each solve compiles its own programs, since no two games have the same sizes."""
    warnings.simplefilter("ignore", px.ConvergenceWarning)
    found = []
    for seed in seeds:
        solution = px.solve(random_games.draw(family, seed), max_seconds=60, progress=False)
        size = f"{solution.states.size} x {solution.actions.size} x {solution.horizon}"
        found.append(
            {"seed": seed, "size": size, "seconds": solution.seconds, "error": solution.exploitability}
        )
    return found


def random_families():
    heading(
        "200 random games",
        "Family",
        "Solved to 1e-6 in 60 s",
        "Median",
        "Slowest solved",
        "Failures: seed (S x A x T) exploitability",
    )
    cores, free = sorted(os.sched_getaffinity(0)), queue.Queue()
    for first in range(0, CORES - CORES_EACH + 1, CORES_EACH):
        free.put(",".join(map(str, cores[first : first + CORES_EACH])))

    def run(family, seeds):
        pinned = free.get()
        try:
            return run_json(
                "taskset",
                "-c",
                pinned,
                sys.executable,
                "-m",
                "benchmarks.robustness",
                json.dumps([family, seeds]),
            )
        finally:
            free.put(pinned)

    with concurrent.futures.ThreadPoolExecutor(free.qsize()) as pool:
        jobs = {
            family: [pool.submit(run, family, [*SEEDS[at : at + 5]]) for at in range(0, len(SEEDS), 5)]
            for family in random_games.FAMILIES
        }
        total = sum(
            report(family, [game for job in parts for game in job.result()]) for family, parts in jobs.items()
        )
    row("All", f"{total} of 200" + target("95% of the random games", total >= 190), "", "", "")


def report(family, games):
    failed = [game for game in games if game["error"] > 1e-6 or game["seconds"] > 60]
    times = [game["seconds"] for game in games if game not in failed]
    mark = target("every crowd-averse game", family != "congestion" or not failed)
    failures = ", ".join(f"{game['seed']} ({game['size']}) {game['error']:.0e}" for game in failed)
    row(
        family,
        f"{len(times)} of {len(games)}{mark}",
        duration(statistics.median(times)),
        duration(max(times)),
        failures,
    )
    return len(times)


def catalogue():
    heading("The catalogue, with no option", "Game", "Exploitability", "Iterations", "Last stage", "First call")
    for name in [name for name in px.games.names() if not isinstance(px.games.make(name), px.TeamGame)]:
        seconds, solution = timed(lambda name=name: px.solve(px.games.make(name), progress=False))
        error = f"{solution.exploitability:.0e}" + target(name, solution.converged)
        row(name, error, solution.iterations, solution.history.stage[-1], duration(seconds))


SUITES = [catalogue, random_families]

if __name__ == "__main__":
    print(json.dumps(attempt(*json.loads(sys.argv[1]))))
