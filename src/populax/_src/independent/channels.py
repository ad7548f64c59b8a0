"""What a player sees: its own state and one of K signals about the others, as `state * K + signal`."""

import abc
import dataclasses
import math
from collections.abc import Callable
from decimal import MAX_EMAX, Context, Decimal
from fractions import Fraction
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.count_space import count_index, count_size, count_vectors
from populax._src.engine.inflow import IN_RANGE
from populax._src.independent.signals import tabulate
from populax._src.model.spaces import Space

# The most rows of a player's table, and the most distributions at which a function is asked.
MOST_ROWS = 10**6


class Observer(eqx.Module):
    """A channel among a given number of players. This one sends no signal."""

    signals: int = eqx.field(static=True)

    def __call__(self, states: Any, counts: Any) -> Any:
        """Each player's observation, from the players' states, (N,), and their counts, (S,)."""
        return states * self.signals + self.signal(states, counts).astype(states.dtype)

    def signal(self, states: Array, counts: Array) -> Array:
        return jnp.zeros((), int)

    def seen(self, counts: np.ndarray) -> np.ndarray:
        """What a player in each state observes among these counts, (..., S), which include it."""
        return np.arange(counts.shape[-1]) * self.signals + self._of_counts(counts)

    def _of_counts(self, counts: np.ndarray) -> Any:
        return np.zeros_like(counts)


class _AtLeast(Observer):
    state: Any
    least: Any

    def signal(self, states: Array, counts: Array) -> Array:
        return counts.at[self.state].get(**IN_RANGE) >= self.least

    def _of_counts(self, counts: np.ndarray) -> Any:
        return counts[..., self.state, None] >= self.least


class Lookup(Observer):
    """A signal for each count vector."""

    table: Any
    agents: int = eqx.field(static=True)

    def signal(self, states: Array, counts: Array) -> Array:
        return self.table.at[count_index(counts, self.agents)].get(**IN_RANGE)

    def _of_counts(self, counts: np.ndarray) -> Any:
        return self.table[count_index(counts, self.agents), None]


class _OthersCounts(Observer):
    agents: int = eqx.field(static=True)

    def signal(self, states: Array, counts: Array) -> Array:
        return self._of_counts(counts).at[states].get(**IN_RANGE)

    def _of_counts(self, counts: Any) -> Any:
        others = counts[..., None, :] - np.eye(counts.shape[-1], dtype=counts.dtype)
        return count_index(others.clip(min=0), self.agents).clip(max=self.signals - 1)


class OthersStates(Observer):
    """The signal's digits are the states of the other players, in their order."""

    def signal(self, states: Any, counts: Any) -> Any:
        agents, size = states.shape[-1], counts.shape[-1]
        own, other = np.indices((agents, agents))
        places = np.where(own == other, 0, size ** np.maximum(agents - 1 - other - (other < own), 0))
        return (states[..., None, :] * places).sum(axis=-1)

    def unordered(self, states: int, agents: int) -> np.ndarray:
        """For each observation, the one in which the others' states are sorted."""
        shape = (states,) * agents
        own, *others = np.unravel_index(np.arange(states**agents), shape)
        return np.ravel_multi_index((own, *np.sort(others, axis=0)), shape)


class Channel(abc.ABC):
    """What each player observes before it acts. Its own state is always part of that."""

    @abc.abstractmethod
    def __str__(self) -> str:
        """The text that `observe=` takes for it."""

    @abc.abstractmethod
    def observer(self, states: Space, agents: int) -> Observer:
        """The channel among that many players."""


@dataclasses.dataclass(frozen=True)
class Local(Channel):
    """A player sees its own state alone: S observations."""

    def __str__(self) -> str:
        return "local"

    def observer(self, states: Space, agents: int) -> Observer:
        return Observer(1)


@dataclasses.dataclass(frozen=True)
class Threshold(Channel):
    """A player also sees whether at least `share` of the players, itself included, are in `state`.

    The signal is 1 if they are. `share` is read as the decimal or fraction that it is written as, and whole
    numbers are compared, so 7 of 20 reach 0.35. Nothing is tabulated, so any number of players will do.
    """

    state: str | int
    share: float | str

    def __post_init__(self) -> None:
        try:
            is_share = 0 <= self._exact <= 1
        except (ValueError, ZeroDivisionError):
            is_share = False
        if not is_share:
            raise ValueError(f"A threshold's `share` is a number from 0 to 1, not {self.share!r}.")

    def __str__(self) -> str:
        return f"{self.state}>={self.share}"

    @property
    def _exact(self) -> Fraction:
        return Fraction(str(self.share)).limit_denominator(10**9)  # The float 5 / 6 stands for 5/6.

    def observer(self, states: Space, agents: int) -> Observer:
        names = [*(states.names or ()), *map(str, range(states.size))]
        wanted = names[-states.size :] if isinstance(self.state, int | np.integer) else names
        if str(self.state) not in wanted:
            known = ", ".join(states.names) if states.names else f"0 to {states.size - 1}"
            raise ValueError(f"The threshold's state {self.state!r} is none of the game's: {known}.")
        state = wanted.index(str(self.state)) % states.size
        return _AtLeast(2, np.int32(state), np.int32(math.ceil(self._exact * agents)))


@dataclasses.dataclass(frozen=True)
class Compressed(Channel):
    """A player also sees `function(distribution)`, where the distribution, (S,), counts the player itself.

    The function may be written in Python, NumPy or JAX, and return a flag, a number, a word or a tuple of
    them. It is asked once at every distribution of N players, and its values in sorted order are the signals.
    Rounding errors are removed after each of its operations, so `mu[0] + mu[1] >= 0.35` holds at 7 of 20.
    """

    function: Callable[[Any], Any]

    def __str__(self) -> str:
        return "compressed"

    def observer(self, states: Space, agents: int) -> Observer:
        _require_few(self, count_size(agents, states.size), "distributions", agents)
        table = tabulate(self.function, count_vectors(agents, states.size), agents)
        return Lookup(int(table.max()) + 1, table, agents)


@dataclasses.dataclass(frozen=True)
class MeanField(Channel):
    """A player also sees the distribution. The signal numbers the count vectors of the other N - 1."""

    def __str__(self) -> str:
        return "mean-field"

    def observer(self, states: Space, agents: int) -> Observer:
        signals = count_size(agents - 1, states.size)
        _require_few(self, states.size * signals, "observations", agents)
        return _OthersCounts(signals, agents)


@dataclasses.dataclass(frozen=True)
class Global(Channel):
    """A player sees who is where. The signal's digits in base S are the others' states, in their order."""

    def __str__(self) -> str:
        return "global"

    def observer(self, states: Space, agents: int) -> Observer:
        _require_few(self, Context(Emax=MAX_EMAX).power(states.size, agents), "observations", agents)
        return OthersStates(states.size ** (agents - 1)) if states.size > 1 else Observer(1)


def read_channel(observe: Any, game: Any) -> Channel:
    """A channel, its text or a function of the distribution. By default, the game's `channel`, or the local."""
    named = {str(channel): channel for channel in (Local(), MeanField(), Global())}
    if observe is None:
        own = getattr(game, "channel", None)
        return Local() if own is None else read_channel(own, None)
    if isinstance(observe, type) and issubclass(observe, Local | MeanField | Global):
        return observe()
    if isinstance(observe, Channel):
        return observe
    if callable(observe):
        return Compressed(observe)
    if isinstance(observe, str):
        state, is_threshold, share = observe.rpartition(">=")
        name = "-".join(observe.lower().replace("_", " ").split())
        if is_threshold:
            return Threshold(state.strip(), share.strip())
        if name in named:
            return named[name]
        if name == "compressed" and isinstance(own := read_channel(None, game), Threshold | Compressed):
            return own
    raise ValueError(
        f'`observe` is "local", "mean-field", "global", a threshold such as "ill>=0.35", a function of the '
        f'distribution or one of px.channels, not {observe!r}. "compressed" needs a game with such a `channel`.'
    )


def _require_few(channel: Channel, size: int | Decimal, what: str, agents: int) -> None:
    if size > MOST_ROWS:
        raise MemoryError(
            f"The {channel} channel among {agents:,} players has {Decimal(size):.3g} {what}, and at most "
            f"{MOST_ROWS:,} can be tabulated. Use fewer players, px.channels.Threshold or the local channel."
        )
