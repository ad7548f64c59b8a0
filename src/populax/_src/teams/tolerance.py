"""How close to the optimum a planner must come."""

import dataclasses


@dataclasses.dataclass
class Tolerance:
    """The caller's tolerance, or one that follows from the size of the values once that is known.

    By default a planner aims at `looseness` times that tolerance, for as long as the digits come cheaply.
    """

    given: float | None
    looseness: float = 1e-3
    size: float = 0.0

    @property
    def tol(self) -> float:
        """What counts as converged."""
        return max(1e-6 * min(1.0, self.size), 1e-13 * self.size) if self.given is None else self.given

    @property
    def aim(self) -> float:
        return max(self.looseness * self.tol, 1e-13 * self.size) if self.given is None else self.given
