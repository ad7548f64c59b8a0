"""From a model's `transition` or `noise` to a kernel, checked and normalised."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from populax._src.engine.inflow import Inflow, is_large_on_cpu
from populax._src.engine.kernels import Dense, Lists
from populax._src.model.blueprint import PROBABILITY_SLACK
from populax._src.model.field import Field
from populax._src.model.rules import Rule, Tabulator

# A float32 field is itself off by about 1e-6. The certificate checks again, in float64.
_FLOAT32_SLACK = 1e-4


class Law(eqx.Module):
    """A rule that gives probabilities, ready to make its kernel for any time and field."""

    tabulator: Tabulator
    successors: Array | None
    """Only where they never change; likewise their `inflow`."""
    inflow: Inflow | None

    def __init__(self, rule: Rule) -> None:
        self.tabulator, self.successors, self.inflow = rule.tabulator(), None, None
        if len(rule.program.outputs) == 2 and rule.is_constant(1):
            self.successors, _ = _in_range(self.tabulator(0, None, only=1)[0])
            self.inflow = Inflow.of(self.successors) if is_large_on_cpu(rule.shape[-1]) else None

    def kernel(self, t: Any, field: Field | None, used: Array | None, dtype: Any) -> Dense | Lists:
        """A faulty row becomes NaN, and one that is not `used` becomes 0."""
        probabilities, *listed, marks = self.tabulator(t, field)
        slack = _FLOAT32_SLACK if dtype == jnp.float32 else PROBABILITY_SLACK
        is_valid = probabilities >= -slack
        if listed:
            successors, is_inside = _in_range(listed[0])
            is_valid &= is_inside | (probabilities <= 0)
        # A `maximum` would halve the derivative of a probability that is exactly 0.
        probabilities = jnp.where(is_valid, jnp.where(probabilities < 0, 0.0, probabilities), jnp.nan)
        total = probabilities.sum(axis=0)
        is_sound = (jnp.abs(total - 1) <= slack) & (marks == 0)
        scale = jnp.where(is_sound, 1 / jnp.where(is_sound, total, 1), jnp.nan)
        probabilities *= scale if used is None else jnp.where(used, scale, 0)  # No NaN reaches a gradient.
        probabilities = (probabilities if used is None else jnp.where(used, probabilities, 0.0)).astype(dtype)
        if not listed:
            return Dense(probabilities)
        return Lists(successors if self.successors is None else self.successors, probabilities, self.inflow)


def _in_range(successors: Array) -> tuple[Array, Array]:
    """The successors, with the state itself for any that is out of range, and which were not."""
    size = successors.shape[-1]
    is_inside = (successors >= 0) & (successors < size)
    return jnp.where(is_inside, successors.astype(jnp.int32), jnp.arange(size, dtype=jnp.int32)), is_inside
