"""Model elimination: its speed, how many queries it needs, and the curves of Huang, He and Krause."""

import json
import resource
import sys
import time

import numpy as np

import populax as px
from benchmarks.harness import duration, heading, row, run_json, target
from benchmarks.plain_elimination import Plain

SMALL = {"models": 20, "states": 20, "actions": 10}
MARKS = (100, 200, 400, 800, 1600, 3200)
TRUTHS = np.random.default_rng(0).choice(200, 25, replace=False)


def epidemic(**parameters):
    return px.games.SusceptibleInfected(horizon=10, **parameters)


def infection_grid(infections=5, recoveries=3):
    axes = {"infection": np.linspace(0.5, 0.9, infections), "recovery": np.linspace(0.2, 0.4, recoveries)}
    return px.ModelClass.grid(epidemic(), **axes)


def cpu_seconds(function, *arguments, **options):
    began = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - began


def measure_published(runs):
    models = px.games.model_class("linear-style")
    first, *later = (
        cpu_seconds(px.learn.eliminate, models, models[truth], seed=seed)
        for seed, truth in [(0, TRUTHS[0]), *enumerate(TRUTHS[:runs])]
    )
    memory, iterations = (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
        px.solve(models[0], tol=5e-4).iterations,
    )
    return {"cold": first, "warm": np.mean(later), "GiB": memory / 2**20, "iterations": iterations}


def products_of_one_equilibrium(plain, iterations):
    """The least that a run needs: at each step of each iteration a kernel, a flow and two expectations."""
    features, weights = plain.phi[0].reshape(-1, plain.phi.shape[-1]), plain.buffers[0]
    for _ in range(iterations * plain.horizon):
        np.matmul(features, plain.psi[0, 0], out=weights)
        _ = features[:, 0].copy() @ weights, weights @ plain.initial, weights @ plain.initial


def elimination():
    runs, plain = 10, Plain(px.games.model_class("linear-style"))
    found = run_json(sys.executable, "-m", "benchmarks.elimination", str(runs))
    baseline = np.mean(
        [cpu_seconds(plain.eliminate, truth, seed=seed) for seed, truth in enumerate(TRUTHS[:runs])]
    )
    products = cpu_seconds(products_of_one_equilibrium, plain, found["iterations"])
    is_fast = baseline >= 10 * found["warm"] or found["warm"] <= 2 * products
    columns = "First call", "Later", "NumPy", "Matrix products", "NumPy / later", "Peak memory"
    heading("One run at the published size", *columns)
    row(
        *map(duration, (found["cold"], found["warm"], baseline, products)),
        f"{baseline / found['warm']:.1f}x" + target("elimination 10x NumPy, or 2x its products", is_fast),
        f"{found['GiB']:.2f} GiB" + target("elimination's memory", found["GiB"] < 2),
    )
    heading("Infection grids, truth (0.75, 0.3), mean of 3 runs", "Models", "Time", "Per model")
    truth, each = epidemic(infection=0.75), []
    px.learn.eliminate(infection_grid(), truth, tol=0.01)
    for side in (50, 100, 200):
        seconds = np.mean(
            [
                cpu_seconds(px.learn.eliminate, infection_grid(side, side), truth, 0.01, seed=seed)
                for seed in range(3)
            ]
        )
        each.append(seconds / side**2)
        row(
            f"{side**2:,}",
            duration(seconds),
            duration(each[-1]) + target("linear grids", each[-1] <= 1.5 * each[0]),
        )


def trials(models, truths, learn=px.learn.eliminate, **options):
    """Each run, and whether its policy is within `tol` of an equilibrium of its truth, which survives."""
    results = [learn(models, models[truth], seed=seed, **options) for seed, truth in enumerate(truths)]
    solved = [
        truth in result.survivors and px.evaluate(models[truth], result.policy).exploitability <= result.tol
        for truth, result in zip(truths, results, strict=True)
    ]
    return results, solved


def report(name, results, solved, least, median=np.inf, most=np.inf):
    queries = [result.queries for result in results]
    row(
        name,
        f"{sum(solved)} of {len(solved)}" + target(f"{name} solved", sum(solved) >= least),
        f"{np.median(queries):,.0f}" + target(f"{name} median", np.median(queries) <= median),
        f"{max(queries):,}" + target(f"{name} most", max(queries) <= most),
    )


def curves(models, truths, results):
    """For each run and mark: the survivors, and the normalised gap."""
    policies, found = [px.solve(model, tol=5e-4).policy for model in models], []
    plain = Plain(models)
    for truth, result in zip(truths, results, strict=True):
        gaps = np.array([plain.gap(truth, policy)[0] for policy in policies])
        is_left = (result.eliminated < 0) | (result.eliminated > np.array(MARKS)[:, None])
        worst = (is_left * gaps).max(axis=1)
        found.append([is_left.sum(axis=1), np.where(worst > 1e-3, worst / gaps.max(), 0)])
    return found


def report_curves(name, found):
    means, errors = np.mean(found, axis=0), 2 * np.std(found, axis=0, ddof=1) / np.sqrt(len(found))
    for what, mean, error in zip(("survivors", "normalised gap"), means, errors, strict=True):
        row(
            f"{name}: {what}", *(f"{value:.3g} ± {width:.2g}" for value, width in zip(mean, error, strict=True))
        )
    return means[:, MARKS.index(800)]


def elimination_queries():
    heading("Runs of model elimination", "Class", "Solved", "Median queries", "Most")
    classes = [px.games.model_class("linear-style", **SMALL, seed=seed) for seed in range(5)]
    runs = [trials(models, range(20)) for models in classes]
    report("linear-style, small", *map(np.concatenate, zip(*runs, strict=True)), 99, 500, 10_000)
    loose = [each for models in classes for each in enumerate(trials(models, range(20), confidence=0.8)[0])]
    kept = [truth in result.survivors for truth, result in loose]
    report("the same at confidence 0.8: the truth survives", [result for _, result in loose], kept, 80)
    report("infection", *trials(px.games.model_class("infection"), [*range(15)] * 4, tol=0.01), 59, 300)
    bump, exactly = px.games.model_class("bump"), {"learn": px.learn.eliminate_exactly, "tol": 0.005}
    report("bump, truth 3", *trials(bump, [3] * 200, tol=0.005), 198)
    results, solved = trials(bump, [*range(7)] * 20, iterations=5000, **exactly)
    as_due = [
        is_solved and each.remaining == (1 if 3 in each.survivors else 6)
        for each, is_solved in zip(results, solved, strict=True)
    ]
    report("bump, exact", results, as_due, 139)
    report("shift, exact", *trials(px.games.model_class("shift"), range(7), **exactly), 7)
    truth = epidemic(infection=0.75)
    results = [px.learn.eliminate(infection_grid(), truth, tol=0.01, seed=seed) for seed in range(20)]
    certified = [result.status == "certified" for result in results]
    report("infection grid, truth (0.75, 0.3): certified", results, certified, 16)
    true = [
        result.status != "certified" or px.evaluate(truth, result.policy).exploitability <= 0.01
        for result in results
    ]
    report("the same: not falsely certified", results, true, 19)
    heading("Mean and two standard errors, after this many queries", "", *(f"{mark:,}" for mark in MARKS))
    found = [
        each for models, run in zip(classes, runs, strict=True) for each in curves(models, range(20), run[0])
    ]
    survivors, gap = report_curves("small", found)
    target("elimination's curves at 800 queries", survivors <= 2 and gap <= 0.08)


def elimination_curves():
    models = px.games.model_class("linear-style")
    results, solved = trials(models, TRUTHS)
    heading("Runs of model elimination", "Class", "Solved", "Median queries", "Most")
    report("linear-style, published size", results, solved, 24, 1200)
    heading("Mean and two standard errors, after this many queries", "", *(f"{mark:,}" for mark in MARKS))
    report_curves("published size", curves(models, TRUTHS, results))


SUITES = [elimination, elimination_queries, elimination_curves]

if __name__ == "__main__":
    print(json.dumps(measure_published(int(sys.argv[1]))))
