"""What an equilibrium solver is, and how the driver runs one."""

import abc
import math
import numbers
from typing import Any, ClassVar

import equinox as eqx
import jax
import numpy as np
from jax import Array

from populax._src.engine.driver import Task
from populax._src.engine.values import Score, score
from populax._src.engine.world import Policy, World


class Solver(eqx.Module):
    """An immutable record of settings, with three pure methods.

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


class Search(Task):
    """A solver at work on a world."""

    world: World
    solver: Solver

    def init(self, start: Policy) -> tuple[Any, Policy]:
        policy = self._cast(start)
        return self.solver.init(self.world, policy), policy

    def propose(self, state: Any) -> Policy:
        return self._cast(self.solver).propose(self.world, state)

    def step(self, state: Any, candidate: Policy) -> tuple[Any, Array]:
        scored = score(self.world, candidate)
        return self._cast(self.solver).update(self.world, state, candidate, scored), scored.exploitability

    def _cast(self, tree: Any) -> Any:
        return jax.tree.map(lambda leaf: leaf.astype(self.world.discount.dtype), tree)

    @property
    def backtracks(self) -> bool:
        return self.solver.backtracks


def positive(name: str, default: float | None, most: float = math.inf) -> Any:
    """Declare a solver's numeric setting. It is traced, so that changing it recompiles nothing."""

    def convert(value: Any) -> Any:
        if isinstance(value, jax.core.Tracer) or (value is None and default is None):
            return value
        is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
        if not (is_number and 0 < value <= most and math.isfinite(value)):
            limit = "" if math.isinf(most) else f" of at most {most:g}"
            raise ValueError(f"`{name}` must be a positive number{limit}, not {value!r}.")
        return np.float64(value)

    return eqx.field(default=default, converter=convert)
