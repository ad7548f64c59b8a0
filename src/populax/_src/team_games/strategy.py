"""A team's identical policy, as users hold it."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.compiler import call
from populax._src.model.field import Field
from populax._src.model.team_game import SIGNS, TEAMS
from populax._src.team_games.arena import SIDES, Arena, Pair
from populax._src.team_games.grid import Grids, secured


class Strategy:
    """A policy `(t, state, field) -> (A,)` that reads both teams' shares, and so serves teams of any size."""

    def __call__(self, t: Any, state: Any, field: Field) -> Any:
        rows = self.prescription(field["blue"].states, field["red"].states, t)
        return (jnp.asarray(rows) if isinstance(state, jax.core.Tracer) else rows)[state]

    def prescription(self, blue: Any, red: Any, t: Any = 0) -> Any:
        """Every state's probabilities, (S, A), when the teams have these distributions."""
        team, horizon, sizes, rule = self._described()
        if (shapes := (np.shape(blue), np.shape(red))) != tuple((size,) for size in sizes):
            raise ValueError(
                f"This {team} policy is for teams of {sizes} states, but is shown shapes {shapes}."
            )
        if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves((blue, red, t))):
            return _prescribe(jax.tree.map(jnp.asarray, rule), t, (jnp.asarray(blue), jnp.asarray(red)))
        if not 0 <= t < horizon:
            raise ValueError(f"The time {t} is outside this policy's 0 to {horizon - 1}.")
        with jax.enable_x64(True):
            return np.array(call(_prescribe, rule, np.int64(t), (np.array(blue, float), np.array(red, float))))

    def _described(self) -> tuple[str, int, tuple[int, ...], Any]:
        """The team, the horizon, both teams' numbers of states, and a pytree with `choices(t, laws)`."""
        raise NotImplementedError


def _prescribe(rule: Any, t: Any, laws: Pair) -> Array:
    return rule.choices(t, laws).T


class Coordinator(eqx.Module, Strategy):
    """A team's optimal policy on a grid. It chooses the next distribution afresh at the one that it sees.

    Attributes:
        values: for the times 1 to T, the lower values if it is Blue's, and else the upper: (T, M, M').
    """

    arena: Arena
    grids: Grids
    values: Any
    side: int = eqx.field(static=True)

    def __repr__(self) -> str:
        return f"Coordinator(team={TEAMS[self.side]!r}, resolution={self.grids.resolution})"

    def choices(self, t: Any, laws: Pair) -> Array:
        menus = [self.grids.menu(self.arena, side, t, laws) for side in SIDES]
        table = SIGNS[self.side] * (self.values[t].T if self.side else self.values[t])
        worth = secured(table, menus[self.side], menus[1 - self.side])
        return self.grids.best_choices(self.arena, self.side, t, menus[self.side], worth)

    def _described(self) -> tuple[str, int, tuple[int, ...], Any]:
        return (
            TEAMS[self.side],
            self.arena.horizon,
            tuple(points.shape[1] for points in self.grids.points),
            self,
        )
