"""Every public call and command, on a small input and on one ten times as large, with peak memory.

The models here are used nowhere else, so nothing was tuned to them.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import jax.numpy as jnp
import numpy as np

import populax as px
from benchmarks.harness import FOLDER, duration, heading, row, run_json, target, timed


class Backlog(px.Game):
    """Jobs pile up, and work clears them more slowly when everybody's backlog is long."""

    arrivals: float = 0.3
    effort: float = 0.4
    size: int = 3
    horizon: int = 10

    actions = ("rest", "work")

    @property
    def states(self):
        return px.Grid(self.size, edge="clip")

    @property
    def initial(self):
        return np.full(self.size, 1 / self.size)

    def transition(self, t, state, action, field):
        done = 0.6 * action / (1 + field.states @ jnp.linspace(0, 1, self.size))
        return px.Outcomes(
            self.states.index(state + jnp.array([-1, 0, 1])), [done, 1 - done - self.arrivals, self.arrivals]
        )

    def reward(self, t, state, action, field):
        return -state / self.size - self.effort * action * (0.5 + field.states[state])


def contest(horizon=2):
    def payoff(t, field):
        return field["blue"].states[0] * field["red"].states[1]

    return px.TeamGame(Backlog(size=2, horizon=horizon), Backlog(size=2, horizon=horizon, arrivals=0.2), payoff)


def endless():
    return Backlog(horizon=None, discount=0.8)


def backlog(game, solution):
    return -solution.distribution[:, -1].sum() - (game.effort - 0.4) ** 2


def ring_road(zones):
    nodes = np.arange(zones)
    tails, heads = np.tile(nodes, 2), np.concatenate([nodes + 1, nodes + 3]) % zones
    links = {"from": tails, "to": heads, "capacity": np.full(2 * zones, 20), "free_flow_time": 1 + tails % 3}
    return px.roads(links, {"origin": nodes, "destination": (nodes + 7) % zones, "demand": 5 + nodes % 4})


def calibrate(horizon):
    observed = px.simulate(game := Backlog(horizon=horizon), px.solve(game), runs=1).counts[0]
    return px.calibrate(Backlog(horizon=horizon, arrivals=0.25), observed, ["arrivals"])


def eliminate(models):
    listed = px.ModelClass(px.ModelClass.grid(Backlog(), arrivals=np.linspace(0.1, 0.3, models)))
    return px.learn.eliminate(listed, Backlog(), tol=0.01)


# What grows, its small size, and the call.
CALLS = {
    "solve": ("states", 30, lambda n: px.solve(Backlog(size=n))),
    "solve, stationary": ("states", 20, lambda n: px.solve(Backlog(size=n, horizon=None, discount=0.8))),
    "solve, on a graphon": ("labels", 30, lambda n: px.solve(px.OnGraphon(Backlog(), "threshold", n))),
    "evaluate": ("states", 3000, lambda n: px.evaluate(Backlog(size=n), "uniform")),
    "equilibria": ("states", 3, lambda n: px.equilibria(Backlog(size=n), starts=4)),
    "simulate": ("states", 30, lambda n: px.simulate(Backlog(size=n), "uniform", agents=10**6)),
    "nash_gap": ("agents", 100, lambda n: px.nash_gap(Backlog(), "uniform", agents=n)),
    "solve_team": ("states", 10, lambda n: px.solve_team(Backlog(size=n))),
    "solve_team, N agents": ("agents", 20, lambda n: px.solve_team(Backlog(size=2), agents=n)),
    "solve_team_game": ("steps", 2, lambda n: px.solve_team_game(contest(n), resolution=60)),
    "sensitivity": ("states", 30, lambda n: px.sensitivity(Backlog(size=n), backlog, temperature=0.1)),
    "design": ("states", 3, lambda n: px.design(Backlog(size=n), backlog, ["effort"], {"effort": (0.1, 1)})),
    "calibrate": ("steps", 10, calibrate),
    "sweep": ("points", 100, lambda n: px.sweep(Backlog(), {"effort": np.linspace(0.1, 1, n)})),
    "roads": ("zones", 30, ring_road),
    "graphons.fit": ("nodes", 3000, lambda n: px.graphons.fit(px.graphons.sample("threshold", n, degree=10))),
    "learn.team": ("states", 3, lambda n: px.learn.team(Backlog(size=n), iterations=20)),
    "learn.graphon": ("states", 3, lambda n: px.learn.graphon(Backlog(size=n))),
    "learn.team_game": ("steps", 2, lambda n: px.learn.team_game(contest(n), iterations=100)),
    "learn.independent": (
        "agents",
        20,
        lambda n: px.learn.independent(endless(), n, trials=2, phases=4, steps=5000),
    ),
    "learn.eliminate": ("models", 10, eliminate),
}
MODEL = f"{Path(__file__).name}:Backlog"
COMMANDS = {
    "solve": f"solve {MODEL} --set size=30",
    "solve, stationary": f"solve {MODEL} --set size=20 --set horizon=None --set discount=0.8",
    "solve --report": f"solve {MODEL} --set size=30 --report TEMPORARY/run.html",
    "simulate": f"simulate {MODEL} --policy uniform",
    "team": f"team {MODEL} --set size=10",
    "contest": "contest everything.py:contest --resolution 60",
    "design": f"design {MODEL} --objective backlog --over effort --bounds effort=0.1,1",
    "calibrate": "calibrate ../examples/epidemic.py ../examples/cases.csv --over infection --agents 1000",
    "roads": "roads ../examples/braess_links.csv ../examples/braess_trips.csv",
    "learn team": f"learn team {MODEL} --iterations 20",
    "learn graphon": f"learn graphon {MODEL}",
}


def measure(name):
    """The large size goes last, since the peak of memory only rises."""
    warnings.simplefilter("ignore")
    _, small, call = CALLS[name]
    found = []
    for size in (small, 10 * small):
        found += [timed(lambda size=size: call(size))[0] for _ in range(2)]
        found.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10)
    return found


def every_call():
    heading("Every call", "Call", "Small", "First", "Warm", "Peak", "Ten times as large: first", "Warm", "Peak")
    for name in os.environ.get("POPULAX_CALLS", ";".join(CALLS)).split(";"):
        found = run_json(sys.executable, "-m", "benchmarks.everything", name)
        cells = [
            f"{figure:.0f} MiB" if index % 3 == 2 else duration(figure) for index, figure in enumerate(found)
        ]
        row(f"`{name}`", f"{CALLS[name][1]:,} {CALLS[name][0]}", *cells)


def every_command():
    heading("Whole processes", "Command", "With an empty cache", "Again")
    for name, line in COMMANDS.items():
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", "populax", *line.replace("TEMPORARY", folder).split()]
            places = os.environ | {
                "XDG_CACHE_HOME": folder,
                "MPLCONFIGDIR": str(Path.home() / ".cache/matplotlib"),
            }
            places["PYTHONPATH"] = os.pathsep.join([str(FOLDER.parent), *sys.path])
            runs = [
                timed(
                    lambda command=command, places=places: subprocess.run(
                        command, capture_output=True, env=places, cwd=FOLDER
                    )
                )
                for _ in range(2)
            ]
        row(
            f"`{name}`" + target(name, all(done.returncode == 0 for _, done in runs)),
            *(duration(seconds) for seconds, _ in runs),
        )


SUITES = [every_call, every_command]

if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1])))
