import jax.numpy as jnp
import numpy as np
import pytest

import populax as px

pettingzoo = pytest.importorskip("pettingzoo")


class Ladder(px.Game):
    """Nobody may climb from the top. With `slip`, the reward is NaN there."""

    slip: bool = False
    horizon = 3
    states, actions, initial = 3, ("wait", "climb"), (1, 0, 0)

    def allowed(self, t, state, action):
        return state + action < 3

    def transition(self, t, state, action, field):
        return px.Outcomes(state + action, 1.0)

    def reward(self, t, state, action, field):
        return jnp.where(self.slip & (state == 2), jnp.nan, -field.joint[state, action])

    def terminal(self, state, field):
        return 10.0 * state


def contest():
    return px.interop.ParallelEnv(px.games.make("battlefield", map="T.B/R..", horizon=3), {"blue": 3, "red": 2})


@pytest.mark.filterwarnings("ignore:.*(observation space sizes|Observation is not a NumPy|probably should be)")
@pytest.mark.filterwarnings("ignore:.*(render\\(\\) method|old environment creation API)")
@pytest.mark.parametrize("make", [contest, lambda: px.interop.ParallelEnv(Ladder(), 4)])
def test_pettingzoos_own_tests_pass(make):
    from pettingzoo.test import api_test, parallel_api_test

    parallel_api_test(make(), num_cycles=10)
    api_test(pettingzoo.utils.parallel_to_aec(make()), num_cycles=10)


@pytest.mark.filterwarnings("ignore:.*old environment creation API")
def test_a_seed_repeats_an_episode():
    from pettingzoo.test import parallel_seed_test

    parallel_seed_test(contest, num_cycles=3)


def test_a_contest_pays_its_payoff_to_blue_and_takes_it_from_red():
    env = contest()
    env.reset(seed=0)
    totals = dict.fromkeys(env.agents, 0.0)
    while env.agents:
        seen, rewards, ended, cut, _ = env.step(dict.fromkeys(env.agents, 4) | {"blue_0": 2})
        totals = {name: totals[name] + reward for name, reward in rewards.items()}
    assert totals == pytest.approx({name: 100 / 3 if "blue" in name else -100 / 3 for name in totals})
    assert all(ended.values())
    assert not any(cut.values())
    assert seen["blue_0"][:12].argmax() == 0
    np.testing.assert_array_equal(seen["red_1"][12:], env.state())


def test_each_agent_has_its_own_reward_and_mask():
    env = px.interop.ParallelEnv(Ladder(), 4)
    seen, _ = env.reset(options={"start": [3, 0, 1]})
    assert seen["agent_3"]["action_mask"].tolist() == [1, 0]
    with pytest.raises(ValueError, match="forbids agent_3 the action 'climb'"):
        env.step(dict.fromkeys(env.agents, 1))
    with pytest.raises(ValueError, match="agent_1 needs an action from 0 to 1, not None"):
        env.step({"agent_0": 0})
    rewards = env.step(dict(zip(env.agents, [1, 0, 0, 0], strict=True)))[1]
    assert list(rewards.values()) == [-0.25, -0.5, -0.5, -0.25]


def test_faults_are_named():
    env = px.interop.ParallelEnv(Ladder(slip=True), 4)
    env.reset(options={"start": [3, 0, 1]})
    with pytest.raises(px.ModelError, match=r"Ladder\.reward at t=0, state 2"):
        env.step(dict.fromkeys(env.agents, 0))
    with pytest.raises(ValueError, match=r"agents\['red'\].* not 0"):
        px.interop.ParallelEnv(px.games.make("two-nodes"), {"blue": 3, "red": 0})
