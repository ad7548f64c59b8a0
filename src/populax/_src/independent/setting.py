"""From a caller's game, number of players, channel and tables to checked ones."""

import dataclasses
import functools
from typing import Any

import numpy as np

from populax._src.engine.arguments import read_count
from populax._src.engine.count_space import count_size
from populax._src.engine.memory import require_memory
from populax._src.engine.problem import Problem, about, read_problem
from populax._src.independent.arena import Arena, make_arena
from populax._src.independent.channels import Channel, Lookup, Observer, OthersStates, read_channel
from populax._src.independent.results import IndependentLearning
from populax._src.model.blueprint import PROBABILITY_SLACK
from populax._src.model.game import Game
from populax._src.model.layout import read_layout

_MOST_PLAYERS = 10**8


@dataclasses.dataclass(frozen=True)
class Setting:
    """A game among `agents` players who observe through a channel."""

    problem: Problem
    agents: int
    observe: str
    observer: Observer

    @functools.cached_property
    def arena(self) -> Arena:
        return make_arena(self.problem, self.observer, self.agents)

    @functools.cached_property
    def allowed(self) -> np.ndarray:
        """Shape (Y, A)."""
        layout, mask = self.problem.layout, self.problem.world.populations[0].allowed(0)
        allowed = (
            np.ones((layout.states.size, layout.actions.size), bool) if mask is None else np.asarray(mask).T
        )
        return allowed.repeat(self.observer.signals, axis=0)

    @property
    def states(self) -> int:
        return self.problem.layout.states.size

    @property
    def discount(self) -> float:
        return float(self.problem.design.discount)

    @property
    def is_global(self) -> bool:
        return isinstance(self.observer, OthersStates)

    def about(self) -> dict[str, Any]:
        """The fields of a `PlayersResult`."""
        return about(self.problem) | {"agents": self.agents, "observe": self.observe}

    def require_tables(self, count: float) -> None:
        """Refuse a job that holds this many float64 tables for each player, if they cannot fit."""
        rows, actions = self.allowed.shape
        what = f"Keeping {count:,.0f} tables of {rows:,} observations for each of {self.agents:,} players"
        require_memory(
            8 * count * self.agents * rows * actions, what, "Use fewer trials or phases, or a coarser channel."
        )

    def read_tables(self, given: Any, what: str = "`tables`") -> np.ndarray:
        """Checked tables, (..., Y, A). A table by state alone, (..., S, A), ignores the signal."""
        allowed, states = self.allowed, self.states
        if isinstance(given, str) and given == "uniform":
            return allowed / np.maximum(allowed.sum(axis=1, keepdims=True), 1)
        try:
            tables = np.array(given, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(f'{what} must be an array of probabilities or "uniform": {error}') from error
        if tables.shape[-2:] == (states, allowed.shape[1]):
            tables = tables.repeat(self.observer.signals, axis=-2)
        if tables.shape[-2:] != allowed.shape or not tables.size:
            raise ValueError(
                f"{what} has shape {tables.shape}, but under the channel {self.observe!r} a player's table is "
                f"{allowed.shape}: its axes are (observation, action)."
            )
        is_open = allowed.any(axis=1, keepdims=True)
        self._refuse(what, is_open & ~(tables >= 0), "has a probability that is negative or NaN")
        self._refuse(
            what, is_open & ~allowed & (tables > PROBABILITY_SLACK), "takes an action that the model forbids"
        )
        tables = np.where(allowed, tables, 0)
        totals = np.where(is_open, tables.sum(axis=-1, keepdims=True), 1)
        self._refuse(what, ~(np.abs(totals - 1) <= PROBABILITY_SLACK), "has probabilities that do not sum to 1")
        return tables / totals

    def read_profiles(self, given: Any, what: str = "`tables`") -> np.ndarray:
        """Joint policies, (trials, N, Y, A), from a table for all, for each player, or for each trial too."""
        tables = self.read_tables(given, what)
        if tables.ndim > 4 or tables.shape[-3:-2] not in ((), (self.agents,)):
            raise ValueError(
                f"{what} has shape {tables.shape}, but there are {self.agents} players. "
                "Its axes are (observation, action), with (player,) or (trial, player) before them or not."
            )
        self.require_tables(4 * len(tables) if tables.ndim == 4 else 4)
        return np.broadcast_to(tables, (*(tables.shape[:-3] or [1]), self.agents, *self.allowed.shape))

    def require_soft(self, tables: np.ndarray, what: str = "`tables`") -> None:
        """A player learns nothing about an action that it never takes."""
        self._refuse(
            what,
            self.allowed & (tables == 0),
            "never takes some action, but must be soft: mix in the uniform table",
        )

    def _refuse(self, what: str, is_faulty: np.ndarray, fault: str) -> None:
        if is_faulty.any():
            *owner, row, _ = map(int, np.unravel_index(is_faulty.argmax(), is_faulty.shape))
            state, signal = divmod(row, self.observer.signals)
            place = f"state {self.problem.layout.states.mention(state)}, signal {signal}"
            raise ValueError(f"Row {[*owner, row]} of {what} ({place}) {fault}.")


def read_setting(game: Game, agents: Any, observe: Any) -> Setting:
    """Check and trace a game and a channel. Call it in float64."""
    layout = read_layout(game)
    layout.plain("A game of players with their own tables")
    if layout.horizon is not None:
        raise ValueError(
            f"{layout.name} has a horizon of {layout.horizon}, but players with stationary tables need an "
            "infinite one. Set `horizon=None` and a `discount` below 1."
        )
    agents, channel = read_count("agents", agents, most=_MOST_PLAYERS), read_channel(observe, game)
    observer = channel.observer(layout.states, agents)
    return Setting(read_problem(game, tables=2, sampled=True), agents, str(channel), observer)


def read_players(game: Game, tables: Any, agents: Any, observe: Any) -> tuple[Setting, np.ndarray, Any]:
    """The setting, the joint policies, and an index that drops their trial axis if they came with none."""
    if isinstance(tables, IndependentLearning):
        if observe is None:
            observe = tables.observe if tables.signal_table is None else _Saved(tables.signal_table)
        tables = tables.final
    try:
        axes = np.shape(tables)
    except ValueError:  # Ragged, which `read_tables` reports.
        axes = ()
    if agents is None and len(axes) < 3:
        raise ValueError("Give the number of `agents` who share this table, or a table for each player.")
    setting = read_setting(game, axes[-3] if agents is None else agents, observe)
    return setting, setting.read_profiles(tables), ... if len(axes) == 4 else 0


@dataclasses.dataclass(frozen=True)
class _Saved(Channel):
    """A compressed channel as a result holds it."""

    table: np.ndarray

    def __str__(self) -> str:
        return "compressed"

    def observer(self, states: Any, agents: int) -> Observer:
        if len(self.table) != count_size(agents, states.size):
            raise ValueError("These tables were learned among other numbers of players or of states.")
        return Lookup(int(self.table.max()) + 1, self.table.astype(np.int32), agents)
