"""The kinds of small chart from which every picture is made."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

# The palette of Okabe and Ito, which the colour-blind can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
MOST_NAMES = 30
_LONGEST_NAME = 28


class Panel(NamedTuple):
    """One chart: its title, and how to draw it."""

    title: str
    draw: Callable[[Axes], Any]


Panels = Iterator[Panel]
Pictures = dict[str, Callable[[Any], Panels]]
"""For each kind of result, what makes its charts."""


class Curve(NamedTuple):
    """A line, with the edges of any band round it, and any dots beside it."""

    x: Any
    y: Any
    band: Any = None
    dots: Any = None


class Axis(NamedTuple):
    """One side of a heat map. Its `ticks` are a name for each cell, or the numbers at its two ends."""

    name: str
    ticks: Sequence[str] | None = None
    ends: tuple[float, float] | None = None


def plain(text: Any, longest: int = _LONGEST_NAME) -> str:
    """A user's text, short, and as Matplotlib will show it and not typeset it."""
    text = "".join(char if char.isprintable() else " " for char in str(text))
    return (text if len(text) <= longest else text[: longest - 1] + "…").replace("$", r"\$")


def curves(
    title: str,
    x: str,
    y: str,
    named: Mapping[str, Curve],
    *,
    log: bool = False,
    level: tuple[str, float] | None = None,
) -> Panel:
    """Lines, with any `level` such as a tolerance."""

    def draw(axes: Axes) -> None:
        lines, names = [], [*named]
        for index, curve in enumerate(named.values()):
            colour = COLOURS[index % len(COLOURS)]
            lines += axes.plot(
                curve.x,
                curve.y,
                color=colour,
                marker="o" if len(curve.x) < 12 and curve.dots is None else "",
                markersize=4,
            )
            if curve.dots is not None:
                axes.plot(curve.x, curve.dots, ".", color=colour)
            if curve.band is not None:
                axes.fill_between(curve.x, *curve.band, color=colour, alpha=0.2, linewidth=0)
        if log and any((np.isfinite(curve.y) & (np.asarray(curve.y) > 0)).any() for curve in named.values()):
            axes.set_yscale("log")
        if level is not None and (level[1] > 0 or not log):
            lines.append(axes.axhline(level[1], color="grey", linestyle=":"))
            names.append(level[0])
        if shown := [(line, plain(name)) for line, name in zip(lines, names, strict=True) if name]:
            axes.legend(*zip(*shown, strict=True), frameon=False, fontsize="small")
        if all(np.asarray(curve.x).dtype.kind == "i" for curve in named.values()):
            axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
        axes.set(xlabel=plain(x), ylabel=plain(y))

    return Panel(title, draw)


def bars(title: str, x: str, names: Sequence[Any], series: Mapping[str, Any], errors: Any = None) -> Panel:
    """A row for each name, with a bar for each series."""

    def draw(axes: Axes) -> None:
        rows, height = np.arange(len(names)), 0.8 / len(series)
        for index, (name, lengths) in enumerate(series.items()):
            places = rows + (index - (len(series) - 1) / 2) * height
            drawn = axes.barh(places, lengths, height, xerr=errors, color=COLOURS[index], label=name, capsize=3)
            if len(names) * len(series) <= 8:
                axes.bar_label(drawn, fmt="%.4g", padding=3, fontsize="small")
        if len(series) > 1:
            axes.legend(frameon=False, fontsize="small")
        axes.set_yticks(
            rows, [plain(name) for name in names], fontsize="small" if len(names) < 16 else "xx-small"
        )
        axes.set(xlabel=x, ylim=(len(names) - 0.4, -0.6))
        axes.margins(x=0.25)

    return Panel(title, draw)


def heat_map(title: str, table: Any, rows: Axis, columns: Axis, unit: str, **style: Any) -> Panel:
    """A table as colours, with its first row at the top. `style` is for `imshow`."""

    style = {"aspect": "auto", "cmap": "Blues"} | style

    def draw(axes: Any) -> None:
        (top, bottom), (left, right) = (
            side.ends or (-0.5, size - 0.5)
            for side, size in zip((rows, columns), np.shape(table), strict=False)
        )
        image = axes.imshow(table, extent=(left, right, bottom, top), **style)
        if unit:
            axes.figure.colorbar(image, label=plain(unit), shrink=0.9).outline.set_visible(False)
        for side, axis in ((rows, axes.yaxis), (columns, axes.xaxis)):
            axis.set_label_text(plain(side.name))
            if side.ticks is not None:
                places = range(0, len(side.ticks), -(-len(side.ticks) // (MOST_NAMES if side is rows else 15)))
                names = [plain(side.ticks[place]) for place in places]
                is_crowded = side is columns and sum(map(len, names)) > 30
                slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
                axis.set_ticks(places, names, fontsize="small" if len(names) < 16 else "xx-small", **slant)
            elif side.ends is None or side.ends[0] < 0:
                axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))

    return Panel(title, draw)


def histogram(title: str, x: str, y: str, values: Any) -> Panel:
    """How the finite `values` are spread."""

    def draw(axes: Any) -> None:
        finite = np.asarray(values)[np.isfinite(values)]
        is_flat = not finite.size or np.ptp(finite) <= 1e-12 * np.abs(finite).max()
        span = (finite.sum() / max(finite.size, 1) + np.array([-0.5, 0.5])) if is_flat else None
        axes.hist(finite, int(np.clip(np.sqrt(finite.size), 5, 40)), range=span, color=COLOURS[0], rwidth=0.92)
        axes.set(xlabel=x, ylabel=y)
        axes.xaxis.set_major_locator(MaxNLocator(5))

    return Panel(title, draw)


def smoothed(y: np.ndarray) -> Curve:
    """The means of a noisy curve over up to 40 stretches, with two standard errors of each."""
    stretches = np.array_split(np.arange(len(y)), max(1, min(40, len(y) // 4)))
    x, mean = (np.array([each[stretch].mean() for stretch in stretches]) for each in (np.arange(len(y)), y))
    error = np.array([2 * y[stretch].std() / np.sqrt(max(len(stretch) - 1, 1)) for stretch in stretches])
    return Curve(x, mean, (mean - error, mean + error))
