"""The joint chain of N players, state by state in plain loops, from the definitions."""

import functools
import itertools

import jax
import numpy as np

import populax as px


def first_players_view(game, tables, observe):
    """Player 0's subjective values and Q, its return, and its best return from a deterministic table.

    `observe(states, player)` is a row of that player's table.
    """
    (agents, rows, actions), size = tables.shape, len(game.initial)
    everybody = list(itertools.product(range(size), repeat=agents))
    seen = np.array([observe(states, 0) for states in everybody])

    @functools.cache
    def model(counts, state, action):
        with jax.enable_x64(True):
            now = 0, state, action, px.Field(states=np.array(counts) / agents)
            return float(game.reward(*now)), np.array(game.transition(*now))

    rewards, moves = np.zeros((len(seen), actions)), np.zeros((len(seen), actions, len(seen)))
    for (index, states), action in itertools.product(enumerate(everybody), range(actions)):
        counts = tuple(np.bincount(states, minlength=size))
        rewards[index, action], law = model(counts, states[0], action)
        for other in range(1, agents):
            choice = tables[other, observe(states, other)]
            law = np.kron(law, choice @ [model(counts, states[other], each)[1] for each in range(actions)])
        moves[index, action] = law

    def evaluate(policy, rewards, moves):
        chain = np.einsum("sa,sat->st", policy, moves)
        return np.linalg.solve(np.eye(len(chain)) - game.discount * chain, (policy * rewards).sum(axis=1))

    law = np.linalg.matrix_power(np.einsum("sa,sat->st", tables[0, seen], moves), 4096)[0]
    shows = np.eye(rows)[seen]
    posterior = (law[:, None] * shows / (law @ shows)).T
    implied = posterior @ rewards, np.einsum("ys,sat,tz->yaz", posterior, moves, shows)
    q = np.zeros((rows, actions))
    for _ in range(300):
        q = implied[0] + game.discount * implied[1] @ q.max(axis=1)
    start = np.array(game.initial)[everybody].prod(axis=1)
    pure = itertools.product(np.eye(actions), repeat=rows) if rows <= 6 else ()
    best = max((start @ evaluate(np.array(table)[seen], rewards, moves) for table in pure), default=None)
    return evaluate(tables[0], *implied), q, start @ evaluate(tables[0, seen], rewards, moves), best
