"""Independent learners in the health game: speed beside Numba, the paper's table, and the two estimators."""

import sys
import time

import numpy as np

import populax as px
from benchmarks.harness import CORES, ask_peer, duration, heading, row, run_json, target

STEPS = 25_000
# Phase: the frequency in Table 1 of the paper; a reference from 1000 trials; four standard errors about it.
TABLE = {5: (0.576, 0.585, 0.14), 10: (0.740, 0.751, 0.12), 15: (0.816, 0.797, 0.11), 19: (0.844, 0.842, 0.10)}
PEAK_MEMORY = """
import resource, populax as px
px.learn.independent(px.games.make("health"), trials=20, phases=1, steps={})
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10)
"""


def sensible():
    return px.players.Quantised().soften(np.eye(3)[[2, 2, 0, 1, 0, 0]])


def clocked(function):
    """The wall time, the CPU time and the result."""
    wall, cpu = time.perf_counter(), time.process_time()
    result = function()
    return time.perf_counter() - wall, time.process_time() - cpu, result


def one_phase(game, table, trials, agents, steps, observe=None, method="naive"):
    """Player-steps a second and a CPU-second, once compiled, and the mean estimated gap."""
    tables = np.broadcast_to(table, (trials, agents, *table.shape))
    px.players.beliefs(game, tables, observe=observe, method=method, steps=1)
    wall, cpu, found = clocked(
        lambda: px.players.beliefs(game, tables, observe=observe, method=method, steps=steps)
    )
    return trials * agents * steps / wall, trials * agents * steps / cpu, found.gaps.mean()


def independent_speed():
    heading("Independent learners: player-steps", "Run", "A second", "A CPU-second", "Note")
    game, peer = px.games.make("health"), ask_peer("numba_health", phases=200, steps=STEPS)
    numba = 200 * 20 * STEPS / peer["seconds"]
    row("Numba, for this game alone, one core", f"{numba:.2g}", f"{numba:.2g}", "")
    for method in ("naive", "plug-in"):
        wall, cpu, gap = one_phase(game, sensible(), 250, 20, STEPS, method=method)
        if method == "naive":
            np.testing.assert_allclose(gap, peer["gap"], atol=0.1)
        note = f"{cpu / numba:.2f} of Numba" + target(f"{method} beside Numba", wall >= CORES * numba / 5)
        row(f"20 players, 250 trials, {method}", f"{wall:.2g}", f"{cpu:.2g}", note)
    rates = []
    for agents in (100, 1000, 10_000):
        wall, cpu, _ = one_phase(game, sensible()[::2], 20_000 // agents, agents, 4000, "local")
        rates.append(cpu)
        row(
            f"{agents:,} players, local channel",
            f"{wall:.2g}",
            f"{cpu:.2g}",
            target("linear", cpu > rates[0] / 2),
        )
    short, long = (run_json(sys.executable, "-c", PEAK_MEMORY.format(steps)) for steps in (5000, 500_000))
    note = f"{short:.0f} and {long:.0f} MiB" + target("memory", long < 1.1 * short)
    row("Peak memory, at 5,000 and 500,000 steps", "", "", note)


def independent_paper():
    heading("Independent learners: the paper's experiment", "Statistic", "Paper", "Band", "populax")
    game = px.games.make("health")
    wall, cpu, learned = clocked(lambda: px.learn.independent(game, progress=False))
    on_sensible = np.isclose(learned.final, sensible()).all(axis=(2, 3)).sum(axis=1).mean()
    rows = {f"Frequency at phase {phase}": (*TABLE[phase], learned.frequencies[phase]) for phase in TABLE}
    rows["Mean frequency, phases 15 to 19"] = ("", 0.831, 0.06, learned.frequencies[15:].mean())
    rows["Satisfied players at phase 19"] = ("about 19.8", 19.83, 0.12, learned.satisfied_players)
    rows["Players on the sensible policy"] = ("about 15.6", 15.33, 0.65, on_sensible)
    for name, (paper, centre, band, found) in rows.items():
        row(name, paper, f"{centre} ± {band}", f"{found:.3f}" + target(name, abs(found - centre) <= band))
    row("Nash gap, lower bound", "", "", f"{learned.nash_gap:.3f} ± {learned.nash_gap_error:.3f}")
    row("Time, with compilation", "", "", f"{duration(wall)}, or {duration(cpu)} of CPU")


def independent_estimators():
    title = "Independent learners: trials of 100 that end with every subjective gap at most 5"
    heading(title, "Steps a phase", "naive", "plug-in", "plug-in, tolerance 1.5")
    game = px.games.make("health")

    def score(steps, **options):
        learned = px.learn.independent(game, trials=100, steps=steps, progress=False, **options)
        return int((px.players.beliefs(game, learned, method="plug-in", seed=1).gaps.max(axis=1) <= 5).sum())

    for steps in (1000, 2500, 5000):
        naive, plug_in = score(steps), score(steps, estimator="plug-in")
        mark = target("the plug-in learner", plug_in >= 84 or steps < STEPS / 5)
        row(f"{steps:,}", naive, f"{plug_in}{mark}", score(steps, estimator="plug-in", tolerance=1.5))
    row(f"{STEPS:,}", score(STEPS), "", "")


SUITES = [independent_speed, independent_paper, independent_estimators]
