import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import populax as px
from tests.engine.test_checkpoints import through_kills

# The optimum among 100 agents by dynamic programming over counts, and the infinite population's in closed form.
# No deterministic prescription earns more than -1.0425, and no constant one more than -1.0009.
BEST_OF_100, BEST_OF_ALL = -0.970073, -0.927633
DEMAND_RESPONSE = px.games.make("demand-response")


class Trade(px.Game):
    """Hold one unit at most. The best plan buys at t = 0 and 2, sells at 1, and keeps the last: it earns 4."""

    unit: float = 1.0
    wage: float = 0.0
    prices: np.ndarray = np.array([1.0, 4.0, 2.0, 2.5])
    salvage: float = 3.0

    states, actions, initial, horizon = ("empty", "full"), ("wait", "buy", "sell"), (1, 0), 4

    def allowed(self, t, state, action):
        return action != 2 - state

    def transition(self, t, state, action, field):
        return px.Outcomes(state + (action == 1) - (action == 2), 1.0)

    def reward(self, t, state, action, field):
        return self.unit * (self.wage + self.prices[t] * jnp.array([0, -1, 1])[action])

    def terminal(self, state, field):
        return self.unit * self.salvage * state


@pytest.fixture(scope="module")
def trader():
    return px.learn.team(Trade(), 10, iterations=40)


@pytest.mark.parametrize("method", ["ppo", "trpo", "naf"])
def test_each_method_beats_every_constant_prescription_and_serves_ten_times_the_agents(method):
    learned = px.learn.team(DEMAND_RESPONSE, 100, method, iterations=100)
    assert (learned.evaluation, learned.error, learned.status) == ("exact", 0, "finished")
    assert -1.00 <= learned.value <= BEST_OF_100 + 1e-4
    assert -0.96 <= px.evaluate_team(DEMAND_RESPONSE, learned.policy, 1000).value <= BEST_OF_ALL
    assert learned.samples == 101 * 64 * 30
    assert learned.returns[-1] == pytest.approx(learned.value, abs=0.1)


def test_a_finite_horizon_uses_the_time_the_terminal_reward_and_the_mask(trader):
    assert 3.95 <= trader.value <= 4
    for t, law, state, action in [(0, [1, 0], 0, 1), (1, [0, 1], 1, 2), (3, [0, 1], 1, 0)]:
        choice = trader.policy(t, state, px.Field(states=law))
        assert choice.dtype == np.float64
        assert choice[action] > 0.9
        assert choice[2 - state] == 0
        np.testing.assert_array_equal(choice, trader.policy.prescription(law, t)[state])


def test_naf_ends_its_episodes_at_a_finite_horizon():
    assert px.learn.team(Trade(), 10, "naf", iterations=60).value >= 3.8


@pytest.mark.parametrize(("unit", "wage"), [(1e-9, 0.0), (1e6, 1e4)])
def test_the_unit_and_origin_of_reward_do_not_matter_and_compile_nothing(trader, compilations, unit, wage):
    learned = px.learn.team(Trade(unit, wage), 10, iterations=40)
    assert learned.value / unit - 4 * wage == pytest.approx(trader.value, abs=0.02)
    assert not compilations


def test_the_seed_alone_decides(trader):
    again, other = (px.learn.team(Trade(), 10, iterations=40, seed=seed) for seed in (0, 1))
    np.testing.assert_array_equal(again.policy.weights, trader.policy.weights)
    assert not np.array_equal(other.policy.weights, trader.policy.weights)


def test_a_saved_policy_plays_in_every_call_and_at_any_size(trader, tmp_path):
    trader.save(tmp_path / "trader.nc")
    loaded = px.load(tmp_path / "trader.nc")
    assert (loaded.scalars(), loaded.settings) == (trader.scalars(), trader.settings)
    assert px.evaluate_team(Trade(), loaded, 10).value == trader.value
    limit = px.evaluate(Trade(), loaded.policy).value
    assert limit == pytest.approx(4, abs=0.05)
    assert px.simulate(Trade(), loaded, 10**9, runs=2).value == pytest.approx(limit, abs=1e-4)


def test_a_policy_refuses_what_it_was_not_learned_for(trader):
    with pytest.raises(ValueError, match="learned for 2 states"):
        px.evaluate_team(px.games.make("malware"), trader.policy)
    with pytest.raises(ValueError, match="time 4 is outside"):
        trader.policy.prescription([1, 0], 4)
    with pytest.raises(ValueError, match="no distribution"):
        trader.policy.prescription([60, 40])


def test_the_infinite_population_obeys_a_mask_that_changes():
    class Gate(px.Game):
        horizon: int = 3
        states, actions, initial = ("out", "in", "wall"), 2, (1, 0, 0)

        def allowed(self, t, state, action):
            return (state < 2) & ((action == 0) | (t != 1))

        def transition(self, t, state, action, field):
            return px.Outcomes(action, 1.0)

        def reward(self, t, state, action, field):
            return 1.0 * action

    learned = px.learn.team(Gate(), None, iterations=30)
    assert (learned.agents, learned.evaluation) == (None, "exact")
    assert 1.95 <= learned.value <= 2
    np.testing.assert_array_equal(learned.policy.prescription([1, 0, 0], 1), [[1, 0], [1, 0], [0, 0]])
    with pytest.raises(ValueError, match="past the end"):
        px.evaluate_team(Gate(horizon=4), learned)


def test_a_sampled_team_learns_to_split_and_its_value_is_an_estimate():
    def step(key, t, road, action, field):
        return action, -jnp.where(road == 0, 1.0, field.states[1]) * t + 0.1 * jax.random.normal(key)

    learned = px.learn.team(px.Sampled(step, 2, 2, (1, 0), horizon=2), 20, iterations=30, episodes=64)
    assert learned.evaluation == "estimate"
    assert 0 < learned.error < 0.002
    # With a share p on the second road the cost is 1 - p + p^2 + p (1 - p) / 20, which is least at p = 1/2.
    assert learned.value == pytest.approx(-0.7625, abs=0.01)


@pytest.mark.parametrize(
    ("game", "message"),
    [
        (Trade(prices=[1, 4, math.nan, 2]), r"Trade\.reward at t=2, state .*the reward is NaN"),
        (Trade(salvage=math.inf), r"Trade\.terminal at state"),
    ],
)
def test_a_fault_is_named(game, message):
    with pytest.raises(px.ModelError, match=message):
        px.learn.team(game, 10)


def test_a_training_that_is_cut_short_says_so_and_keeps_its_policy():
    with pytest.warns(px.ConvergenceWarning, match=r"\(max_seconds\) after 0 of 200"):
        learned = px.learn.team(Trade(), 10, max_seconds=0)
    assert learned.value == pytest.approx(px.evaluate_team(Trade(), "uniform", 10).value, abs=0.05)

    def interrupt(progress):
        raise KeyboardInterrupt

    with pytest.warns(px.ConvergenceWarning, match="interrupted"):
        assert px.learn.team(Trade(), 10, progress=interrupt).status == "interrupted"


def test_overflowing_weights_are_not_blamed_on_the_model():
    with pytest.warns(px.ConvergenceWarning, match="smaller `learning_rate`"):
        learned = px.learn.team(Trade(), 10, options={"learning_rate": 1e30})
    assert learned.status == "diverged"
    assert np.isfinite(learned.policy.weights).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"agents": 0}, "`agents`"),
        ({"agents": 2.5}, "`agents`"),
        ({"method": "PPO2"}, "Known: ppo, trpo, naf"),
        ({"iterations": 0}, "`iterations`"),
        ({"episodes": 1}, "`episodes`"),
        ({"steps": 5}, "`steps` is for a game with no horizon"),
        ({"seed": -1}, "`seed`"),
        ({"options": {"radius": 1}}, "Unknown option of ppo 'radius'"),
        ({"options": {"learning_rate": -1}}, "`learning_rate`"),
        ({"options": {"width": 0.5}}, "`width`"),
        ({"options": 3}, "`options` is a dict"),
        ({"game": px.games.make("malware", discount=1)}, "discount below 1"),
        ({"game": px.Populations({"a": Trade(), "b": Trade()})}, "one population"),
    ],
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        px.learn.team(**{"game": Trade()} | arguments)


@pytest.mark.parametrize("arguments", [{"options": {"width": 10**6}}, {"episodes": 10**11}])
def test_a_training_too_large_is_refused(arguments):
    with pytest.raises(MemoryError, match=r"smaller `width`|fewer `episodes`"):
        px.learn.team(Trade(), **arguments)


def test_a_killed_training_ends_as_an_unbroken_one(tmp_path):
    def learn(**options):
        return px.learn.team(px.games.make("demand-response"), iterations=40, **options)

    resumed, kills = through_kills(lambda watch: learn(checkpoint=tmp_path / "run", progress=watch), seed=0)
    assert kills
    np.testing.assert_array_equal(resumed.policy.weights, learn().policy.weights)
    with pytest.raises(px.DataError, match="another `seed`"):
        learn(checkpoint=tmp_path / "run", seed=1)
