"""`px.simulate`: what happens when N agents play a policy."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.arguments import is_limit, read_count, read_seed
from populax._src.engine.budget import Budget
from populax._src.engine.compiler import call
from populax._src.engine.memory import require_memory
from populax._src.engine.problem import Problem, about, read_problem
from populax._src.engine.progress import Watcher, watching
from populax._src.finite.faults import explain
from populax._src.finite.play import Play, read_play
from populax._src.finite.reading import make_simulator, read_sizes, read_start
from populax._src.finite.results import Simulation
from populax._src.finite.rollout import Experiment, roll_out, standard_error
from populax._src.finite.simulator import Simulator
from populax._src.model.game import Game
from populax._src.model.layout import Layout

_USUAL_AGENTS = 1000


def simulate(
    game: Game,
    policy: Any,
    agents: Any = ...,
    runs: int = 100,
    seed: int = 0,
    *,
    start: Any = None,
    steps: int | None = None,
    method: str | None = None,
    progress: Watcher = None,
) -> Simulation:
    """Independent runs of N agents who each draw their own actions from `policy`, and their own moves.

    The field is the empirical one, the agent itself included. The runs are exact draws, and by counts their
    cost does not depend on N.

    Args:
        game: the model, which may be `Sampled`, several `Populations` or `OnGraphon`.
        policy: a table of shape (T, S, A), or (S, A) without a horizon; a function `(t, state, field) -> (A,)`;
            a result that has a policy; or "uniform". For several populations, a dict of these.
        agents: their number, up to 1e15; by default the sum of `start`, or 1000. It is split among populations
            and labels by mass, unless it is a dict by name. None or infinity is the limit, which has one run.
        runs: how many. A run is the same however many others there are.
        seed: the same seed gives the same runs.
        start: the number of agents in each state. By default each agent draws its state from `initial`.
        steps: how many decisions; needed without a horizon. Stopping short of one pays no terminal reward.
        method: "counts", or "agents" for one by one. By default it is "agents" only for a `Sampled` model, or
            where the pairs of state and action outnumber the agents.
        progress: True for a bar on stderr, or a function of `px.Progress`. By default a terminal gets a bar.

    Raises:
        ModelError: if an agent meets a fault in the model.
        ValueError: for a bad argument, or where a policy function gives an agent no probabilities.
        MemoryError: if the counts of all runs cannot be held.
    """
    runs, seed = read_count("runs", runs), read_seed(seed)
    with jax.enable_x64(True):
        problem = read_problem(game, tables=2, sampled=True)
        layout, steps = problem.layout, _read_steps(problem.layout, steps)
        first = None if start is None else read_start(layout, start, are_shares=is_limit(agents))
        sizes = _sizes(layout, agents, first)
        runs = 1 if sizes is None else runs
        needed = 16 * runs * (steps + 1) * (layout.size + len(layout.parts))
        require_memory(needed, f"The record of {runs:,} runs of {steps:,} steps", "Use fewer runs or steps.")
        simulator = make_simulator(problem, sizes, method=method)
        # The runs end, so a policy function may read the time even where the game has no horizon.
        timed = dataclasses.replace(problem, layout=dataclasses.replace(layout, horizon=steps))
        episode = Episode(simulator, read_play(timed, policy), first, np.bool_(steps == layout.horizon))
        with watching(budget := Budget(runs * steps, evaluations=1), progress, layout.name, "steps left"):
            (counts, rewards), (last, terminal) = roll_out(problem, episode, runs, steps, seed, budget)
    discounts = float(problem.design.discount) ** np.arange(steps + 1)
    returns = [paid @ discounts[:-1] + discounts[-1] * end for paid, end in zip(rewards, terminal, strict=True)]
    counts = [np.concatenate([before, end[:, None]], axis=1) for before, end in zip(counts, last, strict=True)]
    return Simulation(
        **about(problem),
        counts=layout.shown(counts, axis=2),
        rewards=layout.named(rewards),
        returns=layout.named(returns),
        value=layout.named(float(each.mean()) for each in returns),
        error=layout.named(0.0 if sizes is None else standard_error(each) for each in returns),
        agents=None if sizes is None else sum(int(size.sum()) for size in sizes),
        runs=runs,
        steps=steps,
        seed=seed,
        method=type(simulator).__name__.lower(),
    )


class Episode(Experiment):
    """One run. It records each population's counts and mean reward."""

    simulator: Simulator
    play: Play
    start: tuple[Any, ...] | None
    pays_terminal: Any

    @property
    def width(self) -> int:
        return self.simulator.width

    def begin(self, key: Array) -> Any:
        return self.simulator.reset(key) if self.start is None else self.simulator.place(self.start)

    def advance(self, t: Array, state: Any, key: Array) -> tuple[Any, Any, Array]:
        step = self.simulator.step(t, state, self.play(self.simulator, t, state), key)
        return step.state, *self._record(state, step.rewards)

    def end(self, state: Any) -> tuple[Any, Array]:
        paid = [jnp.where(self.pays_terminal, each, 0) for each in self.simulator.terminal(state)]
        return self._record(state, paid)

    def explain(self, problem: Problem, t: int | None, state: Any, key: Any) -> Exception:
        simulator = self.simulator
        self.play.check(problem, simulator, t, call(type(simulator).counts, simulator, state))
        choices = None if t is None else call(Play.__call__, self.play, simulator, np.int64(t), state)
        return explain(problem, simulator, t, state, choices, key)

    def _record(self, state: Any, by_class: Any) -> tuple[Any, Array]:
        means = [size @ each / size.sum() for size, each in zip(self.simulator.sizes, by_class, strict=True)]
        return (self.simulator.counts(state), means), jnp.isfinite(sum(means))


def _read_steps(layout: Layout, steps: Any) -> int:
    if steps is None and layout.horizon is None:
        raise ValueError(f"{layout.name} has an infinite horizon, so say how many `steps` to simulate.")
    return read_count("steps", layout.horizon if steps is None else steps, most=layout.horizon or 10**15)


def _sizes(layout: Layout, agents: Any, first: Any) -> tuple[np.ndarray, ...] | None:
    """The agents in each class. Counts at the start decide, and `agents` must then agree with them."""
    if first is None or is_limit(agents):
        return read_sizes(layout, _USUAL_AGENTS if agents is ... else agents)
    totals = [int(counts.sum()) for counts in first]
    if agents is not ... and agents not in (sum(totals), layout.named(totals)):
        raise ValueError(f"`start` counts {layout.named(totals)} agents, but `agents` is {agents!r}.")
    return tuple(counts.sum(axis=1) for counts in first)
