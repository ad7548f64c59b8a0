"""How a population's field is made from everybody's distributions."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from populax._src.model.couplings import Coupling
from populax._src.model.field import Field


class View(eqx.Module):
    """What the classes of one population see. Fields come and go with the class axis first.

    Attributes:
        shares: for each population, each class's share of it.
        coupling: the graphon between this population's classes, if it is on one.
        names: the populations' names, if they have any.
    """

    population: int = eqx.field(static=True)
    shares: tuple[Any, ...] = ()
    coupling: Coupling | None = None
    names: tuple[str, ...] = eqx.field(static=True, default=())

    def __call__(self, everybody: tuple[Field, ...]) -> Field:
        own = everybody[self.population]
        joint, states = jax.tree.map(self._neighbourhood, (own._joint, own.states))

        def pooled(shares: Array, field: Field) -> Field:
            def mean(leaf: Array) -> Array:
                total = leaf if len(leaf) == 1 else jnp.average(leaf, 0, shares, keepdims=True)
                return jnp.broadcast_to(total, (len(states), *leaf.shape[1:]))

            return jax.tree.map(mean, field)

        populations = dict(zip(self.names, map(pooled, self.shares, everybody), strict=False))
        return Field(joint, states=states, label=own.label, populations=populations)

    def _neighbourhood(self, laws: Array) -> Array:
        if self.coupling is None:
            return laws
        masses = self.shares[self.population][:, None] * laws.reshape(len(laws), -1)
        return self.coupling(masses).reshape(laws.shape)
