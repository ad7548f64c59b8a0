"""`px.learn.independent`: N players who each learn from their own observations and rewards."""

import os
from typing import Any

import jax
import numpy as np

from populax._src.engine.arguments import read_count, read_seed
from populax._src.engine.budget import Budget, warn_unless_finished
from populax._src.engine.checkpoints import Checkpoint, model_of
from populax._src.engine.progress import Watcher, watching
from populax._src.engine.records import record
from populax._src.independent.chain import Chains
from populax._src.independent.channels import Lookup
from populax._src.independent.objective import judge
from populax._src.independent.phases import Course, Phases, generator_of
from populax._src.independent.playing import MOST_STEPS, Trials
from populax._src.independent.policies import Policies, read_each, read_policies
from populax._src.independent.results import IndependentLearning
from populax._src.independent.setting import Setting, read_setting
from populax._src.independent.subjective import require_method
from populax._src.model.errors import ModelWarning, warn
from populax._src.model.game import Game

_PLAY = 0
# The paper's allowance, which mostly covers the naive estimator's bias.
_NAIVE_TOLERANCE = 1.5


def independent(
    game: Game,
    agents: int = 20,
    observe: Any = None,
    trials: int = 250,
    *,
    phases: int = 20,
    steps: Any = 25_000,
    epsilon: Any = 5.0,
    tolerance: Any = None,
    redraw: Any = 0.25,
    fallback: str = "greedy",
    estimator: str = "naive",
    policies: Any = None,
    start: Any = None,
    seed: int = 0,
    max_seconds: float | None = None,
    progress: Watcher = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> IndependentLearning:
    """Let N players learn side by side, each with its own table, and bound the Nash gap that they reach.

    In a phase all tables stand still, and each player estimates from its own observations and rewards its
    subjective gap: the most that it believes it could gain at any observation. If that is at most
    `epsilon + tolerance` it keeps its table, and otherwise it revises. This is Algorithm 3 of Yongacoglu,
    Arslan and Yüksel (JMLR 25, 2024), and the default numbers are those of its study of "health".

    Args:
        game: a game of one population, with `horizon = None`. It may be a `px.Sampled` model.
        agents: N.
        observe: one of `px.channels`; its text, such as "local", "mean-field", "global" or "ill>=0.35"; or a
            function of the distribution. By default it is the game's `channel` if it has one, or else "local".
        trials: independent repetitions of the whole experiment.
        phases, steps: the number of phases, and the length of all or of each.
        epsilon: the gap that a player puts up with, in reward units, so set it for your game. Like
            `tolerance` and `redraw`, it is one number or one for each player.
        tolerance: what a player allows for its estimator's error; by default 1.5 for "naive", and else 0.
        redraw: the probability that an unsatisfied player draws its next table uniformly from `policies`.
        fallback: what it does otherwise: take the "greedy" member for its estimates, or "keep" its table.
        estimator: "naive" or "plug-in", as in `px.players.beliefs`. With "exact" they are told the limits.
        policies: a `px.players.Quantised` set, by default the paper's, or a list of soft tables.
        start: the first tables, as in `px.players.beliefs`; by default uniform draws from `policies`.
        seed: the same arguments give the same result on a CPU, on any number of cores.
        max_seconds: stop learning after this long, with a warning, and keep the phases that have ended.
            The first always does.
        progress: True for a bar on stderr, or a function of `px.Progress`, which counts phases.
        checkpoint: a file that is kept up to date between phases. The same call goes on from it.

    Raises:
        ModelError: if a player meets a fault in the model.
        MemoryError: if the channel or the records are too large. The message gives the size.
    """
    trials, phases = read_count("trials", trials, most=10**9), read_count("phases", phases, most=10**6)
    lengths, seed = _read_lengths(steps, phases), read_seed(seed)
    require_method("estimator", estimator)
    if fallback not in ("greedy", "keep"):
        raise ValueError(f'`fallback` is "greedy" or "keep", not {fallback!r}.')
    tolerance = _NAIVE_TOLERANCE * (estimator == "naive") if tolerance is None else tolerance
    rule = {"steps": steps, "epsilon": epsilon, "tolerance": tolerance, "redraw": redraw, "policies": policies}
    how = {"estimator": estimator, "fallback": fallback, "trials": trials, "seed": seed}
    budget = Budget(phases - 1, max_seconds)
    with jax.enable_x64(True), watching(budget, progress, type(game).__name__, "unsatisfied"):
        setting = read_setting(game, agents, observe)
        setting.require_tables(trials * (3 * phases + 8))
        level = read_each("epsilon", epsilon, setting.agents) + read_each(
            "tolerance", tolerance, setting.agents
        )
        chances, choices = read_each("redraw", redraw, setting.agents, 1), read_policies(setting, policies)
        first = _first_tables(setting, choices, start, trials, seed)
        source = Chains(setting) if estimator == "exact" else Trials(setting, estimator, trials, (seed, _PLAY))
        identity = {"agents": agents, "observe": (setting.observe, setting.observer), "phases": phases}
        file = _open(checkpoint, setting, identity | how | rule | {"start": first})
        task = Phases(source, lengths, choices, level, chances, fallback == "greedy", seed, budget, file)
        with budget.catching_interrupt():
            course = task.run(first)
            objective = judge(setting, course.tables[-1], seed)
    done = len(course.gaps)
    status = "finished" if done == phases else "interrupted" if budget.is_interrupted else "max_seconds"
    warn_unless_finished(objective.game, status, done, phases, "phases")
    if start is None:
        _warn_if_lax(course.gaps[0], level)
    fields: dict[str, Any] = setting.about() | how | _records(course, level)
    return IndependentLearning(
        **fields,
        nash_gap=objective.gap,
        nash_gap_error=objective.error,
        objective=objective,
        signal_table=setting.observer.table if isinstance(setting.observer, Lookup) else None,
        status=status,
        phases=done,
        player_steps=0 if estimator == "exact" else trials * setting.agents * sum(lengths[:done]),
        seconds=budget.seconds,
        settings=record(rule),
    )


def _warn_if_lax(first_gaps: np.ndarray, level: np.ndarray) -> None:
    """The defaults are in the health game's units. In another game every table may pass them."""
    if (first_gaps <= level).all():
        warn(
            "Every player was satisfied with its random first table: the gaps were at most "
            f"{first_gaps.max():.3g}, and `epsilon + tolerance` is {level.min():.3g} or more. Both are in "
            "reward units, so set both for this game.",
            ModelWarning,
        )


def _records(course: Course, level: np.ndarray) -> dict[str, Any]:
    gaps = np.stack(course.gaps, axis=1)
    satisfied = gaps <= level
    frequencies = satisfied.all(axis=2).mean(axis=0)
    return {
        "equilibrium_frequency": float(frequencies[-1]),
        "satisfied_players": float(satisfied[:, -1].sum(axis=1).mean()),
        "frequencies": frequencies,
        "tables": np.stack(course.tables, axis=1),
        "gaps": gaps,
        "satisfied": satisfied,
        "values": course.estimate.values,
        "q": course.estimate.q,
        "visits": course.estimate.weights,
    }


def _open(path: Any, setting: Setting, identity: dict[str, Any]) -> Checkpoint | None:
    call = {"call": "learn.independent", "game": model_of(setting.problem)}
    return None if path is None else Checkpoint(path, call | identity)


def _read_lengths(steps: Any, phases: int) -> list[int]:
    if np.ndim(steps) and len(steps) != phases:
        raise ValueError(f"`steps` is one number, or one for each of the {phases} phases, not {len(steps)}.")
    lengths = [read_count("steps", each, most=MOST_STEPS) for each in (steps if np.ndim(steps) else [steps])]
    return lengths * (phases // len(lengths))


def _first_tables(setting: Setting, policies: Policies, start: Any, trials: int, seed: int) -> np.ndarray:
    shape = (trials, setting.agents, *setting.allowed.shape)
    if start is None:
        return policies.draw(generator_of(seed, 0), trials * setting.agents).reshape(shape)
    tables = setting.read_profiles(start.final if isinstance(start, IndependentLearning) else start, "`start`")
    if len(tables) not in (1, trials):
        raise ValueError(f"`start` has tables for {len(tables)} trials, but `trials` is {trials}.")
    setting.require_soft(tables, "`start`")
    return np.broadcast_to(tables, shape)
