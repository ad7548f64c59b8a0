"""`px.solve_team_game`: a contest's lower and upper value, by dynamic programming over reachable sets."""

import functools
import time

import jax
import numpy as np

from populax._src.engine.problem import about
from populax._src.model.team_game import TeamGame
from populax._src.team_games.arena import Contest, contest_layout, read_contest
from populax._src.team_games.grid import (
    Grids,
    MaxMin,
    backward_pass,
    read_resolution,
    reads_to_choose,
    require_small_grid,
    usual_resolution,
)
from populax._src.team_games.results import TeamGameSolution


def solve_team_game(contest: TeamGame, resolution: int | None = None) -> TeamGameSolution:
    """What Blue can guarantee and what Red can hold it to, with infinite teams, and their policies.

    A team that hands one policy to all its agents chooses, in effect, its next distribution among those that it
    can reach (Guan, Afshari and Tsiotras, arXiv 2303.12243). So, from Lo_T = Up_T = payoff_T,

        Lo_t(mu, nu) = payoff_t(mu, nu) + max over mu' of min over nu' of Lo_{t+1}(mu', nu')
        Up_t(mu, nu) = payoff_t(mu, nu) + min over nu' of max over mu' of Up_{t+1}(mu', nu').

    The two may differ. They are tabulated on a grid, and so are estimates, not bounds; `px.evaluate` measures
    what the policies really secure.

    Args:
        contest: a game whose teams have a few states each, and whose moves do not read `field.joint`.
        resolution: K, for the grid of shares k / K. By default it is the largest multiple of 6, up to 300, that
            takes a second or two at this game's size.

    Raises:
        ValueError: at once, if the grid takes over 10^12 operations. `px.learn.team_game` has no such limit.
        ModelError: if the model has a fault at any point of the grid.
    """
    began = time.perf_counter()
    with jax.enable_x64(True):
        layout = contest_layout(contest, "px.solve_team_game")
        reads = functools.partial(reads_to_choose, layout, against_all=True)
        resolution = usual_resolution(layout, reads) if resolution is None else read_resolution(resolution)
        require_small_grid(layout, resolution, reads(resolution), "px.learn.team_game")
        checked = read_contest(contest, "px.solve_team_game")
        checked.require_coupling_by_states("px.solve_team_game", "px.learn.team_game")
        (values, tables), (coarser, _) = (_solve(checked, each) for each in (resolution, resolution // 2))
        return TeamGameSolution(
            **about(checked.problem),
            lower=float(values[0]),
            upper=float(values[1]),
            grid_error=float(np.abs(values - coarser).max()),
            resolution=resolution,
            seconds=time.perf_counter() - began,
            lower_values=tables[0],
            upper_values=tables[1],
            _contest=checked,
        )


def _solve(contest: Contest, resolution: int) -> tuple[np.ndarray, np.ndarray]:
    arena, grids = contest.arena, Grids(contest.sizes, resolution)
    cost = reads_to_choose(contest.layout, resolution, against_all=True)
    return backward_pass(
        contest, grids, arena.initial, lambda t, tables: MaxMin(arena, t, grids, tables, cost=cost)
    )
