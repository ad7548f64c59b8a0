"""`px.simulate` on malware beside two NumPy loops written for that game, and `px.nash_gap` both ways."""

import numpy as np

import populax as px
from benchmarks.harness import duration, heading, row, target, timed

RUNS, STEPS, REPAIR_FROM = 100, 100, 3
LEVELS = np.arange(11)
POLICY = np.eye(2)[(LEVELS >= REPAIR_FROM).astype(int)]


def numpy_by_agent(agents, steps):
    """One run's return, vectorised over the agents, in the narrowest types that serve."""
    random, total = np.random.default_rng(0), 0.0
    levels = random.integers(11, size=agents).astype(np.float32)
    for t in range(steps):
        waits, mean = levels < REPAIR_FROM, levels.mean(dtype=float) / 10
        total -= 0.9**t * ((0.2 + mean) * mean + 0.5 * (1 - np.count_nonzero(waits) / agents))
        levels = np.rint(levels + (10 - levels) * random.random(agents, np.float32)) * waits
    return total


def numpy_by_counts(agents):
    """The mean return, vectorised over the runs, from a multinomial draw for each state and action."""
    random, total = np.random.default_rng(0), 0.0
    reach = (LEVELS[:, None] <= LEVELS) * np.where((LEVELS[:, None] == LEVELS) | (LEVELS == 10), 0.5, 1)
    kernel = np.stack([reach / reach.sum(axis=1, keepdims=True), np.eye(11)[0 * LEVELS]], axis=1)
    counts = random.multinomial(agents, np.full(11, 1 / 11), RUNS)
    for t in range(STEPS):
        joint, mean = random.multinomial(counts, POLICY), counts @ LEVELS / (10 * agents)
        total -= 0.9**t * ((0.2 + mean) * mean + 0.5 * joint[..., 1].sum(axis=1) / agents)
        counts = random.multinomial(joint, kernel).sum(axis=(1, 2))
    return total.mean()


def best_of_three(function, *arguments, **options):
    return min((timed(lambda: function(*arguments, **options)) for _ in range(3)), key=lambda pair: pair[0])


def simulation():
    game, times = px.games.make("malware"), {}
    heading(f"Malware: {RUNS} runs of {STEPS} steps", "Simulator", "Agents", "Time", "Mean return")
    cold, result = timed(lambda: px.simulate(game, POLICY, 10**6, RUNS, steps=STEPS))
    row("`px.simulate`, first call", "1e6", duration(cold), f"{result.value:.5f} ± {result.error:.1g}")
    for power in (2, 6, 9, 12):
        times[power], result = best_of_three(px.simulate, game, POLICY, 10**power, RUNS, steps=STEPS)
        mark = target("counts that sum to N", (result.counts.sum(axis=2) == 10**power).all())
        row(
            "`px.simulate`",
            f"1e{power}",
            duration(times[power]),
            f"{result.value:.5f} ± {result.error:.1g}{mark}",
        )
    seconds, value = best_of_three(numpy_by_counts, 10**6)
    row("NumPy by counts", "1e6", duration(seconds), f"{value:.5f}")
    seconds, value = best_of_three(numpy_by_agent, 10**6, STEPS)
    row(f"NumPy by agent ({RUNS} times one run)", "1e6", duration(RUNS * seconds), f"{value:.5f}")
    spread, lead = max(times[2], times[9]) / min(times[2], times[9]), RUNS * seconds / times[6]
    print(f"\n1e2 against 1e9 agents: {spread:.2f}x{target('the same time for any N', spread <= 2)}.", end=" ")
    print(f"Faster than NumPy by agent: {lead:.0f}x{target('100x a per-agent loop', lead >= 100)}.")


def nash_gaps():
    game = px.games.make("susceptible-infected")
    solution = px.solve(game)
    heading("The Nash gap of the SIS equilibrium", "Agents", "Exact", "Time", "Estimate", "Time")
    for agents in (10, 100, 1000, 10**4):
        cells = ["", ""]
        if agents <= 1000:
            seconds, exact = timed(lambda agents=agents: px.nash_gap(game, solution, agents, method="exact"))
            cells = [f"{exact.gap:.4g}", duration(seconds)]
        seconds, found = timed(lambda agents=agents: px.nash_gap(game, solution, agents, method="estimate"))
        mark = target("an estimate below the gap", agents > 1000 or found.gap <= exact.gap + 4 * found.error)
        row(f"{agents:,}", *cells, f"{found.gap:.3g} ± {found.error:.1g}{mark}", duration(seconds))


SUITES = [simulation, nash_gaps]
