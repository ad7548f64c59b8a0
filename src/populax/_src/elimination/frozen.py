"""A model frozen at its own flow under a reference policy, which is an ordinary decision process.

These are pure functions of one member's design, for `Stack.map`. Every population has one class. A fault in
the model gives NaN.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.flow import PerPopulation
from populax._src.engine.kernels import Dense, Kernel
from populax._src.engine.scoring import score
from populax._src.engine.values import maximum
from populax._src.engine.world import Design, Policy, World, build_world, keep
from populax._src.model.blueprint import PROBABILITY_SLACK, Blueprint
from populax._src.model.field import Field
from populax._src.model.products import product

ROWS = 128
"""How many rows of a kernel are computed at once."""


class Tables(NamedTuple):
    """One population's frozen model: (T, next state, A, S), (T, A, S) and (S,)."""

    kernel: Any
    reward: Any
    terminal: Any


class Contrast(NamedTuple):
    """How one population's frozen model differs from another's.

    Attributes:
        distance: the most that an agent can collect of `differences`, moving by the first model.
        actions: the adversarial policy, which collects it, (T, S).
        differences: the L1 distance between the kernels' rows, (T, A, S).
    """

    distance: Any
    actions: Any
    differences: Any


class Steps(NamedTuple):
    """K steps of one population's agents at each time: arrays (T, K), and any observed laws, (T, K, S) each."""

    state: Any
    action: Any
    following: Any
    laws: tuple[Any, ...] | None


def gaps(design: Design, policy: Policy) -> Array:
    """Each population's exploitability."""
    return jnp.concatenate([part.gap for part in score(build_world(design), policy).values])


def tables(design: Design, policy: Policy) -> tuple[Tables, ...]:
    """The frozen model in full."""
    world = build_world(design)

    def step(states: PerPopulation, now: tuple[Array, PerPopulation]) -> tuple[PerPopulation, Any]:
        t, choices = now
        parts = list(zip(world.populations, _fields(world, states, choices), strict=True))
        kernels = [_dense(one.kernel(t, field), one.initial.shape[-1]) for one, field in parts]
        moves = zip(kernels, states, choices, strict=True)
        later = tuple(Dense(kernel).push(law[0] * choice[0])[None] for kernel, law, choice in moves)
        return later, (kernels, [one.rewards(t, field) for one, field in parts])

    final, (kernels, rewards) = jax.lax.scan(step, _initial(world), (jnp.arange(world.steps), policy))
    ends = zip(world.populations, _fields(world, final, None), strict=True)
    return tuple(map(Tables, kernels, rewards, [one.terminal_rewards(field) for one, field in ends]))


def contrast(design: Design, policy: Policy, other: tuple[Tables, ...], sees_rewards: Any) -> Any:
    """Each population's `Contrast` with another frozen model. Rewards differ too, if they are seen."""

    def between(population: Any, own: Tables, other: Tables) -> Contrast:
        def step(ahead: Array, now: Any) -> tuple[Array, Array]:
            t, kernel, difference = now
            q, allowed = difference + Dense(kernel).expect(ahead), population.allowed(t)
            return maximum(q, allowed), keep(allowed, q, -jnp.inf).argmax(axis=0)

        differences = abs(own.kernel - other.kernel).sum(axis=1) + sees_rewards * abs(own.reward - other.reward)
        last, inputs = sees_rewards * abs(own.terminal - other.terminal), (own.kernel, differences)
        first, actions = jax.lax.scan(step, last, (jnp.arange(len(differences)), *inputs), reverse=True)
        return Contrast(population.initial[0] @ first, actions, keep(population.mask, differences))

    return tuple(map(between, build_world(design).populations, tables(design, policy), other))


def support(blueprint: Blueprint, table: np.ndarray, needs_final: bool) -> tuple[Any, Any] | None:
    """For `laws`: at each time the entries of a policy's table, those in use first, and how many those are."""
    if not _is_by_rows(blueprint):
        return None
    is_used = table.reshape(len(table), -1) > 0
    is_used[-1] &= needs_final
    order = np.argsort(~is_used, axis=1, kind="stable")
    return np.pad(order, [(0, 0), (0, -order.shape[1] % ROWS)]), is_used.sum(axis=1)


def laws(design: Design, policy: Policy, supports: tuple[Any, ...]) -> PerPopulation:
    """Each population's flow, (T + 1, S). Of a large kernel, only the rows that the policy uses are made."""
    world = build_world(design)

    def push(index: int, t: Array, joint: Array, field: Field, support: Any) -> Array:
        if support is None:
            return world.populations[index].kernel(t, field).push(joint)
        (order, count), size = support, joint.shape[-1]

        def add(block: Array, total: Array) -> Array:
            places = block * ROWS + jnp.arange(ROWS)
            action, state = jnp.divmod(order[jnp.minimum(places, count - 1)], size)
            rows = _rows(design, world, index, t, field, state, action)
            return total + product(rows, jnp.where(places < count, joint[action, state], 0), ([0], [0]))

        return jax.lax.fori_loop(0, -(-count // ROWS), add, jnp.zeros(size))

    def step(states: PerPopulation, now: Any) -> tuple[PerPopulation, PerPopulation]:
        t, choices, supports = now
        parts = enumerate(zip(states, choices, _fields(world, states, choices), supports, strict=True))
        return tuple(push(k, t, law[0] * choice[0], *rest)[None] for k, (law, choice, *rest) in parts), states

    final, earlier = jax.lax.scan(step, _initial(world), (jnp.arange(world.steps), policy, supports))
    return tuple(jnp.vstack([before[:, 0], last]) for before, last in zip(earlier, final, strict=True))


def forecast(
    design: Design, flow: PerPopulation, policy: Policy, steps: tuple[Any, ...]
) -> tuple[Array, Array]:
    """For the one population that has `Steps`: each next state's law, (T, K, S), and each mean reward, (T, K).

    The last reward includes the terminal one. Observed laws take the place of `flow`.
    """
    world, index = build_world(design), next(k for k, part in enumerate(steps) if part is not None)
    population, own = world.populations[index], steps[index]

    def at(t: Array, choices: PerPopulation, laws: PerPopulation, state: Array, action: Array) -> Any:
        field = _fields(world, tuple(law[None] for law in laws), choices)[index]
        return _rows(design, world, index, t, field, state, action), population.rewards(t, field)[action, state]

    def step(now: Any) -> Any:
        t, choices, seen = now
        if seen.laws is None:
            return at(t, choices, tuple(law[t] for law in flow), seen.state, seen.action)
        found = jax.vmap(functools.partial(at, t, choices))(
            seen.laws, seen.state[:, None], seen.action[:, None]
        )
        return tuple(part[:, 0] for part in found)

    rows, rewards = jax.lax.map(step, (jnp.arange(world.steps), policy, own))
    terminal = population.terminal_rewards(_fields(world, tuple(law[-1:] for law in flow), None)[index])
    return rows, rewards.at[-1].add(world.discount * terminal[own.following[-1]])


def chances(design: Design, flow: PerPopulation, policy: Policy, steps: tuple[Any, ...]) -> tuple[Array, Array]:
    """Like `forecast`, with the probability of the next state that was seen in place of its law."""
    rows, rewards = forecast(design, flow, policy, steps)
    (following,) = (part.following for part in steps if part is not None)
    return jnp.take_along_axis(rows, following[..., None], axis=-1)[..., 0], rewards


def _initial(world: World) -> PerPopulation:
    return tuple(population.initial for population in world.populations)


def _fields(world: World, states: PerPopulation, choices: PerPopulation | None) -> tuple[Field, ...]:
    return jax.tree.map(lambda leaf: leaf[0], world.fields(states, choices))


def _dense(kernel: Kernel, size: int) -> Array:
    return kernel.probabilities if isinstance(kernel, Dense) else jax.vmap(kernel.expect)(jnp.eye(size))


def _is_by_rows(blueprint: Blueprint) -> bool:
    """Whether the kernel is dense, and so large that a few rows cost much less than all."""
    rule = blueprint.rules["transition"]
    is_dense = len(rule.program.outputs) == 1 and "noise" not in blueprint.rules
    return is_dense and np.prod(rule.shape).item() > 2 * ROWS


def _rows(
    design: Design, world: World, index: int, t: Array, field: Field, state: Array, action: Array
) -> Array:
    """The law of the next state for K states and actions, (K, S)."""
    rule = design.blueprints[index].rules["transition"]
    if _is_by_rows(design.blueprints[index]):
        rows, marks = jax.vmap(lambda state, action: rule.at(t, state, action, field))(state, action)
        total = jnp.where(rows >= -PROBABILITY_SLACK, rows, jnp.nan).sum(axis=1)
        scale = jnp.where((abs(total - 1) <= PROBABILITY_SLACK) & (marks == 0), 1 / total, jnp.nan)
        return jnp.maximum(rows, 0) * scale[:, None]
    kernel = world.populations[index].kernel(t, field)
    if isinstance(kernel, Dense):
        return kernel.probabilities[:, action, state].T
    return jax.vmap(lambda *entry: kernel.push(jnp.zeros(rule.shape).at[entry].set(1)))(action, state)
