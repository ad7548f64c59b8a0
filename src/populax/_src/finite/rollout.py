"""Many independent runs, in batches that fit the cache and chunks that let Ctrl-C through."""

import abc
import functools
import time
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.budget import Budget
from populax._src.engine.compiler import call
from populax._src.engine.memory import device
from populax._src.engine.problem import Problem
from populax._src.engine.sampling import branch
from populax._src.engine.trees import choose

# A batch of runs has about this many table entries or agents, and a chunk of its steps up to this many.
_BATCH_ENTRIES = {"cpu": 2**13, "gpu": 2**20}
_CHUNK_ENTRIES = 2**19
# Chunks grow while they take less than this. Their length changes no result.
_QUICK_CHUNK_SECONDS = 0.1


class Experiment(eqx.Module):
    """One run. Its methods are pure JAX, but for `explain`."""

    @property
    @abc.abstractmethod
    def width(self) -> int:
        """About how many entries one step works on."""

    @abc.abstractmethod
    def begin(self, key: Array) -> Any:
        """The first state."""

    @abc.abstractmethod
    def advance(self, t: Array, state: Any, key: Array) -> tuple[Any, Any, Array]:
        """The next state, what to record of this step, and whether it met no fault."""

    @abc.abstractmethod
    def end(self, state: Any) -> tuple[Any, Array]:
        """What to record of the last state, and whether it has no fault."""

    @abc.abstractmethod
    def explain(self, problem: Problem, t: int | None, state: Any, key: Any) -> Exception:
        """The error for a step that met a fault; without a time, for the end."""


def roll_out(
    problem: Problem, experiment: Experiment, runs: int, steps: int, seed: int, budget: Budget | None = None
) -> tuple[Any, Any]:
    """The records of each step, (runs, steps, ...), and of each end, (runs, ...), as NumPy arrays.

    A run depends on the seed and on its own number, and not on how many others there are. A `budget` is only
    told of the steps that are done.
    """
    most = max(_BATCH_ENTRIES.get(device().platform, _BATCH_ENTRIES["gpu"]) // experiment.width, 1)
    batch = 1 << min(most.bit_length() - 1, (runs - 1).bit_length())
    length = max(_CHUNK_ENTRIES // (most * experiment.width), 1)
    history, ends, stride = None, None, 1
    for first in range(0, runs, batch):
        numbers = np.arange(first, first + batch).clip(max=runs - 1)
        start, (keys, state) = 0, call(_begin, experiment, np.uint64(seed), numbers)
        while start < steps:
            began, span = time.perf_counter(), np.array([start, min(start + stride, steps)])
            t, state, records, is_sound = call(_chunk(length), experiment, keys, state, span)
            _require_sound(problem, experiment, int(t) - 1, (state, keys), is_sound)
            history = _store(history, _by_run(records, int(t) - start), (runs, steps), (first, start))
            if time.perf_counter() - began < _QUICK_CHUNK_SECONDS:
                stride = min(4 * stride, length)
            if budget is not None:
                done = (int(t) - start) * min(batch, runs - first)
                budget.spend(done, budget.evaluations_left - done, 0)
                if budget.is_interrupted:  # While the bar was drawn. Runs that are cut short estimate nothing.
                    raise KeyboardInterrupt
            start = int(t)
        records, is_sound = call(_end, experiment, state)
        _require_sound(problem, experiment, None, (state, keys), is_sound)
        ends = _store(ends, records, (runs,), (first,))
    return history, ends


def standard_error(samples: np.ndarray) -> float:
    """Of the mean of independent samples; infinite for one."""
    return float(samples.std(ddof=1) / np.sqrt(len(samples))) if len(samples) > 1 else np.inf


def _begin(experiment: Experiment, seed: Array, numbers: Array) -> Any:
    keys = jax.vmap(functools.partial(branch, jax.random.key(seed)))(numbers)
    return keys, jax.vmap(lambda key: experiment.begin(branch(key, 0)))(keys)


@functools.cache
def _chunk(length: int) -> Callable[..., Any]:
    """Up to `length` steps of a batch. It stops at a fault, with the state from before that step."""

    def chunk(experiment: Experiment, keys: Array, state: Any, span: Array) -> Any:
        @jax.jit  # Traced once, for its shapes and for the loop.
        def advance(t: Array, state: Any) -> Any:
            return jax.vmap(lambda one, key: experiment.advance(t, one, branch(key, t + 1)))(state, keys)

        def step(carry: Any) -> Any:
            t, state, records, _ = carry
            later, record, is_sound = advance(t, state)
            records = jax.tree.map(lambda all_, one: all_.at[t - span[0]].set(one), records, record)
            return t + 1, choose(is_sound.all(), later, state), records, is_sound

        shapes = advance.eval_shape(span[0], state)[1]
        empty = jax.tree.map(lambda one: jnp.zeros((length, *one.shape), one.dtype), shapes)
        first = span[0], state, empty, jnp.ones(len(keys), bool)
        return jax.lax.while_loop(lambda carry: (carry[0] < span[1]) & carry[-1].all(), step, first)

    return chunk


def _end(experiment: Experiment, state: Any) -> Any:
    return jax.vmap(experiment.end)(state)


def _require_sound(problem: Problem, experiment: Experiment, t: int | None, batch: Any, is_sound: Any) -> None:
    if not (is_sound := np.asarray(is_sound)).all():
        state, key = jax.tree.map(lambda leaf: leaf[is_sound.argmin()], batch)
        raise experiment.explain(problem, t, state, None if t is None else branch(key, t + 1))


def _by_run(records: Any, steps: int) -> Any:
    return jax.tree.map(lambda leaf: np.asarray(leaf)[:steps].swapaxes(0, 1), records)


def _store(whole: Any, part: Any, shape: tuple[int, ...], corner: tuple[int, ...]) -> Any:
    """Copy arrays into larger ones, which are made on first use. What falls outside those is padding."""
    if whole is None:
        whole = jax.tree.map(lambda leaf: np.empty((*shape, *leaf.shape[len(shape) :]), leaf.dtype), part)
    for target, source in zip(jax.tree.leaves(whole), jax.tree.leaves(part), strict=True):
        window = target[tuple(slice(at, at + size) for at, size in zip(corner, source.shape, strict=False))]
        window[...] = np.asarray(source)[tuple(map(slice, window.shape))]
    return whole
