"""The best reply of an infinite team on a grid: the solver's dynamic program, with the other side fixed."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.simplex import interpolate
from populax._src.model.team_game import SIGNS
from populax._src.team_games.arena import SIDES, Arena, Contest, Pair
from populax._src.team_games.backups import Backup
from populax._src.team_games.grid import Grids, Menu, backward_pass, reads_to_choose
from populax._src.team_games.players import Player


class GridReply(Player):
    """A side's reply, from what it can get at the times 1 to T: `tables`, (T, other M, own M)."""

    arena: Arena
    grids: Grids
    opponent: Player
    tables: Any
    side: int = eqx.field(static=True)

    def choices(self, t: Any, laws: Pair) -> Array:
        menu, worth = _worth(self.arena, self.grids, self.side, self.opponent, self.tables[t], t, laws)
        return self.grids.best_choices(self.arena, self.side, t, menu, worth)


class _Best(Backup):
    grids: Grids
    tables: Pair
    players: Pair

    def prepared(self) -> Callable[[Pair], Array]:
        parts = [(side, self.players[1 - side], self.tables[side]) for side in SIDES]

        def values(laws: Pair) -> Array:
            later = [_worth(self.arena, self.grids, *part, self.t, laws)[1].max() for part in parts]
            return jnp.stack(later) + jnp.array(SIGNS) * self.arena.pay(self.t, laws)

        return values


def reads_to_reply(contest: Contest, players: Pair, resolution: int) -> int:
    """About how many numbers are read at one point."""
    return reads_to_choose(contest.layout, resolution, against_all=False) + sum(each.cost for each in players)


def grid_replies(contest: Contest, players: Pair, start: Pair, resolution: int) -> tuple[np.ndarray, Pair]:
    """The payoffs that the grid expects of Blue's reply and of Red's, and those replies."""
    arena, grids = contest.arena, Grids(contest.sizes, resolution)
    cost = reads_to_reply(contest, players, resolution)
    values, (blue, red) = backward_pass(
        contest,
        grids,
        start,
        lambda t, tables: _Best(arena, t, grids, tuple(table.T for table in tables), players, cost=cost),
    )
    return values, tuple(GridReply(arena, grids, players[1 - s], (blue.mT, -red)[s], s) for s in SIDES)


def _worth(
    arena: Arena, grids: Grids, side: int, opponent: Player, table: Array, t: Any, laws: Pair
) -> tuple[Menu, Array]:
    joint, rows = laws[1 - side] * opponent.choices(t, laws), arena.rows(1 - side, t, laws)
    ahead = interpolate(table, (joint.T[..., None] * rows).sum(axis=(0, 1)), grids.resolution)
    menu = grids.menu(arena, side, t, laws)
    return menu, menu.offered(menu.at_corners(ahead), ahead)
