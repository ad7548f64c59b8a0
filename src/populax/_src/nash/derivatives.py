"""Derivatives of a model in the field: exact where it has them, else by differences."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from populax._src.engine.flat import Flat
from populax._src.engine.world import World

# A square root, or x log x, has a finite derivative here, and the same value as at 0.
_ALMOST_EMPTY = 1e-100
_NUDGE = 1e-8


def linearise(
    function: Callable[[Array], tuple[Any, Any]], field: Array, *, exact: bool
) -> tuple[Any, Callable[[Array], Any], Any]:
    """The first result of `function(field)`, its derivative along a direction, and its second result.

    Where the field is empty under a policy that tries everything, nothing can fill it, so it never varies.
    """
    is_filled, field = field > 0, jnp.maximum(field, _ALMOST_EMPTY)
    if exact:
        value, derivative, extra = jax.linearize(function, field, has_aux=True)
    else:
        value, extra = function(field)

        def derivative(direction: Array) -> Any:
            step = _NUDGE / jnp.maximum(jnp.abs(direction).max(), _ALMOST_EMPTY)
            nudged, _ = function(jnp.maximum(field + step * direction, _ALMOST_EMPTY))
            return jax.tree.map(lambda new, old: (new - old) / step, nudged, value)

    return value, lambda direction: derivative(jnp.where(is_filled, direction, 0)), extra


def has_derivatives(world: World) -> bool:
    """Whether JAX can differentiate the model at all. It cannot through a callback."""
    try:
        _probe.eval_shape(Flat(world))
    except (ValueError, TypeError, NotImplementedError):
        return False
    return True


@jax.jit
def _probe(flat: Flat) -> Any:
    def model(law: Array) -> Any:
        frozen = flat.at(0, flat.seen(law * flat.allowed(0), law))
        return frozen.rewards + frozen.expect(flat.terminal_rewards(law)), None

    return linearise(model, flat.initial, exact=True)[1](flat.initial)
