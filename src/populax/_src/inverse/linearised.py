"""Implicit differentiation: the equilibrium moves so that its conditions R(setting, change) = 0 keep holding.

With K = dR/dchange, an outcome f has the gradient df/dsetting + y dR/dsetting, where K'y = -df/dchange. That
is one linear solve for any number of parameters. K is never formed: a product with it is a pass forwards and
a pass backwards in time. At temperature 0 the actions that are played are held fixed, which gives the limit.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.compiler import call, compiled
from populax._src.engine.flat import Flat
from populax._src.engine.game_result import Solution
from populax._src.engine.problem import Problem, to_engine
from populax._src.engine.values import safe_log
from populax._src.engine.world import World
from populax._src.inverse.conditions import Conditions, Point, conditions, law_scale, seen_at
from populax._src.inverse.gmres import Solved, gmres
from populax._src.inverse.wiring import Traced, Wiring
from populax._src.model.rules import for_gradients

_NEVER_PLAYED, _NEVER_REACHED = 1e-14, 1e-10
# What is left in a gradient of the trace of mass that empty states are given.
_DUST = 1e-80
_POLISH = 1e-3


class Gradient(NamedTuple):
    """An outcome's value and gradient, and the linear solve that gave them."""

    value: float
    gradient: np.ndarray
    solved: Solved


@dataclasses.dataclass(frozen=True)
class Linearised:
    """The conditions near one equilibrium.

    Attributes:
        operator: K, as a pytree that holds all that a product needs.
        slack: at temperature 0, how far each action is behind the best, in the unit of reward.
    """

    world: World
    wiring: Wiring
    setting: np.ndarray
    point: Point
    found: Conditions
    operator: Any
    slack: Any = None

    @classmethod
    def at(
        cls, problem: Problem, solution: Solution, wiring: Wiring, setting: Any, unit: float
    ) -> "Linearised":
        """At temperature 0, what is left of the mistakes that the solver began with is dropped first."""
        layout, world = problem.layout, for_gradients(problem.world)
        tables = (to_engine(layout, policy) for policy in (solution.policy, solution.best_response))
        laws = layout.split(solution.distribution, "the distribution")
        policy, best, allowed, laws = jax.device_get(call(_flatten, world, *tables, laws))
        numbers = (
            laws[0] if layout.horizon is None else None,
            np.float64(solution.temperature),
            np.float64(unit),
        )

        def around(policy: np.ndarray, gain: np.ndarray, slack: Any = None) -> "Linearised":
            point = Point(policy, gain, *numbers)
            return cls(world, wiring, setting, point, *_linearised(world, point), slack)

        if solution.temperature:
            return around(policy, policy * (policy > _NEVER_PLAYED))
        policy = np.where(laws[: len(policy), None] > _NEVER_REACHED, policy, best)
        q = np.where(allowed, around(policy, policy).found.q, -np.inf)
        slack = (np.nan_to_num(q.max(axis=1, keepdims=True), neginf=0) - q) / unit
        played = np.where(policy > np.maximum(slack, _NEVER_PLAYED), policy, 0)
        policy = _normalised(np.where(played.any(axis=1, keepdims=True), played, best))
        return around(policy, _normalised(policy > 0), slack)

    def polished(self) -> "Linearised":
        """After a step of Newton's method. With a temperature, an exploitability e leaves errors of sqrt(e)."""
        change = self._solve(_product, self.found.residual, self._unknowns[1], _POLISH).solution
        policy = _normalised(self.point.policy * np.exp(change[:, : self.point.policy.shape[1]].clip(-1, 1)))
        law = self.point.law
        law = None if law is None else (law + law_scale(law) * change[0, -1]).clip(min=0)
        return self._at(self.point._replace(policy=policy, gain=policy * (policy > _NEVER_PLAYED), law=law))

    def widened(self, margin: float) -> "Linearised":
        """With every action in play that is within `margin` of it, and none that is as close to leaving."""
        policy, is_reached = self.point.policy, self.found.laws[: len(self.slack), None] > _NEVER_REACHED
        is_played = np.where(policy > 0, policy > margin, is_reached & (self.slack < margin))
        if (is_played == (policy > 0)).all():
            return self
        return self._at(self.point._replace(gain=_normalised(is_played)))

    def _at(self, point: Point) -> "Linearised":
        found, operator = _linearised(self.world, point)
        return dataclasses.replace(self, point=point, found=found, operator=operator)

    @functools.cached_property
    def _unknowns(self) -> tuple[Any, np.ndarray]:
        """The entries of a change that do anything, and weights that make K symmetric in a potential game."""
        gain = self.point.gain
        weights = gain * ((gain > 0).sum(axis=1, keepdims=True) > 1)
        if self.point.law is not None:
            weights = np.concatenate([weights, np.ones_like(gain[:, :1])], axis=1)
        weights = (weights * law_scale(self.found.laws[: len(gain), None])).ravel()
        free = slice(None) if weights.all() else np.flatnonzero(weights)
        return free, np.sqrt(weights[free])

    def _spread(self, entries: np.ndarray) -> np.ndarray:
        whole = np.zeros(self.point.shape)
        whole.ravel()[self._unknowns[0]] = entries
        return whole

    def _solve(self, product: Callable[..., Any], target: Any, weights: np.ndarray, accuracy: float) -> Solved:
        """The x with K x = -target, or K'x. A pure equilibrium has no unknowns, and compiles nothing."""
        free = self._unknowns[0]
        program = compiled(product, self.operator, target) if weights.size else None

        def scaled(entries: np.ndarray) -> np.ndarray:
            return weights * np.asarray(program(self.operator, self._spread(entries / weights))).ravel()[free]  # type: ignore[misc]

        solved = gmres(scaled, -weights * np.ravel(target)[free], accuracy)
        return solved._replace(solution=self._spread(solved.solution / weights))

    def pull(self, outcome: Traced, multipliers: np.ndarray, weight: float = 1, bonus: float = 0) -> Any:
        """weight * outcome + bonus * entropy + multipliers * R, and its gradients in setting and change."""
        arguments = (
            self.wiring,
            outcome,
            self.setting,
            self.point,
            np.array([weight, bonus], float),
            multipliers,
        )
        return jax.device_get(call(_pull, *arguments))

    def gradient(self, outcome: Traced, accuracy: float, guess: Any = None, bonus: float = 0) -> Gradient:
        """With a temperature, the value is corrected to first order for the error of the equilibrium.

        Where the multipliers are not unique, they keep the part of `guess` that is undecided.
        """
        guess = np.zeros(self.point.shape) if guess is None else guess
        value, (gradient, slopes) = self.pull(outcome, guess, bonus=bonus)
        solved = self._solve(_transposed_product, slopes, 1 / self._unknowns[1], accuracy)
        if solved.solution.any():
            corrected, (gradient, _) = self.pull(outcome, guess + solved.solution, bonus=bonus)
            value = corrected if self.point.temperature else value
        gradient = np.where(np.abs(gradient) < _DUST, 0, gradient)
        return Gradient(float(value), gradient, solved._replace(solution=guess + solved.solution))

    def stakes(self, outcome: Traced) -> float:
        """How much the outcome depends on the choices of one step."""
        _, (_, slopes) = self.pull(outcome, np.zeros(self.point.shape))
        return float(np.abs(np.nan_to_num(slopes, posinf=0, neginf=0)).sum() / len(slopes))

    def random_multipliers(self, size: float) -> np.ndarray:
        """Seeded noise, of about this size for each agent."""
        weights = self._unknowns[1]
        return self._spread(size * weights**2 * np.random.default_rng(0).normal(size=weights.size))

    def law_slopes(self, accuracy: float) -> np.ndarray:
        """The derivative of the laws, with a last axis for the setting. Each column takes a linear solve."""

        def column(direction: np.ndarray) -> np.ndarray:
            push = functools.partial(call, _push, self.wiring, self.setting, self.point, direction)
            residual, laws = jax.device_get(push(np.zeros(self.point.shape)))
            change = self._solve(_product, residual, self._unknowns[1], accuracy).solution
            return np.asarray(push(change)[1]) if change.any() else laws

        return np.stack(list(map(column, np.eye(len(self.setting)))), axis=-1)


def _normalised(weights: np.ndarray) -> np.ndarray:
    total = weights.sum(axis=1, keepdims=True)
    return weights / np.where(total > 0, total, 1)


def _flatten(world: World, policy: Any, best: Any, laws: Any) -> tuple[Array, ...]:
    flat = Flat(world)
    laws = [law.reshape(-1, classes, size) for law, (classes, _, size) in zip(laws, flat.shapes, strict=True)]
    return flat.table(policy), flat.table(best), flat.masks, flat.vector(laws)


def _linearised(world: World, point: Point) -> tuple[Conditions, Any]:
    found, operator = call(_linearise, world, point)
    return jax.device_get(found), operator


def _linearise(world: World, point: Point) -> tuple[Conditions, Any]:
    def residual(change: Array) -> tuple[Array, Conditions]:
        found = conditions(Flat(world), point, change)
        return found.residual, found

    _, operator, found = jax.linearize(residual, jnp.zeros(point.shape), has_aux=True)
    return found, operator


def _product(operator: Any, change: Array) -> Array:
    return operator(change)


def _transposed_product(operator: Any, multipliers: Array) -> Array:
    return jax.linear_transpose(operator, multipliers)(multipliers)[0]


def _pull(
    wiring: Wiring, outcome: Traced, setting: Array, point: Point, weights: Array, multipliers: Array
) -> Any:
    def lagrangian(setting: Array, change: Array) -> Array:
        flat = Flat(wiring(setting))
        found = conditions(flat, point, change)
        shares = found.laws[: len(found.policy), None] / sum(shape[0] for shape in flat.shapes)
        entropy = -(shares * found.policy * safe_log(found.policy)).sum()
        own = weights[0] * outcome(setting, seen_at(flat, found)) + weights[1] * entropy
        return own + jnp.vdot(multipliers, found.residual)

    return jax.value_and_grad(lagrangian, argnums=(0, 1))(setting, jnp.zeros(point.shape))


def _push(wiring: Wiring, setting: Array, point: Point, direction: Array, change: Array) -> tuple[Array, Array]:
    def moved(setting: Array, change: Array) -> tuple[Array, Array]:
        found = conditions(Flat(wiring(setting)), point, change)
        return found.residual, found.laws

    return jax.jvp(moved, (setting, jnp.zeros(point.shape)), (direction, change))[1]
