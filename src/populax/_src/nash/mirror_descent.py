"""Online mirror descent."""

from typing import ClassVar

import jax
from jax import Array

from populax._src.engine.policies import each_population, logits_of, softmax
from populax._src.engine.scoring import Score
from populax._src.engine.values import Values, maximum
from populax._src.engine.world import Policy, World, keep
from populax._src.nash.solver import Solver, positive


def advantages(world: World, logits: Policy, scored: Score) -> Policy:
    """The direction of mirror descent: Q - V under the policy's own values, less temperature * log(policy)."""

    def slope(allowed: Array | None, logits: Array, part: Values) -> Array:
        gain = part.q - part.v[..., None, :]
        if world.temperature is not None:  # From the logits, since a probability may have underflowed.
            gain -= world.temperature * (logits - maximum(logits, allowed, 1.0)[..., None, :])
        return keep(allowed, gain)

    return each_population(world, slope, logits, scored.values)


class MirrorDescent(Solver):
    """Online mirror descent (Perolat et al., arXiv 2103.00623).

    Each iteration multiplies the policy by exp(step * Q), where Q is the policy's own value against
    its own flow, and normalises. It suits crowd-averse games if the step is small enough; no one step
    suits them all, so prefer the default solver unless you are comparing methods.

    Args:
        step: in units of 1 / reward.
    """

    name: ClassVar[str] = "mirror-descent"
    tables: ClassVar[int] = 6

    step: float = positive("step", 1.0)

    def init(self, world: World, policy: Policy) -> Policy:
        return logits_of(policy)

    def propose(self, world: World, state: Policy) -> Policy:
        return each_population(world, softmax, state)

    def update(self, world: World, state: Policy, policy: Policy, scored: Score) -> Policy:
        # The entropy term is taken implicitly, so that it is stable at any step.
        step = self.step if world.temperature is None else self.step / (1 + self.step * world.temperature)
        return jax.tree.map(
            lambda logits, slope: logits + step * slope, state, advantages(world, state, scored)
        )
