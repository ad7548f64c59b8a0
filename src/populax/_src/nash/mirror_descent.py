"""Online mirror descent."""

from typing import ClassVar

from populax._src.engine.policies import each_population, logits_of, softmax
from populax._src.engine.values import Score
from populax._src.engine.world import Policy, World
from populax._src.nash.solver import Solver, positive


def advantages(scored: Score) -> Policy:
    """Q - V under the policy's own values: the direction of mirror descent."""
    return tuple(part.q - part.v[..., None, :] for part in scored.values)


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
        return tuple(
            logits + self.step * slope for logits, slope in zip(state, advantages(scored), strict=True)
        )
