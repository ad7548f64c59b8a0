"""MF-OMO: an equilibrium as the zero of a sum of squared residuals."""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from populax._src.engine.flat import Flat
from populax._src.engine.scoring import Score
from populax._src.engine.values import maximum
from populax._src.engine.world import Policy, World
from populax._src.nash.derivatives import has_derivatives
from populax._src.nash.solver import Solver, positive


class Unknowns(NamedTuple):
    joint: Array
    slack: Array
    values: Array


class State(NamedTuple):
    unknowns: Unknowns
    adam: Any


class MFOMO(Solver):
    """Occupation-measure optimisation (Guo, Hu and Zhang, arXiv 2206.09608), with MFGLib's defaults.

    Projected Adam steps on joint laws L, slacks z and values V lower the squared residuals of the flow and
    Bellman equations, plus the sum of z L. It is for plain games with a horizon, and is slow to converge.

    Args:
        step: Adam's learning rate.
        reward_bound: a bound on the size of a reward, from which the paper bounds z and V. By default
            they are not bounded.
    """

    name: ClassVar[str] = "mf-omo"
    tables: ClassVar[int] = 16

    step: float = positive("step", 0.1)
    reward_bound: float | None = positive("reward_bound", None)

    def require_suited(self, world: World) -> None:
        is_plain = [classes for classes, _, _ in Flat(world).shapes] == [1]
        if world.horizon is None or world.temperature is not None or not is_plain or not has_derivatives(world):
            raise ValueError("MF-OMO needs one population, a finite horizon, no temperature and no callbacks.")

    def init(self, world: World, policy: Policy) -> State:
        import optax  # Slow to import, and no other solver needs it.

        flat = Flat(world)
        joint = flat.table(policy) / flat.table(policy).sum(axis=(1, 2), keepdims=True)

        def back(ahead: Array, t: Array) -> tuple[Array, Any]:
            q, _ = _step(flat, t, joint[t], ahead)
            values = maximum(q, flat.allowed(t))
            return values, (jnp.where(flat.allowed(t), values - q, 0), values)

        _, tables = jax.lax.scan(back, _terminal(flat, joint), jnp.arange(world.steps), reverse=True)
        unknowns = Unknowns(joint, *tables)
        return State(unknowns, optax.adam(self.step).init(unknowns))

    def propose(self, world: World, state: State) -> Policy:
        return Flat(world).policy_of(state.unknowns.joint)

    def update(self, world: World, state: State, policy: Policy, scored: Score) -> State:
        import optax
        from optax import projections

        flat, (steps, actions, states) = Flat(world), state.unknowns.joint.shape
        allowed = flat.masks
        change, adam = optax.adam(self.step).update(
            jax.grad(_objective)(state.unknowns, flat, allowed), state.adam
        )
        joint, slack, values = optax.apply_updates(state.unknowns, change)
        joint = jax.vmap(projections.projection_simplex)(jnp.where(allowed, joint, joint.min() - 2))
        slack = jnp.maximum(slack, 0)
        if self.reward_bound is not None:
            slack = projections.projection_l1_ball(
                slack, states * actions * (steps**2 - steps + 2) * self.reward_bound
            )
            values = projections.projection_l2_ball(
                values, states * steps * (steps + 1) * self.reward_bound / 2
            )
        return State(Unknowns(joint, slack, values), adam)


def _step(flat: Flat, t: Any, joint: Array, ahead: Array) -> tuple[Array, Array]:
    """Q and the next law. The derivative of a square root stays finite, as the field is never quite empty."""
    frozen = flat.at(
        t, flat.seen(joint, joint.sum(axis=0)) + jnp.finfo(joint.dtype).tiny ** 0.25, normalise=False
    )
    return frozen.rewards + flat.world.discount * frozen.expect(ahead), frozen.push(joint)


def _terminal(flat: Flat, joint: Array) -> Array:
    final = _step(flat, flat.world.steps - 1, joint[-1], flat.initial)[1]
    return flat.terminal_rewards(final + jnp.finfo(joint.dtype).tiny ** 0.25)


def _objective(unknowns: Unknowns, flat: Flat, allowed: Array) -> Array:
    joint, slack, values = unknowns
    ahead = jnp.vstack([values[1:], _terminal(flat, joint)])
    q, arrivals = jax.vmap(lambda *now: _step(flat, *now))(jnp.arange(len(joint)), joint, ahead)
    imbalance = joint.sum(axis=1) - jnp.vstack([flat.initial, arrivals[:-1]])
    bellman = jnp.where(allowed, q + slack - values[:, None], 0)
    return (imbalance**2).sum() + (bellman**2).sum() + (slack * joint).sum()
