"""Small models that several tests use."""

import warnings

import jax.numpy as jnp
import numpy as np

import populax as px


class Epidemic(px.Game):
    infection: float = 0.81
    recovery: float = 0.3
    horizon: int = 5

    states = ("healthy", "ill")
    actions = ("go out", "stay in")
    initial = (0.4, 0.6)

    def transition(self, t, state, action, field):
        falls_ill = jnp.where(action == 0, self.infection * field.states[1], 0.0)
        ill = jnp.where(state == 1, 1 - self.recovery, falls_ill)
        return jnp.array([1 - ill, ill])

    def reward(self, t, state, action, field):
        return -1.0 * (state == 1) - 0.5 * (action == 1)


class Line(px.Game):
    """A crowd-averse walk on three places."""

    horizon: int = 3

    states = ("west", "middle", "east")
    actions = ("left", "stay", "right")
    initial = (0.5, 0.3, 0.2)

    def transition(self, t, state, action, field):
        return px.Outcomes(jnp.clip(state + action - 1, 0, 2), 1.0)

    def reward(self, t, state, action, field):
        return 0.1 * state - field.states[state] - 0.05 * (action != 1)


class Braess(px.Game):
    """Braess's network with 6 units of traffic, unrolled in time. Every route costs 92 in equilibrium."""

    horizon = 3
    states = actions = ("1", "3", "4", "2")
    initial = (1, 0, 0, 0)

    def link(self, t, state, action):
        """Whether a move is listed, its fixed cost, and its cost per unit of traffic."""
        table = np.zeros((3, 4, 4, 3))
        table[0, 0, 1], table[0, 0, 2], table[1, 1, 2] = (1, 0, 10), (1, 50, 1), (1, 10, 1)
        table[2, 1, 3], table[2, 2, 3], table[1, 1, 1] = (1, 50, 1), (1, 0, 10), (1, 0, 0)
        table[..., 0] += np.eye(4) * ~table[..., 0].any(axis=-1, keepdims=True)
        return jnp.asarray(table)[t, state, action]

    def allowed(self, t, state, action):
        return self.link(t, state, action)[0] > 0

    def transition(self, t, state, action, field):
        return px.Outcomes(action, 1.0)

    def reward(self, t, state, action, field):
        is_listed, fixed, slope = self.link(t, state, action)
        return jnp.where(is_listed > 0, -fixed - slope * 6 * field.joint[state, action], -jnp.inf)


def variant(base=Line, **members):
    """An instance of `base` with some members replaced."""
    return type("Variant", (base,), members)()


def iterate(game, solver, iterations, **options):
    """Exactly that many iterations, with no warning that they fall short."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", px.ConvergenceWarning)
        return px.solve(game, solver, tol=0, max_iterations=iterations, **options)
