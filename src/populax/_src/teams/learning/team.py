"""`px.learn.team`: train a coordinator on a simulator, then measure its policy with the true model."""

import os
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from populax._src.engine.arguments import is_limit, read_count, read_seed
from populax._src.engine.budget import Budget, warn_unless_finished
from populax._src.engine.compiler import call
from populax._src.engine.driver import Run, drive
from populax._src.engine.journal import checkpointing
from populax._src.engine.problem import Problem, about
from populax._src.engine.progress import Watcher, watching
from populax._src.engine.records import record
from populax._src.model.game import Game
from populax._src.model.parameters import parameters_of, require_known, with_parameters
from populax._src.teams.learned import LearnedTeam, NetworkPolicy
from populax._src.teams.learning.environment import Environment, fault_in_step, read_environment
from populax._src.teams.learning.method import Method
from populax._src.teams.learning.naf import NAF
from populax._src.teams.learning.on_policy import PPO, TRPO
from populax._src.teams.learning.training import begin_training
from populax._src.teams.learning.value import measure

_METHODS = {"ppo": PPO, "trpo": TRPO, "naf": NAF}
_ADVICE = {
    "max_seconds": "Its steps had yet to shrink, so fewer `iterations` may do better in that time.",
    "interrupted": "The policy is the last one.",
    "diverged": "The policy is the best before its weights overflowed. Use a smaller `learning_rate`.",
}


def team(
    game: Game,
    agents: int | None = 100,
    method: str = "ppo",
    *,
    iterations: int = 200,
    episodes: int | None = None,
    steps: int | None = None,
    options: Mapping[str, Any] | None = None,
    seed: int = 0,
    max_seconds: float | None = None,
    progress: Watcher = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> LearnedTeam:
    """Learn the policy of a team that maximises its agents' mean reward, from simulated episodes alone.

    This is MFT-RL (Subramanian, Seraj and Mahajan). A coordinator sees the agents' distribution over states,
    and prescribes a law of actions for each state. That is an ordinary problem of continuous control, whose
    actions are S A logits. The learned policy reads only shares, and so serves any number of agents.

    The result's `value` is measured afterwards with the true model: exactly if the agents have at most 2,000
    count vectors, and otherwise by simulation, with a standard error. The policy need not be optimal.

    Args:
        game: one population's model, which may be `Sampled`. Its unit and origin of reward do not matter.
        agents: the size of the team that is trained and measured; None for the infinite population.
        method: "ppo", "trpo" or "naf".
        iterations: the number of updates, over which the size of a step falls to 0.
        episodes: played for each update; by default about 2,048 steps' worth, and at least 16.
        steps: where an episode with no horizon is cut; by default at 3 / (1 - discount), or 1,000 if less.
        options: the method's settings by name, such as `learning_rate`, `exploration` and `width`.
        seed: the same seed gives the same policy on a CPU.
        max_seconds: ends the training early, with a warning. Measuring the policy takes further time.
        progress: True for a bar on stderr, or a function of `px.Progress`. By default a terminal gets a bar.
        checkpoint: a file in which the run keeps its state. The same call goes on from it, to the same end.

    Raises:
        ModelError: if an agent meets a fault in the model.
    """
    iterations, seed = read_count("iterations", iterations), read_seed(seed)
    budget, learner = Budget(iterations, max_seconds), _read_method(method, options)
    with jax.enable_x64(True), watching(budget, progress, type(game).__name__, "lowest cost"):
        problem, environment = read_environment(game, agents, steps, "px.learn.team")
        run = begin_training(environment, learner, iterations, episodes, seed)
        agents = None if is_limit(agents) else int(agents or 0)
        sizes = {
            "episodes": len(run.loop.candidate.starts),
            "steps": environment.length,
            "iterations": iterations,
        }
        settings = parameters_of(learner) | sizes
        identity = settings | {"method": method, "agents": agents, "seed": seed}
        with checkpointing(budget, checkpoint, "learn.team", problem, **identity), budget.catching_interrupt():
            drive([run], budget)
        status = _status(problem, environment, run, budget)
        policy = _policy(problem, (run.loop.best if status == "diverged" else run.loop.candidate).actor)
    returns = -np.concatenate(run.errors)
    learned = LearnedTeam(
        **about(problem),
        **measure(problem, policy, agents, seed),
        policy=policy,
        agents=agents,
        method=method,
        status=status,
        iterations=len(returns) - 1,
        samples=len(returns) * sizes["episodes"] * environment.length,
        seconds=budget.seconds,
        seed=seed,
        settings=record(settings | {"max_seconds": max_seconds}),
        returns=returns,
        elapsed=np.concatenate(run.seconds),
    )
    warn_unless_finished(
        learned.game, status, learned.iterations, iterations, "iterations", _ADVICE.get(status, "")
    )
    return learned


def _read_method(name: Any, options: Any) -> Method:
    require_known([str(name)], _METHODS, "method")
    if not isinstance(options, Mapping | None):
        raise ValueError(f'`options` is a dict, such as {{"learning_rate": 0.001}}, not {options!r}.')
    return with_parameters(_METHODS[name], dict(options or {}), f"option of {name}")


def _status(problem: Problem, environment: Environment, run: Run, budget: Budget) -> str:
    """Why the training ended. A fault in the model is raised."""
    if run.faulty is None:
        return "finished" if budget.evaluations_left <= 0 else str(budget.verdict())
    batch, states, keys = jax.device_get(call(Environment.play, environment, run.faulty))
    is_faulty = ~np.isfinite(batch.rewards)
    t, episode = np.unravel_index(is_faulty.argmax(), is_faulty.shape)
    if not np.isfinite(batch.logits[t, episode]).all() and run.loop.tried > 1:
        return "diverged"
    step = jax.tree.map(lambda leaf: leaf[t, episode], (states, batch.logits, keys))
    raise fault_in_step(problem, environment, int(t), *step)


def _policy(problem: Problem, actor: Any) -> NetworkPolicy:
    layout, mask = problem.layout, problem.world.populations[0].mask
    allowed = np.ones((1, layout.states.size, layout.actions.size), bool) if mask is None else np.array(mask).mT
    return NetworkPolicy(
        weights=np.array(actor.weights), layers=actor.sizes, allowed=allowed, horizon=layout.horizon
    )
