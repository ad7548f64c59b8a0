"""Models for the planners, and a dynamic program over every agent's own state that shares no code with them."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np

import populax as px
from tests.oracle import tables_of


class Roads(px.Game):
    """Pigou's roads: one always costs 1, and the other its share of the traffic."""

    slope: float = 1.0

    states, actions, initial, horizon = 1, ("wide", "narrow"), (1,), 1

    def transition(self, t, state, action, field):
        return [1.0]

    def reward(self, t, state, action, field):
        return -jnp.where(action == 0, 1.0, self.slope * field.joint[0, 1])


class Workshop(px.Game):
    """All that a model may have at once. The last state allows no action, and cannot be reached."""

    states, actions, initial, horizon, discount = 5, 3, (0.4, 0.3, 0.2, 0.1, 0), 2, 0.8

    def allowed(self, t, state, action):
        return (state < 4) & (action != (state + t) % 3)

    def transition(self, t, state, action, field):
        chance = jnp.where(self.allowed(t, state, action), 0.9 - 0.5 * field.states[action], jnp.nan)
        return px.Outcomes([(state + action + t) % 4, action], [chance, 1 - chance])

    def noise(self, t, state, field):
        slips = 0.1 + 0.2 * field.states[0]
        return px.Outcomes([state, (state + 1) % 4], [1 - slips, slips])

    def reward(self, t, state, action, field):
        return 0.1 * jnp.sin(1.0 + state * action + t) - jnp.log(field.states[state] + 1e-9)

    def terminal(self, state, field):
        return state * field.states[1] - 3 * field.states[state]


def brute_force(game, agents, prescriptions):
    """The best value if `prescriptions(t, field)` lists the (S, A) tables that the coordinator may choose."""
    transition, reward = tables_of(game)
    teams = list(itertools.product(range(game.states), repeat=agents))

    @functools.cache
    def value(t, team):
        joint = np.bincount(team, minlength=game.states)[:, None] * np.eye(1, game.actions) / agents
        if t == game.horizon:
            with jax.enable_x64(True):
                return np.mean([game.terminal(state, px.Field(joint)) for state in team])
        moves, rewards = np.nan_to_num(transition(t, joint)), reward(t, joint)

        def worth(table):
            rows = np.einsum("sa,san->sn", table, moves)
            now = (table * rewards).sum(axis=1)[list(team)].mean()
            return now + game.discount * mean(t + 1, rows[list(team)])

        return max(map(worth, prescriptions(t, px.Field(joint))))

    def mean(t, rows):
        chances = {team: rows[range(agents), team].prod() for team in teams}
        return sum(chance * value(t, tuple(sorted(team))) for team, chance in chances.items() if chance)

    return mean(0, np.array([game.initial] * agents))
