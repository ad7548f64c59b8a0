import _thread
import signal

import numpy as np
import pytest

import populax as px
from tests.models import Line


def test_a_coordination_game_has_its_pure_equilibria_best_first():
    game = px.TabularGame(np.ones((1, 3, 1)), lambda t, field: np.array([1, 3, 2]) * field.joint, [1], 1)
    found = px.equilibria(game)
    assert [solution.value for solution in found] == pytest.approx([3, 2, 1], abs=1e-5)
    assert all(solution.converged for solution in found)


def test_a_crowd_averse_game_has_one():
    assert len(px.equilibria(Line(), starts=5)) == 1


def test_a_stationary_crowd_gathers_on_either_side_or_on_both():
    found = px.equilibria(px.games.make("multiple-equilibria"), starts=6)
    sides = [round(solution.distribution[:3].sum() - solution.distribution[4:].sum()) for solution in found]
    assert (sorted(sides[:2]), sides[-1]) == ([-1, 1], 0)


def test_starts_may_be_given_and_failures_are_reported():
    with pytest.warns(px.ConvergenceWarning, match="1 of the starts"):
        assert len(px.equilibria(Line(), ["uniform", px.solve(Line()).policy], max_iterations=2)) == 1
    with pytest.raises(ValueError, match="`starts`"):
        px.equilibria(Line(), starts=0)


def test_ctrl_c_keeps_what_was_found():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.warns(px.ConvergenceWarning, match="interrupted"):
            found = px.equilibria(
                Line(), starts=10**6, progress=lambda now: now.iterations or _thread.interrupt_main()
            )
    finally:
        signal.signal(signal.SIGINT, before)
    assert len(found) == 1
