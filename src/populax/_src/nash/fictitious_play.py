"""Fictitious play."""

import abc
import functools
from typing import Any, ClassVar, Literal, NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from populax._src.engine.policies import each_population, normalise, respond
from populax._src.engine.scoring import Score, crowd_of
from populax._src.engine.world import Policy, World, keep
from populax._src.nash.solver import Solver, positive


class State(NamedTuple):
    policy: Policy
    updates: Array


class Responding(Solver):
    """What the methods share that mix the policy with a best response to its flow."""

    tables: ClassVar[int] = 6

    temperature: float | None = positive("temperature", None, kw_only=True)
    ties: Literal["split", "first"] = eqx.field(default="split", static=True, kw_only=True)

    def __check_init__(self) -> None:
        if self.ties not in ("split", "first"):
            raise ValueError(f'`ties` is "split" or "first", not {self.ties!r}.')

    @abc.abstractmethod
    def weight_at(self, iteration: Array) -> Any:
        """The best response's weight at iteration 1, 2, ...; None for all of it."""

    def init(self, world: World, policy: Policy) -> State:
        return State(policy, jnp.zeros((), world.discount.dtype))

    def propose(self, world: World, state: State) -> Policy:
        return state.policy

    def update(self, world: World, state: State, policy: Policy, scored: Score) -> State:
        temperature = world.temperature if self.temperature is None else self.temperature
        best = functools.partial(respond, temperature=temperature, split=self.ties == "split")
        response = each_population(world, best, [part.best_q for part in scored.values])
        if (weight := self.weight_at(state.updates + 1)) is None:
            return State(response, state.updates + 1)

        def mix(allowed: Array | None, old: Array, old_mass: Array, new: Array, new_mass: Array) -> Array:
            joint = (1 - weight) * old_mass[..., None, :] * old + weight * new_mass[..., None, :] * new
            is_empty = joint.sum(axis=-2, keepdims=True) == 0
            return normalise(keep(allowed, jnp.where(is_empty, 1, joint)))

        masses = crowd_of(world, response).states
        return State(
            each_population(world, mix, policy, scored.flow.states, response, masses), state.updates + 1
        )


class FictitiousPlay(Responding):
    """Fictitious play (Perrin et al., arXiv 2007.03458).

    Iteration k mixes the policy with its best response, which gets the weight 1 / (k + 1). At each
    state the two are weighted by the mass that each brings there when everybody plays it. It has
    nothing to tune, but its error falls only as 1 / k.

    Args:
        temperature: respond with softmax(Q* / temperature). The limit is then no exact equilibrium.
        ties: how a best response treats equally good actions: "split" evenly, or take the "first".
    """

    name: ClassVar[str] = "fictitious-play"

    def weight_at(self, iteration: Array) -> Array:
        return 1 / (iteration + 1)
