"""The learner's exact targets, by damped fixed-point iteration in NumPy, and its distance from them."""

import numpy as np
from scipy.special import softmax

import populax as px


def sis_tables(near):
    """Rewards (S, A) and the kernel (C, S, A, S) of the catalogue's epidemic."""
    ill = np.zeros((len(near), 2, 2))
    ill[:, 0, 0], ill[:, 1] = 0.8 * near[:, 1], 0.8
    return -2.0 * np.arange(2)[:, None] - 0.5 * np.arange(2), np.stack([1 - ill, ill], axis=-1)


def expected_fixed_point(game, temperature):
    """The policy at which Q is the softmax policy's own value, without entropy, for the epidemic."""
    coupling = game.graphon(game.labels[:, None], game.labels) * game.masses
    steps = game.horizon or 1
    laws, q = np.full((steps, len(coupling), 2), 0.5), np.zeros((steps, len(coupling), 2, 2))
    for _ in range(100 if game.horizon else 1500):
        tables = [sis_tables(coupling @ law) for law in laws]
        ahead = np.zeros_like(laws[0]) if game.horizon else (softmax(q[0] / temperature, -1) * q[0]).sum(-1)
        for t, (rewards, kernel) in reversed(list(enumerate(tables))):
            q[t] = rewards + game.discount * np.einsum("csay,cy->csa", kernel, ahead)
            ahead = (softmax(q[t] / temperature, -1) * q[t]).sum(-1)
        policy, later = softmax(q / temperature, -1), laws.copy()
        for t in range(steps - 1) if game.horizon else [-1]:
            later[t + 1] = np.einsum("cs,csa,csay->cy", later[t], policy[t], sis_tables(coupling @ later[t])[1])
        laws = (laws + later) / 2
    return px.evaluate(game, policy if game.horizon else policy[0])


def target_of(game, temperature, backup="soft"):
    if backup == "soft":
        return px.solve(game, temperature=temperature, tol=1e-10)
    return expected_fixed_point(game, temperature)


def errors(learned, target):
    """The total variations of the law and of the policy, and the difference in exploitability."""
    laws, apart = target.distribution, np.abs(learned.distribution - target.distribution).sum(axis=-1) / 2
    if target.horizon:
        laws, apart = laws[:-1], apart[1:]
    policies = (laws * np.abs(learned.policy - target.policy).sum(axis=-1) / 2).sum(axis=-1)
    return np.array([apart.mean(), policies.mean(), abs(learned.exploitability - target.exploitability)])
