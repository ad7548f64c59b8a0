"""`px.learn.team_game`: train networks for a contest that is too large for the grid, and measure their gap."""

import os
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from populax._src.engine.arguments import read_count, read_seed
from populax._src.engine.budget import Budget, warn_unless_finished
from populax._src.engine.journal import checkpointing
from populax._src.engine.problem import about
from populax._src.engine.progress import Watcher, watching
from populax._src.engine.records import record
from populax._src.model.blueprint import read_distribution
from populax._src.model.errors import ModelError
from populax._src.model.parameters import parameters_of, require_known, with_parameters
from populax._src.model.team_game import TeamGame
from populax._src.team_games.arena import SIDES, Contest, Pair, both, read_contest
from populax._src.team_games.evaluate import evaluate_contest, read_teams
from populax._src.team_games.learning.ddpg import DDPG
from populax._src.team_games.learning.gradient import Gradient
from populax._src.team_games.learning.mappo import MAPPO
from populax._src.team_games.learning.method import USUAL_AGENTS, Method, new_match
from populax._src.team_games.learning.training import train
from populax._src.team_games.players import read_players
from populax._src.team_games.results import LearnedTeamGame

_METHODS: dict[str, type[Method]] = {"gradient": Gradient, "mf-mappo": MAPPO, "ddpg": DDPG}
_DRAWN_STARTS = 8192


def team_game(
    contest: TeamGame,
    method: str = "gradient",
    *,
    agents: Any = None,
    blue: Any = None,
    red: Any = None,
    starts: Any = None,
    iterations: int | None = None,
    options: Mapping[str, Any] | None = None,
    seed: int = 0,
    max_seconds: float | None = None,
    progress: Watcher = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> LearnedTeamGame:
    """Train one network for each team, which all its agents share, and return the pair with the lowest gap.

    The networks read shares, so the policies serve teams of any size. The result's gap is measured afterwards
    by `px.evaluate`, with infinite teams from the contest's own start. Its `gap_is` says how far to trust it.

    Args:
        contest: the game.
        method: "gradient" differentiates the model, through the flow of infinite teams. "mf-mappo" needs only
            episodes of finite teams, and "ddpg" only episodes of infinite ones.
        agents: for "mf-mappo", a pair or a dict of the teams' sizes, or their total; by default 100 each.
        blue, red: a policy at which to freeze that team, so that only the other learns.
        starts: a function that draws the teams' two distributions from a NumPy generator; a list of such
            pairs; or "initial". By default the contest's `starts`, or else its own start. A function is drawn
            from 8,191 times, and the contest's own start is added.
        iterations: the number of updates, over which the size of a step falls; by default the method's.
        options: the method's settings by name, such as `network="convolutional"`, `width` and `learning_rate`.
        seed: the same seed gives the same policies on a CPU.
        max_seconds: ends the training early, with a warning. Measuring the pair takes further time.
        progress: True for a bar on stderr, or a function of `px.Progress`. By default a terminal gets a bar.
        checkpoint: a file that keeps the training's state. The same call goes on from it.
    """
    if blue is not None and red is not None:
        raise ValueError("With both `blue` and `red` frozen, nobody learns. To judge a pair, use px.evaluate.")
    learner = _read_method(method, options, is_one_sided=blue is not None or red is not None)
    if agents is not None and not learner.is_finite:
        raise ValueError(
            f'`agents` is for method="mf-mappo". {method!r} trains with infinite teams, for any size.'
        )
    iterations = read_count("iterations", learner.iterations if iterations is None else iterations)
    budget, seed = Budget(iterations, max_seconds), read_seed(seed)
    with jax.enable_x64(True), watching(budget, progress, "Training", "gap"):
        checked, frozen = read_players(read_contest(contest, "px.learn.team_game"), (blue, red))
        sizes = (read_teams(checked, agents)[0] or USUAL_AGENTS) if learner.is_finite else None
        drawn = _read_starts(checked, contest.starts if starts is None else starts, seed)
        match = new_match(checked, frozen, drawn, sizes)
        settings = record(parameters_of(learner) | {"iterations": iterations})
        course: dict[str, Any] = {"method": (method, settings), "agents": sizes, "starts": drawn, "seed": seed}
        course |= {"frozen": [each and each.identity for each in frozen]}
        with checkpointing(budget, checkpoint, "learn.team_game", checked.problem, **course):
            policies, run, checks = train(checked, match, learner, budget, seed)
    pair = tuple(policies[side] or (blue, red)[side] for side in SIDES)
    gaps, evaluation = np.concatenate(run.errors)[checks], evaluate_contest(contest, pair, seed=seed)
    learned = LearnedTeamGame(
        **about(checked.problem),
        **{name: getattr(evaluation, name) for name in ("value", "hi", "lo", "gap", "gap_is")},
        evaluation=evaluation,
        blue=policies[0],
        red=policies[1],
        method=method,
        agents=sizes,
        status="finished" if budget.evaluations_left <= 0 else str(budget.verdict()),
        iterations=budget.evaluations - 1,
        best_iteration=int(checks[gaps.argmin()]),
        seconds=budget.seconds,
        seed=seed,
        settings=settings | {"max_seconds": max_seconds},
        checks=checks,
        training_gaps=gaps,
        elapsed=np.concatenate(run.seconds)[checks],
        _frozen=(blue, red),
    )
    advice = f"The pair is the best of the {len(checks)} that were measured."
    warn_unless_finished(learned.game, learned.status, learned.iterations, iterations, "iterations", advice)
    return learned


def _read_method(name: Any, options: Any, *, is_one_sided: bool) -> Method:
    require_known([str(name)], _METHODS, "method")
    if not isinstance(options, Mapping | None):
        raise ValueError(f'`options` is a dict, such as {{"width": 128}}, not {options!r}.')
    defaults = _METHODS[name].against_frozen if is_one_sided else {}
    return with_parameters(_METHODS[name], defaults | dict(options or {}), f"option of {name}")


def _read_starts(contest: Contest, starts: Any, seed: int) -> Pair:
    """Each team's distributions, (n, S). Among drawn ones the contest's own comes first, and so is judged."""
    if starts is None or (isinstance(starts, str) and starts == "initial"):
        pairs = [contest.arena.initial]
    elif callable(starts):
        generator = np.random.default_rng([seed, 1])
        pairs = [contest.arena.initial, *(starts(generator) for _ in range(_DRAWN_STARTS - 1))]
    elif isinstance(starts, list | tuple | np.ndarray) and len(starts):
        pairs = list(starts)
    else:
        raise ValueError(
            f'`starts` is a function of a generator, a list of pairs or "initial", not {starts!r}.'
        )
    teams = zip(*(both(pair, "each of the `starts`") for pair in pairs), strict=True)
    try:
        parts = zip(teams, contest.layout.parts, strict=True)
        return tuple(np.array([read_distribution(law, part.states) for law in laws]) for laws, part in parts)
    except ModelError as error:
        raise ValueError(f"One of the `starts` is not a pair of distributions: {error}") from error
