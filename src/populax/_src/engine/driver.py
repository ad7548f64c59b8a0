"""The one loop: best so far, history, stalls, faults and budgets, for one task or a batch.

Iterations run in compiled chunks of under half a second. Between chunks the host reads the
clock, reports progress and notices Ctrl-C. A chunk's length is an argument, and no iteration can see it.
"""

import abc
import dataclasses
import math
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.budget import Budget
from populax._src.engine.compiler import call, compiled
from populax._src.engine.memory import free_bytes
from populax._src.engine.status import Status as Status
from populax._src.engine.status import has_stalled
from populax._src.engine.trees import choose

# Each chunk maps its scratch memory anew, which on a large game costs a third of an iteration.
_CHUNK_SECONDS = 0.4
_LONGEST_CHUNK = 4096
NEVER = 2**62


class Task(eqx.Module):
    """An iteration that lowers an error. Its state is a pytree of fixed-shape arrays; its methods are pure."""

    loop: ClassVar[str] = ""
    """Its kind of loop, for `compiler.compiled`."""

    @abc.abstractmethod
    def init(self, start: Any) -> tuple[Any, Any]:
        """The first state, and the first candidate: `start` as the task holds it."""

    @abc.abstractmethod
    def propose(self, state: Any) -> Any:
        """The next candidate to try."""

    @abc.abstractmethod
    def step(self, state: Any, candidate: Any, tol: Array) -> tuple[Any, Array, Any]:
        """The next state, the candidate's error (not finite if it met a fault), and its penalty.

        The penalty is 0 unless the candidate fails some other condition. Such a candidate has not converged,
        whatever its error, and it ranks by the sum of the two.
        """

    def is_exhausted(self, state: Any) -> Any:
        """Whether the method has nothing more to try."""
        return False

    @property
    def backtracks(self) -> bool:
        """Whether `step` recovers from a fault by shortening the step that led to it."""
        return False


class Loop(NamedTuple):
    """All that is needed to go on with a task."""

    state: Any
    candidate: Any
    """The last one evaluated."""
    best: Any
    best_error: Array
    tried: Array
    """The number of candidates evaluated."""
    halved_error: Array
    halved_at: Array
    status: Array
    forgives: Array
    """False until the host has seen the first fault, at which the loop halts."""


@dataclasses.dataclass
class Run:
    """One task under the driver, with its error and the budget's clock at each evaluation."""

    task: Task
    loop: Loop
    tol: float
    errors: list[np.ndarray] = dataclasses.field(default_factory=list)
    seconds: list[np.ndarray] = dataclasses.field(default_factory=list)
    faulty: Any = None
    """The first candidate that met a fault, on the host."""
    key: str = ""
    """What tells it from the call's other runs, in a checkpoint."""

    @property
    def status(self) -> Status:
        return Status(int(self.loop.status))

    def forget_best(self) -> None:
        """Look for a new best from here on. The old one's arrays are left as they are."""
        blank = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), self.loop.best)
        self.loop = self.loop._replace(best=blank, best_error=jax.device_put(np.float64(np.inf)))


class Limits(NamedTuple):
    """What ends a chunk. `length` is the most iterations in it."""

    tol: Any
    patience: Any
    length: Any


def begin(task: Task, start: Any, tol: float) -> Run:
    """A run that has yet to evaluate `start`."""
    return Run(task, call(first_loop, task, start), tol)


def drive(runs: Sequence[Run], budget: Budget, patience: int | None = None, most: float = math.inf) -> None:
    """Advance runs of one structure until each ends, the budget is spent, or `most` evaluations are done.

    A batch is stacked in groups that fit memory. With no `patience`, no run counts as stalled.
    """
    group = 1
    if len(runs) > 1:
        held = sum(leaf.nbytes for leaf in jax.tree.leaves((runs[0].task, runs[0].loop))) + 8 * _LONGEST_CHUNK
        group = max(1, free_bytes() // (4 * held))
    until, spent, journal = budget.evaluations + most, [], budget.journal
    if journal is not None and journal.begin(*runs, budget) and (journal.is_replaying or runs[0].status):
        return
    spent_before = budget.evaluations
    for first in range(0, len(runs), group):
        budget.evaluations = spent_before
        _drive_together(runs[first : first + group], budget, patience or NEVER, until)
        spent.append(budget.evaluations)
    budget.evaluations = max(spent)


def _drive_together(runs: Sequence[Run], budget: Budget, patience: int, until: float) -> None:
    is_batch = len(runs) > 1

    def together(parts: list[Any]) -> Any:
        return jax.tree.map(lambda *leaves: np.stack(leaves), *parts) if is_batch else parts[0]

    def member(tree: Any, index: int) -> Any:
        return jax.tree.map(lambda leaf: leaf[index], tree) if is_batch else tree

    task, loop = jax.device_put(together([(run.task, run.loop) for run in runs]))
    loop = loop._replace(status=np.zeros_like(loop.status))
    limits = Limits(together([np.float64(run.tol) for run in runs]), np.int64(patience), np.int64(0))
    chunk = compiled(_batch_chunk if is_batch else _chunk, task, loop, limits, donate=1, loop=task.loop)
    length, is_running = 1, True
    while is_running and budget.verdict() is None and budget.evaluations < until:
        length = int(min(length, _LONGEST_CHUNK, budget.evaluations_left, until - budget.evaluations))
        before = budget.seconds
        loop, errors, done = chunk(task, loop, limits._replace(length=np.int64(length)))
        done, errors, after = np.array(done, ndmin=1), np.array(errors, ndmin=2), budget.seconds
        status, forgives = np.array(loop.status), np.array(loop.forgives)
        pace = (after - before) / max(done.max(), 1)
        for index, run in enumerate(runs):
            run.errors.append(errors[index, : done[index]])
            run.seconds.append(before + pace * np.arange(1, done[index] + 1))
            if status.flat[index] == Status.FAULT and run.faulty is None:
                run.faulty = jax.tree.map(np.array, member(loop.candidate, index))
                if run.task.backtracks and np.asarray(loop.tried).flat[index] > 1:
                    status.flat[index], forgives.flat[index] = Status.RUNNING, True
        loop = loop._replace(status=status, forgives=forgives)
        budget.spend(int(done.max()), float(np.max(np.asarray(loop.best_error))), runs[0].tol)
        if budget.journal is not None:
            budget.journal.note(runs[0], loop, budget)
        is_running = bool((status == Status.RUNNING).any())
        length = max(1, int(min(_CHUNK_SECONDS, budget.seconds_left) / pace))
    loop = jax.device_get(loop) if is_batch else loop
    for index, run in enumerate(runs):
        run.loop = member(loop, index)


def first_loop(task: Task, start: Any) -> Loop:
    """The pure part of `begin`."""
    (state, candidate), nothing, unknown = task.init(start), jnp.int64(0), jnp.float64(jnp.inf)
    best, running = jax.tree.map(jnp.zeros_like, candidate), jnp.int32(Status.RUNNING)
    return Loop(state, candidate, best, unknown, nothing, unknown, nothing, running, jnp.array(False))


def _iterate(task: Task, loop: Loop, limits: Limits) -> tuple[Loop, Array]:
    candidate = choose(loop.tried == 0, loop.candidate, task.propose(loop.state))
    state, error, penalty = task.step(loop.state, candidate, limits.tol)
    error, count = jnp.where(jnp.isfinite(error + penalty), error.astype(jnp.float64), jnp.inf), loop.tried + 1
    rank = jnp.where(error < jnp.inf, error + penalty, error)
    best = choose(rank < loop.best_error, (candidate, rank), (loop.best, loop.best_error))
    halved = choose(rank < loop.halved_error / 2, (rank, count), (loop.halved_error, loop.halved_at))
    endings = {
        Status.STALLED: has_stalled(count, halved[1], limits.patience) | task.is_exhausted(state),
        Status.FAULT: (error == jnp.inf) & ~loop.forgives,
        Status.CONVERGED: (error <= limits.tol) & (error < jnp.inf) & (penalty == 0),
    }
    status = jnp.int32(Status.RUNNING)
    for ending, has_happened in endings.items():
        status = jnp.where(has_happened, jnp.int32(ending), status)
    return Loop(state, candidate, *best, count, *halved, status, loop.forgives), error


def _goes_on(first: Loop, loop: Loop, limits: Limits) -> Array:
    return (loop.status == Status.RUNNING) & (loop.tried - first.tried < limits.length)


def advance(task: Task, first: Loop, limits: Limits) -> Loop:
    """A chunk that keeps no history, for a caller that compiles it into a batch of its own."""
    return jax.lax.while_loop(
        lambda loop: _goes_on(first, loop, limits), lambda loop: _iterate(task, loop, limits)[0], first
    )


def _chunk(task: Task, first: Loop, limits: Limits) -> tuple[Loop, Array, Array]:
    """Up to `limits.length` iterations, with their errors and their number."""

    def goes_on(carry: tuple[Loop, Array]) -> Array:
        return _goes_on(first, carry[0], limits)

    def iterate(carry: tuple[Loop, Array]) -> tuple[Loop, Array]:
        loop, error = _iterate(task, carry[0], limits)
        return loop, jax.lax.dynamic_update_index_in_dim(carry[1], error, carry[0].tried - first.tried, 0)

    last, errors = jax.lax.while_loop(goes_on, iterate, (first, jnp.zeros(_LONGEST_CHUNK)))
    return last, errors, last.tried - first.tried


def _batch_chunk(task: Task, first: Loop, limits: Limits) -> tuple[Loop, Array, Array]:
    return jax.vmap(_chunk, in_axes=(0, 0, Limits(0, None, None)))(task, first, limits)
