"""Bench-MFG's random games, MF-Garnet."""

import functools
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

import populax as px
from populax._src.games.common import StartsAnywhere


class Tables(NamedTuple):
    weights: np.ndarray
    """Of the fixed and the crowd's part: in the transition, then in the reward."""
    base: np.ndarray
    coupling: np.ndarray
    rewards: np.ndarray
    interaction: np.ndarray


@functools.lru_cache(maxsize=2)
def draw_tables(states: int, actions: int, branching: int, seed: int) -> Tables:
    """Drawn in Bench-MFG's order, so that a seed means the same game in both libraries."""
    random = np.random.default_rng(seed)
    weights, base = random.uniform(size=4), np.zeros((states, actions, states))
    for row in base.reshape(-1, states):
        successors = random.integers(states, size=branching)
        row[successors] = random.dirichlet(
            np.ones(branching)
        )  # As there, one drawn twice keeps its last weight.
    coupling = random.normal(size=(states, actions, states, states)).astype(np.float32).astype(np.float64)
    return Tables(
        weights, base, coupling, random.normal(size=(states, actions)), random.normal(size=(states, states))
    )


class Garnet(StartsAnywhere):
    """A random game in which the crowd changes both the transitions and the rewards.

    From Bench-MFG 0.1.3, with its parameters, but with probabilities that are not rounded to multiples
    of 1/64. The crowd's effect on rewards is symmetric, or with `cyclic` antisymmetric; it is added to the
    fixed part, or with `multiplicative` scales it. Where it cancels every successor, the fixed part is used.
    """

    size: int = 100
    action_count: int = 6
    branching: int = 6
    cyclic: bool = False
    multiplicative: bool = False
    seed: int = 0
    horizon: int | None = None
    discount: float = 0.9

    @property
    def states(self) -> int:
        return self.size

    @property
    def actions(self) -> int:
        return self.action_count

    def combine(self, fixed: Any, crowd: Any, weights: np.ndarray) -> Any:
        return (
            fixed * (weights[0] + weights[1] * crowd)
            if self.multiplicative
            else weights[0] * fixed + weights[1] * crowd
        )

    def transition(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        tables = draw_tables(self.size, self.action_count, self.branching, self.seed)
        base, crowd = jnp.asarray(tables.base)[state, action], (tables.coupling @ field.states)[state, action]
        intensity = jnp.maximum(self.combine(base, crowd, tables.weights[:2]), 0)
        intensity = jnp.where(intensity.sum() > 0, intensity, base)
        return intensity / intensity.sum()

    def reward(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        tables = draw_tables(self.size, self.action_count, self.branching, self.seed)
        matrix = (tables.interaction + (-1 if self.cyclic else 1) * tables.interaction.T) / 2
        return self.combine(
            jnp.asarray(tables.rewards)[state, action], (matrix @ field.states)[state], tables.weights[2:]
        )
