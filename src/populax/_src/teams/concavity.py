"""Whether a team's problem is concave, so that its gap proves a bound.

It is if the moves ignore the field and the team's reward, the mean of the agents' rewards, is concave in the
joint law of state and action. Where the rewards are affine in the field, that mean is quadratic, and one
Hessian decides. Other rewards need the model's word, which is tested at a few points.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.compiler import call
from populax._src.engine.flat import Flat
from populax._src.engine.flow import PerPopulation
from populax._src.engine.problem import Problem
from populax._src.engine.world import Population, World, keep
from populax._src.model.errors import ModelError
from populax._src.model.field import Field
from populax._src.model.program import Program
from populax._src.model.rules import for_gradients

_DECLARATION = "concave_team_reward"
_MOST_ENTRIES, _MOST_HESSIAN_WORK = 2**22, 1e10
_ROUNDING = 1e-12
_TESTED_POINTS = 4
_LINEAR = frozenset(
    {"add", "add_any", "sub", "neg", "reduce_sum", "cumsum", "copy", "pad", "rev", "slice", "split", "squeeze"}
    | {"broadcast_in_dim", "concatenate", "reshape", "stack", "transpose", "unstack"}
)


def is_concave(problem: Problem) -> bool:
    """True only where that is proven, or is declared by the model.

    Raises:
        ModelError: if the model declares it, and it is false.
    """
    world = problem.world
    if any(population.moves_with_field for population in world.populations):
        return False
    degree, is_declared = _degree_in_field(world), _is_declared(problem.game)
    if degree == 0 or (degree > 1 and not is_declared):
        return degree == 0
    is_timed = any(
        "t" in blueprint.rules[hook].reads
        for blueprint in problem.design.blueprints
        for hook in blueprint.rules.keys() & {"reward", "allowed"}
    )
    flat, times = Flat(world), np.arange(world.steps if is_timed else 1)
    times, size = times.repeat(1 if degree == 1 else _TESTED_POINTS), flat.size * flat.actions
    if len(times) * size**2 > _MOST_ENTRIES or len(times) * size**3 > _MOST_HESSIAN_WORK:
        return is_declared
    weights = np.random.default_rng(0).exponential(size=(len(times), flat.actions, flat.size))
    if all(
        _curves_down(*pair) for pair in jax.device_get(call(_hessians, for_gradients(world), times, weights))
    ):
        return True
    if is_declared:
        raise ModelError(
            f"{problem.layout.name} sets `{_DECLARATION}`, but the mean of its agents' rewards curves upwards "
            "in the distribution. Set it to False."
        )
    return False


def _is_declared(game: Any) -> bool:
    """A subclass that changes the rewards does not inherit the declaration."""
    for members in map(vars, type(game).__mro__):
        if members.keys() & {_DECLARATION, "reward", "terminal"}:
            return _DECLARATION in members and bool(getattr(game, _DECLARATION))
    return False


def _curves_down(hessians: np.ndarray, sizes: np.ndarray) -> bool:
    if not np.isfinite(hessians).all():
        return False
    curvatures = np.linalg.eigvalsh(hessians)
    return bool((curvatures[..., -1] <= _ROUNDING * (sizes + abs(curvatures).max(axis=-1))).all())


def _hessians(world: World, times: Array, weights: Array) -> list[tuple[Array, Array]]:
    """Of the team's reward at those times and at the end, along the possible laws; and the rewards' sizes."""
    flat = Flat(world)

    def hessian(
        pay: Callable[[Population, Field], Array], weights: Array, allowed: Array
    ) -> tuple[Array, Array]:
        def mean(shift: Array) -> tuple[Array, Array]:
            joints = tuple(
                map(_shifted, *map(flat.split_table, (keep(allowed, weights), keep(allowed, shift))))
            )
            fields = world.fields_of(tuple(joint.sum(axis=1) for joint in joints), joints)
            earned = [
                one.each_class(lambda joint, field, one=one: joint * pay(one, field), joint, field)
                for one, joint, field in zip(world.populations, joints, fields, strict=True)
            ]
            return world.mean(part.sum(axis=(1, 2)) for part in earned), abs(flat.table(earned)).max()

        matrix, size = jax.hessian(mean, has_aux=True)(jnp.zeros_like(weights))
        return matrix.reshape(weights.size, -1), size

    def at_time(t: Array, weights: Array) -> tuple[Array, Array]:
        return hessian(lambda population, field: population.rewards(t, field), weights, flat.allowed(t))

    found = [jax.vmap(at_time)(times, weights)]
    if any(population.terminal is not None for population in world.populations):
        found.append(hessian(Population.terminal_rewards, weights[0], jnp.ones(weights.shape[1:], bool)))
    return found


def _shifted(weights: Array, shift: Array) -> Array:
    """Each class's law in proportion to `weights`, moved by the part of `shift` that keeps its mass."""
    law = weights / weights.sum(axis=(1, 2), keepdims=True)
    return law + shift - law * shift.sum(axis=(1, 2), keepdims=True)


def _degree_in_field(world: World) -> float:
    """An upper bound on the rewards' degree as polynomials in the field, from the operations that make them."""

    def rewards(joints: PerPopulation, t: Any, world: World) -> list[Array]:
        fields = world.fields_of(tuple(joint.sum(axis=1) for joint in joints), joints)
        return [
            one.each_class(lambda field, rule=rule: rule(t, field, only=0), field)[0]
            for one, field in zip(world.populations, fields, strict=True)
            for rule in (one.reward, one.terminal)
            if rule is not None
        ]

    joints = tuple(jax.ShapeDtypeStruct(shape, np.float64) for shape in Flat(world).shapes)
    closed = jax.make_jaxpr(rewards)(joints, np.int64(0), world)
    program = Program(closed)
    degrees = dict.fromkeys(program.inputs[len(closed.consts) :][: len(joints)], 1.0)
    for operation in program.operations:
        given = [degrees.get(variable, 0.0) for variable in operation.inputs]
        if any(given):
            degrees |= dict.fromkeys(operation.outputs, _degree(operation.equation, given))
    return max(degrees.get(variable, 0.0) for variable in program.outputs)


def _degree(equation: Any, given: list[float]) -> float:
    name = equation.primitive.name
    if name in ("mul", "dot_general"):
        return sum(given)
    is_linear = (
        name in _LINEAR
        or (name in ("div", "gather", "dynamic_slice") and not any(given[1:]))
        or (name == "select_n" and not given[0])
        or (name == "convert_element_type" and equation.params["new_dtype"] == np.float64)
    )
    return max(given) if is_linear else math.inf
