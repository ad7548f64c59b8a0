"""Putting charts on a figure, and a moving crowd in a GIF."""

import io
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageDraw

from populax._src.engine.files import write_atomically
from populax._src.report.crowds import painted, share_a_board
from populax._src.report.of_solving import crowds_in
from populax._src.report.panels import Panel, plain
from populax._src.report.pictures import panels_of

_STYLE: Any = {"axes.spines.top": False, "axes.spines.right": False, "axes.titlesize": "medium", "font.size": 9}
_COLUMNS, _WIDTH, _HEIGHT = 3, 4.0, 3.0
_FRAME_PIXELS, _CAPTION_PIXELS, _MOST_FRAMES, _SECONDS_IN_ALL = 360, 20, 120, 6


def plot(result: Any, path: str | os.PathLike[str] | None) -> Figure:
    """A result's charts on one figure: saved to `path`, or else handed to pyplot."""
    if path is None:
        from matplotlib import pyplot

        return figure_of(panels_of(result), pyplot.figure)
    figure = figure_of(panels_of(result))
    figure.savefig(picture := io.BytesIO(), format=Path(path).suffix[1:] or "png", dpi=130)
    write_atomically(path, picture.getvalue())
    return figure


def figure_of(panels: Sequence[Panel], make: Callable[..., Figure] = Figure) -> Figure:
    """The panels in rows."""
    columns = 2 if len(panels) == 4 else min(len(panels), _COLUMNS)
    rows = -(-len(panels) // columns)
    with matplotlib.rc_context(_STYLE):
        figure = make(figsize=(_WIDTH * columns, _HEIGHT * rows), layout="constrained")
        cells: Any = figure.subfigures(rows, columns, squeeze=False)  # Each with margins of its own.
        for cell, panel in zip(cells.flat, panels, strict=False):
            panel.draw(axes := cell.add_subplot())
            axes.set_title(plain(panel.title, 52))
    return figure


def animation_of(result: Any) -> bytes | None:
    """A GIF of a result's populations on their grid, if they move on one."""
    crowds = crowds_in(result)
    if not (crowds and share_a_board(crowds)):
        return None
    pictures = painted(crowds)
    size = np.maximum(1, np.array(pictures.shape[2:0:-1]) * _FRAME_PIXELS // max(pictures.shape[1:3])).tolist()
    frames = []
    for t in np.unique(np.linspace(0, len(pictures) - 1, _MOST_FRAMES).round().astype(int)):
        frames.append(frame := Image.new("RGB", (max(size[0], 60), size[1] + _CAPTION_PIXELS), "whitesmoke"))
        board = Image.fromarray((255 * pictures[t]).astype(np.uint8).reshape(len(pictures[t]), -1, 3)).resize(
            size, Image.Resampling.NEAREST
        )
        frame.paste(board, (0, _CAPTION_PIXELS))
        ImageDraw.Draw(frame).text((4, 4), f"t = {t}", fill="black")
    pause = min(500, 1000 * _SECONDS_IN_ALL // len(frames))
    frames[0].save(gif := io.BytesIO(), "GIF", save_all=True, append_images=frames[1:], duration=pause, loop=0)
    return gif.getvalue()


def animate(result: Any, path: str | os.PathLike[str]) -> None:
    """Write `animation_of(result)`."""
    if (gif := animation_of(result)) is None:
        raise ValueError("An animation needs a distribution over time, on a px.Grid of states. Use `.plot()`.")
    if Path(path).suffix.lower() != ".gif":
        raise ValueError(f"An animation is a GIF, so its name must end in .gif, unlike {path}.")
    write_atomically(path, gif)
