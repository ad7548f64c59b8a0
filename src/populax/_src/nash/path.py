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

_DEEPEST, _MOST_REJECTIONS = 40, 4
_CORNER, _AFTER_CORNER, _MOST_TURNS = 1e-4, 1e-2, 2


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
    turns: Array
    """The corners taken since the last corrected step."""
    earlier: tuple[Point, Point, Array] | None
    """The point before this one, its tangent, and the step that left it."""
    rejections: Array
    has_gone_back: Array


class _Trial(NamedTuple):
    point: Point
    tangent: Point
    size: Array
    is_done: Array
    has_failed: Array
    corrections: Array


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
    goes_back: ClassVar[bool]
    """Whether points are accepted so roughly that one from which no step works must be given up."""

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
    def correct(self, flat: Flat, state: State, point: Point, is_enough: Array) -> Correction:
        """Solve the Newton system at `point`, across the state's tangent. `is_enough` accepts any size."""

    @abc.abstractmethod
    def inner(self, at: Point, first: Point, second: Point) -> Array:
        """The inner product that measures length."""

    def move(self, flat: Flat, point: Point, change: Point, length: Any, *, predicts: bool) -> Point:
        return jax.tree.map(lambda old, new: old + length * new, point, change)

    def _heat(self, flat: Flat) -> Any:
        return 0.0 if flat.world.temperature is None else flat.world.temperature / self.scale

    def init(self, world: World, policy: Policy) -> State:
        origin, point = self.begin(Flat(world), policy)
        zero, none = jnp.zeros_like(point.depth), jnp.int32(0)
        tangent = jax.tree.map(jnp.zeros_like, point)._replace(depth=zero + 1)
        earlier = (point, tangent, zero) if self.goes_back else None
        return State(origin, point, tangent, zero, zero, none, none, earlier, none, none > 0)

    def update(self, world: World, state: State, policy: Policy, scored: Score) -> State:
        first, longest, _ = self.limits(state.step)
        # A kink in the model is a corner of the path, which no step is short enough to round. So step just
        # past it, uncorrected, and take the tangent there. The first tangent is found in the same way.
        is_first, only_turns = state.step == 0, state.step < _CORNER
        trial = self._try_step(Flat(world), state, only_turns)
        length = jnp.sqrt(self.inner(trial.point, trial.tangent, trial.tangent))
        tangent = jax.tree.map(lambda part: part / length, trial.tangent)
        cosine = self.inner(state.point, tangent, state.tangent)
        is_accepted = trial.is_done & (cosine > jnp.where(only_turns, -jnp.inf, self.alignment))
        point, tangent = choose(is_accepted, (trial.point, tangent), (state.point, state.tangent))
        grown = jnp.minimum(longest, state.step * jnp.array(self.growth)[trial.corrections - 1])
        after_turning = jnp.where(is_accepted, jnp.where(is_first, first, _AFTER_CORNER), jnp.nan)
        is_record, has_stepped = point.depth > state.record + 0.01, is_accepted & ~only_turns
        following = state._replace(
            point=point,
            tangent=tangent,
            step=jnp.where(only_turns, after_turning, jnp.where(is_accepted, grown, state.step / 2)),
            record=jnp.where(is_record, point.depth, state.record),
            idle=jnp.where(is_record, 0, state.idle + 1),
            turns=jnp.where(has_stepped, 0, state.turns + only_turns),
            rejections=jnp.where(is_accepted, 0, state.rejections + 1),
        )
        if state.earlier is None:
            return following
        point, tangent, step = earlier = choose(
            has_stepped, (state.point, state.tangent, state.step), state.earlier
        )
        following = following._replace(earlier=earlier)
        back = following._replace(point=point, tangent=tangent, step=step / 2, has_gone_back=jnp.array(True))
        return choose((following.rejections == _MOST_REJECTIONS) & (step > 0), back, following)

    def _try_step(self, flat: Flat, state: State, only_turns: Array) -> _Trial:
        """Predict along the tangent, then correct until that is enough or has failed."""

        def correct(now: _Trial) -> _Trial:
            found = self.correct(flat, state, now.point, only_turns)
            point = choose(only_turns, now.point, self.move(flat, now.point, found.change, 1.0, predicts=False))
            bound = jnp.minimum(self.limits(state.step)[2], self.contraction * now.size)
            has_failed = ~(found.size < bound) | (now.corrections + 1 == len(self.growth))
            return _Trial(point, found.tangent, found.size, found.is_enough, has_failed, now.corrections + 1)

        reach, no = jnp.where(only_turns, 2 * state.step, state.step), jnp.array(False)
        predicted = self.move(flat, state.point, state.tangent, reach, predicts=True)
        first = _Trial(predicted, state.tangent, reach + jnp.inf, no, no, jnp.int32(0))
        return jax.lax.while_loop(lambda now: ~now.is_done & ~now.has_failed, correct, first)

    def is_exhausted(self, state: State) -> Array:
        is_stuck = jnp.isnan(state.step) | (state.turns > _MOST_TURNS) | (state.idle > self.patience)
        return is_stuck | (state.point.depth < -_CORNER) | (state.point.depth > _DEEPEST)
