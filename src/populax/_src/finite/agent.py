"""One agent, sampled: the same for an ordinary game and for a `px.Sampled` model."""

import itertools
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from populax._src.engine.sampling import uniform
from populax._src.model.blueprint import PROBABILITY_SLACK, Blueprint
from populax._src.model.field import Field
from populax._src.model.rules import Rule

# A running sum this short is written out, so that it fuses with its readers.
_MOST_WRITTEN_OUT = 16


class Agent(eqx.Module):
    """A population's rules for one agent, who may have a field of its own. `vmap` them for many.

    A fault in the model makes the reward NaN. The next state is then still in range, but means nothing.
    """

    rules: dict[str, Rule]
    states: int = eqx.field(static=True)

    def __init__(self, blueprint: Blueprint) -> None:
        self.rules, self.states = blueprint.rules, blueprint.initial.shape[-1]

    def step(self, key: Array, t: Any, state: Any, action: Any, field: Field) -> tuple[Array, Array]:
        """The next state, in the type of `state`, and the reward. The action must be allowed."""
        if "step" in self.rules:
            later, reward, mark = self.rules["step"].at(t, state, action, field, key)
            is_sound = (mark == 0) & (later >= 0) & (later < self.states)
        else:
            later, reward, is_sound = state, self.reward(t, state, action, field), jnp.array(True)
            for hook, number in zip(self._moves, uniform(key, (len(self._moves),)), strict=True):
                successors, probabilities, is_law = self._outcomes(hook, t, later, action, field)
                later, is_sound = successors[locate(number, probabilities)], is_sound & is_law
        is_sound &= jnp.isfinite(reward)
        later = jnp.where(is_sound, later, state).astype(jnp.result_type(state))
        return later, jnp.where(is_sound, reward, jnp.nan)

    def reward(self, t: Any, state: Any, action: Any, field: Field) -> Array:
        """An ordinary game's reward."""
        reward, mark = self.rules["reward"].at(t, state, action, field)
        return jnp.where(mark == 0, reward, jnp.nan)

    def terminal(self, state: Any, field: Field) -> Array:
        """The reward after the last decision."""
        if "terminal" not in self.rules:
            return jnp.zeros(())
        reward, mark = self.rules["terminal"].at(0, state, 0, field)
        return jnp.where((mark == 0) & jnp.isfinite(reward), reward, jnp.nan)

    def expect(self, values: Array, t: Any, state: Any, action: Any, field: Field) -> Array:
        """The mean of `values`, (S,), at an ordinary game's next state."""

        def mean(hooks: list[str], state: Any) -> Array:
            if not hooks:
                return values[state]
            successors, probabilities, _ = self._outcomes(hooks[0], t, state, action, field)
            reached = jax.vmap(lambda successor: mean(hooks[1:], successor))(successors)
            return jnp.where(probabilities > 0, probabilities * reached, 0).sum() / probabilities.sum()

        return mean(self._moves, state)

    @property
    def _moves(self) -> list[str]:
        return [hook for hook in ("transition", "noise") if hook in self.rules]

    def _outcomes(self, hook: str, t: Any, state: Any, action: Any, field: Field) -> tuple[Array, Array, Array]:
        """Successors, their probabilities, and whether those make a law."""
        probabilities, *listed, mark = self.rules[hook].at(t, state, action, field)
        successors = listed[0] if listed else jnp.arange(self.states)
        inside = successors.clip(0, self.states - 1)
        is_valid = (probabilities >= -PROBABILITY_SLACK) & ((successors == inside) | (probabilities <= 0))
        probabilities = probabilities.clip(min=0)
        total = jnp.where(is_valid, probabilities, jnp.nan).sum()
        return inside, probabilities, (jnp.abs(total - 1) <= PROBABILITY_SLACK) & (mark == 0)


def pick(key: Array, weights: Array) -> Array:
    """An index, drawn in proportion to `weights`, (K,). It is never one of weight 0, unless all are."""
    return locate(uniform(key), weights)


def locate(number: Array, weights: Array) -> Array:
    """The same from a uniform number below 1, for a caller who draws those in bulk."""
    if len(weights) > _MOST_WRITTEN_OUT:
        totals = jnp.cumsum(weights)
        return (totals[:-1] <= number * totals[-1]).sum(dtype=jnp.int32)
    *partial, total = itertools.accumulate(weights)
    return sum(((part <= number * total).astype(jnp.int32) for part in partial), start=jnp.int32(0))
