"""Small games with levers."""

import jax.numpy as jnp
import numpy as np

import populax as px
from populax._src.model.parameters import with_parameters
from tests.models import Braess


class TolledBraess(Braess):
    toll: np.ndarray = np.zeros((4, 4))

    def reward(self, t, state, action, field):
        return super().reward(t, state, action, field) - self.toll[state, action]


class Crowd(px.Game):
    """A noisy walk on a ring, with a toll on each time, state and action. The far side is the nicest."""

    toll: np.ndarray = np.zeros((3, 4, 3))
    aversion: float = 2.0
    size: int = 4
    horizon: int = 3

    actions = ("left", "stay", "right")

    @property
    def states(self):
        return self.size

    @property
    def initial(self):
        return np.arange(self.size, 0, -1) / sum(range(self.size + 1))

    def transition(self, t, state, action, field):
        return px.Outcomes((state + action - 1 + jnp.arange(-1, 2)) % self.size, [0.1, 0.8, 0.1])

    def reward(self, t, state, action, field):
        crush = self.aversion * self.size / 4 * field.states[state]
        return jnp.sin(3 * state / self.size) - 0.1 * (action != 1) - crush - self.toll[t, state, action]


class TwoRoads(px.Game):
    """One choice. With x on the road "near", it costs toll + slope * x; the road "far" costs `far`."""

    toll: float = 0.0
    slope: float = 2.0
    far: float = 1.0

    horizon = 1
    states = ("home", "near", "far")
    actions = ("near", "far")
    initial = (1, 0, 0)

    def transition(self, t, state, action, field):
        return px.Outcomes(action + 1, 1.0)

    def reward(self, t, state, action, field):
        return -jnp.where(action == 0, self.toll + self.slope * field.joint[0, 0], self.far)


def near_share(game, solution):
    return solution.distribution[1, 1]


def before_tolls(game, solution):
    """The mean return, with the tolls that were paid given back."""
    toll = game.toll * np.array([1, 0]) if isinstance(game, TwoRoads) else game.toll
    return solution.value + (solution.distribution[:-1, :, None] * solution.policy * toll).sum()


def central_difference(game, outcome, name, value, direction, temperature, step=4e-3, tol=1e-14):
    """Of fourth order, so that a long step can keep the solves' own errors small."""

    def at(offset):
        moved = with_parameters(game, {name: value + offset * direction})
        return float(outcome(moved, px.solve(moved, tol=tol, max_iterations=3000, temperature=temperature)))

    step /= 4 if name == "discount" else 1
    return (8 * (at(step) - at(-step)) - (at(2 * step) - at(-2 * step))) / (12 * step)
