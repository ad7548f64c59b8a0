"""One step of a dynamic program, at every pair of two lists of points, in blocks that let Ctrl-C through."""

import abc
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.compiler import call
from populax._src.team_games.arena import Arena, Contest, Pair, Spot

# The points in a batch hold about this many numbers, and those in a block take this many operations.
_BATCH_ENTRIES, _BLOCK_WORK = 2**20, 2**31
_LARGEST_BATCH, _LARGEST_BLOCK = 2**7, 2**17


class Backup(eqx.Module):
    """The values at time `t`, as a function of both teams' distributions."""

    arena: Arena
    t: Any
    cost: float = eqx.field(static=True, default=1, kw_only=True)
    """About how many numbers are read at one point."""

    @abc.abstractmethod
    def prepared(self) -> Callable[[Pair], Array]:
        """The function, once all that the points share is done. It gives NaN where there is a fault."""


class Payment(Backup):
    """The payment alone."""

    def prepared(self) -> Callable[[Pair], Array]:
        return lambda laws: self.arena.pay(self.t, laws)


def tabulate(contest: Contest, backup: Backup, points: Pair) -> np.ndarray:
    """A backup at each of Blue's points, (M, S), and each of Red's: (M, M', ...). A fault is raised."""
    batch = int(np.clip(_BATCH_ENTRIES // backup.cost, 1, _LARGEST_BATCH))
    batches = int(np.clip(_BLOCK_WORK // (batch * backup.cost), 1, _LARGEST_BLOCK // batch))
    shape, backup, blocks = tuple(map(len, points)), jax.device_put(backup), []
    for first in range(0, total := shape[0] * shape[1], batch * batches):
        count = min(batch * batches, total - first)
        used = -(-count // batch)
        places = np.divmod(np.arange(first, first + batch * used).clip(max=total - 1), shape[1])
        laws = tuple(np.zeros((batches, batch, own.shape[1])) for own in points)
        for law, own, place in zip(laws, points, places, strict=True):
            law[:used] = own[place.reshape(used, batch)]
        values = np.asarray(call(_block, backup, laws, np.int64(used)))[:used]
        for where in np.argwhere(np.isnan(values))[:1]:
            raise contest.fault(Spot(backup.t, tuple(law[where[0], where[1]] for law in laws)))
        blocks.append(values.reshape(-1, *values.shape[2:])[:count])
    return np.concatenate(blocks).reshape(*shape, *blocks[0].shape[1:])


def _block(backup: Backup, laws: Pair, batches: Array) -> Array:
    function = backup.prepared()

    @jax.jit  # Traced once, for its shape and for the loop.
    def batch(index: Array) -> Array:
        return jax.vmap(function)(tuple(law[index] for law in laws))

    values = jnp.zeros((len(laws[0]), *batch.eval_shape(batches).shape))
    return jax.lax.fori_loop(0, batches, lambda index, values: values.at[index].set(batch(index)), values)
