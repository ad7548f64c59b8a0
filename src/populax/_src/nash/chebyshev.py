"""Mirror descent that chooses its own steps.

Mirror descent is Euler's method for the logits, theta' = Q - V. Under crowd aversion that equation is
stiff, which caps the step at 2 / rho, where rho is the largest eigenvalue of its Jacobian. A damped
first-order Runge-Kutta-Chebyshev step of s stages is stable up to 0.96 s^2 / rho, with no linear solve.

One step has three phases, and each iteration is one evaluation in one of them:

1. Land. Accept the last step if the exploitability has less than doubled (it does not fall
   monotonically along the exact path, so a strict test stalls), and lengthen the next. Else go back.
2. Probe. Estimate rho by power iteration, warm-started. Differences stand in for derivatives, so a
   model needs none.
3. Stage. Run the three-term recurrence of the Chebyshev polynomials.

Nothing here depends on the unit of reward.
"""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from populax._src.engine.policies import each_population, logits_of, softmax
from populax._src.engine.scoring import Score
from populax._src.engine.scramble import scrambled
from populax._src.engine.trees import choose, when
from populax._src.engine.world import Policy, World
from populax._src.nash.mirror_descent import advantages
from populax._src.nash.solver import Solver, positive

FIRST_PROBES, PROBES = 4, 2
SAFETY = 1.25
GROWTH, SHRINKAGE = 1.6, 0.4
STABLE_LENGTH = 0.96
LONG_STEP, MOST_STAGES = 8, 400
# No step moves a logit further than this, so that none overflows however long the run.
LONGEST_MOVE = 1e12


class State(NamedTuple):
    anchor: Policy
    """The logits at which this step began."""
    offset: Policy
    """From the anchor to the logits to try."""
    velocity: Policy
    """While probing, the slope at the anchor. In the stages, the last change of the offset."""
    direction: Policy
    """The power iteration's vector, whose largest entry is 1. Float32 is enough for it."""
    phase: Array
    """-PROBES to -1 while probing; then the number of stages done, up to `stages`, where it lands."""
    stages: Array
    length: Array
    stiffness: Array
    anchor_error: Array


class Chebyshev(Solver):
    """Mirror descent with Runge-Kutta-Chebyshev steps. It has nothing to tune.

    It is fast on crowd-averse games of any size. It does not settle where the dynamics circle the
    equilibrium, as in rock-paper-scissors. An iteration is one evaluation of a policy.

    Args:
        after_rise: the factor on a long step's length after the exploitability has risen. Below 1 it calms the
            swings of populations that chase one another, at some cost in speed elsewhere.
    """

    name: ClassVar[str] = "chebyshev"
    tables: ClassVar[int] = 10
    backtracks: ClassVar[bool] = True

    after_rise: float = positive("after_rise", GROWTH)

    def init(self, world: World, policy: Policy) -> State:
        still, zero = jax.tree.map(jnp.zeros_like, policy), jnp.zeros((), world.discount.dtype)
        ripple = tuple(scrambled(0, table.shape, jnp.float32) for table in policy)
        return State(
            logits_of(policy), still, still, ripple, jnp.int32(0), jnp.int32(0), zero, zero, zero + jnp.inf
        )

    def propose(self, world: World, state: State) -> Policy:
        return each_population(world, softmax, _sum((1, state.anchor), (1, state.offset)))

    def update(self, world: World, state: State, policy: Policy, scored: Score) -> State:
        def slope(state: State) -> Policy:  # Made where it is used, so that it takes no memory of its own.
            return advantages(world, _sum((1, state.anchor), (1, state.offset)), scored)

        error = scored.exploitability
        is_valid = jnp.isfinite(error) & ((state.phase < state.stages) | (error <= 2 * state.anchor_error))
        lands, probes = is_valid & (state.phase == state.stages), is_valid & (state.phase < 0)
        stages, leaves = is_valid & ~lands & ~probes, probes & (state.phase == -1)
        growth = jnp.where((error > state.anchor_error) & (state.stages >= LONG_STEP), self.after_rise, GROWTH)
        state = when(lands, lambda state: _land(state, slope(state), error, growth), state)
        state = when(probes, lambda state: _probe(state, slope(state), policy), state)
        state = when(leaves, _first_stage, state)
        state = when(stages, lambda state: _stage(state, slope(state)), state)
        return when(~is_valid, _go_back, state)


def _go_back(state: State) -> State:
    """Return to the anchor. Landing there is accepted, which lengthens the step again."""
    return state._replace(
        offset=jax.tree.map(jnp.zeros_like, state.offset),
        phase=state.stages,
        length=state.length * SHRINKAGE / GROWTH,
        anchor_error=state.anchor_error + jnp.inf,
    )


def _land(state: State, slope: Policy, error: Array, growth: Array) -> State:
    return state._replace(
        anchor=_sum((1, state.anchor), (1, state.offset)),
        offset=_nudged(state.direction, error),
        velocity=slope,
        phase=jnp.where(state.length > 0, jnp.int32(-PROBES), jnp.int32(-FIRST_PROBES)),
        length=state.length * growth,
        anchor_error=error,
    )


def _probe(state: State, slope: Policy, policy: Policy) -> State:
    nudge = _nudge(state.length)
    image = _sum((1 / nudge, slope), (-1 / nudge, state.velocity))
    size, spread = _largest(image), _spread(state.direction, policy)
    stiffness = SAFETY * _spread(image, policy) / jnp.where(spread > 0, spread, 1)
    direction = choose(size > 0, tuple((part / size).astype(jnp.float32) for part in image), state.direction)
    return state._replace(
        offset=_nudged(direction, state.length), direction=direction, phase=state.phase + 1, stiffness=stiffness
    )


def _first_stage(state: State) -> State:
    stiffness = state.stiffness
    steepest = jnp.maximum(_largest(state.velocity), jnp.finfo(stiffness.dtype).tiny * LONGEST_MOVE)
    length = jnp.where(state.length > 0, state.length, 1 / jnp.maximum(stiffness, steepest))
    length = jnp.minimum(
        length, jnp.minimum(STABLE_LENGTH * MOST_STAGES**2 / stiffness, LONGEST_MOVE / steepest)
    )
    stages = jnp.ceil(jnp.sqrt(length * stiffness / STABLE_LENGTH)).astype(jnp.int32).clip(1, MOST_STAGES)
    angle, weight = _coefficients(stages, length.dtype)
    velocity = _sum((length * weight / jnp.cosh(angle), state.velocity))
    return state._replace(offset=velocity, velocity=velocity, phase=jnp.int32(1), stages=stages, length=length)


def _stage(state: State, slope: Policy) -> State:
    angle, weight = _coefficients(state.stages, state.length.dtype)
    before, last, now = (jnp.cosh((state.phase + shift) * angle) for shift in (-1, 0, 1))
    velocity = _sum((before / now, state.velocity), (2 * weight * state.length * last / now, slope))
    return state._replace(
        offset=_sum((1, state.offset), (1, velocity)), velocity=velocity, phase=state.phase + 1
    )


def _coefficients(stages: Array, dtype: Any) -> tuple[Array, Array]:
    """With w0 = 1 + 2 / s^2: the angle for which T_j(w0) = cosh(j angle), and w1 = T_s(w0) / T_s'(w0)."""
    count = stages.astype(dtype)
    angle = 2 * jnp.arcsinh(1 / count)
    return angle, jnp.sinh(angle) / (count * jnp.tanh(count * angle))


def _nudge(like: Array) -> float:
    return float(jnp.finfo(like.dtype).eps) ** (1 / 3)


def _nudged(direction: Policy, like: Array) -> Policy:
    return tuple(_nudge(like) * part.astype(like.dtype) for part in direction)


def _sum(*terms: tuple[Any, Policy]) -> Policy:
    weights, vectors = zip(*terms, strict=True)
    return jax.tree.map(lambda *parts: sum(w * part for w, part in zip(weights, parts, strict=True)), *vectors)


def _largest(vector: Policy) -> Array:
    return jnp.stack([jnp.maximum(part.max(axis=-2), -part.min(axis=-2)).max() for part in vector]).max()


def _spread(vector: Policy, policy: Policy) -> Array:
    """The norm in which a change of logits changes the policy: its variance under the policy, summed."""
    centred = (
        part - (table * part).sum(axis=-2, keepdims=True) for part, table in zip(vector, policy, strict=True)
    )
    return jnp.sqrt(
        sum((table * part**2).sum(axis=-2).sum() for part, table in zip(centred, policy, strict=True))
    )
