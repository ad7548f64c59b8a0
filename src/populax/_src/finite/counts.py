"""N agents by their counts, at a cost that does not depend on N; and their limit.

Agents of one class in one state are alike. So their actions are one multinomial draw, and the moves of
those who took each action are another. That is exactly the law of N agents who each draw their own.
"""

import functools
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from populax._src.engine.flow import PerPopulation, advance
from populax._src.engine.sampling import branch, multinomial
from populax._src.engine.world import Population, World
from populax._src.finite.simulator import Simulator, Step, per_agent, total_of
from populax._src.model.field import Field


class Counts(Simulator):
    """The state is each population's counts, (C, S). Only the entries that an agent uses can be faults.

    Attributes:
        expected: pay the mean reward over the actions, and never draw them. The counts have the same law and
            the return the same mean, with less noise and work. A model that reads `field.joint` ignores this.
    """

    expected: bool = eqx.field(static=True, default=False)

    def reset(self, key: Array) -> PerPopulation:
        parts = enumerate(zip(self.world.populations, self.sizes, strict=True))
        return tuple(multinomial(branch(key, index), size, one.initial.T).T for index, (one, size) in parts)

    def step(self, t: Any, state: PerPopulation, choices: PerPopulation, key: Array) -> Step:
        if self.expected and not any(population.reads_joint for population in self.world.populations):
            joints = tuple(choice * counts[:, None] for counts, choice in zip(state, choices, strict=True))
            return self.move(t, state, joints, key, choices)
        return self.move(t, state, draw_actions(branch(key, 0), state, choices), branch(key, 1))

    def field_of(self, counts: Array, joint: Array | None = None) -> Field:
        """A plain game's field, from counts by state, (S,), and by action too, (A, S)."""
        (field,) = self.seen((counts[None],), None if joint is None else (joint[None],))
        return jax.tree.map(lambda leaf: leaf[0], field)

    def move(
        self, t: Any, state: PerPopulation, joints: PerPopulation, key: Array, choices: Any = None
    ) -> Step:
        """The rest of a step, once `joints` agents take each action; with `choices`, that many on average."""
        later, rewards = [], []
        for index, field in enumerate(self.seen(state, joints)):
            population, counts = self.world.populations[index], state[index]
            keys = jax.vmap(functools.partial(branch, branch(key, index)))(jnp.arange(len(counts)))
            own = counts, joints[index], choices and choices[index], field, keys
            moved, total = population.each_class(functools.partial(_move_class, population, t), *own)
            later.append(moved)
            rewards.append(per_agent(total, self.sizes[index]))
        return Step(tuple(later), tuple(rewards), tuple(map(per_agent, joints, self.sizes)))


class Limit(Counts):
    """Infinitely many agents. The state is each population's laws, (C, S), and keys are not used."""

    def __init__(self, world: World) -> None:
        self.world, self.sizes = world, tuple(population.mass for population in world.populations)
        self.expected = True

    def reset(self, key: Array) -> PerPopulation:
        return tuple(population.initial for population in self.world.populations)

    def shares(self, counts: PerPopulation) -> PerPopulation:
        return counts

    def laws(self, state: PerPopulation) -> PerPopulation:
        return state

    def step(self, t: Any, state: PerPopulation, choices: PerPopulation, key: Array) -> Step:
        joints = tuple(choice * law[:, None] for law, choice in zip(state, choices, strict=True))
        later, rewards = advance(self.world, t, state, choices)[0], []
        for one, joint, field, law in zip(
            self.world.populations, joints, self.seen(state, joints), later, strict=True
        ):
            total = (joint * one.each_class(functools.partial(one.rewards, t), field)).sum(axis=(1, 2))
            rewards.append(jnp.where(one.is_sound & (jnp.abs(law.sum(axis=1) - 1) < 1e-6), total, jnp.nan))
        return Step(later, tuple(rewards), joints)


def draw_actions(key: Array, counts: PerPopulation, choices: PerPopulation) -> PerPopulation:
    """How many agents take each action, (C, A, S)."""
    return tuple(
        multinomial(branch(key, index), here, choice.swapaxes(0, 1)).swapaxes(0, 1)
        for index, (here, choice) in enumerate(zip(counts, choices, strict=True))
    )


def _move_class(
    population: Population, t: Any, counts: Array, joint: Array, choice: Array | None, field: Field, key: Array
) -> tuple[Array, Array]:
    kernel = population.kernel(t, field)
    later = kernel.sample(joint, key) if choice is None else kernel.mixed(choice).sample(counts[None], key)
    total = total_of(joint, population.rewards(t, field))
    is_sound = population.is_sound & (later.sum() == counts.sum()) & jnp.isfinite(total)
    return later, jnp.where(is_sound, total, jnp.nan)
