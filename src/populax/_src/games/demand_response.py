"""Demand response: a team of appliances that tracks a target load."""

from typing import Any

import jax.numpy as jnp
import numpy as np

import populax as px


class DemandResponse(px.Game):
    """Appliances switch by themselves, or are forced at a cost, and all pay for missing a target distribution.

    The form is from Subramanian, Seraj and Mahajan, "Reinforcement Learning for Mean-field Teams"; the
    values are ours. `drift[state]` is the law of a free appliance's next state. Forcing fails with
    probability `failure`, and the appliance then drifts. Everybody pays KL(field.states || target).
    """

    drift: np.ndarray = np.array([[0.25, 0.75], [0.375, 0.625]])
    failure: float = 0.2
    costs: np.ndarray = np.array([0.0, 0.1, 0.2])
    target: np.ndarray = np.array([0.7, 0.3])
    initial: np.ndarray = np.array([1 / 3, 2 / 3])
    horizon: int | None = None
    discount: float = 0.9

    states = 2
    actions = ("free", "force 0", "force 1")
    concave_team_reward = True  # The divergence is convex, and the costs are linear.

    def __check_init__(self) -> None:
        if isinstance(self.target, np.ndarray) and not (self.target.shape == (2,) and (self.target > 0).all()):
            raise ValueError(f"`target` must give each of the two states a share above 0, not {self.target}.")

    def transition(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        success = jnp.where(action == 0, 0.0, 1 - self.failure)
        return success * (jnp.arange(2) == action - 1) + (1 - success) * self.drift[state]

    def reward(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        # The 1e-30 makes 0 log 0 = 0, and keeps the slope there finite.
        return -self.costs[action] - (field.states * jnp.log((field.states + 1e-30) / self.target)).sum()
