"""What a link costs at a given flow."""

from typing import NamedTuple

import numpy as np

# A power below 1 has an infinite slope on an empty link, so slopes are taken at this load or more.
_LEAST_LOAD = 1e-12


class Costs(NamedTuple):
    """Each link costs `fixed + delay * (flow / capacity) ** power`."""

    fixed: np.ndarray
    delay: np.ndarray
    capacity: np.ndarray
    power: np.ndarray

    def at(self, flows: np.ndarray) -> np.ndarray:
        return self.fixed + self._congestion(flows)

    def slopes(self, flows: np.ndarray) -> np.ndarray:
        flows = np.maximum(flows, _LEAST_LOAD * self.capacity)
        return self.externalities(flows) / flows

    def externalities(self, flows: np.ndarray) -> np.ndarray:
        """What one more driver costs all the others: x c'(x)."""
        return self.power * self._congestion(flows)

    def beckmann(self, flows: np.ndarray) -> float:
        """The sum of the costs' integrals, which an equilibrium minimises."""
        return float(flows @ (self.fixed + self._congestion(flows) / (self.power + 1)))

    def marginal(self) -> "Costs":
        """The costs c(x) + x c'(x), whose equilibrium is the social optimum."""
        return self._replace(delay=self.delay * (self.power + 1))

    def _congestion(self, flows: np.ndarray) -> np.ndarray:
        return self.delay * (np.maximum(flows, 0) / self.capacity) ** self.power
