"""`px.graphons.play`: a graphon's policy in the finite game on a graph."""

import dataclasses
import numbers
from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.arguments import read_count, read_seed
from populax._src.engine.certificate import certify, overflow
from populax._src.engine.compiler import call
from populax._src.engine.diagnosis import fault_at
from populax._src.engine.given_policy import read_policy
from populax._src.engine.memory import require_memory
from populax._src.engine.problem import Problem, about, on_host, read_problem
from populax._src.engine.values import maximum
from populax._src.engine.world import Policy, World
from populax._src.finite.agent import Agent
from populax._src.model.errors import ModelError
from populax._src.model.field import Field
from populax._src.model.game import Game
from populax._src.model.on_graphon import OnGraphon
from populax._src.model.spaces import is_count
from populax._src.networks.results import Fit, Network, Played
from populax._src.networks.sample import sample
from populax._src.networks.walk import Fault, Nodes, run_all

_ENTRIES_AT_ONCE = 2**17


def play(
    game: Game, policy: Any, graph: Network | int, *, runs: int = 100, steps: int | None = None, seed: int = 0
) -> Played:
    """Let every node of a graph play its class's policy, and check how near that is to an equilibrium.

    All nodes move at once. A node's `field.states` is the weight of its neighbours in each state, over the
    graph's divisor. Its gain from deviating is found by backward recursion against its mean neighbourhood over
    the runs. That is an estimate and no bound: it leaves out the node's effect on its neighbours, their
    correlations, and deviations that watch them. A step costs runs x states x edges.

    Args:
        game: a game on a graphon. With a fit as the graph, the game is put on that fit.
        policy: as in `px.evaluate`. A function is tabulated along its flow on the graphon.
        graph: what `fit` or `sample` returns, or a number of nodes to sample from the game's graphon.
        runs: the number of independent episodes on this one graph.
        steps: for a game without a horizon, where to cut it. Every figure is then of the cut game.
        seed: the same seed gives the same result on a CPU.

    Raises:
        ModelError: if a node meets a fault, as when its many neighbours push a probability past 1.
    """
    runs, seed = read_count("runs", runs, most=10**8), read_seed(seed)
    game, graph, classes = _place(game, graph, seed)
    with jax.enable_x64(True):
        problem = read_problem(game, tables=6)
        described, table = about(problem), read_policy(problem, policy)
        problem, table = _cut(problem, table, steps, len(classes))
        limit, (population,) = certify(problem, table), problem.world.populations
        agent, scale = Agent(problem.design.blueprints[0]), np.float64(graph.divisor)
        given = on_host(table)[0], classes, population.initial, population.label
        nodes = Nodes(agent, *given, scale, np.int64(seed), population.reads_joint)
        adjacency = graph.adjacency
        # Without weights the sums are whole numbers, which float32 holds exactly.
        is_exact = graph.weights is None and len(classes) <= 2**24
        tally = run_all(nodes, adjacency.astype(np.float32 if is_exact else float), float(game.discount), runs)
        if isinstance(tally, Fault):
            raise _explain(problem, nodes, graph, [tally])
        near = np.stack([adjacency @ codes / (runs * scale) for codes in tally.codes], axis=1)
        gains = np.array(call(_gains, problem.world, nodes, near))
        for node in np.flatnonzero(~np.isfinite(gains))[:1]:
            raise _explain(
                problem, nodes, graph, (Fault(t, int(node), seen) for t, seen in enumerate(near[node]))
            )
    returns, steps = tally.returns / runs, problem.world.steps
    law = tally.codes.mean(axis=1).reshape(steps + 1, problem.layout.states.size, -1).sum(axis=-1) / runs
    spread = (tally.squares / runs - returns**2).clip(min=0)
    return Played(
        **described,
        nodes=graph.nodes,
        classes=classes,
        returns=returns,
        errors=np.sqrt(spread / (runs - 1)) if runs > 1 else np.full(len(classes), np.inf),
        gains=gains,
        distribution=law,
        value=float(returns.mean()),
        error=float(tally.means.std(ddof=1) / runs**0.5) if runs > 1 else np.inf,
        gain=float(gains.mean()),
        excess_gain=float(gains.mean() - limit.exploitability),
        return_gap=float(np.abs(returns - limit.returns[0][classes]).mean()),
        distribution_gap=float(np.abs(law - game.masses @ limit.distribution[0]).sum(axis=1).mean() / 2),
        graphon_value=float(limit.value),
        graphon_exploitability=float(limit.exploitability),
        runs=runs,
        steps=steps,
        seed=seed,
    )


def _place(game: Game, graph: Any, seed: int) -> tuple[OnGraphon, Network, np.ndarray]:
    """The game on its graphon, the graph, and each node's class."""
    if isinstance(graph, Fit):
        return OnGraphon(game, graph), graph, graph.blocks
    if not isinstance(graph, Network | numbers.Real):
        raise ValueError(
            "`graph` is a number of nodes, or what px.graphons.fit or px.graphons.sample returns. Fit a graph "
            "of your own first, which gives each node its block."
        )
    if not isinstance(game, OnGraphon):
        raise ValueError("On a sampled graph, the game must be a px.OnGraphon.")
    graph = graph if isinstance(graph, Network) else sample(game, read_count("graph", graph), seed=seed)
    return game, graph, game.classes.index(graph.node_labels)


def _cut(problem: Problem, policy: Policy, steps: Any, nodes: int) -> tuple[Problem, Policy]:
    """The game and the policy with a horizon, if the runs fit in memory."""
    layout, (population,) = problem.layout, problem.world.populations
    if layout.horizon is not None and steps not in (None, layout.horizon):
        raise ValueError(f"`steps` is for a game without a horizon. This one ends after {layout.horizon}.")
    if layout.horizon is None and not is_count(steps):
        raise ValueError(f"A game without a horizon needs `steps`, a positive whole number, not {steps!r}.")
    steps = int(steps or layout.horizon or 0)
    codes = layout.states.size * (layout.actions.size if population.reads_joint else 1)
    needed = 8 * (steps + 1) * (4 * nodes * codes + 6 * policy[0][0].size)
    require_memory(needed, f"Playing {steps:,} steps on {nodes:,} nodes", "Use fewer states or steps.")
    design = dataclasses.replace(problem.design, horizon=steps)
    cut = dataclasses.replace(problem, design=design, world=dataclasses.replace(problem.world, horizon=steps))
    return cut, (jax.device_put(np.broadcast_to(policy[0], (steps, *policy[0].shape[1:]))),)


def _gains(world: World, nodes: Nodes, near: Array) -> Array:
    """What each node gains by its best response to the neighbourhoods `near`, (N, T + 1, K)."""
    (population,), (_, _, states, actions) = world.populations, nodes.policy.shape

    def gain(given: tuple[Array, Array]) -> Array:
        group, path = given
        label = nodes.labels[group]

        def back(ahead: tuple[Array, Array], t: Array) -> tuple[tuple[Array, Array], None]:
            rewards, kernel = population.tables(t, nodes.field(path[t], label))
            own, best = (rewards + world.discount * kernel.expect(values) for values in ahead)
            return ((nodes.policy[t, group].T * own).sum(axis=0), maximum(best, population.allowed(t))), None

        last = population.terminal_rewards(Field(states=nodes.field(path[-1], label).states, label=label))
        own, best = jax.lax.scan(back, (last, last), jnp.arange(world.steps), reverse=True)[0]
        return (nodes.initial[group] * (best - own)).sum().clip(min=0)

    batch = min(len(near), max(1, _ENTRIES_AT_ONCE // (actions * states**2)))
    return jax.lax.map(gain, (nodes.classes, near), batch_size=batch)


def _explain(problem: Problem, nodes: Nodes, graph: Network, faults: Iterable[Fault]) -> ModelError:
    """The error for the first of these situations that has a fault."""
    for t, node, near in faults:
        fields = jax.vmap(nodes.field, (None, 0))(near, nodes.labels)
        used = np.zeros(nodes.policy.shape[1:], bool).mT
        used[nodes.classes[node]] = True
        if found := fault_at(problem, t if t < problem.world.steps else None, (fields,), [used]):
            name, degree = graph.nodes.tolist()[node], (graph.edges == node).sum()
            return ModelError(f"At the node {name!r}, which has {degree:,} neighbours: {found}")
    return overflow(problem)
