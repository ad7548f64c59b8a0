"""Gradients through the equilibrium, designs against known optima, and the coverage of calibrated intervals.

No peer answers these questions, so the baselines are central differences and the plain solve.
"""

import time
import warnings

import numpy as np

import populax as px
from benchmarks.harness import duration, heading, row, target
from examples.epidemic import Epidemic
from tests.inverse.games import Crowd, TolledBraess, before_tolls, central_difference


def ring(size, horizon):
    return Crowd(toll=np.zeros((horizon, size, 3)), size=size, horizon=horizon)


def cpu_seconds(function, repeats=3):
    """The least of a few warm calls, and the result."""
    spans = []
    for _ in range(repeats + 1):
        began, result = time.process_time(), function()
        spans.append(time.process_time() - began)
    return min(spans[1:]), result


def crush(game, solution):
    return solution.value - (solution.distribution**2).sum()


def gradients():
    """The whole call, its own solve included, against one solve to 1e-12.

    An exploitability e leaves errors of sqrt(e) in the policy, so the differences need sharper solves.
    """
    heading("Gradients", "Parameters", "Temperature", "Solve", "`px.sensitivity`", "Ratio", "Relative error")
    for size, horizon, temperature in ((34, 10, 0.1), (34, 10, 0.01), (1000, 30, 0.1)):
        game = ring(size, horizon)
        solve, _ = cpu_seconds(lambda: px.solve(game, tol=1e-12, temperature=temperature))  # noqa: B023
        whole, found = cpu_seconds(lambda: px.sensitivity(game, crush, "toll", temperature))  # noqa: B023
        direction = temperature * np.random.default_rng(0).normal(size=game.toll.shape)
        wanted = central_difference(
            game, crush, "toll", game.toll, direction, temperature, 0.02, tol=1e-15 * temperature
        )
        error = abs((found["toll"] * direction).sum() / wanted - 1)
        row(
            f"{game.toll.size:,}",
            temperature,
            duration(solve),
            duration(whole),
            f"{whole / solve:.1f}" + target("a gradient in 3 solves", whole <= 3 * solve),
            f"{error:.0e}" + target("a gradient to 1e-5", error <= 1e-5),
        )


def designs():
    heading("Designs", "Game", "Tolls", "Before", "After", "Optimum", "Settings tried", "Warm time")
    for name, game, optimum in (("Braess", TolledBraess(), -83), ("Ring", ring(20, 10), None)):
        optimum = optimum or px.solve_team(game).value
        seconds, found = cpu_seconds(lambda: px.design(game, before_tolls, "toll"), 1)  # noqa: B023
        mark = target(f"the optimum of {name}", abs(found.objective - optimum) <= 1e-3)
        cells = (f"{found.baseline:.6f}", f"{found.objective:.6f}{mark}", f"{optimum:.6f}")
        row(name, game.toll.size, *cells, found.iterations, duration(seconds))


def coverage(trials=100):
    """Single runs of 1,000 agents. The fits start far from the truth, an infection rate of 0.8."""
    heading("Calibration", "Data", "Parameter", "Covered", "Error (rms)", "Standard error", "Time for a fit")
    cases = (
        ("Both states, temperature 0", 0, {"infection": 0.6, "recovery": 0.4}, [1, 1]),
        ("The ill, temperature 0.1", 0.1, {"infection": 0.5}, [np.nan, 1]),
    )
    for name, temperature, start, seen in cases:
        truth = Epidemic()
        runs = px.simulate(truth, px.solve(truth, temperature=temperature), agents=1000, runs=trials).counts
        began = time.process_time()
        with warnings.catch_warnings(action="ignore"):  # A fit that fails counts as a miss.
            fits = [
                px.calibrate(Epidemic(**start), run * seen, [*start], None, 1000, temperature) for run in runs
            ]
        seconds = (time.process_time() - began) / trials
        for parameter in start:
            errors = np.array([fit.parameters[parameter] for fit in fits]) - getattr(truth, parameter)
            stated = np.array([fit.standard_errors[parameter] for fit in fits])
            covered = sum(
                fit.dispersion < 3 and low <= getattr(truth, parameter) <= high
                for fit in fits
                for low, high in [fit.intervals[parameter]]
            )
            mark = target(f"coverage of {parameter}", covered >= 0.88 * trials)
            spreads = (f"{np.sqrt(np.mean(errors**2)):.4f}", f"{np.median(stated):.4f}")
            row(name, parameter, f"{covered} of {trials}{mark}", *spreads, duration(seconds))


SUITES = [gradients, designs, coverage]
