"""Adding masses up by successor.

A scatter does this one entry at a time. On a CPU it is four times faster for each state to gather from
a list of its predecessors, so those lists are made once where the successors never change.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from populax._src.engine.memory import device

IN_RANGE: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}
_FEWEST_STATES = 64
# Each state lists as many predecessors as the mean state has. This share of all entries may be left over.
_SPILL_SHARE = 16
_MOST_ROWS_SUMMED = 8


def is_large_on_cpu(states: int) -> bool:
    """Whether passes over this many states repay the set-up and the branches that speed them up."""
    return states >= _FEWEST_STATES and device().platform == "cpu"


def scatter(successors: Array, moving: Array) -> Array:
    """The total of `moving` at each successor. The last axis of both has one entry for each state."""
    return jnp.zeros(moving.shape[-1], moving.dtype).at[successors].add(moving, **IN_RANGE)


class Inflow(NamedTuple):
    """Positions in a flattened table, by the state that they lead to, and the weight of each.

    The shapes do not depend on the successors' values, so no parameter's value recompiles anything.

    Attributes:
        listed, listed_weights: each state's first predecessors, (width, S). An empty slot weighs nothing.
        spilt, spilt_weights, spilt_to: the positions left over, and their states.
        load: 0 if none is left over; 2 if too many are, as when everybody can go to one state; else 1.
    """

    listed: Array
    listed_weights: Array
    spilt: Array
    spilt_weights: Array
    spilt_to: Array
    load: Array

    @classmethod
    def of(cls, successors: Array) -> "Inflow":
        """For a table of the successors' own shape."""
        size, flat = successors.shape[-1], successors.ravel()
        width, room = flat.size // size, flat.size // _SPILL_SHARE
        order = jnp.argsort(flat, stable=True).astype(jnp.int32)
        counts = scatter(successors, jnp.ones_like(successors))
        starts, slots = (
            jnp.cumsum(counts, dtype=jnp.int32) - counts,
            jnp.arange(width, dtype=jnp.int32)[:, None],
        )
        is_spilt = jnp.arange(flat.size) - starts[flat[order]] >= width
        spilt, left_over = jax.lax.sort((~is_spilt, order), num_keys=1)[1][:room], is_spilt.sum()
        load = (left_over > 0).astype(jnp.int32) + (left_over > room)
        return cls(
            order.at[starts + slots].get(mode="clip"),
            slots < counts,
            spilt,
            jnp.arange(room) < left_over,
            flat[spilt],
            load,
        )

    @property
    def is_weighted(self) -> bool:
        return self.listed_weights.dtype.kind == "f"

    def weighted(self, probabilities: Array) -> "Inflow":
        """For a table of the rows' masses, with probabilities that never change built in."""
        flat, rows = probabilities.ravel(), probabilities[0].size
        listed_weights, spilt_weights = (
            self.listed_weights * flat[self.listed],
            self.spilt_weights * flat[self.spilt],
        )
        return Inflow(
            self.listed % rows, listed_weights, self.spilt % rows, spilt_weights, self.spilt_to, self.load
        )

    def total(self, table: Array, otherwise: Callable[[Array], Array]) -> Array:
        """What arrives at each state; `otherwise(table)` where the lists cannot hold it."""

        def gather(table: Array) -> Array:
            # XLA vectorises a sum over a few rows, but not over many. So they are folded first.
            width = len(self.listed)
            fold = max(rows for rows in range(1, _MOST_ROWS_SUMMED + 1) if width % rows == 0)
            listed, weights = (part.reshape(fold, -1) for part in (self.listed, self.listed_weights))
            folded = (weights * table.ravel().at[listed].get(**IN_RANGE)).sum(axis=0, dtype=table.dtype)
            return (
                folded
                if fold == width
                else jnp.ones(width // fold, table.dtype) @ folded.reshape(width // fold, -1)
            )

        def gather_and_spill(table: Array) -> Array:
            spilt = self.spilt_weights * table.ravel().at[self.spilt].get(**IN_RANGE)
            return gather(table).at[self.spilt_to].add(spilt, **IN_RANGE)

        return jax.lax.switch(self.load, [gather, gather_and_spill, otherwise], table)
