import jax
import jax.numpy as jnp
import numpy as np
import pytest

import populax as px
from tests.models import Epidemic

SWITCH = np.array([np.eye(2), np.eye(2)[::-1]]).transpose(1, 0, 2)


def stationary(transition, reward, initial, **options):
    return px.TabularGame(transition, reward, initial, None, discount=0.9, **options)


def test_always_switching_has_the_even_law():
    solution = px.solve(stationary(SWITCH, [[0, 1], [0, 1]], [1, 0]))
    np.testing.assert_allclose(
        [*solution.distribution, *solution.policy[:, 1], solution.value], [0.5, 0.5, 1, 1, 10], atol=1e-6
    )


def costs(t, field):
    return -(jnp.array([1, 2]) * field.states)[:, None] * jnp.ones(2)


def by_callback(t, field):
    law = jax.pure_callback(np.array, jax.ShapeDtypeStruct((2,), float), field.states, vmap_method="sequential")
    return costs(t, px.Field(states=law))


@pytest.mark.parametrize(
    "reward", [costs, by_callback, lambda t, field: costs(t, px.Field(states=field.joint.sum(1)))]
)
def test_two_places_cost_the_same(reward):
    solution = px.solve(stationary(SWITCH, reward, [0, 1]), tol=1e-9)
    np.testing.assert_allclose([*solution.distribution, solution.value], [2 / 3, 1 / 3, -20 / 3], atol=1e-6)


@pytest.mark.parametrize(("rate", "masses"), [(1e-7, [0.75, 0.25]), (0, [0.2, 0.8])], ids=["slow", "never"])
def test_two_worlds_that_hardly_mix(rate, masses):
    mixing = np.array([[1 - rate, rate], [3 * rate, 1 - 3 * rate]])
    transition = np.einsum("wv,san->wsavn", mixing, SWITCH).reshape(4, 2, 4)

    def reward(t, field):
        return -(jnp.array([1, 2, 1, 2]) * field.states)[:, None] * jnp.ones(2)

    solution = px.solve(stationary(transition, reward, [0.2, 0, 0.8, 0]))
    np.testing.assert_allclose(solution.distribution, np.outer(masses, [2 / 3, 1 / 3]).ravel(), atol=1e-4)


def test_a_way_out_that_nobody_takes_drains_nobody():
    """Two places as above, and a worse state from which there is no return."""
    transition = np.broadcast_to(np.eye(3), (3, 3, 3)).copy()
    transition[2] = [0, 0, 1]

    def reward(t, field):
        return jnp.array([-field.states[0], -2 * field.states[1], -5])[:, None] * jnp.ones(3)

    solution = px.solve(stationary(transition, reward, [1, 0, 0]))
    np.testing.assert_allclose(solution.distribution, [2 / 3, 1 / 3, 0], atol=1e-4)


def test_an_endemic_equilibrium_makes_the_healthy_indifferent():
    """Staying in costs 0.5 a step, for ever 5; the ill are worth (-1 - 0.9 * 0.3 * 5) / (1 - 0.9 * 0.7)."""
    solution = px.solve(Epidemic(horizon=None, discount=0.9), tol=1e-9)
    ill = 0.5 / (0.9 * 0.81 * (2.35 / 0.37 - 5))
    assert solution.distribution[1] == pytest.approx(ill, abs=1e-6)
    assert (solution.policy.shape, solution.stationarity <= 1e-6) == ((2, 2), True)


def test_aiyagari_matches_a_bisection():
    """The capital is that of a bisection with exact policy iteration, as in benchmarks/aiyagari.py."""
    game = px.games.make("aiyagari", shares=50)
    field = px.solve(game).field()
    assert (game.capital(field), game.prices(field)[0]) == pytest.approx((6.1002110, 0.0331571), abs=2e-7)


def test_a_solution_is_a_start_that_has_converged(tmp_path):
    game = px.games.make("lasry-lions-chain")
    px.solve(game).save(tmp_path / "run.nc")
    assert px.solve(game, start=px.load(tmp_path / "run.nc")).iterations == 0


def test_a_named_solver_takes_a_stationary_game():
    solution = px.solve(stationary(SWITCH, costs, [0, 1]), px.solvers.MirrorDescent(0.5))
    np.testing.assert_allclose(solution.distribution, [2 / 3, 1 / 3], atol=1e-5)


def test_a_fault_is_named():
    with pytest.raises(px.ModelError, match="sum to 2"):
        px.solve(stationary(2 * SWITCH, costs, [0, 1]), tol=1e-6)


def test_a_stationary_game_too_large_is_refused():
    with pytest.raises(MemoryError, match="stationary game of 1,000,000 states"):
        px.solve(px.games.make("lasry-lions-chain", size=10**6))


def test_firms_leave_a_market_until_the_rest_break_even():
    stay_or_leave = np.eye(2)[np.maximum.outer([0, 1], [0, 1])]
    market = stationary(stay_or_leave, lambda t, field: jnp.array([[0.6 - field.states[0], 0], [0, 0]]), [1, 0])
    np.testing.assert_allclose(px.solve(market).distribution, [0.6, 0.4], atol=1e-4)


def test_a_warm_start_does_not_bring_another_games_masses():
    def types(share):
        stay = np.eye(2)[:, None].repeat(2, axis=1)
        return stationary(
            stay, lambda t, field: jnp.array([[0, field.states[0] - 0.7]] * 2), [share, 1 - share]
        )

    solution = px.solve(types(0.9), start=px.solve(types(0.5)))
    np.testing.assert_allclose([*solution.distribution, solution.value], [0.9, 0.1, 2], atol=1e-5)
    mild, severe = (Epidemic(rate, horizon=None, discount=0.9) for rate in (0.2, 0.81))
    assert px.solve(severe, start=px.solve(mild)).value == pytest.approx(px.solve(severe).value, abs=1e-4)
