"""One agent's optimality conditions under a log barrier, which every path shares.

    Q(s, a) - heat * log pi(a|s) + slack(s, a) = V(s),    sum over a of pi(a|s) = 1,    pi * slack = barrier

The product is kept exactly by taking z = pi - slack as the unknown. As the barrier falls to 0, z > 0 is
the probability of an action that is played, and -z > 0 the loss from one that is not. Tables are (A, N).
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from populax._src.engine.values import maximum, safe_log


class Choice(NamedTuple):
    """The policy and the slack at some z, and their linearisation.

    A change has a share `mend` of the step that removes the residuals, and makes the barrier fall by the
    factor exp(-deepen).
    """

    allowed: Array
    policy: Array
    slack: Array
    heat: Any

    @classmethod
    def at(cls, z: Array, barrier: Array, allowed: Array, heat: Any = 0.0) -> "Choice":
        larger = (jnp.sqrt(z**2 + 4 * barrier) + jnp.abs(z)) / 2
        smaller = barrier / larger  # From the product, since the difference would cancel.
        policy, slack = jnp.where(z > 0, larger, smaller), jnp.where(z > 0, smaller, larger)
        return cls(allowed, jnp.where(allowed, policy, 0), slack, heat)

    @property
    def gain(self) -> Array:
        """How fast each action's probability grows with its advantage."""
        return self.policy / (self.slack + self.heat)

    @property
    def weights(self) -> Array:
        """How each action's Q counts in a change of V."""
        return self.gain * self._per_gain

    @property
    def _per_gain(self) -> Array:
        total = self.gain.sum(axis=0)
        return jnp.where(total > 0, 1 / total, 0)

    @property
    def _excess(self) -> Array:
        return self.policy.sum(axis=0) - self.allowed.any(axis=0)

    def residual(self, q: Array, values: Array) -> Array:
        return jnp.where(self.allowed, q - self.heat * safe_log(self.policy) + self.slack - values, 0)

    def value_change(self, dq: Array, mend: Any, deepen: Any) -> Array:
        """The change of V for a change of Q, to which the caller has added `mend` times the residual."""
        lost = deepen * (self.gain * self.slack).sum(axis=0)
        return (self.weights * dq).sum(axis=0) + (mend * self._excess - lost) * self._per_gain

    def change(self, advantage: Array, mend: Any, deepen: Any) -> tuple[Array, Array]:
        """The changes of the policy and of z, for a change of Q - V."""
        policy = self.gain * (advantage - deepen * self.slack)
        policy -= self.weights * (policy.sum(axis=0) + mend * self._excess)  # Cancels rounding.
        slack = self.heat * (advantage - deepen * self.slack) / (self.slack + self.heat) - advantage
        return policy, jnp.where(self.allowed, policy - slack, 0)


def best_choice(q: Array, barrier: Array, allowed: Array) -> tuple[Array, Array]:
    """The z and V that meet the conditions for a given Q, without heat."""
    top, is_open = maximum(q, allowed), allowed.any(axis=0)
    behind = jnp.where(allowed, top - q, 1)

    def shortfall(margin: Array) -> Array:
        return jnp.where(is_open, jnp.where(allowed, barrier / (margin + behind), 0).sum(axis=0) - 1, 0)

    margin = _root(shortfall, jnp.where(behind == 0, barrier, 0).max(axis=0))
    return barrier / (margin + behind) - (margin + behind), top + margin


def normalised(z: Array, barrier: Array, allowed: Array) -> Array:
    """z, shifted in each state so that its policy sums to 1."""

    def excess(shift: Array) -> Array:
        return Choice.at(z + shift, barrier, allowed)._excess

    return z + _root(excess, jnp.maximum(0, -maximum(z, allowed)))


def _root(function: Any, guess: Array) -> Array:
    """Newton's method, entry by entry, for a function that is convex and monotone."""

    def step(carry: Any) -> Any:
        value, slope = jax.jvp(function, (carry[0],), (jnp.ones_like(guess),))
        return carry[0] - jnp.where(slope == 0, 0, value / slope), jnp.abs(value).max(), carry[2] + 1

    # Convergence is quadratic, so the step after an error of 1e-7 leaves only rounding.
    return jax.lax.while_loop(lambda carry: (carry[1] > 1e-7) & (carry[2] < 60), step, (guess, jnp.inf, 0))[0]
