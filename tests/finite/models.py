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


class Malware(px.Game):
    """Eleven levels of infection. Waiting moves up uniformly, to the nearest level; repairing resets."""

    horizon: int | None = None
    discount = 0.9

    states, actions, initial = 11, ("wait", "repair"), np.full(11, 1 / 11)

    def transition(self, t, state, action, field):
        level = jnp.arange(11)
        weights = (level >= state) * jnp.where((level == state) | (level == 10), 0.5, 1.0)
        return jnp.where(action == 1, level == 0, weights / weights.sum())

    def reward(self, t, state, action, field):
        return -(0.2 + field.states @ jnp.linspace(0, 1, 11)) * state / 10 - 0.5 * action


REPAIR_FROM_3 = np.eye(2)[(np.arange(11) >= 3).astype(int)]
