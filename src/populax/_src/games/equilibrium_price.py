"""The equilibrium price, as MFGLib 0.3.0 computes it."""

from typing import Any

import jax.numpy as jnp
import numpy as np

import populax as px
from populax._src.games.common import StartsAnywhere


class EquilibriumPrice(StartsAnywhere):
    """Firms produce and restock; their total output sets the price.

    A finite-horizon form of the game of Guo, Hu, Xu and Zhang (arXiv 2003.06069). The state is the stock
    of raw material. What production needs beyond it is bought at once, at a surcharge.
    """

    capacity: int = 3
    max_production: int = 2
    max_restock: int = 2
    horizon: int = 5
    demand: float = 1.0
    outside_supply: float = 1.0
    elasticity: float = 1.0
    unit_cost: float = 1.0
    quadratic_cost: float = 1.0
    material_cost: float = 1.0
    surcharge: float = 1.0
    storage_cost: float = 1.0

    @property
    def states(self) -> int:
        return self.capacity + 1

    @property
    def actions(self) -> px.Grid:
        return px.Grid(self.max_production + 1, self.max_restock + 1, names=("produce", "restock"))

    def price(self, field: px.Field) -> Any:
        produced, _ = self.actions.coordinates(np.arange(self.actions.size))
        return (self.demand / (self.outside_supply + (field.joint * produced).sum())) ** (1 / self.elasticity)

    def transition(self, t: Any, state: Any, action: Any, field: px.Field) -> px.Outcomes:
        produced, restocked = self.actions.coordinates(action)
        return px.Outcomes(jnp.minimum(jnp.maximum(state - produced, 0) + restocked, self.capacity), 1.0)

    def reward(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        produced, restocked = self.actions.coordinates(action)
        making = self.unit_cost * produced + self.quadratic_cost * produced**2
        shortage = (self.material_cost + self.surcharge) * jnp.maximum(produced - state, 0)
        cost = making + self.material_cost * restocked + shortage + self.storage_cost * state
        return self.price(field) * produced - cost
