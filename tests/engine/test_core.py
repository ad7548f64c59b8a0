import jax
import jax.numpy as jnp
import numpy as np
import pytest

import populax as px
from tests.models import Braess, Epidemic, iterate, variant

UNIFORM = np.full((5, 2, 2), 0.5)


def test_a_researchers_own_mirror_descent_matches_ours():
    def step(logits, _):
        return logits + 0.3 * px.core.values(Epidemic(), jax.nn.softmax(logits)).q, None

    with jax.enable_x64(True):
        logits, _ = jax.jit(lambda: jax.lax.scan(step, jnp.zeros((5, 2, 2)), length=7))()
        gap = float(px.core.exploitability(Epidemic(), jax.nn.softmax(logits)))
    assert gap == pytest.approx(
        iterate(Epidemic(), px.solvers.MirrorDescent(0.3), 7).history.exploitability[-1], rel=1e-11
    )


def test_gradients_match_differences():
    with jax.enable_x64(True):
        slope = float(jax.grad(px.core.exploitability)(Epidemic(), UNIFORM).infection)
    low, high = (px.evaluate(Epidemic(0.81 + shift), UNIFORM).exploitability for shift in (-1e-6, 1e-6))
    assert slope == pytest.approx((high - low) / 2e-6, rel=1e-6)


def test_it_works_in_the_callers_float32_too():
    flow = jax.jit(px.core.flow)(Epidemic(), UNIFORM)
    assert flow.dtype == np.float32
    np.testing.assert_allclose(flow, px.evaluate(Epidemic(), UNIFORM).distribution, atol=1e-6)


def test_forbidden_actions_are_worth_minus_infinity():
    policy = px.evaluate(Braess(), "uniform").policy
    np.testing.assert_array_equal(np.isneginf(px.core.values(Braess(), policy).best_q), policy == 0)


def test_a_fault_gives_nan():
    game = variant(transition=lambda self, t, state, action, field: px.Outcomes(state + 1, 1.0))
    assert all(
        np.isnan(function(game, np.full((3, 3, 3), 1 / 3))).all()
        for function in (px.core.flow, px.core.exploitability)
    )


def test_an_empty_row_at_a_forbidden_action_leaves_gradients_finite():
    class Sticky(Epidemic):
        def allowed(self, t, state, action):
            return action == 0

        def transition(self, t, state, action, field):
            return super().transition(t, state, action, field) * (action == 0)

    with jax.enable_x64(True):
        slope = jax.grad(lambda game: px.core.flow(game, np.eye(2)[np.zeros((5, 2), int)])[1, 1])(Sticky())
        assert float(slope.infection) == pytest.approx(0.4 * 0.6)
