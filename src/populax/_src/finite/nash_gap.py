"""`px.nash_gap`: how far a policy is from an equilibrium of the game with N players."""

from typing import Any

import jax
import numpy as np

from populax._src.engine.arguments import is_limit, read_count, read_seed
from populax._src.engine.problem import about, read_problem
from populax._src.finite.count_chain import exact_gap, is_small
from populax._src.finite.counts import Counts
from populax._src.finite.deviation import estimate_gap
from populax._src.finite.play import read_play
from populax._src.finite.results import NashGap
from populax._src.model.game import Game
from populax._src.model.team_game import TeamGame


def nash_gap(
    game: Game, policy: Any, agents: int = 1000, runs: int = 1000, seed: int = 0, *, method: str | None = None
) -> NashGap:
    """What one agent among N gains by deviating, while the others keep to `policy`.

    All start independently from `initial`. The deviator sees the time, its own state and `field.states`, and
    is part of the field: it pays for its own crowding, and a policy that sees the field reacts to it.

    Args:
        game: the model, of one population.
        policy: as in `simulate`.
        agents: N, up to 1e15. For the limit, `evaluate` gives the exploitability.
        runs, seed: those of an estimate.
        method: "exact" is a dynamic program over the counts of the other agents, and the default where that
            takes some seconds at most. "estimate" simulates one good deviation. The best may gain more, so
            this estimates a lower bound, with a standard error.

    Raises:
        ModelError: for a fault in the model. The exact method looks at every count vector.
        ValueError: for a bad argument or policy.
        MemoryError: if the exact method is asked for and cannot fit.
    """
    if isinstance(game, TeamGame):
        raise ValueError("In a px.TeamGame a whole team deviates. Use px.evaluate(contest, pair, agents=...).")
    if method not in (None, "exact", "estimate"):
        raise ValueError(f'`method` is "exact", "estimate" or None, not {method!r}.')
    if is_limit(agents):
        raise ValueError(
            "`agents` must be finite. Among infinitely many, the gap is px.evaluate's exploitability."
        )
    agents, runs, seed = read_count("agents", agents), read_count("runs", runs, least=2), read_seed(seed)
    with jax.enable_x64(True):
        problem = read_problem(game, tables=2)
        problem.layout.plain("px.nash_gap")
        crowd, play = Counts((np.array([agents]),), problem.world), read_play(problem, policy)
        method = method or ("exact" if is_small(problem, agents) else "estimate")
        if method == "exact":
            found = exact_gap(problem, crowd, play, agents)
        else:
            found = estimate_gap(problem, crowd, play, runs, seed)
    return NashGap(**about(problem), **found, method=method, agents=agents)
