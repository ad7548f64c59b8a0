import collections
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import populax as px
from populax._src.engine.compiler import call
from populax._src.engine.problem import read_problem
from populax._src.engine.sampling import branch
from populax._src.finite.counts import Counts
from tests.finite.brute_force import brute_force
from tests.finite.models import LANES_POLICY, REPAIR_FROM_3, Lanes, Ring, follow_the_crowd
from tests.models import Epidemic, variant

RUNS = 20_000


def sampled_ring(step=None):
    def ring_step(key, t, state, action, field):
        outcomes = Ring().transition(t, state, action, field)
        later = jnp.where(jax.random.uniform(key) < outcomes.probabilities[0], *outcomes.states)
        return later, Ring().reward(t, state, action, field)

    return px.Sampled(step or ring_step, 3, 2, Ring.initial, horizon=3, discount=0.9)


@functools.cache
def exact(name):
    return brute_force(*{"ring": (Ring(), follow_the_crowd), "lanes": (Lanes(), LANES_POLICY)}[name], 3)


def assert_has_the_law(last_counts, returns, name):
    value, _, law = exact(name)
    expected = collections.Counter()
    for states, chance in law.items():
        expected[tuple(np.bincount(states, minlength=last_counts.shape[1]))] += chance * len(returns)
    seen = collections.Counter(map(tuple, last_counts))
    assert stats.chisquare([seen[counts] for counts in expected], list(expected.values())).pvalue > 1e-3
    assert abs(returns.mean() - value) < 4 * returns.std() / len(returns) ** 0.5


@pytest.mark.parametrize(
    ("name", "game", "policy", "method"),
    [
        ("ring", Ring(), follow_the_crowd, "counts"),
        ("ring", sampled_ring(), follow_the_crowd, None),
        ("lanes", Lanes(), LANES_POLICY, "counts"),
        ("lanes", Lanes(), LANES_POLICY, "agents"),
    ],
)
def test_three_agents_have_the_law_of_the_joint_chain(name, game, policy, method):
    result = px.simulate(game, policy, agents=3, runs=RUNS, method=method)
    assert result.method == (method or "agents")
    assert result.error == pytest.approx(result.returns.std() / RUNS**0.5, rel=1e-3)
    assert_has_the_law(result.counts[:, -1], result.returns, name)


def test_the_step_that_draws_no_actions_has_the_same_law():
    def run(simulator, key):
        def step(state, t):
            field = px.Field(states=simulator.laws(state)[0][0])
            choice = jax.vmap(lambda own: follow_the_crowd(t, own, field), out_axes=1)(jnp.arange(3))
            state, rewards, _ = simulator.step(t, state, (choice[None],), branch(key, t))
            return state, 0.9**t * simulator.mean(rewards)

        (counts,), rewards = jax.lax.scan(step, simulator.reset(branch(key, 3)), jnp.arange(3))
        return counts[0], rewards.sum()

    with jax.enable_x64(True):
        simulator = Counts((np.array([3]),), read_problem(Ring(), 1).world, expected=True)
        runs = call(jax.vmap(lambda seed: run(simulator, jax.random.key(seed))), np.arange(RUNS))
    assert_has_the_law(*map(np.array, runs), "ring")


def test_any_number_of_agents_keeps_its_total_and_compiles_nothing_new(compilations):
    """Under a fixed table the agents are independent: J_N = J - sum_t discount^t Var_t(level) / N."""
    for agents in (100, 1e6, 10**12 + 1, 10**15 - 1):
        result = px.simulate(px.games.make("malware"), REPAIR_FROM_3, agents, runs=32, steps=200)
        assert result.counts.shape == (32, 201, 11)
        assert (result.counts.sum(axis=2) == agents).all()
        assert abs(result.value - (-3.8700465 - 1.06053 / agents)) < 4 * result.error + 1e-7
        assert agents == 100 or not compilations
        compilations.clear()


def test_the_limit_is_the_flow():
    result, flow = px.simulate(Ring(), follow_the_crowd, None), px.evaluate(Ring(), follow_the_crowd)
    np.testing.assert_allclose(result.counts, flow.distribution[None], atol=1e-14)
    assert (result.value, result.error, result.agents) == (pytest.approx(flow.value, abs=1e-14), 0, None)
    from_a_corner = px.simulate(Ring(), flow, np.inf, start=[0, 0, 5])
    np.testing.assert_array_equal(from_a_corner.counts[0, 0], [0, 0, 1])


def test_without_a_horizon_a_policy_function_may_read_the_time():
    def pushes_later(t, state, field):
        return jnp.array([t < 2, t >= 2])

    endless = px.simulate(Ring(horizon=None), pushes_later, None, steps=3)
    assert endless.value == pytest.approx(px.simulate(Ring(), [[[1, 0]] * 3] * 2 + [[[0, 1]] * 3], None).value)


def test_a_run_depends_on_the_seed_and_its_number_alone():
    first, longer, other = (
        px.simulate(Ring(), follow_the_crowd, 3, runs, seed) for runs, seed in [(100, 0), (300, 0), (100, 1)]
    )
    np.testing.assert_array_equal(first.counts, longer.counts[:100])
    assert (first.counts != other.counts).any()


def test_a_start_and_a_stop_short_of_the_horizon():
    result = px.simulate(Lanes(), LANES_POLICY, start=[1, 2], steps=1, method="agents")
    assert result.agents == 3
    assert (result.counts[:, 0] == [1, 2]).all()
    np.testing.assert_array_equal(result.returns, result.rewards[:, 0])


def test_few_agents_among_many_states_go_one_by_one():
    result = px.simulate(px.games.make("beach-bar", size=100), "uniform", agents=5, runs=4)
    assert result.method == "agents"
    assert (result.counts.sum(axis=2) == 5).all()


class Hunter(Epidemic):
    def reward(self, t, state, action, field):
        return field["prey"].states[2] - action


def test_populations_split_a_total_by_mass_and_approach_their_flow(tmp_path):
    game = px.Populations({"prey": Ring(discount=1), "hunter": Hunter(horizon=3)}, masses=(3, 1))
    policy = {"prey": follow_the_crowd, "hunter": "uniform"}
    result, flow = px.simulate(game, policy, agents=4 * 10**12, runs=4), px.evaluate(game, policy)
    for name, agents in {"prey": 3e12, "hunter": 1e12}.items():
        assert (result.counts[name].sum(axis=2) == agents).all()
        np.testing.assert_allclose(result.counts[name][0] / agents, flow.distribution[name], atol=1e-5)
        assert result.value[name] == pytest.approx(flow.value[name], abs=1e-5)
    by_name = px.simulate(game, policy, agents={"hunter": 2, "prey": 9}, runs=4)
    assert [counts[0, -1].sum() for counts in by_name.counts.values()] == [9, 2]
    by_name.save(tmp_path / "runs.nc")
    np.testing.assert_array_equal(px.load(tmp_path / "runs.nc").counts["prey"], by_name.counts["prey"])
    with pytest.raises(ValueError, match=r"leaves none for Hunter\['hunter'\]"):
        px.simulate(game, policy, agents=1)


@pytest.mark.parametrize("method", ["counts", "agents"])
def test_on_a_graphon_every_agent_weighs_the_same(method):
    """Five agents on three labels, each paid the mass of its neighbourhood."""
    game = variant(Epidemic, reward=lambda self, t, state, action, field: field.states.sum())
    weights, sizes = np.array([[1, 0.5, 0], [0.5, 0.2, 0.1], [0, 0.1, 0.7]]), np.array([2, 1, 2])
    result = px.simulate(px.OnGraphon(game, weights), "uniform", agents=5, runs=4, method=method)
    assert (result.counts.sum(axis=3) == sizes).all()
    np.testing.assert_allclose(result.rewards, sizes @ weights @ sizes / 25, rtol=1e-14)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"agents": 0}, "`agents` must be a whole number from 1"),
        ({"agents": 2.5}, "`agents` must be a whole number.*2.5"),
        ({"agents": True}, "`agents`"),
        ({"agents": np.nan}, "`agents`"),
        ({"agents": 1e16}, r"to 1e\+15"),
        ({"runs": 0}, "`runs`"),
        ({"seed": -1}, "`seed`"),
        ({"steps": 4}, "`steps` must be a whole number from 1 to 3"),
        ({"method": "fast"}, "`method`"),
        ({"policy": np.ones((3, 2)) / 2}, r"shape \(3, 2\), but Ring needs \(3, 3, 2\)"),
        ({"start": [1, 2]}, r"`start` has shape \(2,\)"),
        ({"start": [0.5, 0.3, 0.2]}, "whole numbers, not shares"),
        ({"start": [4, -1, 0]}, "must not be negative"),
        ({"start": [1, 2, 3], "agents": 5}, "`start` counts 6 agents, but `agents` is 5"),
        ({"game": Ring(horizon=None)}, "how many `steps`"),
        ({"game": Ring(horizon=None, discount=1), "steps": 5}, "needs a discount below 1"),
        ({"game": sampled_ring(), "agents": None}, "needs a finite number of `agents`"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        px.simulate(**{"game": Ring(), "policy": "uniform"} | arguments)


@pytest.mark.parametrize(
    ("game", "arguments"), [(Ring(), {"runs": 10**12}), (sampled_ring(), {"agents": 10**12})]
)
def test_what_cannot_fit_is_refused(game, arguments):
    with pytest.raises(MemoryError, match="1,000,000,000,000"):
        px.simulate(game, "uniform", **arguments)


def overflowing(self, t, state, action, field):
    """Sound along the mean flow, but not if all are in one place."""
    chance = 1.1 * field.states[state]
    return px.Outcomes([(state + 1) % 3, state], [chance, 1 - chance])


@pytest.mark.parametrize(
    ("game", "method", "message"),
    [
        (variant(Ring, transition=overflowing), "counts", r"t=0.*negative.*\n.*were \[3, 0, 0\]"),
        (variant(Ring, transition=overflowing), "agents", "transition at t=0.*negative"),
        (variant(Ring, terminal=lambda self, state, field: 1 / field.states[0]), "agents", "terminal.*inf"),
        (sampled_ring(lambda key, t, state, action, field: (state + action, 0.0)), None,
         "step at t=0, state 2, action 1: the next state 3 is out of range"),
    ],
)  # fmt: skip
def test_a_fault_is_named_where_a_run_meets_it(game, method, message):
    with pytest.raises(px.ModelError, match=message):
        px.simulate(game, "uniform", agents=3, method=method)


def test_a_policy_function_is_checked_at_every_field_where_an_agent_asks_it():
    def policy(t, state, field):
        stays = 0.3 / field.states[state]  # Infinite at an empty state, and above 1 for a lone agent of 4.
        return jnp.array([stays, 1 - stays])

    px.simulate(Ring(), policy, agents=3)
    with pytest.raises(ValueError, match=r"The policy at t=0, state ., action 'push' has probability -0.19"):
        px.simulate(Ring(), policy, agents=4)


def test_rounding_never_decides_a_threshold_on_the_shares():
    def reward(self, t, state, action, field):
        return 1.0 * (field.states[0] == jnp.asarray(np.arange(21) / 20)).any()

    game = variant(Ring, horizon=1, reward=reward)
    assert all(px.simulate(game, "uniform", start=[k, 20 - k, 0], runs=1).value == 1 for k in range(21))
    assert px.evaluate_team(game, "uniform", agents=20).value == pytest.approx(1)


def test_progress_counts_the_steps_of_all_runs():
    seen = []
    px.simulate(Epidemic(), "uniform", runs=5, progress=seen.append)
    assert (seen[-1].iterations, seen[-1].exploitability) == (5 * Epidemic().horizon, 0)
