import _thread
import signal

import jax
import numpy as np
import pytest

import populax as px
from populax._src.engine import driver
from populax._src.engine.budget import Budget
from populax._src.engine.given_policy import read_policy
from populax._src.engine.problem import read_problem
from populax._src.nash.search import Candidate, Search
from tests.models import iterate

SOLVERS = [px.solvers.MirrorDescent(0.5), px.solvers.FictitiousPlay(), px.solvers.Chebyshev()]
every_solver = pytest.mark.parametrize("solver", SOLVERS, ids=lambda solver: solver.name)


def runs_of(solver):
    problems = [
        read_problem(px.games.make("beach-bar", stillness=chance), tables=1) for chance in (0.1, 0.5, 0.9)
    ]
    pairs = zip(problems, (0.1, 0.02, 1e-9), strict=True)
    return [
        driver.begin(Search(problem.world, solver), Candidate(read_policy(problem, "uniform")), tol)
        for problem, tol in pairs
    ]


@every_solver
@pytest.mark.parametrize("free", [2**30, 300_000], ids=["one group", "two groups"])
def test_a_batch_of_three_equals_three_single_runs(solver, free, monkeypatch):
    monkeypatch.setattr(driver, "free_bytes", lambda: free)
    with jax.enable_x64(True):
        batch, singles = runs_of(solver), runs_of(solver)
        driver.drive(batch, Budget(max_iterations=80))
        for single in singles:
            driver.drive([single], Budget(max_iterations=80))
    assert len({int(run.loop.tried) for run in batch}) == 3
    for together, alone in zip(batch, singles, strict=True):
        assert together.status == alone.status
        np.testing.assert_allclose(np.concatenate(together.errors), np.concatenate(alone.errors), rtol=1e-6)
        np.testing.assert_allclose(together.loop.best.policy[0], alone.loop.best.policy[0], atol=1e-8)


@every_solver
def test_50_and_50_iterations_equal_100(solver):
    game = px.games.make("beach-bar", size=12, horizon=6)
    first, whole = iterate(game, solver, 50), iterate(game, solver, 100)
    for _ in range(2):  # Going on from a solution leaves it as it was.
        second = iterate(game, solver, 50, start=first)
        np.testing.assert_array_equal(second.history.exploitability, whole.history.exploitability)
        np.testing.assert_array_equal(second.policy, whole.policy)
        assert (np.diff(second.history.seconds) >= 0).all()


def test_a_solution_of_another_game_gives_only_its_policy():
    first, other = (
        iterate(px.games.make("beach-bar"), SOLVERS[0], 20),
        px.games.make("beach-bar", stillness=0.9),
    )
    second = iterate(other, SOLVERS[0], 5, start=first)
    assert second.iterations == 5
    assert second.history.exploitability[0] == pytest.approx(
        px.evaluate(other, first).exploitability, rel=1e-10
    )


@every_solver
def test_the_clock_never_changes_the_path(solver, monkeypatch):
    game = px.games.make("beach-bar")
    usual = iterate(game, solver, 40)
    monkeypatch.setattr(driver, "_CHUNK_SECONDS", 0)
    np.testing.assert_array_equal(
        iterate(game, solver, 40).history.exploitability, usual.history.exploitability
    )


def raise_interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize("interrupt", [_thread.interrupt_main, raise_interrupt])
def test_ctrl_c_returns_the_best_so_far(interrupt):
    game, before = (
        px.games.make("rock-paper-scissors"),
        signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    try:
        with pytest.warns(px.ConvergenceWarning, match="interrupted"):
            solution = px.solve(
                game, SOLVERS[0], max_seconds=60, progress=lambda now: now.iterations and interrupt()
            )
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)
    assert (solution.status, solution.converged) == ("interrupted", False)
    assert solution.exploitability == pytest.approx(solution.history.exploitability.min())
