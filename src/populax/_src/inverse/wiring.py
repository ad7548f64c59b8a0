"""How a setting of the levers reaches the engine, and how a user's function of the solution is traced."""

import dataclasses
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.game_result import Evaluation
from populax._src.engine.problem import Problem, about, if_any
from populax._src.engine.world import Design, World, build_world
from populax._src.inverse.conditions import Seen
from populax._src.inverse.levers import Levers, agents_of
from populax._src.model.blueprint import read_initial
from populax._src.model.errors import ModelError
from populax._src.model.game import Game
from populax._src.model.layout import Layout, read_discount
from populax._src.model.program import Program
from populax._src.model.rules import Rule, for_gradients, trace_afresh
from populax._src.model.strong_zeros import with_strong_zeros
from populax._src.model.user_code import blaming

Outcome = Callable[[Any, Any], Any]
"""A user's number, from a game and its solution."""
_TRACED = "to be differentiated, the solution's arrays and the parameters that move are traced by JAX"


class Traced(eqx.Module):
    """A function of pytrees that compares by what it computes, and so reuses compiled code safely."""

    captured: list[Any]
    program: Program = eqx.field(static=True)
    structure: Any = eqx.field(static=True)

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        structures = []

        def flat(*arguments: Any) -> list[Any]:
            leaves, structure = jax.tree.flatten(function(*arguments))
            structures.append(structure)
            return leaves

        program, self.captured = trace_afresh(flat, *arguments)
        self.program, self.structure = with_strong_zeros(program), structures[-1]

    def __call__(self, *arguments: Any) -> Any:
        given = dict(zip(self.program.inputs, [*self.captured, *jax.tree.leaves(arguments)], strict=True))
        return jax.tree.unflatten(self.structure, self.program.run(given, self.program.outputs))


class Numbers(NamedTuple):
    """All that a design takes from a game's parameters, by population. None stands for "as it was"."""

    arrays: list[list[Any]]
    initial: list[Any]
    discount: Any

    @classmethod
    def of(cls, game: Game, layout: Layout) -> "Numbers":
        agents = agents_of(game)
        return cls(
            [list(filter(eqx.is_array, jax.tree.leaves(agent))) for agent in agents],
            list(map(read_initial, agents, layout.parts)),
            read_discount(game, layout),
        )

    def put_in(self, design: Design) -> Design:
        """The design with these numbers, which takes no new trace: a rule's last arrays are its game's."""

        def refilled(rule: Rule, arrays: list[Any]) -> Rule:
            fresh = [None] * (len(rule.arrays) - len(arrays)) + arrays
            return dataclasses.replace(rule, arrays=tuple(map(_newer, rule.arrays, fresh)))

        blueprints = tuple(
            dataclasses.replace(
                old,
                rules={hook: refilled(rule, arrays) for hook, rule in old.rules.items()},
                initial=_newer(old.initial, initial),
            )
            for old, arrays, initial in zip(design.blueprints, self.arrays, self.initial, strict=True)
        )
        return dataclasses.replace(
            design, blueprints=blueprints, discount=_newer(design.discount, self.discount)
        )


def _newer(old: Any, new: Any) -> Any:
    return old if new is None else new


class Wiring(eqx.Module):
    """A game's world, as a differentiable function of the setting."""

    design: Design
    numbers: Traced

    def __init__(self, problem: Problem, levers: Levers) -> None:
        def moved(setting: Array) -> Numbers:
            with blaming(f"Making {problem.layout.name}", _TRACED):
                game = levers.game_at(problem.game, setting)
            return eqx.filter(Numbers.of(game, problem.layout), lambda leaf: isinstance(leaf, jax.core.Tracer))

        self.design, self.numbers = for_gradients(problem.design), Traced(moved, levers.start)

    def __call__(self, setting: Array) -> World:
        return build_world(self.numbers(setting).put_in(self.design))


def require_outcome(outcome: Any, what: str) -> None:
    """Raise a `ValueError` unless the argument `what` can be called with a game and a solution."""
    try:
        inspect.signature(outcome).bind("game", "solution")
    except TypeError:
        raise ValueError(
            f"`{what}` is a function of the game and its solution, such as "
            f"`lambda game, solution: solution.value`, not {outcome!r}."
        ) from None


def measure(outcome: Outcome, what: str, game: Game, solution: Evaluation) -> Any:
    """The user's number, checked. It is traced if the solution is."""
    with blaming(f"The {what}", _TRACED):
        if (result := outcome(game, solution)) is None:
            raise ModelError("it returned None. Is a `return` missing?")
        if isinstance(result, dict):
            raise ModelError("it returned a dict. For the mean over populations, use `solution.mean_value`.")
        if np.shape(result) != ():
            raise ModelError(f"it returned shape {np.shape(result)}, but must return one number. Use `.sum()`.")
        if isinstance(result, jax.core.Tracer):
            return jnp.asarray(result, dtype=float)
        if not np.isfinite(number := float(result)):
            raise ModelError(f"it is {number} at the equilibrium. At an empty state, use `log(x + 1e-12)`.")
        return number


def trace_outcome(outcome: Outcome, what: str, problem: Problem, levers: Levers) -> Traced:
    """The user's function, of a setting and a `Seen`."""
    layout, fixed = problem.layout, about(problem)

    def traced(setting: Array, seen: Seen) -> Any:
        first = ... if layout.horizon is None else 0
        returns = (
            (law * values)[first].sum(axis=-1) for law, values in zip(seen.laws, seen.values, strict=True)
        )
        stand_in = _StandIn(
            **fixed,
            policy=layout.shown(seen.policy, axis=-3),
            distribution=layout.shown(seen.laws, axis=-2),
            values=layout.shown(seen.values, axis=-2),
            neighbourhood=if_any(layout, seen.neighbourhoods),
            value=layout.named(part.shares @ each for part, each in zip(layout.parts, returns, strict=True)),
        )
        return measure(outcome, what, levers.game_at(problem.game, setting), stand_in)

    return Traced(traced, levers.start, Seen.shapes(layout))


class _StandIn(Evaluation):
    """A solution whose arrays are traced. It lacks the fields that have no derivative."""

    def __init__(self, **fields: Any) -> None:
        vars(self).update(fields)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"`solution.{name}` cannot be differentiated. Use `policy`, `distribution`, `values`, `value`, "
            "`mean_value`, `class_values`, `neighbourhood` or `field(t)`."
        )
