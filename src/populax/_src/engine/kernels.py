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
from populax._src.engine.sampling import branch, multinomial
from populax._src.model.products import matrix_product, product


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
        """Where `counts` agents, shape (A, S), go when each moves independently: (S,) counts.

        Agents in a faulty row are lost.
        """

    @abc.abstractmethod
    def mixed(self, choice: Array) -> "Kernel":
        """The kernel of one action, which is to draw an action from `choice`, (A, S)."""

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
        return multinomial(key, counts, self.probabilities).sum(axis=tuple(range(1, 1 + counts.ndim)))

    def mixed(self, choice: Array) -> "Dense":
        return Dense(_weighted(self.probabilities, choice).sum(axis=1, keepdims=True))

    def chain(self, choice: Array) -> Array:
        size = choice.shape[-1]
        return (self.probabilities * choice).reshape(size, -1, size).sum(axis=1).T


class Shared(Dense):
    """A dense kernel that many classes share. Over them all, its products are large however small it is."""

    def expect(self, values: Array) -> Array:
        return matrix_product(values, self.probabilities, ([0], [0]))

    def push(self, joint: Array) -> Array:
        return matrix_product(joint, self.probabilities, ([0, 1], [1, 2]))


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
            counts[None] if self.probabilities is None else multinomial(key, counts, self.probabilities),
        )

    def mixed(self, choice: Array) -> "Lists":
        weights = choice if self.probabilities is None else _weighted(self.probabilities, choice)
        shape = (-1, 1, choice.shape[-1])
        return Lists(self.successors.reshape(shape), weights.reshape(shape))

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
        return self.noise.sample(self.move.sample(counts, branch(key, 0)), branch(key, 1))

    def mixed(self, choice: Array) -> "Factored":
        return Factored(self.move.mixed(choice), self.noise)

    def chain(self, choice: Array) -> Array:
        return jax.vmap(self.noise.push)(self.move.chain(choice))


def _weighted(probabilities: Array, choice: Array) -> Array:
    """Their product, in which the faults of an action that nobody takes do not show."""
    return jnp.where(choice == 0, 0, probabilities * choice)
