"""A game as the engine runs it: a tuple of populations, each with a class axis.

Tables are indexed (time, class, action, state). Whatever a model gets wrong at an entry that is used
becomes NaN there, and so reaches the exploitability. Checking thus costs the passes almost nothing,
and holds wherever a run goes; `diagnosis` then finds the place and the cause.
"""

from collections.abc import Callable, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from populax._src.engine.kernels import Dense, Factored, Kernel, Lists, Shared
from populax._src.engine.laws import Law
from populax._src.model.blueprint import Blueprint
from populax._src.model.field import Field
from populax._src.model.rules import Tabulator
from populax._src.model.view import View

Policy = tuple[Array, ...]
"""For each population, probabilities of shape (T, C, A, S)."""

# Up to this many entries, one dense table is the fastest form of a kernel that never changes.
_MOST_MERGED = 1024
# Likewise for this many classes and up to this many states, where one matrix product serves them all.
_MANY_CLASSES, _MOST_SHARED_STATES = 8, 64


class Population(eqx.Module):
    """One population, with all that is constant already computed.

    Its methods describe one class at one time; `each_class` maps them over the classes.

    Attributes:
        mask: the allowed actions, (T, A, S) or (1, A, S); None if all are.
        move, noise: a finished kernel where it reads neither the time nor the field. A model that can only
            be sampled has no `move` and no `reward`, and only the simulators and learners take it.
        is_sound: false if a fault was found in what is constant.
        moves_with_field: whether the kernel reads the field.
        reads_joint: whether anything reads `field.joint`.
    """

    initial: Array
    mass: Array
    label: Array
    view: View
    mask: Array | None
    reward: Tabulator
    terminal: Tabulator | None
    move: Kernel | Law
    noise: Kernel | Law | None
    is_sound: Array
    moves_with_field: bool = eqx.field(static=True)
    reads_joint: bool = eqx.field(static=True)

    @property
    def dtype(self) -> Any:
        return self.initial.dtype

    @property
    def is_on_graphon(self) -> bool:
        return self.view.coupling is not None

    def allowed(self, t: Any) -> Array | None:
        if self.mask is None:
            return None
        return (
            self.mask[0] if len(self.mask) == 1 else jax.lax.dynamic_index_in_dim(self.mask, t, keepdims=False)
        )

    def rewards(self, t: Any, field: Field) -> Array:
        """Shape (A, S), and 0 for a forbidden action."""
        return keep(self.allowed(t), _numbers(self.reward(t, field), self.dtype))

    def terminal_rewards(self, field: Field) -> Array:
        if self.terminal is None:
            return jnp.zeros(self.initial.shape[-1], self.dtype)
        return _numbers(self.terminal(0, field), self.dtype)

    def kernel(self, t: Any, field: Field | None) -> Kernel:
        move, noise, allowed = self.move, self.noise, self.allowed(t)
        if isinstance(move, Law):
            move = move.kernel(t, field, allowed, self.dtype)
        if isinstance(noise, Law):
            noise = noise.kernel(t, field, _landings(move, allowed, self.dtype), self.dtype)
        return move if noise is None else Factored(move, noise)

    def tables(self, t: Any, field: Field) -> tuple[Array, Kernel]:
        return self.rewards(t, field), self.kernel(t, field)

    def each_class(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Map `function` over the first axis of its arguments."""
        if len(self.initial) > 1:
            return jax.vmap(function)(*arguments)
        result = function(*jax.tree.map(lambda leaf: jax.lax.squeeze(leaf, [0]), arguments))
        return jax.tree.map(lambda leaf: jax.lax.expand_dims(leaf, [0]), result)

    def trapped(self, horizon: int, field_at: Callable[[Any], Field | None]) -> Array:
        """The states, (T, C, S), that some policy can reach although they allow no action."""

        def step(reached: Array, t: Array) -> tuple[Array, Array]:
            allowed = self.allowed(t)
            assert allowed is not None

            def spread(reached: Array, field: Field | None) -> Array:
                return self.kernel(t, field).push((allowed & reached).astype(self.dtype)) > 0

            return self.each_class(spread, reached, field_at(t)), reached & ~allowed.any(axis=0)

        return jax.lax.scan(step, self.initial > 0, jnp.arange(horizon))[1]


class World(eqx.Module):
    """The populations of a game, which share a horizon, a discount and any temperature."""

    populations: tuple[Population, ...]
    discount: Array
    horizon: int | None = eqx.field(static=True)
    temperature: Any = None

    @property
    def steps(self) -> int:
        """The length of a policy's time axis."""
        return self.horizon or 1

    def fields(self, states: tuple[Array, ...], choices: tuple[Array, ...] | None) -> tuple[Field, ...]:
        """What each population's classes see, given everybody's states (C, S) and choices (C, A, S)."""
        if choices is None:
            return self.fields_of(states, None)
        return self.fields_of(
            states, tuple(choice * law[:, None] for law, choice in zip(states, choices, strict=True))
        )

    def fields_of(self, states: tuple[Array, ...], joints: tuple[Array, ...] | None) -> tuple[Field, ...]:
        """The same from joint laws, (C, A, S)."""
        return fields_of(self.populations, states, joints)

    def mean(self, by_class: Any) -> Array:
        """The mean over all agents of one number for each class of each population."""
        parts = zip(self.populations, by_class, strict=True)
        return sum(
            (jnp.sum(population.mass * part) for population, part in parts),
            start=jnp.zeros((), self.discount.dtype),
        )


class Design(eqx.Module):
    """A traced game, before anything is computed."""

    blueprints: tuple[Blueprint, ...]
    discount: Any
    horizon: int | None = eqx.field(static=True)
    dtype: Any = eqx.field(static=True)


def fields_of(
    populations: Sequence[Population | Blueprint], states: tuple[Array, ...], joints: tuple[Array, ...] | None
) -> tuple[Field, ...]:
    """What each population's classes see, given everybody's states (C, S) and any joint laws (C, A, S)."""
    parts = zip(populations, states, joints or [None] * len(states), strict=True)
    everybody = tuple(
        Field(None if joint is None else joint.mT, states=law, label=one.label) for one, law, joint in parts
    )
    return tuple(population.view(everybody) for population in populations)


def build_world(design: Design, *, finish_kernels: bool = True) -> World:
    """Compute, once, all that depends on neither the time nor the field."""
    populations = tuple(_build_population(blueprint, design, finish_kernels) for blueprint in design.blueprints)
    return World(populations, jnp.asarray(design.discount, design.dtype), design.horizon)


def _build_population(blueprint: Blueprint, design: Design, finish_kernels: bool) -> Population:
    rules, dtype = blueprint.rules, design.dtype
    mask, ever_allowed, is_sound = None, None, jnp.array(True)
    if "allowed" in rules:
        allowed, times = rules["allowed"].tabulator(), design.horizon if "t" in rules["allowed"].reads else 1
        mask, marks = jax.vmap(lambda t: allowed(t, None))(jnp.arange(times))
        ever_allowed, is_sound = mask.any(axis=0), ~marks.any()

    def finish(law: Law, used: Array | None) -> Kernel:
        nonlocal is_sound
        kernel = law.kernel(0, None, used, dtype)
        is_sound &= jnp.isfinite(kernel.probabilities).all()  # type: ignore[arg-type]
        return kernel.finished() if isinstance(kernel, Lists) else kernel

    constant = {hook for hook, rule in rules.items() if finish_kernels and rule.is_constant()}
    move: Any = Law(rules["transition"]) if "transition" in rules else None
    noise: Kernel | Law | None = Law(rules["noise"]) if "noise" in rules else None
    if isinstance(move, Law) and "transition" in constant:
        move = finish(move, ever_allowed)
    if isinstance(noise, Law) and "noise" in constant and (mask is None or isinstance(move, Kernel)):
        noise = finish(noise, _landings(move, ever_allowed, dtype))
    if isinstance(move, Kernel) and not isinstance(noise, Law):
        actions, states = rules["transition"].shape
        is_shared = len(blueprint.mass) >= _MANY_CLASSES and states <= _MOST_SHARED_STATES
        if is_shared or actions * states**2 <= _MOST_MERGED:
            whole = move if noise is None else Factored(move, noise)
            move, noise = (
                (Shared if is_shared else Dense)(jax.vmap(whole.expect)(jnp.eye(states, dtype=dtype))),
                None,
            )
    reads_field = any(rules[hook].reads_field for hook in ("transition", "noise", "step") if hook in rules)
    population = Population(
        initial=jnp.asarray(blueprint.initial, dtype),
        mass=jnp.asarray(blueprint.mass, dtype),
        label=jnp.asarray(blueprint.label, dtype),
        view=blueprint.view,
        mask=mask,
        reward=rules["reward"].tabulator() if "reward" in rules else None,  # type: ignore[arg-type]
        terminal=rules["terminal"].tabulator() if "terminal" in rules else None,
        move=move,
        noise=noise,
        is_sound=is_sound,
        moves_with_field=reads_field,
        reads_joint=any("joint" in rule.reads for rule in rules.values()),
    )
    if mask is None or move is None or reads_field or design.horizon is None:
        return population
    is_sound &= ~population.trapped(design.horizon, lambda t: None).any()
    return eqx.tree_at(lambda population: population.is_sound, population, is_sound)


def keep(allowed: Array | None, table: Array, otherwise: float = 0.0) -> Array:
    """`table` where an action is allowed."""
    return table if allowed is None else jnp.where(allowed, table, otherwise)


def _numbers(tables: list[Array], dtype: Any) -> Array:
    numbers, marks = tables
    return jnp.where(marks == 0, numbers, jnp.nan).astype(dtype)


def _landings(move: Any, allowed: Array | None, dtype: Any) -> Array | None:
    """The states whose noise is used: the inside of a wall may have any."""
    return None if allowed is None else move.push(allowed.astype(dtype)) > 0
