"""Charts of where a population is, and of what it does there."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps, colors, patches
from matplotlib.axes import Axes

from populax._src.model.spaces import Space
from populax._src.report.panels import COLOURS, MOST_NAMES, Axis, Curve, Panel, bars, curves, heat_map, plain

_TIME, _LABEL = Axis("time"), Axis("label", ends=(0, 1))


class Crowd(NamedTuple):
    """One population of a result. A stationary one has one time.

    Attributes:
        laws: (time, class, state).
        policy: (step, class, state, action), if it is known.
        band: the edges of a band round the pooled laws, (2, time, state).
    """

    name: str | None
    states: Space
    actions: Space
    labels: np.ndarray | None
    shares: np.ndarray
    laws: np.ndarray
    policy: np.ndarray | None = None
    band: np.ndarray | None = None

    @property
    def pooled(self) -> np.ndarray:
        """(time, state)"""
        return self.shares @ self.laws

    @property
    def board(self) -> tuple[int, ...] | None:
        """The last two axes of a grid of states."""
        grid = self.states.grid
        return grid.sizes[-2:] if grid is not None and len(grid.sizes) > 1 else None

    @property
    def maps(self) -> np.ndarray:
        """(time, row, column), summed over any other axes of the grid."""
        return self.pooled.reshape(len(self.laws), -1, *self.board or ()).sum(axis=1)

    @property
    def sides(self) -> tuple[Axis, Axis]:
        rows, columns = (getattr(self.states.grid, "names", None) or ("", ""))[-2:]
        return Axis(rows), Axis(columns)

    def titled(self, title: str) -> str:
        return title if self.name is None else f"{self.name}: {title[0].lower()}{title[1:]}"


def crowds_of(result: Any, laws: Any, policy: Any = None) -> list[Crowd]:
    """A result's populations, from tables as results have them."""

    def crowd(name: str | None) -> Crowd:
        fields = (result.states, result.actions, result.labels, result.masses, laws, policy)
        states, actions, labels, masses, law, table = (
            field[name] if isinstance(field, dict) else field for field in fields
        )
        shares = np.ones(1) if labels is None else masses / masses.sum()
        shape = (-1, len(shares), states.size)
        table = None if table is None else table.reshape(*shape, actions.size)
        return Crowd(name, states, actions, labels, shares, law.reshape(shape), table)

    return [crowd(name) for name in (result.states if isinstance(result.states, dict) else [None])]


def names_of(space: Space) -> list[str] | None:
    """Each member's name, if they are few enough to show."""
    return [space.label(index) for index in range(space.size)] if space.size <= MOST_NAMES else None


def crowd_panels(crowds: list[Crowd]) -> Iterator[Panel]:
    """Each population's distribution, its classes and its policy."""
    for crowd in crowds:
        yield from _distribution(crowd, snapshots=3 if len(crowds) == 1 else 2)
        if crowd.labels is not None:
            yield from _by_label(crowd)
        if crowd.policy is not None:
            if len(crowds) == 1 and len(crowd.policy) > 1 and _has_favourites(crowd):
                yield _favourites(crowd, np.tensordot(crowd.shares, crowd.policy[0], 1), " at t = 0")
            yield _policy(crowd, crowd.policy)


def moments(times: int, count: int) -> list[int]:
    """Up to `count` times, evenly spread from the first decision's outcome to the end."""
    return sorted({*np.linspace(min(1, times - 1), times - 1, count).round().astype(int).tolist()})


def _distribution(crowd: Crowd, snapshots: int) -> Iterator[Panel]:
    laws, names, title = crowd.pooled, names_of(crowd.states), crowd.titled("Distribution")
    if crowd.board is not None:
        for t in moments(len(laws), snapshots):
            when = f" at t = {t}" if len(laws) > 1 else ""
            yield heat_map(title + when, crowd.maps[t], *crowd.sides, "share", vmin=0, aspect="equal")
    elif len(laws) == 1 and names is not None:
        yield bars(title, "share", names, {"": laws[0]})
    elif len(laws) == 1:
        yield curves(title, "state", "share", {"": Curve(np.arange(crowd.states.size), laws[0])})
    elif names is not None and len(names) <= len(COLOURS):
        bands = [None] * len(names) if crowd.band is None else np.moveaxis(crowd.band, -1, 0)
        lines = (Curve(np.arange(len(laws)), *each) for each in zip(laws.T, bands, strict=True))
        title += "" if crowd.band is None else ", with the middle 90% of runs"
        yield curves(title, "time", "share", dict(zip(names, lines, strict=True)))
    else:
        yield heat_map(title, laws.T, Axis("state", crowd.states.names), _TIME, "share", vmin=0)


def _by_label(crowd: Crowd) -> Iterator[Panel]:
    names, size = crowd.states.names, crowd.states.size
    if names is None:
        measures = {"mean state": crowd.laws @ np.arange(size)}
    else:  # The states whose share differs most between the classes. Of two, one says all.
        varied = np.argsort(-crowd.laws.std(axis=1).sum(axis=0))[:2] if size > 2 else [size - 1]
        measures = {f"share {names[state]}": crowd.laws[..., state] for state in varied}
    for unit, table in measures.items():
        if len(table) == 1:
            yield curves(crowd.titled("By label"), "label", unit, {"": Curve(crowd.labels, table[0])})
        else:  # Classes are drawn as tall as they are large.
            rows = np.searchsorted(crowd.shares.cumsum()[:-1], (np.arange(500) + 0.5) / 500)
            yield heat_map(crowd.titled("Labels against time"), table.T[rows], _LABEL, _TIME, unit)


def _policy(crowd: Crowd, policy: np.ndarray) -> Panel:
    """Where times or classes are pooled, each counts as much as it has agents. An empty state is left blank."""
    steps, size, actions = len(policy), crowd.states.size, crowd.actions.size
    joint = np.einsum("c,tcs,tcsa->tsa", crowd.shares, crowd.laws[:steps], policy)

    def choices(joint: np.ndarray) -> np.ndarray:
        total = joint.sum(axis=-1, keepdims=True)
        return np.divide(joint, total, out=np.full_like(joint, np.nan), where=total > 0)

    style: dict[str, Any] = {"vmin": 0, "vmax": 1, "cmap": colormaps["Greens"].with_extremes(bad="lightgrey")}
    if steps > 1 and size * actions <= 16:
        rows = [f"{crowd.states.label(s)[:13]}: {crowd.actions.label(a)}" for s, a in np.ndindex(size, actions)]
        table = choices(joint).reshape(steps, -1).T
        return heat_map(
            crowd.titled("Policy"), table, Axis("state: action", rows), _TIME, "probability", **style
        )
    over = "" if steps == 1 else ", over all times"
    if _has_favourites(crowd):
        return _favourites(crowd, joint, over)
    sides = Axis("action", names_of(crowd.actions)), Axis("state", crowd.states.names)
    return heat_map(crowd.titled(f"Policy{over}"), choices(joint.sum(axis=0)).T, *sides, "probability", **style)


def _has_favourites(crowd: Crowd) -> bool:
    return crowd.board is not None and crowd.actions.size <= len(COLOURS)


def _favourites(crowd: Crowd, joint: np.ndarray, over: str) -> Panel:
    joint = joint.reshape(-1, *crowd.board or (), crowd.actions.size).sum(axis=0)
    is_clear = (joint >= joint.max(axis=-1, keepdims=True) * (1 - 1e-9)).sum(axis=-1) == 1
    table = np.where(is_clear, joint.argmax(axis=-1), np.nan)  # Ties are left blank.
    style: dict[str, Any] = {"cmap": colors.ListedColormap(COLOURS), "vmin": 0, "vmax": len(COLOURS) - 1}
    title = crowd.titled(f"Most taken action{over}")
    board = heat_map(title, table, *crowd.sides, "", aspect="equal", interpolation="nearest", **style)
    return _with_key(board, names_of(crowd.actions) or [])


def _with_key(panel: Panel, names: list[str]) -> Panel:
    def draw(axes: Axes) -> None:
        panel.draw(axes)
        keys = [patches.Patch(color=COLOURS[index % len(COLOURS)]) for index in range(len(names))]
        axes.legend(
            keys,
            [*map(plain, names)],
            frameon=False,
            fontsize="small",
            loc="center left",
            bbox_to_anchor=(1, 0.5),
        )

    return panel._replace(draw=draw)


def painted(crowds: list[Crowd]) -> np.ndarray:
    """Populations on one board, as colours: (time, row, column, population, red-green-blue).

    Each has a stripe of every cell. A cell where nobody ever is, such as a wall, is grey.
    """
    maps = np.stack([crowd.maps.clip(min=0) for crowd in crowds], axis=-1)
    strength = np.sqrt(maps / maps.max(axis=(1, 2), keepdims=True))  # So that a thin crowd shows too.
    inks = colors.to_rgba_array([COLOURS[index % len(COLOURS)] for index in range(len(crowds))])[:, :3]
    is_visited = maps.sum(axis=(0, 3))[..., None, None] > 0
    return np.where(is_visited, 1 - strength[..., None] * (1 - inks), 0.8)


def board_panels(crowds: list[Crowd]) -> Iterator[Panel]:
    """Populations that `share_a_board`, at a few times."""
    pictures = painted(crowds)
    times, rows, columns = pictures.shape[:3]
    sides = [
        side._replace(ends=(-0.5, size - 0.5))
        for side, size in zip(crowds[0].sides, (rows, columns), strict=True)
    ]
    for t in sorted({0, *moments(times, 4)}):
        picture = pictures[t].reshape(rows, -1, 3)
        board = heat_map(f"The populations at t = {t}", picture, sides[0], sides[1], "", aspect="equal")
        yield _with_key(board, [str(crowd.name) for crowd in crowds])


def share_a_board(crowds: list[Crowd]) -> bool:
    """Whether the populations move over time on boards of one shape."""
    return all(crowd.board == crowds[0].board is not None and len(crowd.laws) > 1 for crowd in crowds)
