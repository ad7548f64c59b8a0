"""Fictitious play."""

import functools
from typing import ClassVar, Literal, NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from populax._src.engine.flow import flow
from populax._src.engine.policies import each_population, greedy, normalise
from populax._src.engine.values import Score
from populax._src.engine.world import Policy, World, keep
from populax._src.nash.solver import Solver


class State(NamedTuple):
    policy: Policy
    updates: Array


class FictitiousPlay(Solver):
    """Fictitious play (Perrin et al., arXiv 2007.03458).

    Iteration k mixes the policy with its best response, which gets the weight 1 / (k + 1). At each
    state the two are weighted by the mass that each brings there when everybody plays it. It has
    nothing to tune, but its error falls only as 1 / k.

    Args:
        ties: how a best response treats equally good actions: "split" evenly, or take the "first".
    """

    name: ClassVar[str] = "fictitious-play"
    tables: ClassVar[int] = 6

    ties: Literal["split", "first"] = eqx.field(default="split", static=True)

    def __check_init__(self) -> None:
        if self.ties not in ("split", "first"):
            raise ValueError(f'`ties` is "split" or "first", not {self.ties!r}.')

    def init(self, world: World, policy: Policy) -> State:
        return State(policy, jnp.int32(0))

    def propose(self, world: World, state: State) -> Policy:
        return state.policy

    def update(self, world: World, state: State, policy: Policy, scored: Score) -> State:
        respond = functools.partial(greedy, split=self.ties == "split")
        response = each_population(world, respond, [part.best_q for part in scored.values])
        weight = 1 / (state.updates + 2).astype(world.discount.dtype)

        def mix(allowed: Array | None, old: Array, old_mass: Array, new: Array, new_mass: Array) -> Array:
            joint = (1 - weight) * old_mass[..., None, :] * old + weight * new_mass[..., None, :] * new
            is_empty = joint.sum(axis=-2, keepdims=True) == 0
            return normalise(keep(allowed, jnp.where(is_empty, 1, joint)))

        masses = flow(world, response).states
        return State(
            each_population(world, mix, policy, scored.flow.states, response, masses), state.updates + 1
        )
