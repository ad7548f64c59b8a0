"""Sweeps beside a loop over `px.solve`, sweeps at scale, and runs that are killed and resumed."""

import contextlib
import multiprocessing
import multiprocessing.forkserver
import os
import resource
import signal
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np

import populax as px
from benchmarks.harness import duration, heading, row, target

CERTIFICATE = ("value", "exploitability", "iterations", "tol")
TRIES = 20


def epidemics(infections, recoveries=25):
    return {"infection": np.linspace(0.3, 0.95, infections), "recovery": np.linspace(0.1, 0.5, recoveries)}


def clocked(function):
    """Wall time, CPU time and the result."""
    wall, cpu = time.perf_counter(), time.process_time()
    result = function()
    return time.perf_counter() - wall, time.process_time() - cpu, result


def compare(name, horizon, over):
    game = px.games.make(name, horizon=horizon)
    games = [*px.ModelClass.grid(game, **over)]
    cold = clocked(lambda: px.sweep(game, over))[0]
    wall, cpu, found = clocked(lambda: px.sweep(game, over))
    px.solve(games[np.argmax(found.iterations.values)])  # It compiles every stage.
    loop_wall, loop_cpu, alone = clocked(lambda: [px.solve(each) for each in games])
    same = np.all(
        [found[key].values.ravel() == [getattr(s, key) for s in alone] for key in CERTIFICATE], axis=0
    )
    what = f"{name}, {horizon} steps"
    row(
        what,
        f"{found.iterations.mean().item():.0f} / {found.iterations.max().item():.0f}",
        *map(duration, (loop_wall, wall, cold)),
        f"{loop_wall / wall:.1f}x" + target(f"sweep of {what}", loop_wall >= 10 * wall),
        f"{loop_cpu / cpu:.1f}x",
        f"{same.sum()}" + target(f"certificates of {what}", same.all()),
    )


def sweeps():
    columns = (
        "Iterations, mean / most",
        "Warm loop",
        "Sweep",
        "Cold sweep",
        "Ratio",
        "In CPU time",
        "Identical",
    )
    heading("1,000 small games", "Game", *columns)
    compare("susceptible-infected", 5, epidemics(40))
    compare("beach-bar", 3, {"stillness": np.linspace(0.05, 0.95, 1000)})
    compare("susceptible-infected", 20, epidemics(40))
    compare("susceptible-infected", 51, epidemics(40))


def _sized(points):
    game = px.games.make("susceptible-infected", horizon=5)
    px.sweep(game, epidemics(10, 100))
    wall, cpu, found = clocked(lambda: px.sweep(game, epidemics(points // 100, 100)))
    return wall, cpu, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, int(found.converged.sum())


def large_sweeps():
    heading("Large sweeps", "Points", "Converged", "Time", "CPU time a point", "Peak memory")
    first = None
    for points in (10_000, 100_000):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            wall, cpu, peak, converged = fresh.submit(_sized, points).result()
        pace, least = first = first or (cpu / points, peak)
        row(
            f"{points:,}",
            f"{converged:,}",
            duration(wall),
            duration(cpu / points) + target("linear time of a sweep", cpu / points < 1.5 * pace),
            f"{peak:.0f} MiB" + target("memory of a sweep", peak < least + 200),
        )


def _solve(**options):
    found = px.solve(px.games.make("rock-paper-scissors"), tol=1e-12, **options)
    return found.policy, found.history.exploitability, found.history.stage


def _training(**options):
    game = px.games.make("malware")
    found = px.learn.team(game, agents=5, iterations=30, episodes=8, steps=10, options={"width": 16}, **options)
    return found.value, found.returns


def _sweep(**options):
    found = px.sweep(px.games.make("susceptible-infected", horizon=5), epidemics(12), **options)
    return [variable.values for variable in found.values()]


def _in_short_steps(call, **options):
    """Run a call with a checkpoint every few milliseconds, so that kills land in the writing too."""
    from populax._src.engine import checkpoints, driver

    with (
        mock.patch.multiple(checkpoints, _LEAST_PAUSE=0, _PAUSE_FACTOR=0),
        mock.patch.object(driver, "_CHUNK_SECONDS", 0.002),
        mock.patch("populax._src.sweeps.sweep._LARGEST_BLOCK", 25),
        warnings.catch_warnings(action="ignore"),
    ):
        return call(**options)


def _victim(call, path, pipe):
    _in_short_steps(call, checkpoint=path, progress=lambda now: pipe.send(now.iterations))
    pipe.send(None)
    time.sleep(60)


def _kill(context, call, path, after, delay):
    """Kill a run soon after that many iterations. Say whether it was still at work."""
    ours, theirs = context.Pipe(duplex=False)
    (child := context.Process(target=_victim, args=(call, path, theirs))).start()
    theirs.close()
    while (last := ours.recv()) is not None and last < after:
        pass
    time.sleep(delay)
    os.kill(child.pid, signal.SIGKILL)
    child.join()
    with contextlib.suppress(EOFError):
        while last is not None:
            last = ours.recv()
    return last is not None


def kills():
    heading("SIGKILL at a random moment, then the same call", "Run", "Same result", "Left a checkpoint")
    context, random = multiprocessing.get_context("forkserver"), np.random.default_rng(0)
    # The server imports JAX but never runs it, so its children start at once.
    context.set_forkserver_preload([__name__, "populax._src.sweeps.sweep", "populax._src.teams.learning.team"])
    with tempfile.TemporaryDirectory() as folder:
        cache = {"JAX_COMPILATION_CACHE_DIR": folder, "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
        with mock.patch.dict(os.environ, cache):
            multiprocessing.forkserver.ensure_running()
        for call in (_solve, _training, _sweep):
            reports, same, kept, path = [], 0, 0, Path(folder, "checkpoint")
            whole = call(progress=reports.append)
            for _ in range(TRIES):
                path.unlink(missing_ok=True)
                while not _kill(context, call, path, *random.uniform(0, [reports[-1].iterations, 0.01])):
                    path.unlink(missing_ok=True)
                kept += path.exists()
                same += all(map(np.array_equal, call(checkpoint=path), whole))
            row(
                call.__name__[1:],
                f"{same} of {TRIES}" + target(f"kills of {call.__name__}", same == TRIES),
                kept,
            )


SUITES = [sweeps, large_sweeps, kills]
