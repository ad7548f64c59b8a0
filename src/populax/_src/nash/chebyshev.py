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

from populax._src.engine.driver import choose
from populax._src.engine.policies import each_population, logits_of, softmax
from populax._src.engine.values import Score
from populax._src.engine.world import Policy, World, keep
from populax._src.nash.mirror_descent import advantages
from populax._src.nash.solver import Solver

PROBES = 4
SAFETY = 1.5
GROWTH, SHRINKAGE = 1.3, 0.4
STABLE_LENGTH = 0.96
MOST_STAGES = 400
# No step moves a logit further than this, so that none overflows however long the run.
LONGEST_MOVE = 1e12


class State(NamedTuple):
    policy: Policy
    logits: Policy
    anchor: Policy
    """The logits at which this step began."""
    previous: Policy
    """While probing, the slope at the anchor. In the stages, the logits before `logits`."""
    direction: Policy
    """The power iteration's vector, whose largest entry is 1."""
    phase: Array
    """-PROBES to -1 while probing; then the number of stages done, up to `stages`, where it lands."""
    stages: Array
    length: Array
    anchor_error: Array


class Chebyshev(Solver):
    """Mirror descent with Runge-Kutta-Chebyshev steps. It has nothing to tune.

    It is fast on crowd-averse games of any size. It does not settle where the dynamics circle the
    equilibrium, as in rock-paper-scissors. An iteration is one evaluation of a policy.
    """

    name: ClassVar[str] = "chebyshev"
    tables: ClassVar[int] = 9
    backtracks: ClassVar[bool] = True

    def init(self, world: World, policy: Policy) -> State:
        logits, zero = logits_of(policy), jnp.zeros((), world.discount.dtype)
        ripple = tuple(
            jnp.sin(jnp.arange(table.size, dtype=table.dtype) ** 1.5).reshape(table.shape) for table in policy
        )
        return State(policy, logits, logits, logits, ripple, jnp.int32(0), jnp.int32(0), zero, zero + jnp.inf)

    def update(self, world: World, state: State, scored: Score) -> State:
        error = scored.exploitability
        slope = each_population(world, keep, advantages(scored))
        has_landed = state.phase == state.stages
        is_rejected = ~jnp.isfinite(error) | (has_landed & (error > 2 * state.anchor_error))
        branch = jnp.where(is_rejected, 0, jnp.where(has_landed, 1, jnp.where(state.phase < 0, 2, 3)))
        state = jax.lax.switch(branch, [_go_back, _land, _probe, _stage], state, slope, error)
        return state._replace(policy=each_population(world, softmax, state.logits))


def _go_back(state: State, slope: Policy, error: Array) -> State:
    """Return to the anchor. Landing there is accepted, which lengthens the step again."""
    length = state.length * SHRINKAGE / GROWTH
    return state._replace(
        logits=state.anchor, phase=state.stages, length=length, anchor_error=jnp.full_like(error, jnp.inf)
    )


def _land(state: State, slope: Policy, error: Array) -> State:
    return state._replace(
        logits=_sum((1, state.logits), (_nudge(error), state.direction)),
        anchor=state.logits,
        previous=slope,
        phase=jnp.int32(-PROBES),
        length=state.length * GROWTH,
        anchor_error=error,
    )


def _probe(state: State, slope: Policy, error: Array) -> State:
    image = _sum((1 / _nudge(error), slope), (-1 / _nudge(error), state.previous))
    size, spread = _largest(image), _spread(state.direction, state.policy)
    stiffness = SAFETY * _spread(image, state.policy) / jnp.where(spread > 0, spread, 1)
    direction = choose(size > 0, _sum((1 / size, image)), state.direction)
    state = state._replace(direction=direction, phase=state.phase + 1)
    probing = state._replace(logits=_sum((1, state.anchor), (_nudge(error), direction)))
    return choose(state.phase < 0, probing, _first_stage(state, stiffness))


def _first_stage(state: State, stiffness: Array) -> State:
    steepest = jnp.maximum(_largest(state.previous), jnp.finfo(stiffness.dtype).tiny * LONGEST_MOVE)
    length = jnp.where(state.length > 0, state.length, 1 / jnp.maximum(stiffness, steepest))
    length = jnp.minimum(
        length, jnp.minimum(STABLE_LENGTH * MOST_STAGES**2 / stiffness, LONGEST_MOVE / steepest)
    )
    stages = jnp.ceil(jnp.sqrt(length * stiffness / STABLE_LENGTH)).astype(jnp.int32).clip(1, MOST_STAGES)
    angle, weight = _coefficients(stages, length.dtype)
    logits = _sum((1, state.anchor), (length * weight / jnp.cosh(angle), state.previous))
    return state._replace(
        logits=logits, previous=state.anchor, phase=jnp.int32(1), stages=stages, length=length
    )


def _stage(state: State, slope: Policy, error: Array) -> State:
    angle, weight = _coefficients(state.stages, error.dtype)
    before, last, now = (jnp.cosh((state.phase + shift) * angle) for shift in (-1, 0, 1))
    # 2 w0 T_j = T_{j+1} + T_{j-1}. Written with a difference, rounding cannot make the logits drift.
    change = _sum((1, state.logits), (-1, state.previous))
    logits = _sum((1, state.logits), (before / now, change), (2 * weight * state.length * last / now, slope))
    return state._replace(logits=logits, previous=state.logits, phase=state.phase + 1)


def _coefficients(stages: Array, dtype: Any) -> tuple[Array, Array]:
    """With w0 = 1 + 2 / s^2: the angle for which T_j(w0) = cosh(j angle), and w1 = T_s(w0) / T_s'(w0)."""
    count = stages.astype(dtype)
    angle = 2 * jnp.arcsinh(1 / count)
    return angle, jnp.sinh(angle) / (count * jnp.tanh(count * angle))


def _nudge(like: Array) -> float:
    return float(jnp.finfo(like.dtype).eps) ** (1 / 3)


def _sum(*terms: tuple[Any, Policy]) -> Policy:
    weights, vectors = zip(*terms, strict=True)
    return jax.tree.map(
        lambda *parts: sum(w * part for w, part in zip(weights, parts, strict=True)), *vectors
    )


def _largest(vector: Policy) -> Array:
    return jnp.stack([jnp.abs(part).max() for part in vector]).max()


def _spread(vector: Policy, policy: Policy) -> Array:
    """The norm in which a change of logits changes the policy: its variance under the policy, summed."""
    centred = (
        part - (table * part).sum(axis=-2, keepdims=True) for part, table in zip(vector, policy, strict=True)
    )
    return jnp.sqrt(sum((table * part**2).sum() for part, table in zip(centred, policy, strict=True)))
