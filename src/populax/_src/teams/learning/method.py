"""What a learner of the coordinator's policy is."""

import abc
import functools
from typing import Any, NamedTuple

import equinox as eqx
import numpy as np
from jax import Array

from populax._src.engine.arguments import read_count
from populax._src.engine.memory import require_memory
from populax._src.rl.advantages import RewardUnit
from populax._src.rl.networks import Dense, dense
from populax._src.teams.learning.environment import Batch


def whole(name: str, default: int) -> Any:
    """Declare a setting that is a size."""
    return eqx.field(default=default, converter=functools.partial(read_count, name), static=True)


class Lesson(NamedTuple):
    """A fresh batch, and what is needed to read it."""

    batch: Batch
    unit: RewardUnit
    discount: Array
    ends: bool
    """Whether nothing follows an episode's last step. Otherwise it was cut."""
    left: Array
    """The share of the training that is still to come."""
    key: Array


class Method(eqx.Module):
    """An immutable record of settings, with pure methods. Its state is a pytree of fixed-shape arrays.

    Args:
        width: the units in each of a network's two hidden layers.
    """

    width: int = whole("width", 32)

    def network(self, generator: np.random.Generator, inputs: int, outputs: int, gain: float) -> Dense:
        needed = 64 * self.width * (inputs + self.width + outputs)
        require_memory(needed, f"A network of width {self.width:,}", "Use a smaller `width`.")
        return dense(generator, (inputs, self.width, self.width, outputs), gain)

    @abc.abstractmethod
    def networks(self, generator: np.random.Generator, inputs: int, logits: int) -> Any:
        """The first weights, in NumPy."""

    @abc.abstractmethod
    def init(self, networks: Any, length: int, episodes: int) -> Any:
        """The first state, for batches of that size."""

    @abc.abstractmethod
    def behaviour(self, state: Any, left: Array) -> tuple[Dense, Array]:
        """The actor, and the deviation of the noise on each of its outputs."""

    @abc.abstractmethod
    def update(self, state: Any, lesson: Lesson) -> Any:
        """The state after learning from one more batch."""
