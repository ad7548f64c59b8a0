"""The path of a stationary game: the population is restarted, ever more rarely.

At depth l each agent is put back to a fixed law with probability restart = exp(-rate * l):

    restart * (target - law) + (1 - restart) * (inflow - outflow) = 0

so the law is unique however periodic or slow the chain is. The discount and the temperature rise from 0
with 1 - exp(-2 l). Newton's system is solved for the change of the field by GMRES, with two dense
factorisations inside: it takes about as many products as the model has ways to feel the field.
"""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from populax._src.engine.dense import factorise
from populax._src.engine.flat import Flat, Frozen
from populax._src.engine.flow import PerPopulation
from populax._src.engine.policies import normalise
from populax._src.engine.values import safe_log
from populax._src.engine.world import Policy, World
from populax._src.nash.barrier import Choice, best_choice, normalised
from populax._src.nash.derivatives import linearise
from populax._src.nash.krylov import solve_linear
from populax._src.nash.path import Correction, Path, Point, State


def sharpness(flat: Flat) -> int:
    """The barrier at depth 0, which is the spread of the rewards, in the path's own unit of reward.

    That unit sets how a Newton step trades probability against slack. It should be what one state's choice
    does to rewards through the crowd, and that falls with the state's mass. So it shrinks as states are added.
    """
    return 4 * flat.size


class _Sizes(NamedTuple):
    mass_moved: Array
    relative: Array


class StationaryPath(Path):
    """The equations, and the law that is proposed with each policy.

    Attributes:
        joint: the joint law at depth 0, (A, N). The restart's target moves from its states to `initial`.
        groups: a number for each state, the same for states that mix. Each group keeps its mass exactly.
        rate: above 1, restarts become rarer than the mistakes that the barrier causes, so the law is that of
            the policy with its mistakes. Below 1 the mistakes vanish first, and are dropped from the policy;
            that suits a game with moves that cannot be undone, where they would drain the population.
        caution: divides the longest step and the accuracy of each.
    """

    growth: ClassVar[tuple[float, ...]] = (2, 2, 1.3, 1, 0.7, 0.7, 0.7, 0.7)
    contraction: ClassVar[float] = 2
    alignment: ClassVar[float] = 0.5
    goes_back: ClassVar[bool] = True

    joint: Any
    groups: Any
    rate: Any
    caution: Any

    def limits(self, step: Array) -> tuple[Any, Any, Any]:
        return 0.5 / self.caution, 3 / self.caution, 1.0

    def inner(self, at: Point, first: Point, second: Point) -> Array:
        return jnp.vdot(first.seen, second.seen) + first.depth * second.depth  # type: ignore[arg-type]

    def propose(self, world: World, state: State) -> Policy:
        flat = Flat(world)
        policy = self._choice(flat, state.point).policy
        # Dropped any sooner, they would leave a law that is stationary but not yet the path's limit.
        drops_mistakes = (self.rate < 1) & (jnp.exp(-self.rate * state.point.depth) < 1e-4)
        played = (state.point.z > 0) | ~drops_mistakes | (policy == policy.max(axis=0))
        return flat.split_table(normalise(jnp.where(played, policy, 0))[None])

    def propose_law(self, world: World, state: State) -> PerPopulation:
        return Flat(world).split(state.point.law)

    def begin(self, flat: Flat, policy: Policy) -> tuple[None, Point]:
        law, depth = self.joint.sum(axis=0), jnp.zeros_like(self.scale)
        seen = flat.seen(self.joint, law)
        z, values = best_choice(
            flat.at(0, seen).rewards / self.scale, self._barrier(flat, depth), flat.allowed(0)
        )
        return None, Point(law, values, z, depth, 0 * seen)

    def move(self, flat: Flat, point: Point, change: Point, length: Any, *, predicts: bool) -> Point:
        deepen = length * change.depth
        if predicts:  # Deep down, everything is linear in the barrier and not in its logarithm.
            length = jnp.where(deepen > 0, -jnp.expm1(-deepen) / change.depth, length)
        z = normalised(point.z + length * change.z, self._barrier(flat, point.depth + deepen), flat.allowed(0))
        law = jnp.maximum(point.law + length * change.law, point.law / 10)
        law = flat.vector([part / part.sum(axis=-1, keepdims=True) for part in flat.split(law)])
        return Point(law, point.values + length * change.values, z, point.depth + deepen, point.seen)

    def correct(self, flat: Flat, state: State, point: Point, is_enough: Array) -> Correction:
        response = self._linearise(flat, point)
        across = jnp.append(state.tangent.seen, state.tangent.depth)  # type: ignore[arg-type]
        accuracy = jnp.clip(100 * jnp.exp(-point.depth), 1e-7, 0.1 * jnp.minimum(state.step, 1) / self.caution)

        leeway = (
            jnp.where(state.has_gone_back, 0.3, 1) / self.caution
        )  # For any probability, relative to itself.

        def operator(guess: Array) -> Array:
            return jnp.append(guess[:-1] - response(guess[:-1], guess[-1], 0.0)[0].seen, across @ guess)

        def solve(is_tangent: Array) -> tuple[Point, Array, Array]:
            mend = 1.0 - is_tangent
            found = solve_linear(
                operator, jnp.append(response(0 * across[:-1], 0.0, mend)[0].seen, 1 - mend), 1e-3
            )
            change, sizes = response(found[:-1], found[-1], mend)
            size = jnp.stack([jnp.abs(found[:-1]).sum(), sizes.mass_moved, jnp.abs(found[-1])]).max()
            law = change.law if flat.reads_joint else found[:-1]
            return (
                change._replace(law=law, seen=found[:-1]),
                size,
                (size < accuracy) & (sizes.relative < leeway),
            )

        def next_solve(carry: tuple[Correction, Array]) -> tuple[Correction, Array]:
            found, count = carry
            change, size, is_close = solve(count == 1)
            first, second = (
                Correction(change, size, is_enough | is_close, change),
                found._replace(tangent=change),
            )
            return jax.tree.map(lambda a, b: jnp.where(count == 0, a, b), first, second), count + 1

        # One loop for the correction and, if that is enough, the tangent, so that the solve is compiled once.
        blank = Correction(state.tangent, state.step, jnp.array(False), state.tangent)
        return jax.lax.while_loop(
            lambda carry: carry[1] < 1 + carry[0].is_enough, next_solve, (blank, jnp.int32(0))
        )[0]

    def _barrier(self, flat: Flat, depth: Array) -> Array:
        return sharpness(flat) / flat.actions * jnp.exp(-depth)

    def _choice(self, flat: Flat, point: Point, heat: Any = 0.0) -> Choice:
        return Choice.at(point.z, self._barrier(flat, point.depth), flat.allowed(0), heat)

    def _linearise(self, flat: Flat, point: Point) -> Any:
        """The map from (change of field, deepen, mend) to the changes that agents' responses imply."""
        law, values, fade, restart = (
            point.law,
            point.values,
            jnp.exp(-point.depth),
            jnp.exp(-self.rate * point.depth),
        )
        heat = self._heat(flat)
        discount, choice = (1 - fade**2) * flat.world.discount, self._choice(flat, point, (1 - fade**2) * heat)
        joint = law * choice.policy

        def model(seen: Array) -> tuple[tuple[Array, Array], Frozen]:
            frozen = flat.at(0, seen)
            return (frozen.rewards / self.scale + discount * frozen.expect(values), frozen.push(joint)), frozen

        (q, _), derivative, frozen = linearise(
            model, flat.seen(joint + restart * (self.joint - joint), law), exact=self.exact
        )
        q_residual = choice.residual(q, values)
        q_slope = 2 * fade**2 * (flat.world.discount * frozen.expect(values) - heat * safe_log(choice.policy))
        identity = jnp.eye(flat.size)
        solve_values = factorise(identity - discount * frozen.chain(choice.weights))
        moves = frozen.chain(choice.policy) * (
            1 - identity
        )  # Between different states: slow rates keep their digits.
        leaving = moves.sum(axis=1)
        detour = fade * (self.joint.sum(axis=0) - flat.initial)
        net, pull = law @ moves - leaving * law, flat.initial + detour - law
        law_residual, law_slope = net + restart * (pull - net), -restart * (self.rate * (pull - net) + detour)

        # The balance of each group's fullest state follows from the others', and gives way to the group's mass.
        def by_group(vector: Array) -> Array:
            return jax.ops.segment_sum(vector, self.groups, flat.size)[self.groups]

        states = jnp.arange(flat.size)
        is_top = law == jax.ops.segment_max(law, self.groups, flat.size)[self.groups]
        is_fullest = (
            jax.ops.segment_min(jnp.where(is_top, states, flat.size), self.groups, flat.size)[self.groups]
            == states
        )
        held = jnp.maximum(restart, 1e-14) + is_fullest + (1 - restart) * leaving
        solve_law = factorise(identity * held - (1 - restart) * moves, transposed=True)
        refill = solve_law(is_fullest.astype(law.dtype))

        def response(dseen: Array, deepen: Any, mend: Any) -> tuple[Point, _Sizes]:
            dq, dmoved = derivative(dseen)
            dq += mend * q_residual + deepen * q_slope
            dv = solve_values(choice.value_change(dq, mend, deepen))
            dpolicy, dz = choice.change(dq + discount * frozen.expect(dv) - dv, mend, deepen)
            shifted = frozen.push(law * dpolicy) - law * dpolicy.sum(axis=0) + dmoved
            sources = (1 - restart) * shifted + mend * law_residual + deepen * law_slope
            dlaw = solve_law(sources)
            dlaw += refill * by_group(mend * pull - dlaw) / by_group(refill)
            djoint = (1 - restart) * (dlaw * choice.policy + law * dpolicy) + deepen * self.rate * restart * (
                joint - self.joint
            )
            relative = jnp.where(choice.allowed, jnp.abs(dpolicy) / choice.policy, 0).max()
            sizes = _Sizes((law * jnp.abs(dpolicy).sum(axis=0)).sum(), relative)
            return Point(dlaw, dv, dz, deepen, flat.seen(djoint, dlaw)), sizes

        return response
