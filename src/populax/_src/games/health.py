"""Working, resting and healing while an illness goes round."""

from typing import Any

import jax.numpy as jnp

import populax as px
from populax._src.games.common import StartsAnywhere


class Health(StartsAnywhere):
    """Going out pays `wage`, and is riskier the more players are in bad health.

    The game and its values are from Yongacoglu, Arslan and Yüksel, "Mean-Field Games With Finitely Many
    Players: Independent Learning and Subjectivity" (JMLR 25, 2024). Bad health costs `suffering` a step, and
    healing `fee`. The risk is a logistic function of the share in bad health, which is 1/2 at `midpoint`.
    In that paper each of 20 players sees its own health, and whether at least 35% are in bad health.
    """

    wage: float = 5.0
    suffering: float = 10.0
    fee: float = 3.0
    steepness: float = 12.0
    midpoint: float = 0.3
    horizon: int | None = None
    discount: float = 0.8

    states = ("bad", "medium", "good")
    actions = ("go", "wait", "heal")
    channel = "bad>=0.35"

    def transition(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        risk = 0.85 / (1 + jnp.exp(-self.steepness * (field.states[0] - self.midpoint)))

        def by_state(bad: Any, medium: Any, good: Any) -> Any:
            return jnp.where(state == 0, bad, jnp.where(state == 1, medium, good))

        def by_action(go: Any, wait: Any, heal: Any) -> Any:
            return jnp.where(action == 0, go, jnp.where(action == 1, wait, heal))

        bad = by_action(by_state(1, 0.15 + risk, 0.15), state == 0, by_state(0.25, 0, 0))
        medium = by_action(by_state(0, 0.85 - risk, risk), state == 1, by_state(0.5, 0.25, 0))
        good = by_action(by_state(0, 0, 0.85 - risk), state == 2, by_state(0.25, 0.75, 1))
        return jnp.array([bad, medium, good])

    def reward(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        return self.wage * (action == 0) - self.suffering * (state == 0) - self.fee * (action == 2)
