"""Aiyagari's savings economy."""

from typing import Any

import jax.numpy as jnp
import numpy as np

import populax as px
from populax._src.games.common import StartsAnywhere

INCOMES = np.exp([-0.8, -0.4, 0.0, 0.4, 0.8]) / np.exp([-0.8, -0.4, 0.0, 0.4, 0.8]).mean()


class Aiyagari(StartsAnywhere):
    """Households save against income risk; their total wealth is the capital that sets interest and wages.

    The economy of Aiyagari (Quarterly Journal of Economics, 1994), with log utility and no borrowing. The
    grids and the income process are ours. Wealth is `max_wealth` (i / (points - 1))^2, and action j consumes
    the share ((j + 1) / shares)^2 of cash, so every action is feasible at any prices. Savings are split between
    their two neighbours on the grid. Income moves one of five levels up or down, each with `income_change` / 2.
    """

    points: int = 200
    shares: int = 200
    max_wealth: float = 50.0
    capital_share: float = 0.36
    depreciation: float = 0.08
    income_change: float = 0.2
    horizon: int | None = None
    discount: float = 0.96

    @property
    def states(self) -> px.Grid:
        return px.Grid(self.points, len(INCOMES), names=("wealth", "income"), edge="clip")

    @property
    def actions(self) -> int:
        return self.shares

    def wealth(self, point: Any) -> Any:
        return self.max_wealth * (point / (self.points - 1)) ** 2

    def capital(self, field: px.Field) -> Any:
        """The mean wealth, as in `game.capital(solution.field())`."""
        return field.states @ self.wealth(self.states.coordinates(np.arange(self.states.size))[0])

    def prices(self, field: px.Field) -> tuple[Any, Any]:
        """The interest rate and the wage."""
        capital, share = self.capital(field) + 1e-12, self.capital_share
        return share * capital ** (share - 1) - self.depreciation, (1 - share) * capital**share

    def cash(self, state: Any, field: px.Field) -> Any:
        (point, level), (interest, wage) = self.states.coordinates(state), self.prices(field)
        return (1 + interest) * self.wealth(point) + wage * jnp.asarray(INCOMES)[level]

    def consumed_share(self, action: Any) -> Any:
        return ((action + 1) / self.shares) ** 2

    def transition(self, t: Any, state: Any, action: Any, field: px.Field) -> px.Outcomes:
        saved = jnp.minimum((1 - self.consumed_share(action)) * self.cash(state, field), self.max_wealth)
        below = jnp.minimum(
            (jnp.sqrt(saved / self.max_wealth) * (self.points - 1)).astype(int), self.points - 2
        )
        upper = (saved - self.wealth(below)) / (self.wealth(below + 1) - self.wealth(below))
        return px.Outcomes(
            self.states.index(below + jnp.arange(2), self.states.coordinates(state)[1]), [1 - upper, upper]
        )

    def noise(self, t: Any, state: Any, field: px.Field) -> px.Outcomes:
        point, level = self.states.coordinates(state)
        change = self.income_change / 2
        return px.Outcomes(
            self.states.index(point, level + jnp.arange(-1, 2)), [change, 1 - 2 * change, change]
        )

    def reward(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        return jnp.log(self.consumed_share(action)) + jnp.log(self.cash(state, field))
