"""Running a pure function for many games of one program, where each game may need another amount of work.

An accelerator takes a batch side by side. A CPU takes it one game after another inside one compiled call. That
is about as fast there, no game waits for a slower one, and the arithmetic is exactly that of a game alone.
"""

import functools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np

from populax._src.engine.compiler import call, compiled
from populax._src.engine.memory import device
from populax._src.engine.stack import Stack
from populax._src.engine.world import Design

_CPU_WIDTH, _ACCELERATOR_WIDTH = 64, 512
_FEWEST_FOR_A_THREAD = 4


class Lanes(NamedTuple):
    """Games with one program. Each array of their design is in `shared`, or in `own` with a member axis."""

    shared: Any
    own: Any
    width: int
    """The size of every batch, so that the number of games recompiles nothing."""
    threads: int

    def design(self, member: int) -> Design:
        return eqx.combine(self.shared, take(self.own, member))

    def map(
        self, function: Callable[..., Any], members: np.ndarray, *each: Any
    ) -> Iterator[tuple[np.ndarray, Any]]:
        """For each batch, its members and their `function(design, is_real, *each)`, as NumPy arrays.

        `each` has an entry for every member of the lanes. A short batch is filled up with copies that are not
        real, and need do no work.
        """
        target, batched = device(), _batched(function, is_side_by_side())

        def arguments(batch: np.ndarray) -> tuple[Any, ...]:
            rows, is_real = np.resize(batch, self.width), np.arange(self.width) < len(batch)
            return self.shared, (take(self.own, rows), is_real, *take(each, rows))

        def run(batch: np.ndarray) -> tuple[np.ndarray, Any]:
            with jax.enable_x64(True), jax.default_device(target):  # Both are settings of one thread.
                found = call(batched, *arguments(batch))
            return batch, jax.tree.map(lambda leaf: np.asarray(leaf)[: len(batch)], found)

        compiled(batched, *arguments(members[:1]))  # Once, and not in every thread.
        threads = min(self.threads, -(-len(members) // _FEWEST_FOR_A_THREAD))
        batches = np.array_split(members, threads * -(-len(members) // (threads * self.width)))
        with ThreadPoolExecutor(threads) as pool:
            yield from (pool.map if threads > 1 else map)(run, batches)


class LanedStack(Stack):
    def lanes(self, most: int, cores: int) -> Iterator[tuple[np.ndarray, Lanes]]:
        """The stack's members and their lanes, at most `most` at a time."""
        width, threads = (_ACCELERATOR_WIDTH, 1) if is_side_by_side() else (_CPU_WIDTH, cores)
        for group in self._groups:
            # Each member gets its own copy of every scalar, so that which of them vary recompiles nothing.
            scalars, shared = eqx.partition(group.shared, lambda leaf: leaf.ndim == 0)
            repeated = functools.partial(np.full, len(group.members))
            own = eqx.combine(group.own, jax.tree.map(repeated, jax.device_get(scalars)))
            for first in range(0, len(group.members), most):
                part = slice(first, first + most)
                yield group.members[part], Lanes(shared, take(own, part), min(most, width), threads)


def is_side_by_side() -> bool:
    return device().platform != "cpu"


def take(tree: Any, rows: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[rows], tree)


@functools.cache
def _batched(function: Callable[..., Any], side_by_side: bool) -> Callable[..., Any]:
    def batch(shared: Any, members: tuple[Any, ...]) -> Any:
        def one(member: tuple[Any, ...]) -> Any:
            return function(eqx.combine(shared, member[0]), *member[1:])

        return jax.vmap(one)(members) if side_by_side else jax.lax.map(one, members)

    return batch
