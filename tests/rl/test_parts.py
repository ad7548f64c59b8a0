import jax
import jax.numpy as jnp
import numpy as np
import pytest

from populax._src.rl.advantages import RewardUnit, advantages, standardised
from populax._src.rl.descent import fit, trainee
from populax._src.rl.networks import Dense, dense
from populax._src.rl.policy_steps import clipped_loss, trust_region_step
from populax._src.rl.replay import empty_memory, replay


def test_a_network_reads_its_vector_layer_by_layer():
    weights = np.array([1, 2, 3, 4, 0.5, -0.5, 2, -1, 0.25], np.float32)
    inputs = np.array([[[0.1, -0.2]], [[0.0, 0.3]]], np.float32)
    expected = np.tanh(inputs @ [[1, 2], [3, 4]] + [0.5, -0.5]) @ [[2], [-1]] + 0.25
    np.testing.assert_allclose(jax.jit(Dense.__call__)(Dense(weights, (2, 2, 1)), inputs), expected, atol=1e-6)


def test_a_new_network_has_orthogonal_matrices_and_no_biases():
    first, first_biases, last, last_biases = np.split(
        dense(np.random.default_rng(0), (3, 5, 2), last_gain=0.1).weights, [15, 20, 30]
    )
    np.testing.assert_allclose(first.reshape(3, 5) @ first.reshape(3, 5).T, 2 * np.eye(3), atol=1e-6)
    np.testing.assert_allclose(last.reshape(5, 2).T @ last.reshape(5, 2), 0.01 * np.eye(2), atol=1e-6)
    assert not first_biases.any()
    assert not last_biases.any()


@pytest.mark.parametrize(
    ("trace_decay", "expected"),
    # The surprises are 1 + 0.5 * 2 - 4 = -2 and 3 + 0.5 * 8 - 2 = 5. The whole return is 4.5.
    [(0.0, [-2, 5]), (0.5, [-0.75, 5]), (1.0, [4.5 - 4, 5])],
)
def test_advantages_by_hand(trace_decay, expected):
    found = jax.jit(advantages)(np.array([1.0, 3]), np.array([4.0, 2, 8]), 0.5, trace_decay)
    np.testing.assert_allclose(found, expected)


def test_equal_numbers_are_standardised_to_zero():
    np.testing.assert_allclose(jax.jit(standardised)(np.array([1.0, 5])), [-1, 1])
    np.testing.assert_array_equal(jax.jit(standardised)(np.array([3.0, 3])), 0)


def test_the_unit_of_reward_removes_its_scale_and_its_origin_at_each_time():
    @jax.jit
    def measured(rewards):
        unit = RewardUnit(jnp.zeros(2), 0.0, 0).updated(rewards, 4.0)
        return unit.measure(rewards), unit.measure(rewards[:, 0], jnp.arange(2))

    with jax.enable_x64(True):
        for scale in (1e-12, 1e12):
            batch, singles = measured(scale * np.array([[1.0, 3], [1e6 + 1, 1e6 - 1]]))
            np.testing.assert_allclose(batch, [[-0.5, 0.5], [0.5, -0.5]], rtol=1e-6)
            np.testing.assert_allclose(singles, [-0.5, 0.5], rtol=1e-6)


def test_the_clipped_loss_caps_gains_and_never_losses():
    ratios, gains = np.array([1.1, 2, 2, 0.5, 0.5]), np.array([1.0, 1, -1, 1, -1])
    found = jax.jit(clipped_loss)(np.log(ratios), gains, 0.2)
    np.testing.assert_allclose(found, [-1.1, -1.2, 2, -0.5, 0.8], rtol=1e-6)


@jax.jit
def trusted(slope, quartic):
    def divergence(point):
        return (np.array([100.0, 400]) * point**2).sum() / 2 + quartic * (point**4).sum()

    return trust_region_step(lambda point: slope @ point, divergence, jnp.zeros(2), 0.5)


def test_a_trust_region_step_is_the_natural_gradient_halved_until_it_is_safe():
    slope = np.array([6.0, 16])  # F^-1 slope = (0.06, 0.04), whose quadratic divergence is 0.5.
    np.testing.assert_allclose(trusted(slope, 0.0), [0.06, 0.04], rtol=1e-3)
    np.testing.assert_allclose(trusted(slope, 1e4), [0.03, 0.02], rtol=1e-3)
    np.testing.assert_array_equal(trusted(0 * slope, 0.0), 0)


def test_fitting_reaches_every_episode_when_minibatches_do_not_divide_them():
    def loss(model, part):
        return ((model[part["episode"]] - part["target"]) ** 2).sum()

    batch = {"episode": np.arange(5)[None], "target": np.arange(1.0, 6)[None]}
    found = jax.jit(lambda start: fit(loss, trainee(start), batch, 0.02, epochs=400, minibatches=2))(
        np.zeros(5)
    )
    np.testing.assert_allclose(found.model, np.arange(1, 6), atol=0.03)


@pytest.mark.parametrize(("rewards", "mean"), [([3.0], 3), ([100.0, 1, 3], 2)])
def test_replay_finds_the_fixed_point_of_the_latest_batches_alone(rewards, mean):
    def loss(value, slow, earned):
        return jnp.mean((value - earned - 0.5 * slow) ** 2)

    @jax.jit
    def learn(draws):
        memory = empty_memory(jnp.zeros(4), capacity=2)
        for reward in rewards:
            memory = memory.added(jnp.full(4, reward))
        return replay(loss, trainee(jnp.zeros(())), jnp.zeros(()), memory, draws, rate=0.01, tracking=0.05)[1]

    assert learn(np.tile(np.linspace(0, 1, 8), (1500, 1))) == pytest.approx(2 * mean, abs=0.03)
