import jax
import jax.numpy as jnp
import numpy as np
import pytest

import populax as px
from tests.models import Line


class Walled(Line):
    """Walking off an end is forbidden, and has no room: every term has an infinite slope there."""

    weight: float = 0.7

    def allowed(self, t, state, action):
        return (state + action >= 1) & (state + action <= 3)

    def room(self, state, action):
        return 1.0 * self.allowed(0, state, action)

    def transition(self, t, state, action, field):
        slips = 0.1 * jnp.sqrt(self.weight * field.joint[state, action]) / self.room(state, action)
        return px.Outcomes([state + action - 1, state], [1 - slips, slips])

    def reward(self, t, state, action, field):
        whole_table = self.weight * jnp.log(field.joint)
        return jnp.log(self.weight * self.room(state, action)) * state - whole_table[state, action]


def test_a_forbidden_action_with_an_infinite_slope_leaves_the_gradient_right():
    allowed = np.array([[0, 1, 1], [1, 1, 1], [1, 1, 0.0]])

    def exploitability(point):
        weights = allowed * jnp.exp(point[1] * np.arange(3))
        policy = jnp.broadcast_to(weights / weights.sum(axis=1, keepdims=True), (3, 3, 3))
        return px.core.exploitability(Walled(weight=point[0]), policy)

    with jax.enable_x64(True):
        point, both = np.array([0.7, 0.2]), jax.jit(jax.value_and_grad(exploitability))
        differences = [(both(point + step)[0] - both(point - step)[0]) / 2e-6 for step in 1e-6 * np.eye(2)]
        assert np.array(both(point)[1]) == pytest.approx(np.array(differences), rel=1e-6)
