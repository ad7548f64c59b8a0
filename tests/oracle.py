"""The definitions in plain NumPy, sharing no code with the engine."""

import types

import numpy as np


def evaluate(transition, reward, initial, policy, terminal=None, allowed=None, discount=1.0, temperature=0.0):
    """`transition` and `reward` take (t, joint) and give whole tables; `terminal` takes the last law."""
    horizon, states, _ = policy.shape
    allowed = np.ones(policy.shape, bool) if allowed is None else np.broadcast_to(allowed, policy.shape)
    laws, joints = [np.asarray(initial)], []
    for t in range(horizon):
        joints.append(laws[t][:, None] * policy[t])
        laws.append(np.einsum("sa,san->n", joints[t], transition(t, joints[t])))
    own = [np.zeros(states) if terminal is None else terminal(laws[-1])]
    best = own[0]
    for t in reversed(range(horizon)):
        kernel, gain = transition(t, joints[t]), reward(t, joints[t])
        surprise = -np.log(np.where(policy[t] > 0, policy[t], 1))
        own.insert(0, (policy[t] * (gain + temperature * surprise + discount * kernel @ own[0])).sum(axis=1))
        q = np.where(allowed[t], gain + discount * kernel @ best, -np.inf)
        best = temperature * np.logaddexp.reduce(q / temperature, axis=1) if temperature else q.max(axis=1)
    value = laws[0] @ own[0]
    return types.SimpleNamespace(
        distribution=np.array(laws), values=np.array(own), value=value, exploitability=laws[0] @ best - value
    )


def tables_of(game):
    """A game's whole tables, from calling its methods by hand for one agent at a time."""
    import jax

    import populax as px

    states, actions = (size if isinstance(size, int) else len(size) for size in (game.states, game.actions))

    def dense(law):
        if not isinstance(law, px.Outcomes):
            return np.asarray(law)
        return np.bincount(np.atleast_1d(law.states), np.atleast_1d(law.probabilities), states)

    def table(entry):
        def build(t, joint):
            with jax.enable_x64(True):
                return np.array(
                    [[entry(t, s, a, px.Field(joint)) for a in range(actions)] for s in range(states)]
                )

        return build

    def step(t, state, action, field):
        moved = dense(game.transition(t, state, action, field))
        return sum(moved[reached] * dense(game.noise(t, reached, field)) for reached in np.flatnonzero(moved))

    return table(step), table(game.reward)
