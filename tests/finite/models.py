"""Small models of finitely many agents."""

import jax.numpy as jnp
import numpy as np

import populax as px


class Ring(px.Game):
    """Three places in a ring. Pushing on is likelier to work when the next place is empty."""

    horizon: int | None = 3
    discount = 0.9

    states, actions, initial = 3, ("drift", "push"), (0.5, 0.3, 0.2)

    def transition(self, t, state, action, field):
        ahead = (state + 1) % 3
        chance = jnp.where(action == 0, 0.1, 0.9 * (1 - field.states[ahead]))
        return px.Outcomes([ahead, state], [chance, 1 - chance])

    def reward(self, t, state, action, field):
        return state / 2 - field.states[state] - 0.1 * action


class Lanes(px.Game):
    """It has a mask, noise, time, a move that reads the joint law, and rewards infinite where nobody is."""

    horizon = 2
    states, actions, initial = ("slow", "fast"), ("keep", "switch"), (0.6, 0.4)

    def allowed(self, t, state, action):
        return (t == 0) | (state == 0) | (action == 0)

    def transition(self, t, state, action, field):
        switches = action * (1 - 0.8 * field.joint[state, 1])
        return px.Outcomes([state, 1 - state], [1 - switches, switches])

    def noise(self, t, state, field):
        slows = 0.3 * field.states[1] * state
        return jnp.array([1 - state + slows, state - slows])

    def reward(self, t, state, action, field):
        return 0.3 * state * (t + 1) - jnp.log(field.joint[state, action])

    def terminal(self, state, field):
        return state - jnp.log(field.states[state])


def follow_the_crowd(t, state, field):
    """A policy of `Ring` that sees the field."""
    pushes = 0.2 + 0.7 * field.states[state] * (state < 2)
    return jnp.array([1 - pushes, pushes])


LANES_POLICY = np.array([[[0.3, 0.7], [0.6, 0.4]], [[0.5, 0.5], [1, 0]]])
REPAIR_FROM_3 = np.eye(2)[(np.arange(11) >= 3).astype(int)]
