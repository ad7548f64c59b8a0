import importlib
import math
import sys

import gymnasium
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import populax as px


class Ladder(px.Game):
    prize: float = 8.0
    discount: float = 0.5

    states, actions, initial, horizon = 3, ("stay", "climb"), (1, 0, 0), 2

    def allowed(self, t, state, action):
        return (action == 0) | (state < 2)

    def transition(self, t, state, action, field):
        return px.Outcomes(state + action, 1.0)

    def reward(self, t, state, action, field):
        return -1.0 * action

    def terminal(self, state, field):
        return jnp.where(state == 2, self.prize, 0.0)


def test_an_endless_game_passes_the_checker_and_is_truncated():
    environment = px.interop.CoordinatorEnv(px.games.make("demand-response"), agents=100, steps=3)
    check_env(environment, skip_render_check=True)
    environment.reset(seed=0)
    steps = [environment.step(np.zeros(6)) for _ in range(3)]
    assert [step[2:4] for step in steps] == [(False, False), (False, False), (False, True)]
    for observation, *_ in steps:
        np.testing.assert_allclose(100 * observation, np.rint(100 * observation), atol=1e-4)


def test_a_finite_game_by_hand():
    environment = px.interop.CoordinatorEnv(Ladder(), agents=None)
    check_env(environment, skip_render_check=True)
    np.testing.assert_array_equal(environment.reset()[0], [1, 0, 0, 0])
    action = [0, math.log(3) / 5, 0, 0, 0, 1]  # From rung 0, three in four climb; from rung 1, one in two.
    observation, reward, *ends, _ = environment.step(action)
    np.testing.assert_allclose(observation, [1 / 4, 3 / 4, 0, 1 / 2], atol=1e-7)
    assert (reward, ends) == (pytest.approx(-3 / 4), [False, False])
    _, reward, *ends, _ = environment.step(action)
    assert (reward, ends) == (pytest.approx(-3 / 16 - 3 / 8 + 0.5 * 8 * 3 / 8), [True, False])
    with pytest.raises(gymnasium.error.ResetNeeded):
        environment.step(action)


def test_bad_actions_and_faults_are_named():
    environment = px.interop.CoordinatorEnv(Ladder(prize=math.nan), agents=None)
    environment.reset()
    for action in (np.zeros(5), np.full(6, math.nan)):
        with pytest.raises(ValueError, match="3 x 2 finite numbers"):
            environment.step(action)
    environment.step(np.zeros((3, 2)))
    with pytest.raises(px.ModelError, match=r"Ladder\.terminal at state 2"):
        environment.step(np.zeros(6))


def test_without_gymnasium_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    monkeypatch.delitem(sys.modules, "populax._src.interop.gymnasium", raising=False)
    with pytest.raises(ImportError, match=r"pip install 'populax\[gymnasium\]'"):
        importlib.import_module("populax._src.interop.gymnasium")
