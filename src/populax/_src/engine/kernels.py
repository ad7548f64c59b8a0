"""Transition kernels. `expect`, `push` and `sample` carry everything, whatever the representation.

A kernel's rows are indexed by (action, state), or by state alone for noise. The state is always the
last axis, and the outcomes of a row are the first.
"""

import abc
import functools

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from populax._src.engine.inflow import IN_RANGE, Inflow, is_large_on_cpu, scatter
from populax._src.model.products import product


class Kernel(eqx.Module):
    """The law of the next state, for each action and state."""

    @abc.abstractmethod
    def expect(self, values: Array) -> Array:
        """The mean of `values`, shape (S,), at the next state: (A, S)."""

    @abc.abstractmethod
    def push(self, joint: Array) -> Array:
        """Where the masses `joint`, shape (A, S), go: (S,)."""

    @abc.abstractmethod
    def sample(self, counts: Array, key: Array) -> Array:
        """Where `counts` agents, shape (A, S), go when each moves independently: (S,) counts."""

    @abc.abstractmethod
    def chain(self, choice: Array) -> Array:
        """The dense (S, S) matrix of the chain under `choice`, (A, S). Only Newton's method needs it."""


class Dense(Kernel):
    """A probability for every next state."""

    probabilities: Array

    def expect(self, values: Array) -> Array:
        return product(values, self.probabilities, ([0], [0]))

    def push(self, joint: Array) -> Array:
        return product(self.probabilities, joint, ([*range(1, 1 + joint.ndim)], [*range(joint.ndim)]))

    def sample(self, counts: Array, key: Array) -> Array:
        return _split(counts, self.probabilities, key).sum(axis=tuple(range(1, 1 + counts.ndim)))

    def chain(self, choice: Array) -> Array:
        size = choice.shape[-1]
        return (self.probabilities * choice).reshape(size, -1, size).sum(axis=1).T


class Lists(Kernel):
    """A short list of successors for each row. A certain move has no probabilities."""

    successors: Array
    probabilities: Array | None
    inflow: Inflow | None = None

    def expect(self, values: Array) -> Array:
        def mean(values: Array) -> Array:
            reached = values.at[self.successors].get(**IN_RANGE)
            return reached[0] if self.probabilities is None else (self.probabilities * reached).sum(axis=0)

        if self.probabilities is None or not is_large_on_cpu(len(values)):
            return mean(values)
        # XLA would fuse this sum into each of its readers, and so repeat it for every action. It drops
        # optimisation barriers first, but it cannot see that this branch is always taken.
        shape = self.successors.shape[1:]
        return jax.lax.cond(
            self.successors.ravel()[0] >= 0, mean, lambda _: jnp.zeros(shape, values.dtype), values
        )

    def push(self, joint: Array) -> Array:
        def moving(joint: Array) -> Array:
            return joint[None] if self.probabilities is None else self.probabilities * joint

        arrivals = functools.partial(scatter, self.successors)
        if self.inflow is None:
            return arrivals(moving(joint))
        if self.inflow.is_weighted:
            return self.inflow.total(joint, lambda joint: arrivals(moving(joint)))
        return self.inflow.total(moving(joint), arrivals)

    def sample(self, counts: Array, key: Array) -> Array:
        return scatter(
            self.successors,
            counts[None] if self.probabilities is None else _split(counts, self.probabilities, key),
        )

    def chain(self, choice: Array) -> Array:
        size, weights = (
            choice.shape[-1],
            choice[None] if self.probabilities is None else self.probabilities * choice,
        )
        return (
            jnp.zeros((size, size), choice.dtype).at[jnp.arange(size), self.successors].add(weights, **IN_RANGE)
        )

    def finished(self) -> "Lists":
        """A faster form, for a kernel that is built once and known to be sound."""
        if self.probabilities is None or len(self.successors) == 1:
            return Lists(self.successors, None, self.inflow)
        return Lists(
            self.successors, self.probabilities, self.inflow and self.inflow.weighted(self.probabilities)
        )


class Factored(Kernel):
    """A move, then noise that is the same for all actions."""

    move: Kernel
    noise: Kernel

    def expect(self, values: Array) -> Array:
        return self.move.expect(self.noise.expect(values))

    def push(self, joint: Array) -> Array:
        return self.noise.push(self.move.push(joint))

    def sample(self, counts: Array, key: Array) -> Array:
        move_key, noise_key = jax.random.split(key)
        return self.noise.sample(self.move.sample(counts, move_key), noise_key)

    def chain(self, choice: Array) -> Array:
        return jax.vmap(self.noise.push)(self.move.chain(choice))


def _split(counts: Array, probabilities: Array, key: Array) -> Array:
    """Multinomial draws over the first axis. They are float64 inside, which counts exactly to 2^53."""
    shares = jnp.moveaxis(probabilities, 0, -1).astype(float)
    draws = jax.random.multinomial(key, counts.astype(float), shares, dtype=float)
    return jnp.moveaxis(draws, -1, 0).astype(counts.dtype)
