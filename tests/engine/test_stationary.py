import itertools

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import populax as px
from populax._src.engine import chains
from tests.models import Epidemic, variant

GO_OUT = [[1, 0], [1, 0]]


def chain_game(matrix, initial):
    return px.TabularGame(np.array(matrix)[:, None], np.zeros((len(initial), 1)), initial, None, discount=0.9)


@given(st.integers(0, 2**32 - 1))
def test_values_match_brute_force(seed):
    random = np.random.default_rng(seed)
    transition, reward, policy = (
        random.dirichlet([0.3] * 3, (3, 2)),
        random.normal(size=(3, 2)),
        random.dirichlet([1, 1], 3),
    )

    def values(policy):
        return np.linalg.solve(
            np.eye(3) - 0.95 * np.einsum("sa,san->sn", policy, transition), (policy * reward).sum(axis=1)
        )

    found = px.evaluate(px.TabularGame(transition, reward, [1, 0, 0], None, discount=0.95), policy)
    best = np.max([values(np.eye(2)[list(pure)]) for pure in itertools.product(range(2), repeat=3)], axis=0)
    law = found.distribution
    np.testing.assert_allclose(np.einsum("s,sa,san->n", law, policy, transition), law, atol=1e-13)
    np.testing.assert_allclose(values(found.best_response), best, atol=1e-11)
    assert (found.value, found.exploitability) == pytest.approx(
        (law @ values(policy), law @ (best - values(policy))), abs=1e-11
    )
    assert found.stationarity < 1e-12


def test_a_periodic_chain_has_its_average_law():
    found = px.evaluate(chain_game([[0, 1], [1, 0]], [1, 0]), "uniform")
    np.testing.assert_allclose(found.distribution, [0.5, 0.5])
    assert found.policy.shape == (2, 1)


def test_a_slow_chain_cannot_pass_for_stationary():
    game = chain_game([[1 - 1e-13, 1e-13], [3e-13, 1 - 3e-13]], [0.5, 0.5])
    assert px.evaluate(game, "uniform", distribution=[0.5, 0.5]).stationarity == pytest.approx(0.5)
    np.testing.assert_allclose(px.evaluate(game, "uniform").distribution, [0.75, 0.25], rtol=1e-12)


def test_classes_that_never_mix_keep_the_mass_that_reaches_them():
    game = chain_game([[0.6, 0.1, 0.3, 0], [0, 1, 0, 0], [0, 0, 0, 1], [0, 0, 1, 0]], [0.8, 0.2, 0, 0])
    np.testing.assert_allclose(px.evaluate(game, "uniform").distribution, [0, 0.4, 0.3, 0.3], atol=1e-15)


@pytest.mark.parametrize("size", [300, 2000])
def test_a_long_drifting_chain_has_its_geometric_law(size):
    stay = np.r_[0.01, np.zeros(size - 2), 0.99]
    chain = sparse.diags_array(
        [np.full(size - 1, 0.01), stay, np.full(size - 1, 0.99)], offsets=[-1, 0, 1], format="csr"
    )
    law = chains.long_run_law(chain, np.eye(size)[0])
    np.testing.assert_allclose(law[::-1][:4], (98 / 99) * 99.0 ** -np.arange(4), rtol=1e-9)


@pytest.mark.parametrize(
    ("infection", "recovery", "ill"),
    [(0.8, 0.2, 0.75), (8e-8, 2e-8, 0.75), (0.2, 0.3, 0)],
    ids=["endemic", "slow", "dying"],
)
def test_an_epidemic_settles_where_theory_says(infection, recovery, ill):
    found = px.evaluate(Epidemic(infection, recovery, horizon=None, discount=0.9), GO_OUT)
    assert found.distribution[1] == pytest.approx(ill, abs=1e-8)
    assert found.stationarity < 1e-8


def test_an_epidemic_with_immunity_leaves_its_true_final_size():
    def transition(self, t, state, action, field):
        caught = 0.5 * field.states[1]
        return jnp.array([[1 - caught, caught, 0], [0, 0.7, 0.3], [0, 0, 1]])[state]

    susceptible, ill = 0.99, 0.01
    for _ in range(2000):
        susceptible, ill = susceptible * (1 - 0.5 * ill), ill * (0.7 + 0.5 * susceptible)
    found = px.evaluate(
        variant(transition=transition, horizon=None, discount=0.9, initial=(0.99, 0.01, 0)), "uniform"
    )
    np.testing.assert_allclose(found.distribution, [susceptible, 0, 1 - susceptible], atol=1e-12)
    assert found.stationarity == 0


def test_a_policy_may_see_the_field():
    """The healthy go out with the probability h of being healthy: 0.8 h^2 = 0.2 at h = 1/2."""
    found = px.evaluate(Epidemic(0.8, 0.2, horizon=None, discount=0.9), lambda t, state, field: field.states)
    np.testing.assert_allclose([found.distribution, found.policy[0]], 0.5, atol=1e-10)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"reward": lambda self, t, state, action, field: t}, "must not depend on `t`"),
        ({"terminal": lambda self, state, field: 0.0}, "never paid"),
        (
            {"allowed": lambda self, t, state, action: state < 2, "initial": (1, 0, 0)},
            "at state 'east': there is no allowed",
        ),
        (
            {"transition": lambda self, t, state, action, field: px.Outcomes(state + 1, 1.0)},
            "at state 'east'.*out of range",
        ),
    ],
)
def test_a_stationary_fault_is_named(members, message):
    with pytest.raises(px.ModelError, match=message):
        px.evaluate(variant(horizon=None, discount=0.9, **members), "uniform")


def test_a_bad_distribution_is_refused():
    with pytest.raises(ValueError, match=r"`distribution`.* sum to 2"):
        px.evaluate(Epidemic(horizon=None, discount=0.9), GO_OUT, distribution=[1, 1])
    with pytest.raises(ValueError, match="for stationary games"):
        px.evaluate(Epidemic(), "uniform", distribution=[0.5, 0.5])
