import jax.numpy as jnp
import numpy as np
import pytest

import populax as px
from tests.finite.brute_force import brute_force
from tests.finite.models import LANES_POLICY, Lanes, Ring, follow_the_crowd
from tests.models import Line, variant


class Roads(px.Game):
    """Choose one of two roads, and pay its share of the traffic."""

    states, actions, initial, horizon = 1, 2, (1,), 1

    def transition(self, t, state, action, field):
        return [1.0]

    def reward(self, t, state, action, field):
        return -field.joint[state, action]


CASES = {
    "ring": (Ring(), follow_the_crowd, 3),
    "lanes": (Lanes(), LANES_POLICY, 3),
    "alone": (Ring(), follow_the_crowd, 1),
    "stationary": (Ring(horizon=None), follow_the_crowd, 2),
}


@pytest.mark.parametrize("name", CASES)
def test_the_exact_gap_is_that_over_joint_states(name):
    game, policy, agents = CASES[name]
    kept, best, _ = brute_force(game, policy, agents, steps=game.horizon or 400)
    result = px.nash_gap(game, policy, agents)
    assert (result.method, result.error) == ("exact", 0)
    assert result.gap > 0.01
    assert (result.value, result.gap) == pytest.approx((kept, best - kept), abs=1e-11)


def test_the_deviator_counts_itself():
    """A road that each other takes with chance p costs (1 + (N - 1) p) / N."""
    result = px.nash_gap(Roads(), [[[0.7, 0.3]]], agents=10)
    assert result.gap == pytest.approx(0.9 * (0.7**2 + 0.3**2 - 0.3), abs=1e-13)


def test_the_estimate_is_a_near_lower_bound_with_an_honest_error():
    game, policy, _ = CASES["lanes"]
    exact = px.nash_gap(game, policy, 3)
    estimates = [px.nash_gap(game, policy, 3, seed=seed, method="estimate") for seed in range(60)]
    gaps, values, errors = np.array([(each.gap, each.value, each.error) for each in estimates]).T
    assert gaps.std() == pytest.approx(errors.mean(), rel=0.35)
    assert 0.9 * exact.gap < gaps.mean() < exact.gap + 4 * errors.mean() / 60**0.5
    assert abs(values.mean() - exact.value) < 4 * estimates[0].value_error / 60**0.5


def test_among_very_many_the_gap_is_the_exploitability(tmp_path):
    game, policy = Ring(horizon=None, discount=0.5), [[0.5, 0.5], [0.2, 0.8], [1, 0]]
    result = px.nash_gap(game, policy, agents=1e12, runs=50)
    flow = px.evaluate(Ring(horizon=40, discount=0.5), [policy] * 40)
    assert result.method == "estimate"
    assert (result.gap, result.value) == pytest.approx((flow.exploitability, flow.value), abs=1e-5)
    result.save(tmp_path / "gap.nc")
    assert px.load(tmp_path / "gap.nc").scalars() == result.scalars()


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"agents": 2.5}, ValueError, "`agents`"),
        ({"agents": None}, ValueError, "exploitability"),
        ({"runs": 1}, ValueError, "`runs`"),
        ({"method": "best"}, ValueError, "`method`"),
        ({"game": px.Populations({"a": Line(), "b": Line()})}, ValueError, "one population"),
        ({"agents": 10**9, "method": "exact"}, MemoryError, r"5.00e\+17 count vectors"),
    ],
)
def test_bad_input_is_named(arguments, error, message):
    with pytest.raises(error, match=message):
        px.nash_gap(**{"game": Ring(), "policy": "uniform"} | arguments)


def test_a_dead_end_is_named():
    game = variant(Ring, allowed=lambda self, t, state, action: (t < 2) | (state < 2))
    with pytest.raises(px.ModelError, match="allowed at t=2, state 2: there is no allowed action"):
        px.nash_gap(game, "uniform", agents=2)


@pytest.mark.parametrize("method", ["exact", "estimate"])
def test_a_fault_is_named(method):
    game = variant(Roads, reward=lambda self, t, state, action, field: jnp.log(field.joint[state, 1 - action]))
    with pytest.raises(px.ModelError, match=r"reward at t=0, state 0, action .: the reward is infinite"):
        px.nash_gap(game, "uniform", agents=2, method=method)
