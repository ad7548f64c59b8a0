"""Adding masses up by successor.

A scatter does this one entry at a time. On a CPU it is four times faster for each state to gather from
a list of its predecessors, so those lists are made once where the successors never change.
"""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from populax._src.engine.memory import device

IN_RANGE: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}
_FEWEST_STATES = 64
# Each state lists as many predecessors as the mean state has. This share of all entries may be left over.
_SPILL_SHARE = 16


def is_large_on_cpu(states: int) -> bool:
    """Whether passes over this many states repay the set-up and the branches that speed them up."""
    return states >= _FEWEST_STATES and device().platform == "cpu"


def scatter(successors: Array, moving: Array) -> Array:
    """The total of `moving` at each successor. The last axis of both has one entry for each state."""
    return jnp.zeros(moving.shape[-1], moving.dtype).at[successors].add(moving, **IN_RANGE)


class Inflow(eqx.Module):
    """Positions in a flattened table of successors, by the state that they lead to.

    The shapes do not depend on the successors' values, so no parameter's value recompiles anything.

    Attributes:
        listed, is_listed: each state's first predecessors, (width, S), and which of those slots are filled.
        spilt, spilt_to: the positions left over, and their states; S marks an empty slot.
        fits: false where too many are left over, as when everybody can go to one state.
    """

    listed: Array
    is_listed: Array
    spilt: Array
    spilt_to: Array
    fits: Array

    def __init__(self, successors: Array) -> None:
        size, flat = successors.shape[-1], successors.ravel()
        width, room = flat.size // size, flat.size // _SPILL_SHARE
        order = jnp.argsort(flat, stable=True).astype(jnp.int32)
        counts = scatter(successors, jnp.ones_like(successors))
        starts, slots = (
            jnp.cumsum(counts, dtype=jnp.int32) - counts,
            jnp.arange(width, dtype=jnp.int32)[:, None],
        )
        self.listed, self.is_listed = order.at[starts + slots].get(mode="clip"), slots < counts
        is_spilt = jnp.arange(flat.size) - starts[flat[order]] >= width
        _, spilt = jax.lax.sort((~is_spilt, order), num_keys=1)
        self.spilt, self.fits = spilt[:room], is_spilt.sum() <= room
        self.spilt_to = jnp.where(jnp.arange(room) < is_spilt.sum(), flat[self.spilt], size)

    def total(self, successors: Array, moving: Array) -> Array:
        """The same as `scatter`."""

        def gather(moving: Array) -> Array:
            flat = moving.ravel()
            listed = jnp.where(self.is_listed, flat.at[self.listed].get(**IN_RANGE), 0).sum(axis=0)
            return listed.at[self.spilt_to].add(flat.at[self.spilt].get(**IN_RANGE), mode="drop")

        return jax.lax.cond(self.fits, gather, lambda moving: scatter(successors, moving), moving)
