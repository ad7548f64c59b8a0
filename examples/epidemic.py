import jax.numpy as jnp

import populax as px


class Epidemic(px.Game):
    """Staying at home is safe, but costs. Nobody counts the others whom they would infect."""

    infection: float = 0.8
    recovery: float = 0.3
    loneliness: float = 0.5
    subsidy: float = 0.0  # Paid for each day at home.
    horizon: int = 20

    states = ("healthy", "ill")
    actions = ("go out", "stay home")
    initial = (0.9, 0.1)

    def transition(self, t, state, action, field):
        falls_ill = jnp.where(action == 0, self.infection * field.states[1], 0.0)
        ill = jnp.where(state == 1, 1 - self.recovery, falls_ill)
        return jnp.array([1 - ill, ill])

    def reward(self, t, state, action, field):
        return -1.0 * (state == 1) + (self.subsidy - self.loneliness) * (action == 1)


def welfare(game, solution):
    """What people get, less what the subsidy costs them in taxes: 1.2 for each 1 that is paid out."""
    days_at_home = (solution.distribution[:-1] * solution.policy[..., 1]).sum()
    return solution.value - 1.2 * game.subsidy * days_at_home
