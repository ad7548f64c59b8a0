"""Games on networks: a large graph from its file to its simulation, and the online learner."""

import tempfile
from pathlib import Path

import numpy as np

import populax as px
from benchmarks.harness import ask_peer, duration, heading, row, target, timed
from tests.networks.graphs import planted
from tests.online.reference import errors, target_of

STATIONARY = {"horizon": None, "discount": 0.9}
RANKED, RANDOM = {"graphon": "ranked-attachment"}, {"graphon": "erdos-renyi"}
QUICK, SARSA = {"epochs": 100, "episodes": 40}, {"backup": "sarsa"}
# The game, its parameters, the learner's options, the number of seeds, and the thresholds of `errors`.
ACCEPTANCE = [
    ("sis", STATIONARY, SARSA, 10, (0.01, 0.02, 0.15)),
    ("sis", STATIONARY | RANKED, SARSA, 10, (0.01, 0.02, 0.15)),
    ("sis", STATIONARY | RANDOM, SARSA, 10, (0.01, 0.02, 0.15)),
    ("sis", STATIONARY, {}, 10, (0.01, 0.02, 0.15)),
    ("investment", STATIONARY | {"renewal": 0.05}, {}, 10, (0.07, 0.015, 0.1)),
    ("sis", {}, {}, 5, (0.006, 0.03, 0.3)),
    ("sis", {}, {"backup": "expected"}, 5, (0.006, 0.03, 0.3)),
    ("sis", RANKED, {}, 5, (0.007, 0.04, 0.5)),
    ("investment", {}, {}, 5, (0.05, 0.02, 0.15)),
    ("flocking", {}, {}, 5, (0.03, 0.03, 0.002)),
    ("sis", {}, QUICK, 10, (0.02, 0.09, 0.4)),
    ("flocking", {}, QUICK, 10, (0.11, 0.11, 0.01)),
]


def stages(nodes, folder):
    """The seconds of each stage on a graph with ten edges a node, four communities and Pareto degrees."""
    path = Path(folder) / f"{nodes}.csv"
    ends = np.stack(planted(nodes, 10 * nodes, 4, tail=2.5).coords, axis=1)
    np.savetxt(path, ends, fmt="%d", delimiter=",", header="source,target", comments="")
    read, graph = timed(lambda: px.graphons.fit(path, 1, method="degree"))
    fitting, fit = timed(lambda: px.graphons.fit(graph))
    game = px.OnGraphon(px.games.SIS(saturating=True), fit)
    solving, solution = timed(lambda: px.solve(game, progress=False))
    playing, played = timed(lambda: px.graphons.play(game, solution, fit, runs=10))
    times = np.array([read, fitting, solving, playing])
    row(
        f"{nodes:,}",
        f"{len(fit.edges):,}",
        f"{np.bincount(fit.edges.ravel()).max():,}",
        *map(duration, times),
        f"{solution.value:.2f}, {played.value:.2f}" + target("the fitted game converges", solution.converged),
    )
    return times


def large_graph():
    columns = "Nodes", "Edges", "Largest degree", "Read", "Fit", "Solve", "10 runs", "Value: blocks, graph"
    heading("From an edge list to a simulation", *columns)
    with tempfile.TemporaryDirectory() as folder:
        _, small, large = (stages(nodes, folder) for nodes in (1000, 25_000, 100_000))
    growth = np.delete(large, 2).sum() / np.delete(small, 2).sum()
    row("Four times the edges", *[""] * 6, f"{growth:.1f}x the time" + target("linear time", growth <= 6))


def learner_speed():
    heading(
        "The online learner on SIS, 10 labels",
        "Form",
        "Samples",
        "Numba",
        "First call",
        "Warm",
        "Of Numba's rate",
    )
    for form, parameters, episodes in (("finite", {}, 250), ("stationary", STATIONARY, 2500)):
        game = px.games.make("sis-graphon", labels=10, **parameters)
        peer = ask_peer("numba_graphon", form=form, epochs=200, episodes=episodes)
        calls = [px.learn.graphon(game, temperature=0.3, progress=False) for _ in range(3)]
        learned, warm = calls[0], min(each.seconds for each in calls[1:])
        np.testing.assert_allclose(learned.distribution[..., 1].mean(), peer["ill"], atol=0.01)
        share = learned.samples / warm / (peer["samples"] / peer["seconds"])
        times = map(duration, (peer["seconds"], learned.seconds, warm))
        row(form, f"{learned.samples:,}", *times, f"{share:.2f}" + target(f"the {form} learner", share >= 0.2))


def learner_accuracy():
    heading(
        "The learner's worst errors (and thresholds)",
        "Game",
        "Setting",
        "Seeds",
        "Law",
        "Policy",
        "Exploitability",
    )
    for name, parameters, options, seeds, thresholds in ACCEPTANCE:
        game, heat = (
            px.games.make(f"{name}-graphon", labels=10, **parameters),
            0.02 if name == "flocking" else 0.3,
        )
        exact = target_of(game, heat, options.get("backup", "soft"))
        runs = (
            px.learn.graphon(game, temperature=heat, seed=seed, progress=False, **options)
            for seed in range(seeds)
        )
        worst = np.max([errors(learned, exact) for learned in runs], axis=0)
        setting = " ".join(
            f"{key}={value}" for key, value in (parameters | options).items() if key != "discount"
        )
        pairs = zip(worst, thresholds, strict=True)
        row(
            name,
            setting,
            seeds,
            *(f"{error:.2g} ({most})" + target(f"{name} {setting}", error <= most) for error, most in pairs),
        )


def approximate_nash():
    heading(
        "SIS on sampled graphs: mean (worst) of 5", "Nodes", "Return gap", "Excess gain", "Distribution gap"
    )
    game, before = px.games.make("sis-graphon", labels=50), np.inf
    solution = px.solve(game, temperature=0.3, tol=1e-10, progress=False)
    for nodes in (10, 50, 200):
        plays = [px.graphons.play(game, solution, nodes, runs=1000, seed=seed) for seed in range(5)]
        gaps = np.array([(each.return_gap, each.excess_gain, each.distribution_gap) for each in plays])
        is_met = (gaps.mean(axis=0) < before).all() and (nodes < 200 or (gaps < (1.2, 0.4, 0.012)).all())
        row(
            f"{nodes}" + target("approximate Nash", is_met),
            *(f"{gap.mean():.3g} ({gap.max():.3g})" for gap in gaps.T),
        )
        before = gaps.mean(axis=0)


SUITES = [large_graph, learner_speed, approximate_nash, learner_accuracy]
