"""The path of a game with a horizon: a tracing homotopy from the world that a prior policy makes.

With tau = exp(-depth), agents face tau times the rewards and kernels along the prior's flow, plus 1 - tau
times the true ones. Newton's system is block tridiagonal in time, and is solved by a Riccati recursion:
backwards, each step's changes are found as affine functions of its change of law; then forwards.
"""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from populax._src.engine.flat import Flat, Frozen
from populax._src.engine.flow import flow
from populax._src.engine.policies import normalise, respond
from populax._src.engine.scramble import scrambled
from populax._src.engine.values import maximum
from populax._src.engine.world import Policy, World, keep
from populax._src.nash.barrier import Choice, best_choice
from populax._src.nash.derivatives import linearise
from populax._src.nash.path import Correction, Path, Point, State


class Origin(NamedTuple):
    """By time: the prior's field, a reward for following it, and the barrier at depth 0; and its last law."""

    seen: Array
    bonus: Array
    barrier: Array
    final: Array


class FinitePath(Path):
    """A local path has a low barrier and a reward for loyalty, and so ends near its prior if it can.

    Attributes:
        loyalty: the reward at depth 0 for the prior's actions.
        barrier: its size at depth 0. It is made uneven, by `seed`, so that no symmetry forks the path.
    """

    growth: ClassVar[tuple[float, ...]] = (2, 2, 2, 1.4, 1, 1)
    contraction: ClassVar[float] = 0.7
    alignment: ClassVar[float] = 0
    goes_back: ClassVar[bool] = False

    loyalty: Any
    barrier: Any
    seed: Any

    def limits(self, step: Array) -> tuple[Any, Any, Any]:
        return 0.1, 4.0, step / 2

    def inner(self, at: Point, first: Point, second: Point) -> Array:
        return (first.z * second.z / (1 + at.z**2)).sum() + first.depth * second.depth

    def propose(self, world: World, state: State) -> Policy:
        flat = Flat(world)
        return flat.policy_of(jnp.where(flat.masks, jnp.maximum(state.point.z, 0), 0))

    def begin(self, flat: Flat, policy: Policy) -> tuple[Origin, Point]:
        crowd, prior, times = flow(flat.world, policy), flat.table(policy), jnp.arange(flat.world.steps)
        laws = flat.vector(crowd.states)
        barrier = self.barrier * (0.5 + scrambled(self.seed, prior.shape, prior.dtype)) / flat.actions
        origin = Origin(
            flat.seen(laws[:, None] * prior, laws), self.loyalty * prior, barrier, flat.vector(crowd.final)
        )

        def back(ahead: Array, now: Any) -> tuple[Array, Any]:
            t, seen, bonus, barrier = now
            q, allowed = self._q(flat.at(t, seen), ahead) + bonus, flat.allowed(t)
            z, values = best_choice(q, barrier, allowed)
            if flat.world.temperature is not None:
                # There is no formula with heat. So start near the soft response, and pay what makes that exact.
                heat, mistakes = self._heat(flat), jnp.where(z < 0, Choice.at(z, barrier, allowed).policy, 0)
                soft = keep(allowed, normalise(respond(allowed, q, heat) + mistakes + allowed * 1e-30), 1)
                z, values = soft - barrier / soft, maximum(q, allowed, heat)
                bonus -= Choice.at(z, barrier, allowed, heat).residual(q, values)
            return values, (z, values, bonus)

        def forward(law: Array, now: Any) -> tuple[Array, Array]:
            t, seen, z, barrier = now
            return flat.at(t, seen).push(law * Choice.at(z, barrier, flat.allowed(t)).policy), law

        terminal = flat.terminal_rewards(origin.final) / self.scale
        _, (z, values, bonus) = jax.lax.scan(back, terminal, (times, *origin[:3]), reverse=True)
        final, laws = jax.lax.scan(forward, flat.initial, (times, origin.seen, z, barrier))
        return origin._replace(bonus=bonus), Point(
            jnp.vstack([laws, final]), jnp.vstack([values, terminal]), z, jnp.zeros_like(self.scale)
        )

    def correct(self, flat: Flat, state: State, point: Point, is_enough: Array) -> Correction:
        changes, orientation = self._newton(flat, state.origin, point)
        mend, along = (
            jax.tree.map(lambda part, column=column: part[..., column], changes) for column in (0, 1)
        )
        share = self.inner(state.point, state.tangent, mend) / self.inner(state.point, state.tangent, along)
        change = jax.tree.map(lambda first, second: first - share * second, mend, along)
        size = jnp.sqrt(self.inner(state.point, change, change))
        tangent = jax.tree.map(lambda part: orientation * part, along)
        return Correction(change, size, is_enough | (size < 1e-4 * jnp.minimum(state.step, 1)), tangent)

    def _q(self, frozen: Frozen, ahead: Array) -> Array:
        return frozen.rewards / self.scale + frozen.flat.world.discount * frozen.expect(ahead)

    def _newton(self, flat: Flat, origin: Origin, point: Point) -> tuple[Point, Array]:
        """In a last axis, the change that mends the residuals and the one that deepens by 1; and the sign
        of the system's determinant, which flips exactly where the path turns back."""
        tau, size = jnp.exp(-point.depth), flat.size
        true, derivative, _ = linearise(
            lambda law: (flat.terminal_rewards(law) / self.scale, None), point.law[-1], exact=self.exact
        )
        prior = flat.terminal_rewards(origin.final) / self.scale
        sources = jnp.stack([true + tau * (prior - true) - point.values[-1], tau * (true - prior)], axis=-1)
        terminal = jnp.hstack([(1 - tau) * jax.vmap(derivative, out_axes=1)(jnp.eye(size)), sources])

        def back(ahead: Array, now: Any) -> tuple[Array, Any]:
            maps, sign = self._eliminate(flat, tau, ahead, *now)
            return maps[0], (maps, sign)

        def forward(law: Array, maps: Any) -> tuple[Array, Any]:
            values, z, later = (part @ jnp.vstack([law, jnp.eye(2)]) for part in maps)
            return later, (law, values, z)

        now = Point(point.law[:-1], point.values[:-1], point.z, jnp.arange(flat.world.steps))
        steps = (now, point.law[1:], point.values[1:], *origin[:3])
        _, (maps, signs) = jax.lax.scan(back, terminal, steps, reverse=True)
        final, (laws, values, z) = jax.lax.scan(forward, jnp.zeros((size, 2)), maps)
        last = terminal @ jnp.vstack([final, jnp.eye(2)])
        return Point(
            jnp.vstack([laws, final[None]]), jnp.vstack([values, last[None]]), z, jnp.arange(2.0)
        ), signs.prod()

    def _eliminate(
        self,
        flat: Flat,
        tau: Array,
        ahead: Array,
        now: Point,
        next_law: Array,
        next_values: Array,
        *origin: Array,
    ) -> tuple[tuple[Array, Array, Array], Array]:
        """One step's changes of V, z and the next law, as matrices on (change of law, mend, deepen).

        `ahead` is that matrix for the next V. The unknowns left to solve for are the next law's change,
        and the joint law's if the model reads it.
        """
        (law, values, z, t, _), (prior_seen, bonus, barrier), size = now, origin, flat.size
        choice = Choice.at(z, tau * barrier, flat.allowed(t), self._heat(flat))
        joint, actions = law * choice.policy, jnp.eye(flat.actions)[:, :, None] * jnp.ones(size)

        def model(seen: Array) -> tuple[tuple[Array, Array], Frozen]:
            frozen = flat.at(t, seen)
            return (self._q(frozen, next_values), frozen.push(joint)), frozen

        seen = flat.seen(joint, law)
        (q, moved), derivative, frozen = linearise(model, seen, exact=self.exact)
        (prior_q, prior_moved), prior = model(prior_seen)
        q_slope, moved_slope = jax.vmap(derivative, out_axes=-1)((1 - tau) * jnp.eye(len(seen)))
        kernel = (1 - tau) * jax.vmap(frozen.chain)(actions) + tau * jax.vmap(prior.chain)(actions)
        q_gap, moved_gap = tau * (q - prior_q - bonus), tau * (moved - prior_moved)
        q_sources = [choice.residual(q - q_gap, values), q_gap]
        unknowns = size + len(seen) * flat.reads_joint

        def columns(of_next: Array, of_seen: Array, sources: Array) -> Array:
            of_law = [jnp.zeros_like(of_next)] * flat.reads_joint
            return jnp.concatenate([of_next, of_seen, *of_law, sources], axis=-1)

        def respond(dq: Array, mend: Array, deepen: Array) -> tuple[Array, Array, Array]:
            dv = choice.value_change(dq, mend, deepen)
            return dv, *choice.change(dq - dv, mend, deepen)

        future, basis = flat.world.discount * kernel @ ahead, jnp.eye(unknowns + size + 2)
        dq = columns(future[..., :size], q_slope, future[..., size:] + jnp.stack(q_sources, axis=-1))
        dv, dpolicy, dz = jax.vmap(respond, in_axes=-1, out_axes=-1)(dq, basis[-2], basis[-1])
        djoint = (law[:, None] * dpolicy + choice.policy[..., None] * basis[unknowns:-2]).reshape(z.size, -1)
        moved_sources = jnp.stack([moved - moved_gap - next_law, moved_gap], axis=-1)
        dnext = kernel.reshape(z.size, size).T @ djoint + columns(
            jnp.zeros((size, size)), moved_slope, moved_sources
        )
        rows = jnp.vstack([dnext, djoint]) if flat.reads_joint else dnext
        factors, pivots = jax.scipy.linalg.lu_factor(jnp.eye(unknowns) - rows[:, :unknowns])
        solved = jax.scipy.linalg.lu_solve((factors, pivots), rows[:, unknowns:])
        flips = (jnp.diagonal(factors) < 0).sum() + (pivots != jnp.arange(unknowns)).sum()
        dv, dz = (part[..., :unknowns] @ solved + part[..., unknowns:] for part in (dv, dz))
        return (dv, dz, solved[:size]), 1.0 - 2 * (flips % 2)
