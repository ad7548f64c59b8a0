import jax.numpy as jnp
import numpy as np
import pytest

import populax as px
from tests.models import Braess, Epidemic, variant


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([np.nan, np.nan], "t=3, state 'ill', action 'go out' has probability nan"),
        ([0, 0], "t=3, state 'ill' sums to 0"),
        ([1.5, -0.5], "action 'stay in' has probability -0.5"),
        ([np.inf, 0], "has probability inf"),
    ],
)
def test_a_bad_policy_is_refused_and_never_repaired(row, message):
    policy = np.full((5, 2, 2), 0.5)
    policy[3, 1] = row
    for use in (px.evaluate, lambda game, start: px.solve(game, start=start)):
        with pytest.raises(ValueError, match=message) as caught:
            use(Epidemic(), policy)
        assert not isinstance(caught.value, px.ModelError)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (np.full((2, 2), 0.5), r"needs \(5, 2, 2\): its axes are \(time, state, action\)"),
        ("greedy", "uniform"),
        ([[1], [1, 0]], "array of probabilities"),
        (lambda t, state, field: jnp.ones(3), r"must return \(2,\)"),
        (lambda t, state, field: jnp.ones(2), "sums to 2"),
        (lambda t, state, field: jnp.full((2, 2), 0.5)[t], "t=2.* nan"),
        (lambda t, state, field: field.joint[state], "does not exist here"),
    ],
)
def test_what_is_no_policy_is_refused(policy, message):
    with pytest.raises(ValueError, match=message):
        px.evaluate(Epidemic(), policy)


def test_mass_on_a_forbidden_action_is_refused():
    with pytest.raises(ValueError, match="forbids"):
        px.evaluate(Braess(), np.full((3, 4, 4), 0.25))


def test_a_function_is_tabulated_along_its_own_flow():
    def cautious(t, state, field):
        return jnp.array([1 - field.states[1], field.states[1]])

    found = px.evaluate(Epidemic(), cautious)
    np.testing.assert_allclose(found.policy[:, 0, 1], found.distribution[:-1, 1], atol=1e-15)
    assert found.exploitability == pytest.approx(px.evaluate(Epidemic(), found.policy.tolist()).exploitability)


def test_a_model_fault_is_not_blamed_on_a_policy_function():
    game = variant(transition=lambda self, t, state, action, field: jnp.array([0.5, 0.5, t == 1]))
    with pytest.raises(px.ModelError, match="transition at t=1"):
        px.evaluate(game, lambda t, state, field: field.states)


def test_a_result_gives_the_field_that_the_model_saw():
    found = px.evaluate(Epidemic(), "uniform")
    np.testing.assert_allclose(found.field(2).joint, np.outer(found.distribution[2], [0.5, 0.5]))
    np.testing.assert_array_equal(found.field(5).states, found.distribution[5])
    with pytest.raises(ValueError, match="outside"):
        found.field(6)
