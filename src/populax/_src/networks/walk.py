"""Runs of the finite game: SciPy sums each node's neighbours, and JAX moves the nodes.

Arrays are indexed (node, run). A node's code is its state, or its state and action if the model reads those.
"""

import math
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.compiler import call
from populax._src.engine.sampling import branch, uniform
from populax._src.finite.agent import Agent, locate
from populax._src.model.field import Field

# Runs go side by side, in tables of about this many numbers, which share each pass over the edges.
_NUMBERS_AT_ONCE = 2**22


class Nodes(eqx.Module):
    """A game on a graph's nodes.

    Attributes:
        policy: (T, C, S, A).
        classes: each node's class, (N,).
        initial, labels: by class.
    """

    agent: Agent
    policy: Any
    classes: Any
    initial: Any
    labels: Any
    divisor: Any
    seed: Any
    sees_actions: bool = eqx.field(static=True)

    @property
    def codes(self) -> int:
        return math.prod(self.policy.shape[2:]) if self.sees_actions else self.policy.shape[2]

    def field(self, near: Any, label: Any) -> Field:
        """One node's field, from the measure of each code among its neighbours."""
        if self.sees_actions:
            return Field(near.reshape(self.policy.shape[2:]), label=label)
        return Field(states=near, label=label)


class Fault(NamedTuple):
    """Where a node met a fault in the model, and its neighbourhood measure then."""

    t: int
    node: int
    near: np.ndarray


class Tally(NamedTuple):
    """What the runs have brought. The first three are sums over the runs.

    Attributes:
        returns, squares: of each node's return, (N,).
        codes: (T + 1, N, K), how often each node had each code.
        means: each run's mean return over the nodes.
    """

    returns: np.ndarray
    squares: np.ndarray
    codes: np.ndarray
    means: np.ndarray


class _Now(NamedTuple):
    states: Array
    actions: Array
    flags: Array
    """(N, R, K): each node's code, as a 1 among zeros."""


def run_all(nodes: Nodes, adjacency: Any, discount: float, runs: int) -> Tally | Fault:
    """Play independent runs, up to the first fault."""
    size, steps = len(nodes.classes), len(nodes.policy)
    batches = math.ceil(runs / max(1, _NUMBERS_AT_ONCE // (size * nodes.codes)))
    batch = math.ceil(runs / batches)  # One size, so that one compilation serves.
    tally = Tally(np.zeros(size), np.zeros(size), np.zeros((steps + 1, size, nodes.codes)), np.zeros(runs))
    nodes = jax.device_put(nodes)
    for first in range(0, runs, batch):
        used, returns = min(batch, runs - first), np.zeros((size, batch))
        now = call(_start, nodes, np.arange(first, first + batch))
        for t in range(steps + 1):
            flags = np.asarray(now.flags)
            tally.codes[t] += np.ones(used, np.float32) @ flags[:, :used]
            near = (adjacency @ flags.reshape(size, -1)).reshape(flags.shape)
            if t < steps:
                now, rewards = call(_step, nodes, now[:2], near, np.int64(t), np.int64(first))
            else:
                rewards = call(_end, nodes, now.states, near)
            returns += discount**t * np.asarray(rewards)
            if np.isnan(returns.sum()):
                node, run = np.argwhere(np.isnan(returns))[0]
                return Fault(t, int(node), near[node, run] / float(nodes.divisor))
        returns = returns[:, :used]
        tally.returns[:] += returns.sum(axis=1)
        tally.squares[:] += (returns**2).sum(axis=1)
        tally.means[first : first + used] = returns.mean(axis=0)
    return tally


def _keys(nodes: Nodes, t: Any, first: Any) -> tuple[Array, Array]:
    """For the moves that lead to the time `t`, and for the actions then."""
    key = branch(branch(jax.random.key(nodes.seed), first), t)
    return branch(key, 0), branch(key, 1)


def _arrive(nodes: Nodes, t: Any, states: Array, key: Array) -> _Now:
    choices = nodes.policy[jnp.minimum(t, len(nodes.policy) - 1)][nodes.classes[:, None], states]
    actions = jax.vmap(jax.vmap(locate))(uniform(key, states.shape), choices)
    codes = states * choices.shape[-1] + actions if nodes.sees_actions else states
    return _Now(states, actions, jax.nn.one_hot(codes, nodes.codes, dtype=jnp.float32))


def _start(nodes: Nodes, runs: Array) -> _Now:
    moves, choices = _keys(nodes, 0, runs[0])
    numbers = uniform(moves, (len(nodes.classes), len(runs)))
    return _arrive(
        nodes, 0, jax.vmap(jax.vmap(locate, (0, None)))(numbers, nodes.initial[nodes.classes]), choices
    )


def _step(nodes: Nodes, now: tuple[Array, Array], near: Array, t: Array, first: Array) -> tuple[_Now, Array]:
    moves, choices = _keys(nodes, t + 1, first)

    def step(index: Array, state: Array, action: Array, near: Array, label: Array) -> tuple[Array, Array]:
        field = nodes.field(near.astype(float) / nodes.divisor, label)
        return nodes.agent.step(branch(moves, index), t, state, action, field)

    indices = jnp.arange(now[0].size).reshape(now[0].shape)
    states, rewards = jax.vmap(jax.vmap(step, (0, 0, 0, 0, None)))(
        indices, *now, near, nodes.labels[nodes.classes]
    )
    return _arrive(nodes, t + 1, states, choices), rewards


def _end(nodes: Nodes, states: Array, near: Array) -> Array:
    def end(state: Array, near: Array, label: Array) -> Array:
        seen = nodes.field(near.astype(float) / nodes.divisor, label).states
        return nodes.agent.terminal(state, Field(states=seen, label=label))

    return jax.vmap(jax.vmap(end, (0, 0, None)))(states, near, nodes.labels[nodes.classes])
