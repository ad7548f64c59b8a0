"""Following a curve of smoothed equilibria to an exact one, by pseudo-arclength Newton steps.

At depth 0 agents face a fixed world, and the solution is unique. As the depth grows the true game takes
over and the barrier falls as exp(-depth). The curve may turn back on the way, so it is followed by its
length: predict along the tangent, correct across it, and adapt the step. One iteration is one such step.
This loop serves with and without a horizon; a `Path` subclass supplies the equations.
"""

import abc
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from populax._src.engine.flat import Flat
from populax._src.engine.scoring import Score
from populax._src.engine.trees import choose
from populax._src.engine.world import Policy, World
from populax._src.nash.solver import Solver

_DEEPEST = 40
_SHORTEST_STEP = 1e-9


class Point(NamedTuple):
    """The unknowns of `barrier`, flat, or a change of them. `seen` is a stationary change's field."""

    law: Array
    values: Array
    z: Array
    depth: Array
    seen: Array | None = None


class Correction(NamedTuple):
    """What one Newton system gives. The tangent, pointing onwards, is needed only if `is_enough`."""

    change: Point
    size: Array
    is_enough: Array
    tangent: Point


class State(NamedTuple):
    origin: Any
    """What the subclass keeps about depth 0."""
    point: Point
    tangent: Point
    step: Array
    """0 until the first tangent is known."""
    record: Array
    idle: Array
    """The iterations since the depth last broke its record."""


class _Correcting(NamedTuple):
    point: Point
    tangent: Point
    size: Array
    is_done: Array
    has_failed: Array
    count: Array


class Path(Solver):
    """The predictor and corrector.

    Attributes:
        scale: the unit of reward in which the equations are written.
        patience: the path is given up, as a closed loop, after this many iterations without a new depth.
        exact: whether to use the model's derivatives, or differences.
    """

    name: ClassVar[str] = "newton"
    tables: ClassVar[int] = 12
    backtracks: ClassVar[bool] = True
    growth: ClassVar[tuple[float, ...]]
    """The factor on the step after 1, 2, ... corrections; more than these is a failure."""
    contraction: ClassVar[float]
    """Each correction must be smaller than this times the last."""
    alignment: ClassVar[float]
    """The least cosine between two tangents in a row."""

    scale: Any
    patience: Any
    exact: bool = eqx.field(static=True)

    @abc.abstractmethod
    def begin(self, flat: Flat, policy: Policy) -> tuple[Any, Point]:
        """The origin, and the solution at depth 0."""

    @abc.abstractmethod
    def limits(self, step: Array) -> tuple[Any, Any, Any]:
        """The first step, the longest, and the largest first correction after a step of this length."""

    @abc.abstractmethod
    def correct(self, flat: Flat, state: State, point: Point, step: Array) -> Correction:
        """Solve the Newton system at `point`, across the state's tangent."""

    @abc.abstractmethod
    def inner(self, at: Point, first: Point, second: Point) -> Array:
        """The inner product that measures length."""

    def move(
        self, flat: Flat, origin: Any, point: Point, change: Point, length: Any, *, predicts: bool
    ) -> Point:
        return jax.tree.map(lambda old, new: old + length * new, point, change)

    def init(self, world: World, policy: Policy) -> State:
        origin, point = self.begin(Flat(world), policy)
        zero = jnp.zeros_like(point.depth)
        return State(
            origin,
            point,
            jax.tree.map(jnp.zeros_like, point)._replace(depth=zero + 1),
            zero,
            zero,
            jnp.int32(0),
        )

    def update(self, world: World, state: State, policy: Policy, scored: Score) -> State:
        flat, is_first = Flat(world), state.step == 0
        first, longest, _ = self.limits(state.step)
        step = jnp.where(is_first, first, state.step)

        def correct(now: _Correcting) -> _Correcting:
            found = self.correct(flat, state, now.point, step)
            point = self.move(flat, state.origin, now.point, found.change, 1.0, predicts=False)
            bound = jnp.minimum(self.limits(step)[2], self.contraction * now.size)
            is_done = found.is_enough & (point.depth >= -1e-9)
            has_failed = ~is_done & ~(found.size < bound) | (now.count + 1 == len(self.growth))
            return _Correcting(point, found.tangent, found.size, is_done, has_failed, now.count + 1)

        predicted = self.move(flat, state.origin, state.point, state.tangent, state.step, predicts=True)
        trial = _Correcting(
            predicted, state.tangent, step + jnp.inf, jnp.array(False), jnp.array(False), jnp.int32(0)
        )
        trial = jax.lax.while_loop(lambda now: ~now.is_done & ~now.has_failed, correct, trial)
        length = jnp.sqrt(self.inner(trial.point, trial.tangent, trial.tangent))
        tangent = jax.tree.map(lambda part: part / length, trial.tangent)
        cosine = self.inner(state.point, tangent, state.tangent)
        is_accepted = trial.is_done & (cosine > jnp.where(is_first, 0, self.alignment))
        point, tangent = choose(is_accepted, (trial.point, tangent), (state.point, state.tangent))
        grown = jnp.minimum(longest, state.step * jnp.array(self.growth)[trial.count - 1])
        step = jnp.where(
            is_accepted, jnp.where(is_first, first, grown), jnp.where(is_first, -1, state.step / 2)
        )
        is_record = point.depth > state.record + 0.01
        return State(
            state.origin,
            point,
            tangent,
            step,
            *choose(is_record, (point.depth, 0 * state.idle), (state.record, state.idle + 1)),
        )

    def is_exhausted(self, state: State) -> Array:
        is_stuck = (state.step != 0) & (state.step < _SHORTEST_STEP)
        return is_stuck | (state.record > _DEEPEST) | (state.idle > self.patience)
