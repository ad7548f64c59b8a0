"""What an equilibrium solver is."""

import abc
import math
import numbers
from typing import Any, ClassVar

import equinox as eqx
import jax
import numpy as np

from populax._src.engine.flow import PerPopulation
from populax._src.engine.scoring import Score
from populax._src.engine.world import Policy, World


class Solver(eqx.Module):
    """An immutable record of settings, with pure methods.

    A solver's state is a pytree of fixed-shape arrays. The driver scores each policy once, and the score
    serves both as that policy's certificate and for the update.
    """

    name: ClassVar[str]
    tables: ClassVar[int]
    """How many arrays of a policy's size a run holds at its peak."""
    backtracks: ClassVar[bool] = False
    """Whether `update` answers a score that is not finite with a shorter step."""

    @abc.abstractmethod
    def init(self, world: World, policy: Policy) -> Any:
        """The state that starts at `policy`."""

    @abc.abstractmethod
    def propose(self, world: World, state: Any) -> Policy:
        """The next policy to try."""

    @abc.abstractmethod
    def update(self, world: World, state: Any, policy: Policy, scored: Score) -> Any:
        """The next state, given the policy that was tried and its score."""

    def propose_law(self, world: World, state: Any) -> PerPopulation | None:
        """For a stationary game, the law to try with the policy. None means its long-run law from `initial`."""
        return None

    def is_exhausted(self, state: Any) -> Any:
        """Whether the method has nothing more to try."""
        return False

    def require_suited(self, world: World) -> None:
        """Raise a `ValueError` if this solver does not apply."""


def positive(name: str, default: float | None, most: float = math.inf, *, kw_only: bool = False) -> Any:
    """Declare a solver's numeric setting. It is traced, so that changing it recompiles nothing."""

    def convert(value: Any) -> Any:
        if isinstance(value, jax.core.Tracer) or (value is None and default is None):
            return value
        is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
        if not (is_number and 0 < value <= most and math.isfinite(value)):
            limit = "" if math.isinf(most) else f" of at most {most:g}"
            raise ValueError(f"`{name}` must be a positive number{limit}, not {value!r}.")
        return np.float64(value)

    return eqx.field(default=default, converter=convert, kw_only=kw_only)
