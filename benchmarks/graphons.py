"""Games on graphons: an iteration beside vectorised NumPy, many labels, and the default solver."""

import json
import resource
import sys
import time
import warnings

import numpy as np

import populax as px
from benchmarks.harness import duration, heading, row, run_json, target, timed

GAMES = ("sis-graphon", "investment-graphon", "flocking-graphon")
TEMPERATURE = 0.3


class NumpySIS:
    """Tables are (label, state, action), and nothing larger than they are is made."""

    steps, initial = 50, np.array([0.5, 0.5])
    table = np.array([[0, -0.5], [-2, -2.5]])

    def rewards(self, near):
        return self.table

    def terminal(self, near):
        return np.zeros_like(near)

    def _infected(self, near):
        chance = np.zeros((len(near), 2, 2))
        chance[:, 0, 0], chance[:, 1] = 0.8 * near[:, 1], 0.8
        return chance

    def push(self, near, joint):
        infected = np.einsum("dxa,dxa->d", joint, self._infected(near))
        return np.stack([1 - infected, infected], axis=1)

    def expect(self, near, values):
        return values[:, :1, None] + self._infected(near) * (values[:, 1] - values[:, 0])[:, None, None]


class NumpyConstantKernel:
    def push(self, near, joint):
        return joint.reshape(len(joint), -1) @ self.kernel

    def expect(self, near, values):
        return (values @ self.kernel.T).reshape(*values.shape, -1)


class NumpyInvestment(NumpyConstantKernel):
    steps, initial, quality = 50, np.eye(10)[0], np.arange(10.0)
    rises = (9 - quality) / 10
    kernel = np.stack([np.eye(10), np.diag(1 - rises) + np.diag(rises[:-1], 1)], axis=1).reshape(20, 10)

    def rewards(self, near):
        return (0.3 * self.quality / (1 + near @ self.quality)[:, None])[..., None] - np.array([0, 2.0])

    def terminal(self, near):
        return np.zeros_like(near)


class NumpyFlocking(NumpyConstantKernel):
    steps, initial, place = 10, np.full(21, 1 / 21), np.arange(21) / 20
    reached = (np.arange(21)[:, None, None] + np.arange(-2, 3)[:, None] + np.arange(-1, 2)).clip(0, 20)
    kernel = np.einsum("xaey,e->xay", np.eye(21)[reached], [0.1, 0.8, 0.1]).reshape(105, 21)

    def rewards(self, near):
        return -0.1 * np.linspace(-1, 1, 5) ** 2

    def terminal(self, near):
        return -5 * (self.place - (near @ self.place)[:, None]) ** 2


def numpy_iteration(model, coupling, policy):
    """The policy's exploitability, and the Boltzmann response to its flow: the published iteration."""
    law, near = np.tile(model.initial, (len(coupling), 1)), []
    for t in range(model.steps):
        near.append(coupling @ law)
        law = model.push(near[t], law[..., None] * policy[t])
    own = best = model.terminal(coupling @ law)
    best_q = np.empty_like(policy)
    for t in reversed(range(model.steps)):
        rewards = model.rewards(near[t])
        own = np.einsum("dxa,dxa->dx", policy[t], rewards + model.expect(near[t], own))
        best_q[t] = rewards + model.expect(near[t], best)
        best = best_q[t].max(axis=-1)
    weights = np.exp((best_q - best_q.max(axis=-1, keepdims=True)) / TEMPERATURE)
    return ((best - own) @ model.initial).mean(), weights / weights.sum(axis=-1, keepdims=True)


def iterate(game, count):
    return px.solve(
        game, px.solvers.FixedPoint(temperature=TEMPERATURE), tol=0, max_iterations=count, progress=False
    )


def graphon_iteration():
    heading("An iteration at 101 labels", "Game", "NumPy", "populax", "Ratio", "First call")
    for name, model in zip(GAMES, (NumpySIS(), NumpyInvestment(), NumpyFlocking()), strict=True):
        game = px.games.make(name)
        first, _ = timed(lambda game=game: iterate(game, 1))
        history = iterate(game, 1000).history
        ours = (history.seconds[-1] - history.seconds[1]) / 999
        coupling, times = game.graphon(game.labels[:, None], game.labels) / 101, []
        policy = px.evaluate(game, "uniform").policy
        for expected in history.exploitability[:30]:
            began = time.perf_counter()
            error, policy = numpy_iteration(model, coupling, policy)
            times.append(time.perf_counter() - began)
            assert abs(error - expected) < 1e-8, (name, error, expected)
        ratio = np.median(times) / ours
        row(
            name,
            *map(duration, (np.median(times), ours)),
            f"{ratio:.1f}x" + target(name, ratio >= 3),
            duration(first),
        )


def measure(name, graphon):
    warnings.simplefilter("ignore", px.ConvergenceWarning)
    graphon = (lambda u, v: np.exp(-3 * abs(u - v))) if graphon == "a function" else graphon
    seconds = iterate(px.games.make(name, graphon=graphon, labels=10_000), 2).history.seconds
    return {
        "seconds": seconds[-1] - seconds[-2],
        "GiB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
    }


def many_labels():
    heading("10,000 labels", "Game", "Graphon", "Iteration", "Peak memory")
    for name, graphon in (*((name, "uniform-attachment") for name in GAMES), (GAMES[2], "a function")):
        found = run_json(sys.executable, "-m", "benchmarks.graphons", json.dumps([name, graphon]))
        memory = f"{found['GiB']:.2f} GiB" + target(f"memory of {name} on {graphon}", found["GiB"] < 2)
        row(name, graphon, duration(found["seconds"]), memory)


def graphon_default():
    heading(
        "The default solver, with no temperature", "Game", "Labels", "tol", "Most iterations", "Slowest call"
    )
    graphons = ("uniform-attachment", "ranked-attachment", "erdos-renyi", "threshold")
    for name in GAMES:
        for labels, tol in ((10, 1e-6), (101, 1e-4)):
            found = [
                px.solve(px.games.make(name, graphon=each, labels=labels), tol=tol, max_seconds=60)
                for each in graphons
            ]
            mark = target(f"{name} with {labels} labels", all(each.converged for each in found))
            slowest = duration(max(each.seconds for each in found))
            row(name, labels, f"{tol:g}{mark}", max(each.iterations for each in found), slowest)
    found = px.solve(px.games.make("predator-prey"), max_seconds=60)
    row(
        "predator-prey",
        "",
        f"{found.tol:g}" + target("predator-prey", found.converged),
        found.iterations,
        duration(found.seconds),
    )


SUITES = [graphon_iteration, many_labels, graphon_default]

if __name__ == "__main__":
    print(json.dumps(measure(*json.loads(sys.argv[1]))))
