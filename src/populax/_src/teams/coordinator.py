"""The coordinator's problem: an ordinary decision process whose state is the team's count vector.

The coordinator sees the counts and gives a prescription: for each state, a law of the action. Every agent
can work that out for itself, and draws its own action from its own state's row.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.count_space import CountSpace, Groups, shares_of
from populax._src.engine.world import Population, World
from populax._src.model.field import Field

# Count vectors are handled in batches of about this many numbers, which stay in the processor's cache.
_BATCH_NUMBERS = 2**17


class Stage(NamedTuple):
    """One decision, for the K states that may hold agents. A prescription for it has shape (K, A).

    Whatever the model says of an empty state is replaced by zeros, so log(0) there is no fault.
    """

    states: Array
    counts: Array
    allowed: Array
    """(K, A)"""
    rewards: Array
    """(K, A): what the action adds to the team's mean reward, if all in the state take it."""
    moves: Array
    """(K, A, S)"""

    def rows(self, prescription: Array) -> Array:
        return (prescription[..., None] * self.moves).sum(axis=-2)


class Coordinator(eqx.Module):
    """A plain game on a space of counts, or on a simplex grid."""

    world: World
    space: CountSpace

    @property
    def population(self) -> Population:
        return self.world.populations[0]

    @property
    def groups(self) -> int:
        """The most states that can hold agents at once."""
        return min(self.space.agents, self.space.vectors.shape[-1])

    def law(self, counts: Array) -> tuple[Array]:
        """The distribution, as the engine holds it."""
        return (shares_of(counts[None], self.space.agents),)

    def field(self, counts: Array) -> Field:
        return jax.tree.map(lambda leaf: leaf[0], self.world.fields(self.law(counts), None)[0])

    def stage(self, t: Any, counts: Array) -> Stage:
        population, field, size = self.population, self.field(counts), len(counts)
        rewards, allowed = population.rewards(t, field), population.allowed(t)
        moves = jax.vmap(population.kernel(t, field).expect)(jnp.eye(size))
        is_occupied = counts > 0
        whole = Stage(
            jnp.arange(size),
            counts,
            (jnp.ones(rewards.shape, bool) if allowed is None else allowed | ~allowed.any(axis=0)).T,
            jnp.where(is_occupied, rewards * (counts / self.space.agents), 0).T,
            jnp.where(is_occupied, moves, 0).T,
        )
        if self.groups == size:
            return whole
        occupied_first = jnp.argsort(~is_occupied)[: self.groups]
        return jax.tree.map(lambda table: table[occupied_first], whole)

    def ahead(self, stage: Stage, values: Array, rows: Groups) -> Array:
        """The discounted mean of the next step's values."""
        return self.world.discount * self.space.expect(values, stage.counts, rows)

    def worth(self, stage: Stage, values: Array, prescription: Array) -> Array:
        """The reward now and the values later."""
        return (prescription * stage.rewards).sum() + self.ahead(stage, values, stage.rows(prescription))

    def terminal_value(self, counts: Array) -> Array:
        rewards = self.population.terminal_rewards(self.field(counts))
        return jnp.where(counts > 0, counts * rewards, 0).sum() / self.space.agents

    def terminal_values(self) -> Array:
        return jax.vmap(self.terminal_value)(self.space.vectors)

    def stationary_values(self, prescribe: Callable[..., Array], *tables: Array) -> Array:
        """The values of always following `prescribe(stage, counts, *rows of tables)`: one linear solve."""

        def row(counts: Array, *rows: Array) -> tuple[Array, Array]:
            stage = self.stage(0, counts)
            prescription = prescribe(stage, counts, *rows)
            return (prescription * stage.rewards).sum(), self.space.law(stage.counts, stage.rows(prescription))

        rewards, chain = self.each(row, *tables)
        return jnp.linalg.solve(jnp.eye(len(chain)) - self.world.discount * chain, rewards)

    def at_start(self, values: Array) -> Array:
        """The mean of `values` when every agent draws its state from `initial`."""
        return self.space.expect(values, jnp.array([self.space.agents]), self.population.initial)

    def each(self, function: Callable[..., Any], *tables: Array, moves: int = 1) -> Any:
        """Map `function(counts, *rows of tables)`, which looks at that many moves, over the count vectors."""
        size, (actions, states) = self.space.size, self.population.reward.shape
        batches = min(size, -(-size * (moves * self.space.cost + actions * states**2) // _BATCH_NUMBERS))
        arguments = (jnp.asarray(self.space.vectors), *tables)
        if batches == 1:
            return jax.vmap(function)(*arguments)
        # The last batch is filled up, since one of another size would be compiled again.
        indices = np.arange(batches * -(-size // batches)).clip(max=size - 1).reshape(batches, -1)
        results = jax.lax.map(lambda batch: jax.vmap(function)(*(table[batch] for table in arguments)), indices)
        return jax.tree.map(lambda table: table.reshape(-1, *table.shape[2:])[:size], results)
