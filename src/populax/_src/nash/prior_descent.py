"""Prior descent."""

from typing import ClassVar, NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from populax._src.engine.policies import each_population, softmax
from populax._src.engine.scoring import Score
from populax._src.engine.trees import choose
from populax._src.engine.values import maximum
from populax._src.engine.world import Policy, World
from populax._src.model.spaces import is_count
from populax._src.nash.solver import Solver, positive


class State(NamedTuple):
    logits: Policy
    prior: Policy
    """Also as logits, so that nothing overflows or is rounded to 0."""
    updates: Array


class PriorDescent(Solver):
    """Prior descent (Cui and Koeppl, AISTATS 2021), as MFGLib has it.

    The next policy is in proportion to prior * exp(Q* / temperature). The first prior is the start, and an
    action that it never plays is never played.

    Args:
        temperature: in reward units. MFGLib calls it eta.
        period: the policy becomes the prior at each iteration k for which this divides k + 1. By default
            never, and the limit is then no exact equilibrium.
    """

    name: ClassVar[str] = "prior-descent"
    tables: ClassVar[int] = 7

    temperature: float = positive("temperature", 1.0)
    period: int | None = eqx.field(default=None, static=True)

    def __check_init__(self) -> None:
        if self.period is not None and not is_count(self.period):
            raise ValueError(f"`period` must be a positive whole number or None, not {self.period!r}.")

    def require_suited(self, world: World) -> None:
        if world.temperature is not None:
            raise ValueError(
                "Prior descent cannot solve with a `temperature`: it regularises towards its prior."
            )

    def init(self, world: World, policy: Policy) -> State:
        prior = tuple(map(jnp.log, policy))
        return State(prior, prior, jnp.int32(0))

    def propose(self, world: World, state: State) -> Policy:
        return each_population(world, softmax, state.logits)

    def update(self, world: World, state: State, policy: Policy, scored: Score) -> State:
        def tilt(prior: Array, q: Array) -> Array:
            is_played = prior > -jnp.inf
            return jnp.where(
                is_played, prior + (q - maximum(q, is_played)[..., None, :]) / self.temperature, prior
            )

        logits = tuple(tilt(prior, part.best_q) for prior, part in zip(state.prior, scored.values, strict=True))
        prior = (
            state.prior
            if self.period is None
            else choose((state.updates + 2) % self.period == 0, logits, state.prior)
        )
        return State(logits, prior, state.updates + 1)
