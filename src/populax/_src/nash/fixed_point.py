"""Fixed-point iteration, plain, damped or with Boltzmann responses."""

from typing import Any, ClassVar

from jax import Array

from populax._src.nash.fictitious_play import Responding
from populax._src.nash.solver import positive


class FixedPoint(Responding):
    """Play the best response to the last policy's flow. It converges only where agents interact weakly.

    Args:
        weight: damp it, by mixing the response in with this constant weight, as fictitious play does.
        temperature: respond with softmax(Q* / temperature). The limit is a Boltzmann equilibrium, whose
            exploitability stays above 0.
        ties: how a best response treats equally good actions: "split" evenly, or take the "first".
    """

    name: ClassVar[str] = "fixed-point"

    weight: float | None = positive("weight", None, most=1)

    def weight_at(self, iteration: Array) -> Any:
        return self.weight
