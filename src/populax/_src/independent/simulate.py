"""Runs of N players who each keep to their own table."""

from typing import Any

import jax

from populax._src.engine.arguments import read_count, read_seed
from populax._src.engine.memory import require_memory
from populax._src.engine.problem import about
from populax._src.finite.results import Simulation
from populax._src.finite.rollout import standard_error
from populax._src.independent.playing import MOST_STEPS, episodes
from populax._src.independent.setting import read_players
from populax._src.model.game import Game

_STREAM = 30


def simulate(
    game: Game,
    tables: Any,
    agents: int | None = None,
    observe: Any = None,
    *,
    steps: int,
    runs: int = 100,
    trial: int = 0,
    seed: int = 0,
) -> Simulation:
    """Play tables from `initial`, with the result that `px.simulate` gives.

    Args:
        game, tables, agents, observe: as in `beliefs`. The tables need not be soft.
        steps, runs, seed: as in `px.simulate`.
        trial: which joint policy to play, if there are several.
    """
    steps, runs, seed = read_count("steps", steps, most=MOST_STEPS), read_count("runs", runs), read_seed(seed)
    with jax.enable_x64(True):
        setting, profiles, _ = read_players(game, tables, agents, observe)
        own = profiles[read_count("trial", trial, 0, len(profiles) - 1)]
        needed = 24 * runs * steps * (setting.states + 1)
        require_memory(needed, f"The record of {runs:,} runs of {steps:,} steps", "Use fewer of either.")
        returns, counts, rewards = episodes(setting, own, runs, steps, (seed, _STREAM))
    return Simulation(
        **about(setting.problem),
        counts=counts.astype(int),
        rewards=rewards,
        returns=returns,
        value=float(returns.mean()),
        error=standard_error(returns),
        agents=setting.agents,
        runs=runs,
        steps=steps,
        seed=seed,
        method="agents",
    )
