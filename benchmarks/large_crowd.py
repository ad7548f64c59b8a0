"""A crowd on 100 x 100 cells for 50 steps: one evaluation beside Numba, and a whole solve."""

import timeit

import jax
import numpy as np

import populax as px
from benchmarks.harness import ask_peer, duration, heading, row, target, timed
from populax._src.engine.compiler import compiled
from populax._src.engine.given_policy import read_policy
from populax._src.engine.problem import read_problem
from populax._src.engine.scoring import score

SIZE = {"size": 100, "horizon": 50}


def evaluation(world, policy, out):
    """What the Numba loop computes. As there, the results go into arrays that exist."""
    scored = score(world, policy)
    return scored.exploitability, scored.flow.states, scored.values[0].q


def time_evaluation(game):
    with jax.enable_x64(True):
        problem = read_problem(game, tables=4)
        policy = read_policy(problem, "uniform")
        out = jax.jit(evaluation)(problem.world, policy, None)
        program = compiled(evaluation, problem.world, policy, out, donate=2)

        def once():
            nonlocal out
            out = jax.block_until_ready(program(problem.world, policy, out))

        return min(timeit.repeat(once, number=20, repeat=5)) / 20, float(out[0])


def large_crowd():
    heading("A 100 x 100 crowd, 50 steps", "Work", "Time", "Note")
    game, peer = px.games.make("crowd-modelling-2d", **SIZE), ask_peer("numba_crowd", **SIZE)
    seconds, initial = time_evaluation(game)
    np.testing.assert_allclose(initial, peer["exploitability"], rtol=1e-9)
    row("One evaluation, Numba", duration(peer["seconds"]), "")
    row(
        "One evaluation, populax",
        duration(seconds),
        f"{seconds / peer['seconds']:.1f}x" + target("Numba", seconds <= 2 * peer["seconds"]),
    )
    seconds, solution = timed(lambda: px.solve(game, tol=1e-4 * initial, progress=False))
    row(
        "`px.solve` to 1e-4 of the first exploitability",
        duration(seconds),
        f"{solution.iterations} iterations" + target("the large crowd", solution.converged),
    )


SUITES = [large_crowd]
