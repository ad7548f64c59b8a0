"""What the tests of model elimination share."""

import functools
import warnings

import jax.numpy as jnp
import numpy as np

import populax as px

AXES = {"infection": [0.5, 0.6, 0.7, 0.8, 0.9], "recovery": [0.2, 0.3, 0.4]}
UNIFORM = np.full((10, 2, 2), 0.5)


def epidemic(**parameters):
    return px.games.SusceptibleInfected(**{"horizon": 10, "infection": 0.8} | parameters)


@functools.cache
def example(name):
    sizes = {"models": 20, "states": 20, "actions": 10} if name == "linear-style" else {}
    return px.games.model_class(name, **sizes)


def quietly(*arguments, learn=None, **options):
    """A run that may end without a certificate."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", px.ConvergenceWarning)
        return (learn or px.learn.eliminate)(*arguments, **options)


def gap(game, result):
    return px.evaluate(game, result.policy).exploitability


class Outbreak:
    """An independent simulator of the epidemic, in its limit or with some agents. It counts its queries."""

    def __init__(self, infection=0.8, recovery=0.3, agents=None, parts=2, cost=0.5, noise=0.0):
        vars(self).update(locals(), count=0)

    def __call__(self, deviation, reference, count, key):
        random, self.count = np.random.default_rng(key), self.count + count
        ill = random.random((count, self.agents or 1)) < 0.6
        limit, states, actions, shares = 0.6, [ill[:, 0]], [], []
        for t in range(10):
            shares.append(ill.mean(axis=1) if self.agents else np.full(count, limit))
            staying = reference[t, ill.astype(int), 1]
            staying[:, 0] = deviation[t, ill[:, 0].astype(int), 1]
            stays = random.random(ill.shape) < staying
            chance = np.where(ill, 1 - self.recovery, ~stays * self.infection * shares[-1][:, None])
            ill = random.random(ill.shape) < chance
            limit *= 1 - self.recovery + (1 - limit) * reference[t, 0, 0] * self.infection
            states.append(ill[:, 0])
            actions.append(stays[:, 0])
        states, actions, shares = np.transpose(states) * 1, np.transpose(actions) * 1, np.transpose(shares)
        rewards = -states[:, :-1] - self.cost * actions + self.noise * random.normal(size=actions.shape)
        laws = np.stack([1 - shares, shares], axis=-1)
        return [(states, actions), (states, actions, rewards), (states, actions, None, laws)][self.parts - 2]


class Ferry(px.Game):
    """A short list of successors, noise, a forbidden action, a joint law and a terminal reward."""

    slip: float = 0.2
    prize: float = 1.0

    horizon = 3
    states = ("quay", "boat", "island")
    actions = ("wait", "go")
    initial = (0.7, 0.3, 0.0)

    def allowed(self, t, state, action):
        return (state < 2) | (action == 0)

    def transition(self, t, state, action, field):
        fails = self.slip * (1 + field.joint[0, 1]) / 2
        return px.Outcomes(jnp.array([state, state + action]), jnp.array([fails, 1 - fails]))

    def noise(self, t, state, field):
        return px.Outcomes(jnp.array([state, 0]), jnp.array([0.9, 0.1]))

    def reward(self, t, state, action, field):
        return -field.states[state] - 0.3 * action

    def terminal(self, state, field):
        return self.prize * (state == 2)
