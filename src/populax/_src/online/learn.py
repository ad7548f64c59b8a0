"""`px.learn.graphon`: an equilibrium from samples of single agents."""

import math
import os
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from populax._src.engine.arguments import read_amount, read_count, read_seed
from populax._src.engine.budget import Budget, warn_unless_finished
from populax._src.engine.compiler import call
from populax._src.engine.driver import begin, drive
from populax._src.engine.given_policy import masks_of
from populax._src.engine.journal import checkpointing
from populax._src.engine.problem import Problem, about, from_engine, read_problem
from populax._src.engine.progress import Watcher, watching
from populax._src.engine.status import Status
from populax._src.finite.agent import Agent
from populax._src.model.game import Game
from populax._src.model.layout import agent_of, members_of, read_layout
from populax._src.model.sampled import Sampled
from populax._src.online import rules
from populax._src.online.epochs import Epochs, State
from populax._src.online.judging import certified, estimated, explain
from populax._src.online.results import Learned
from populax._src.online.walkers import Walkers

_USUAL_EPISODES, _USUAL_STEPS = 250, 2500
# Agents walk side by side until a tick has this many, so long as an epoch keeps that many ticks.
_ENOUGH_AGENTS, _FEWEST_TICKS, _WIDEST = 256, 100, 32
_TABLES, _MOST = 16, 10**9


def graphon(
    game: Game,
    *,
    temperature: float = 0.1,
    epochs: int = 200,
    episodes: int | None = None,
    backup: str = "soft",
    seed: int = 0,
    max_seconds: float | None = None,
    progress: Watcher = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> Learned:
    """Learn the entropy-regularised equilibrium online, from samples of one agent's steps.

    Each label class keeps a table Q and an estimate of its law. In an epoch the neighbourhood measures are
    frozen, and every sample both updates Q and is counted; the counts then move the estimates. This is the
    oracle-free scheme of Zhou, Zhang, Chen and Di (arXiv 2405.08005), with a schedule of our own. On a plain
    game it is ordinary model-free learning. The true model, if there is one, judges the result afterwards.

    Args:
        game: any game, on a graphon or not, with a horizon or without. It may be a `px.Sampled` model.
        temperature: the policy is softmax(Q / temperature). It is in reward units, and above 0.
        epochs: the number of updates of the field.
        episodes: each class's episodes in an epoch, by default 250; without a horizon its steps, 2,500.
        backup: the value of the next state: the "soft" maximum of Q, its "expected" value under the policy,
            or, without a horizon, Q at the next action ("sarsa"). The first aims at what `px.solve` finds.
        seed: the same seed gives the same result on a CPU.
        max_seconds: stop after this long, with a warning, and return what has been learned.
        progress: True for a bar on stderr, or a function of `px.Progress`, whose measure is the drift.
        checkpoint: a file in which the run keeps its state. The same call goes on from it, to the same end.

    Raises:
        ModelError: if an agent meets a fault in the model, or the final evaluation does.
    """
    layout = read_layout(game)
    usual = _USUAL_EPISODES if layout.horizon else _USUAL_STEPS
    episodes = read_count("episodes", usual if episodes is None else episodes, least=2, most=_MOST)
    epochs, seed = read_count("epochs", epochs, most=_MOST), read_seed(seed)
    _check(temperature, backup, layout.horizon)
    budget = Budget(epochs, max_seconds, evaluations=1)  # There is no start to evaluate.
    is_estimate = any(isinstance(agent_of(member), Sampled) for member in members_of(game))
    # Without a model, further tables estimate the policy's own values and the best response's.
    backups = (backup, "expected", "max") if is_estimate else (backup,)
    with jax.enable_x64(True), watching(budget, progress, layout.name, "drift"):
        problem = read_problem(game, tables=_TABLES * len(backups), sampled=True)
        task = _task(problem, backups, temperature, epochs, episodes, seed)
        run = begin(task, None, -math.inf)
        settings = {
            "temperature": temperature,
            "epochs": epochs,
            "episodes": episodes,
            "backup": backup,
            "seed": seed,
        }
        with (
            checkpointing(budget, checkpoint, "learn.graphon", problem, **settings),
            budget.catching_interrupt(),
        ):
            drive([run], budget)
        state = jax.device_get(run.loop.state)
        if run.status == Status.FAULT:
            raise explain(problem, task, state)
        learned = _tables(problem, task, state, is_estimate)
    status = "finished" if state.epoch == epochs else budget.verdict() or ""
    warn_unless_finished(layout.name, status, int(state.epoch), epochs, "epochs")
    return Learned(
        **about(problem) | learned,
        is_estimate=is_estimate,
        temperature=float(temperature),
        backup=backup,
        status=status,
        epochs=int(state.epoch),
        episodes=int(task.ticks * task.walkers[0].width),
        samples=int(sum(walk.visits.sum() for walk in state.walks)),
        seed=seed,
        seconds=budget.seconds,
        drift=np.concatenate([[], *run.errors]),
    )


def _check(temperature: Any, backup: Any, horizon: int | None) -> None:
    if read_amount("temperature", temperature, is_finite=True) == 0:
        raise ValueError("`temperature` must be above 0: the learner follows softmax(Q / temperature).")
    if not isinstance(backup, str) or backup not in rules.BACKUPS:
        raise ValueError(f'`backup` is "soft", "expected" or "sarsa", not {backup!r}.')
    if backup == "sarsa" and horizon is not None:
        raise ValueError('With a horizon, `backup="sarsa"` would value the exploring policy. Use "expected".')


def _task(
    problem: Problem, backups: tuple[str, ...], temperature: float, epochs: int, episodes: int, seed: int
) -> Epochs:
    design, parts = problem.design, problem.layout.parts
    places = (design.horizon or 1) * sum(part.classes for part in parts)
    width = int(max(1, min(_ENOUGH_AGENTS // places, episodes // _FEWEST_TICKS, _WIDEST)))
    walkers = tuple(
        Walkers(
            Agent(one), one.initial, mask, design.discount, np.float64(temperature), backups, design.horizon,
            part.actions.size, width,
        )
        for one, mask, part in zip(design.blueprints, masks_of(problem.world), parts, strict=True)
    )  # fmt: skip
    return Epochs(design.blueprints, walkers, *map(np.int64, (seed, epochs, -(-episodes // width))))


def _tables(problem: Problem, task: Epochs, state: State, is_estimate: bool) -> dict[str, Any]:
    """A result's arrays, and the verdict on its policy."""
    layout, temperature = problem.layout, task.walkers[0].temperature
    tables = tuple(np.moveaxis(np.asarray(estimate.mean_q), 1, -2) for estimate in state.estimates)
    policy = call(_policy, tuple(estimate.mean_q[0] for estimate in state.estimates), temperature)
    visits = (
        each.shaped(walk.visits).sum(axis=0) for each, walk in zip(task.walkers, state.walks, strict=True)
    )
    laws = (np.array(estimate.law if layout.horizon else estimate.law[0]) for estimate in state.estimates)
    verdict = (
        estimated(layout, policy, tables, state) if is_estimate else certified(problem, policy, temperature)
    )
    return verdict | {
        "policy": from_engine(layout, policy),
        "q": from_engine(layout, tuple(each[0] for each in tables)),
        "visits": from_engine(layout, tuple(np.moveaxis(each, 0, -2) for each in visits)),
        "distribution": layout.shown(laws, axis=-2),
    }


def _policy(tables: tuple[Any, ...], temperature: Any) -> tuple[Any, ...]:
    return tuple(jnp.moveaxis(rules.behaviour(q, temperature, 0.0), 0, -2) for q in tables)
