"""A game of two players, small enough to solve by hand-written linear algebra, and some awkward ones."""

import jax
import jax.numpy as jnp
import numpy as np

import populax as px

HEALTH = px.games.make("health")
SENSIBLE = px.players.Quantised().soften(np.eye(3)[[2, 2, 0, 1, 0, 0]])


class Pair(px.Game):
    horizon, discount = None, 0.5
    states, actions, initial = 2, 2, (0.5, 0.5)

    def transition(self, t, state, action, field):
        up = 0.1 + 0.3 * state + 0.5 * field.states[1] * (1 - action)
        return jnp.array([1 - up, up])

    def reward(self, t, state, action, field):
        return -4 * state * field.states[1] - 0.5 * action


def _pair_step(key, t, state, action, field):
    later = jax.random.uniform(key) < Pair().transition(t, state, action, field)[1]
    return later.astype(int), Pair().reward(t, state, action, field)


SAMPLED_PAIR = px.Sampled(_pair_step, 2, 2, (0.5, 0.5), None, 0.5)


def by_state(*chances):
    """The table with these probabilities of action 1."""
    return np.stack([1 - np.array(chances), chances], axis=-1)


UNEQUAL = np.stack([by_state(0.2, 0.7), by_state(0.6, 0.1)])
FOUR = np.stack([by_state(0.1, 0.1), by_state(0.1, 0.9), by_state(0.9, 0.1), by_state(0.9, 0.9)])


class Ledge(px.Game):
    """Nobody may climb from the top, and the inside of the wall allows nothing."""

    reach: float = 2.0
    crowd: float = 2.0
    horizon, discount = None, 0.5
    states, actions, initial = ("low", "mid", "top", "wall"), ("fall", "climb"), (1, 0, 0, 0)

    def allowed(self, t, state, action):
        return (state < 3) & (state + action <= self.reach)

    def transition(self, t, state, action, field):
        return px.Outcomes(jnp.array([(state + 1) * action, state]), jnp.array([0.7, 0.3]))

    def reward(self, t, state, action, field):
        return state + jnp.log(self.crowd - field.states[state])
