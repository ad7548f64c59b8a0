"""All the ways to put N agents in S states, and the exact law of the counts after each agent has moved.

Count vectors are ordered by the number of agents outside state 0, then outside states 0 and 1, and so on.
So a vector's index does not depend on its first count, and those of N - 1 agents keep theirs among N.

A move is given by groups: `counts[g]` agents each draw their next state from `rows[g]`, independently. The
next counts are then a sum of multinomials. One multinomial of the mean row would have too much variance.
"""

import abc
import functools
import math
from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.inflow import IN_RANGE

Groups = Array | Sequence[Array]
"""Each group's count or row. In a list, each can have its own `vmap`, which repeats no work on the others."""

# The Fourier transform works on a cube (S - 1)! times the size of the count space.
_MOST_FOURIER_STATES = 3


def shares_of(counts: Any, total: Any) -> Array:
    """counts / total, correctly rounded, so that 7 of 20 is not above 0.35.

    XLA would multiply by the reciprocal of a divisor that is the same for all.
    """
    return counts / jnp.where(counts == 0, 1, total)


def count_size(agents: int, states: int) -> int:
    """The number of count vectors. Nothing is allocated, so ask this first."""
    return math.comb(agents + states - 1, states - 1)


def count_vectors(agents: int, states: int) -> np.ndarray:
    """Every count vector, in the order of `count_index`: (M, S)."""
    rest = np.arange(count_size(agents, states))
    tails = [np.full_like(rest, agents)]
    for ranks in _ranks(agents, states):
        tails.append(ranks.searchsorted(rest, side="right") - 1)
        rest = rest - ranks[tails[-1]]
    return -np.diff(np.stack(tails, axis=-1), append=0)


def count_index(counts: Any, agents: int) -> Any:
    """The position of integer count vectors, (..., S), of `agents` or fewer agents. NumPy in, NumPy out."""
    xp: Any = jnp if isinstance(counts, jax.Array) else np
    counts = xp.asarray(counts)
    states = counts.shape[-1]
    ranks = xp.asarray(_ranks(agents, states), dtype=int)
    return ranks[np.arange(states - 1), _tails(counts)].sum(axis=-1)


def _tails(counts: Any) -> Any:
    """The number of agents beyond each state but the last."""
    return counts.sum(axis=-1, keepdims=True) - counts[..., :-1].cumsum(axis=-1)


def _ranks(agents: int, states: int) -> np.ndarray:
    """What each size of each tail adds to the index, (S - 1, N + 1): the combinatorial number system."""
    ranks = np.empty((states - 1, agents + 1), np.int64)
    for state in reversed(range(states - 1)):
        ranks[state] = np.arange(agents + 1) if state == states - 2 else ranks[state + 1].cumsum()
    return ranks


class CountSpace(eqx.Module):
    """The M count vectors of one total, and where a move takes them. `count_space` makes one.

    The methods are pure JAX, for one move; map them over the vectors with `jax.lax.map(..., batch_size=)`.
    The groups' counts must sum to `agents`. The row of an empty group is not used, and may hold anything.
    """

    vectors: Any
    """Shape (M, S)."""
    agents: int = eqx.field(static=True)

    @property
    def size(self) -> int:
        return len(self.vectors)

    @property
    @abc.abstractmethod
    def cost(self) -> int:
        """About how many numbers one move holds in memory."""

    @abc.abstractmethod
    def expect(self, values: Array, counts: Groups, rows: Groups) -> Array:
        """The mean of `values`, (M,), at the next counts. It can be differentiated in `rows`."""

    def law(self, counts: Groups, rows: Groups) -> Array:
        """The probability of each next count vector, (M,)."""
        return jax.grad(self.expect)(jnp.zeros(self.size), counts, rows)

    def multinomial(self, probabilities: Array) -> Array:
        """The law, (M,), of the counts of agents who all draw their states from `probabilities`."""
        return self.law(jnp.array([self.agents]), [probabilities])


def count_space(agents: int, states: int) -> CountSpace:
    """The exact moves of `agents` agents. It is a pytree of NumPy arrays: pass it as an argument."""
    vectors = count_vectors(agents, states)
    if 1 < states <= _MOST_FOURIER_STATES:
        side = agents + 1 | 1  # If it is odd, only the frequency 0 is its own conjugate.
        frequencies = np.indices((side,) * (states - 2) + (side // 2 + 1,))
        waves = np.exp(-2j * np.pi / side * np.concatenate([np.zeros_like(frequencies[:1]), frequencies]))
        return _Fourier(vectors, agents, waves)
    tails, steps = _tails(vectors[vectors[:, 0] > 0]), np.diff(_ranks(agents, states))
    rises = np.column_stack([np.arange(len(tails)), steps[np.arange(states - 1), tails]])
    return _AgentByAgent(vectors, agents, rises.cumsum(axis=-1, dtype=np.int32))


class _Fourier(CountSpace):
    """The characteristic function of a sum is a product. Each probability is right to about 1e-16 N."""

    waves: Any
    """For each state, what one agent there contributes at each frequency."""

    @property
    def cost(self) -> int:
        return 2 * self.waves.size

    @property
    def _cube(self) -> tuple[int, ...]:
        return (2 * self.waves.shape[-1] - 1,) * (self.waves.ndim - 1)

    def _factors(self, counts: Groups, rows: Groups) -> list[Array]:
        def factor(count: Array, row: Array) -> Array:
            one = sum(
                share * wave for share, wave in zip(jnp.where(count > 0, row, 0), self.waves, strict=True)
            )
            return _power(self.agents.bit_length(), one, count)

        return [factor(count, row) for count, row in zip(counts, rows, strict=True)]

    def expect(self, values: Array, counts: Groups, rows: Groups) -> Array:
        cube = jnp.zeros(self._cube).at[tuple(self.vectors.T[1:])].set(values, unique_indices=True)
        twice = np.where(np.arange(self.waves.shape[-1]) > 0, 2, 1)  # Only half the spectrum is held.
        *factors, last = self._factors(counts, rows)
        rest = math.prod(factors, start=jnp.fft.rfftn(cube).conj() * (twice / cube.size))
        return jnp.dot(rest.ravel(), last.ravel()).real

    def law(self, counts: Groups, rows: Groups) -> Array:
        spectrum = functools.reduce(jnp.multiply, self._factors(counts, rows))
        return jnp.fft.irfftn(spectrum, self._cube)[tuple(self.vectors.T[1:])].clip(min=0)


class _AgentByAgent(CountSpace):
    """With many states there can be but few agents, so they are moved one at a time."""

    joined: Any
    """The index of each vector of N - 1 agents, once another has joined each state."""

    @property
    def cost(self) -> int:
        states = self.vectors.shape[-1]
        return self.size + states * count_size(max(self.agents - 1, 0), states + 1)

    def expect(self, values: Array, counts: Groups, rows: Groups) -> Array:
        states = self.vectors.shape[-1]
        if states == 1:
            return values[0]
        group_of = (jnp.arange(self.agents)[:, None] >= jnp.cumsum(jnp.asarray(counts))).sum(axis=-1)
        own_rows = jnp.asarray(rows).at[group_of].get(**IN_RANGE)
        for agent in reversed(range(self.agents)):
            joined = self.joined[: count_size(agent, states)]
            values = jnp.asarray(values).at[joined].get(**IN_RANGE) @ own_rows[agent]
        return values[0]


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _power(bits: int, base: Array, exponent: Array) -> Array:
    """By repeated squaring, which is faster than a complex logarithm and has no pole."""
    result = jnp.ones_like(base)
    for bit in reversed(range(bits)):
        result = result * result * jnp.where(exponent >> bit & 1, base, 1)
    return result


@_power.defjvp
def _power_jvp(bits: int, primals: Any, tangents: Any) -> tuple[Array, Array]:
    base, exponent = primals
    lower = _power(bits, base, jnp.maximum(exponent - 1, 0))
    return jnp.where(exponent > 0, lower * base, 1), exponent * lower * tangents[0]
