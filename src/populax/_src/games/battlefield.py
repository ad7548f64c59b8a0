"""A contest on a map: Blue runs for the targets, and Red defends them."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

import populax as px

_MOVES = {"right": (0, 1), "down": (1, 0), "left": (0, -1), "up": (-1, 0), "stay": (0, 0)}
_SYMBOLS = {".": "free", "#": "obstacle", "T": "target", "B": "Blue's start", "R": "Red's start"}
# Each map's rows, and its horizon.
_MAPS = {
    "4x4": ("T..B/.#../B.R./R...", 20),
    "8x8": ("...#..../.T.#..../##....../...R..../....R.../......##/....#.T./B...#...", 64),
}


class Soldier(px.Game):
    """An agent who is put out of action for good, where the other team has more active agents than its own.

    The chance is `frailty` times the difference of their shares in its cell, where Blue's counts `2 rho` times
    and Red's `2 (1 - rho)` times. Targets hold Blue's agents, and are obstacles to Red's.
    """

    team: str
    map: tuple[str, ...]
    horizon: int
    frailty: float
    rho: float = 0.5
    early_stop: bool = False

    actions = tuple(_MOVES)

    @property
    def states(self) -> px.Grid:
        return px.Grid(2, len(self.map), len(self.map[0]), names=("inactive", "row", "column"))

    @property
    def initial(self) -> Any:
        marked = _cells(self.map, self.team[0].upper())
        active = marked if marked.any() else _cells(self.map, ".BR")
        return np.append(active / active.sum(), np.zeros(len(active)))

    def destinations(self) -> np.ndarray:
        """Where each action leads from each state, (S, A)."""
        board = px.Grid(len(self.map), len(self.map[0]), edge="clip")
        here, is_blue = np.arange(board.size)[:, None], self.team == "blue"
        (row, column), (down, right) = board.coordinates(here), np.transpose([*_MOVES.values()])
        there = board.index(row + down, column + right)
        is_held = _cells(self.map, "#" if is_blue else "#T")[there] | (is_blue & _cells(self.map, "T")[here])
        return np.concatenate([np.where(is_held, here, there), np.broadcast_to(here + board.size, there.shape)])

    def transition(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        targets = _cells(self.map, "T")
        blue, red = (field[team].states[: len(targets)] for team in ("blue", "red"))
        blue_lead = 2 * (self.rho * blue - (1 - self.rho) * red)
        risks = jnp.clip(self.frailty * (-blue_lead if self.team == "blue" else blue_lead), 0, 1)
        falls = jnp.append(risks, jnp.zeros_like(risks))[state]
        later = [jnp.asarray(self.destinations())[state, action], state % len(targets) + len(targets)]
        if not self.early_stop:
            return px.Outcomes(later, [1 - falls, falls])
        goes_on = ((blue * ~targets).sum() > 0) & (red.sum() > 0)
        return px.Outcomes([*later, state], [goes_on * (1 - falls), goes_on * falls, 1.0 - goes_on])


@dataclasses.dataclass(frozen=True)
class Deployments:
    """The authors' four kinds of training start, on the free cells of a map, as distributions."""

    map: tuple[str, ...]

    def __call__(self, generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        kinds = self._scattered, self._paired, self._massed, self._spread
        kind = kinds[generator.choice(4, p=[0.1, 0.2, 0.2, 0.5])]
        free = np.flatnonzero(_cells(self.map, ".BR"))
        teams = np.zeros((2, 2, len(self.map) * len(self.map[0])))
        for team in teams:
            cells, weights, fallen = kind(generator, generator.permutation(free))
            team[:, cells] = weights / weights.sum() * (1 - fallen), weights / weights.sum() * fallen
        if kind == self._massed and generator.random() < 0.05:
            teams[1] = teams[0]
        return teams[0].ravel(), teams[1].ravel()

    def _scattered(self, generator: np.random.Generator, cells: np.ndarray) -> tuple[Any, ...]:
        return cells, generator.random(len(cells)), 0.1

    def _paired(self, generator: np.random.Generator, cells: np.ndarray) -> tuple[Any, ...]:
        cells = cells[: 1 if generator.random() < 0.3 else 2]
        return cells, np.ones(len(cells)), 0.0

    def _massed(self, generator: np.random.Generator, cells: np.ndarray) -> tuple[Any, ...]:
        return cells[:1], np.ones(1), 0.0

    def _spread(self, generator: np.random.Generator, cells: np.ndarray) -> tuple[Any, ...]:
        cells = cells[min(generator.integers(5, 12), len(cells) - 1) :]
        struck = generator.integers(1, len(cells) + 1)
        is_in_line = [np.isin(place, place[:struck]) for place in np.divmod(cells, len(self.map[0]))]
        return cells, np.ones(len(cells)), 0.05 * np.any(is_in_line, axis=0)


def battlefield(
    map: str | Sequence[str] = "4x4",
    horizon: int | None = None,
    alpha_blue: float = 15.0,
    alpha_red: float = 5.0,
    rho: float = 0.5,
    early_stop: bool = False,
) -> px.TeamGame:
    """Blue runs for the targets on a map, and Red defends. The payoff is the percentage of Blue that arrives.

    From Jeloka, Guan and Tsiotras (arXiv 2504.21164), with the rules and the two maps of their code.
    `map` is "4x4", "8x8", or a drawing whose rows end in a new line or "/": "." is free, "#" an obstacle, and
    "T" a target. A team starts evenly on its letter, "B" or "R", or without one on all free cells.
    The horizon is 20 on "4x4", and otherwise the number of cells. With `early_stop`, as in the authors' code,
    nothing moves once either team has no active agent off the targets.
    """
    drawing, steps = _MAPS.get(str(map).strip().lower(), (map, None))
    rows = _read_map(drawing)
    targets = np.flatnonzero(_cells(rows, "T"))
    horizon = (steps or len(rows) * len(rows[0])) if horizon is None else horizon

    def payoff(t: Any, field: px.Field) -> Any:
        return 100.0 * (t == horizon) * field["blue"].states[targets].sum()

    teams = {"blue": alpha_blue, "red": alpha_red}.items()
    blue, red = (Soldier(team, rows, horizon, alpha, rho, early_stop) for team, alpha in teams)
    return px.TeamGame(blue, red, payoff, masses=(rho, 1 - rho), starts=Deployments(rows))


def _cells(rows: tuple[str, ...], symbols: str) -> np.ndarray:
    """Whether each cell, row by row, has one of the symbols."""
    return np.array([symbol in symbols for symbol in "".join(rows)])


def _read_map(drawing: Any) -> tuple[str, ...]:
    if not isinstance(drawing, str | list | tuple) or not all(isinstance(row, str) for row in drawing):
        raise ValueError(
            f"`map` is {', '.join(_MAPS)}, a drawing in text or a list of its rows, not {drawing!r}."
        )
    text = drawing if isinstance(drawing, str) else "\n".join(drawing)
    lines = text.removeprefix("\ufeff").upper().replace("/", "\n").splitlines()
    rows = tuple(filter(None, ("".join(line.split()) for line in lines)))
    for number, row in enumerate(rows, start=1):
        for symbol in (symbol for symbol in row if symbol not in _SYMBOLS):
            known = ", ".join(f"{symbol!r} {meaning}" for symbol, meaning in _SYMBOLS.items())
            raise ValueError(
                f"Row {number} of the map has the unknown symbol {symbol!r}. Known: {known}. "
                f"The maps with names are {' and '.join(_MAPS)}."
            )
        if len(row) != len(rows[0]):
            raise ValueError(
                f"The map is ragged: row {number} has {len(row)} cells, but row 1 has {len(rows[0])}."
            )
    for symbols, what in (("T", 'a target, "T"'), (".BR", 'a free cell, "."')):
        if not _cells(rows, symbols).any():
            raise ValueError(f"The map needs {what}.")
    return rows
