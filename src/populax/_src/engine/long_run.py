"""Where a population ends up under a stationary policy, as pure JAX functions."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.flow import PerPopulation, advance
from populax._src.engine.kernels import Kernel
from populax._src.engine.trees import choose
from populax._src.engine.world import World
from populax._src.model.callbacks import call_host
from populax._src.model.products import product

Chooser = Callable[[PerPopulation], PerPopulation]
"""Gives everybody's choices, (C, A, S), for their states, (C, S)."""

STATIONARITY_TOL = 1e-6
_SETTLED = 1e-12
_DIED_OUT = 1e-15
# The true dynamics are followed for about this many table entries in all, within these bounds on the steps.
_DYNAMICS_WORK, _FEWEST_STEPS, _MOST_STEPS = 2e7, 200, 200_000
_MOST_RELAXATIONS = 200
# A chain is squared if that takes up to this many multiplications, as often as float64's slowest rate needs.
_MOST_SQUARED, _MOST_SQUARINGS = 2**21, 1100


class _Relaxing(NamedTuple):
    states: PerPopulation
    change: PerPopulation
    weight: Array
    size: Array
    steps: Array


def frozen_limit(world: World, states: PerPopulation, choices: PerPopulation) -> PerPopulation:
    """The long-run average law of the chain that is frozen at `states` and started from there."""
    parts = zip(world.populations, states, choices, world.fields(states, choices), strict=True)
    limits = []
    for population, law, choice, field in parts:
        kernel = population.each_class(functools.partial(population.kernel, 0), field)
        is_small = law.size * law.shape[-1] ** 2 <= _MOST_SQUARED
        limits.append(
            population.each_class(_by_squaring, kernel, choice, law)
            if is_small
            else _on_host(kernel, choice, law)
        )
    return tuple(limits)


def distance(first: PerPopulation, second: PerPopulation) -> Array:
    """The L1 distance, in the class where it is largest."""
    return jnp.stack([jnp.abs(a - b).sum(axis=-1).max() for a, b in zip(first, second, strict=True)]).max()


def settle(world: World, chooser: Chooser, *, sees_field: bool = False) -> PerPopulation:
    """The long-run law from `initial`; or, if the model has a fault on the way, a law at which it shows.

    Where the chain depends on the field, the true dynamics are followed first, since they decide which law
    is reached. If they are periodic or too slow, the law then relaxes to that of its own frozen chain.
    """
    states = tuple(population.initial for population in world.populations)
    if not sees_field and not any(population.moves_with_field for population in world.populations):
        limit = frozen_limit(world, states, chooser(states))
        return choose(jnp.isfinite(distance(limit, states)), limit, states)
    states = _follow(world, chooser, states)

    def relax(now: _Relaxing) -> _Relaxing:
        limit = frozen_limit(world, now.states, chooser(now.states))
        change, size = jax.tree.map(jnp.subtract, limit, now.states), distance(limit, now.states)
        turns_back = sum(jax.tree.leaves(jax.tree.map(jnp.vdot, change, now.change))) < 0
        weight = jnp.where(turns_back, now.weight / 2, jnp.minimum(1, 1.2 * now.weight))
        later = jax.tree.map(lambda old, new: (1 - weight) * old + weight * new, now.states, limit)
        return _Relaxing(choose(size > _SETTLED, later, now.states), change, weight, size, now.steps + 1)

    one = jnp.ones((), world.discount.dtype)
    first = _Relaxing(states, jax.tree.map(jnp.zeros_like, states), one, one, jnp.int32(0))
    return jax.lax.while_loop(
        lambda now: (now.size > _SETTLED) & (now.steps < _MOST_RELAXATIONS), relax, first
    ).states


def _follow(world: World, chooser: Chooser, states: PerPopulation) -> PerPopulation:
    entries = sum(choice.size for choice in jax.eval_shape(chooser, states))
    most = int(np.clip(_DYNAMICS_WORK / entries, _FEWEST_STEPS, _MOST_STEPS))

    def step(carry: Any) -> Any:
        states, _, count = carry
        later, _ = advance(world, 0, states, chooser(states))
        # An epidemic that has died out must be at exactly 0, or its frozen chain would infect everybody.
        later = jax.tree.map(lambda old, new: jnp.where((new < _DIED_OUT) & (new < old), 0, new), states, later)
        later = tuple(law / law.sum(axis=-1, keepdims=True) for law in later)
        moves = jax.tree.map(lambda old, new: (jnp.abs(new - old) > _SETTLED / 100 * old).any(), states, later)
        is_sound = jnp.isfinite(distance(states, later))
        return choose(is_sound, later, states), is_sound & jnp.stack(moves).any(), count + 1

    return jax.lax.while_loop(lambda carry: carry[1] & (carry[2] < most), step, (states, jnp.array(True), 0))[0]


def _by_squaring(kernel: Kernel, choice: Array, law: Array) -> Array:
    """The same limit without a callback, so that the program can be cached. Nothing is subtracted.

    The lazy chain has no period. A slow move's probability doubles with each squaring, and so cannot hide.
    """

    def square(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        chain, _, count = carry
        later = product(chain, chain, ([1], [0]))
        later /= later.sum(axis=1, keepdims=True)
        return later, (jnp.abs(later - chain) > 1e-10 * later).any(), count + 1

    first = (jnp.eye(len(law), dtype=law.dtype) + kernel.chain(choice)) / 2, jnp.array(True), jnp.array(0)
    return law @ jax.lax.while_loop(lambda carry: carry[1] & (carry[2] < _MOST_SQUARINGS), square, first)[0]


def _on_host(kernel: Kernel, choice: Array, law: Array) -> Array:
    """`chains.long_run_law`, whose graph algorithms and sparse matrices JAX lacks."""
    leaves, structure = jax.tree.flatten((kernel, choice, law))

    def limit(*arrays: np.ndarray) -> list[np.ndarray]:
        from populax._src.engine import chains  # SciPy is slow to import.

        kernel, choice, law = jax.tree.unflatten(structure, arrays)
        if not all(np.isfinite(array).all() for array in arrays):
            return [law * np.nan]
        chain = chains.under_policy(chains.as_matrix(kernel), chains.joined(choice))
        return [chains.long_run_law(chain, law.ravel()).reshape(law.shape)]

    return call_host(limit, [jax.typeof(law)], leaves, "sequential")[0]
