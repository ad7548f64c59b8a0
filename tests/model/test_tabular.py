import dataclasses

import numpy as np
import pytest

import populax as px
from tests import oracle

STAY = np.eye(2)[:, None, :].repeat(2, axis=1)


def test_one_step_by_hand():
    game = px.TabularGame(STAY, [[1, 0], [3, 0]], initial=[0.9, 0.1], horizon=1)
    found = px.evaluate(game, np.full((1, 2, 2), 0.5))
    assert (found.exploitability, found.value) == pytest.approx((0.6, 0.6), abs=1e-15)
    np.testing.assert_array_equal(found.best_response, [[[1, 0], [1, 0]]])


def test_tables_may_change_with_time():
    random = np.random.default_rng(0)
    transition, reward = random.dirichlet(np.ones(2), (4, 2, 3)), random.normal(size=(4, 2, 3))
    policy = random.dirichlet(np.ones(3), (4, 2))
    found = px.evaluate(px.TabularGame(transition, reward, [0.3, 0.7], 4, discount=0.9), policy)
    expected = oracle.evaluate(
        lambda t, _: transition[t], lambda t, _: reward[t], [0.3, 0.7], policy, discount=0.9
    )
    assert found.exploitability == pytest.approx(expected.exploitability, abs=1e-12)


def test_two_functions_need_actions_and_may_return_numpy():
    functions = (lambda t, field: STAY, lambda t, field: np.array([[1.0, 0.0], [3.0, 0.0]]))
    with pytest.raises(px.ModelError, match="`actions=`"):
        px.TabularGame(*functions, [0.9, 0.1], 1)
    assert px.solve(px.TabularGame(*functions, [0.9, 0.1], 1, actions=("a", "b"))).value == pytest.approx(
        1.2, abs=1e-5
    )


@pytest.mark.parametrize("reward", [np.zeros(2), lambda t, field: -field.states])
def test_a_reward_by_state_alone_is_not_spread_over_actions(reward):
    with pytest.raises(
        px.ModelError, match=r"shape \(2,\), but needs \(2, 2\): its axes are \(state, action\)"
    ):
        px.solve(px.TabularGame(STAY, reward, [0.5, 0.5], 2))


def test_swapped_state_axes_are_caught():
    transition = np.array([[[0.9, 0.1]] * 2, [[0.3, 0.7]] * 2]).transpose(2, 1, 0)
    with pytest.raises(px.ModelError, match=r"sum to 1\.2,.*next state is the last axis"):
        px.solve(px.TabularGame(transition, np.zeros((2, 2)), [0.5, 0.5], 2))


def test_it_is_copied_with_changes_and_recorded_like_any_game():
    game = px.TabularGame(STAY, [[1, 0], [3, 0]], initial=[0.9, 0.1], horizon=1)
    found = px.evaluate(dataclasses.replace(game, horizon=2, discount=0.5), "uniform")
    assert found.value == pytest.approx(0.9)
    np.testing.assert_array_equal(found.parameters["reward.array"], [[1, 0], [3, 0]])
