"""A game of a few named players, solved over their joint states and actions by calling the model by hand."""

import functools
import itertools

import jax
import numpy as np

import populax as px
from populax._src.model.layout import read_layout


def next_law(game, size, t, state, action, field):
    def dense(law):
        if isinstance(law, px.Outcomes):
            return np.bincount(np.ravel(law.states), np.ravel(law.probabilities), size)
        return np.asarray(law)

    moved = dense(game.transition(t, state, action, field))
    return moved @ np.array([dense(game.noise(t, reached, field)) for reached in range(size)])


def brute_force(game, policy, agents, steps=None):
    """Player 0's value when it keeps to the policy, its best value, and the last joint state's law."""
    layout = read_layout(game)
    size, actions = layout.states.size, layout.actions.size
    profiles = list(itertools.product(range(size), repeat=agents))

    def plain_field(states):
        return px.Field(states=np.bincount(states, minlength=size) / agents)

    def choice(t, state, states):
        return np.asarray(policy(t, state, plain_field(states))) if callable(policy) else policy[t][state]

    @functools.cache
    def stage(t):
        """By joint state and player 0's action: its chance, the reward, and the next joint state's law."""
        rewards, laws = np.zeros((len(profiles), actions)), np.zeros((len(profiles), actions, len(profiles)))
        chances = np.zeros_like(rewards)
        for index, states in enumerate(profiles):
            choices = [choice(t, state, states) for state in states]
            chances[index] = choices[0]
            for taken in itertools.product(range(actions), repeat=agents):
                weight = np.prod([row[action] for row, action in zip(choices[1:], taken[1:], strict=True)])
                joint = np.zeros((size, actions))
                np.add.at(joint, (states, taken), 1 / agents)
                field = px.Field(joint)
                moves = [next_law(game, size, t, *own, field) for own in zip(states, taken, strict=True)]
                rewards[index, taken[0]] += weight * float(game.reward(t, states[0], taken[0], field))
                laws[index, taken[0]] += weight * functools.reduce(np.kron, moves)
        allowed = [
            [bool(game.allowed(t, states[0], action)) for action in range(actions)] for states in profiles
        ]
        return chances, np.array(allowed), rewards, laws

    with jax.enable_x64(True):
        kept = best = np.array([float(game.terminal(states[0], plain_field(states))) for states in profiles])
        stages = [stage(t if layout.horizon else 0) for t in range(steps or layout.horizon)]
    for chances, allowed, rewards, laws in reversed(stages):
        kept = (chances * (rewards + game.discount * laws @ kept)).sum(axis=1)
        best = np.where(allowed, rewards + game.discount * laws @ best, -np.inf).max(axis=1)
    first = last = functools.reduce(np.kron, [np.array(game.initial)] * agents)
    for chances, _, _, laws in stages:
        last = np.einsum("i,ia,iaj->j", last, chances, laws)
    return first @ kept, first @ best, dict(zip(profiles, last, strict=True))
