"""Contests for the tests."""

import jax.numpy as jnp
import numpy as np

import populax as px


class Tables(px.Game):
    """A random kernel that leans on both teams' distributions, with one action forbidden in state 0."""

    kernels: np.ndarray
    start: np.ndarray
    actions: int
    states: int
    horizon: int = 2

    @property
    def initial(self):
        return self.start

    def allowed(self, t, state, action):
        return (state > 0) | (action > 0)

    def transition(self, t, state, action, field):
        lean = field["blue"].states[0] * field["red"].states[-1]
        return (1 - lean) * self.kernels[0, state, action] + lean * self.kernels[1, state, action]


def random_contest(seed, blue=(3, 2), red=(2, 3)):
    """Teams of these (states, actions), with a payoff that is neither concave nor convex."""
    generator = np.random.default_rng(seed)

    def team(states, actions):
        kernels = generator.dirichlet(np.full(states, 0.5), (2, states, actions))
        return Tables(kernels, generator.dirichlet(np.ones(states)), actions, states, discount=0.9)

    teams, weights = (team(*blue), team(*red)), generator.normal(size=(blue[0], red[0]))
    return px.TeamGame(
        *teams, lambda t, field: jnp.sin(t + 4 * field["blue"].states @ weights @ field["red"].states)
    )


def field_of(blue, red):
    return px.Field(states=blue, populations={"blue": px.Field(states=blue), "red": px.Field(states=red)})
