"""The report: one HTML page that needs no other file, and runs no script."""

import base64
import io
import os
import warnings
from importlib import resources
from typing import Any

import jinja2
import matplotlib

from populax._src.engine.files import write_atomically
from populax._src.engine.summary import brief, details_of, figures_of, title_of
from populax._src.model.spaces import Space
from populax._src.report.figures import animation_of, figure_of
from populax._src.report.panels import Panel
from populax._src.report.pictures import panels_of
from populax._src.version import __version__

_MOST_LISTED = 200
# The fields that say how far from right an answer is.
_CERTIFICATE = {
    "status": "how the run ended",
    "converged": "whether the tolerance was reached",
    "exploitability": "what one agent gains by its best response",
    "regularised_exploitability": "the same, when entropy is paid too",
    "gaps": "each population's gain",
    "stationarity": "the distance from the distribution to its own long-run law",
    "relative_gap": "the share of their cost that drivers could save",
    "optimal_gap": "the same for the optimum, under marginal costs",
    "certificate": "the largest exploitability in any model not ruled out",
    "confidence": "the chance that the certificate holds",
    "bound": "no policy of this kind does better",
    "gap": "what can still be gained",
    "gap_is": "how the gap was found",
    "grid_error": "the change of the values when the grid is refined",
    "error": "the standard error, or that of a grid",
    "standard_errors": "of each estimate",
    "tol": "the tolerance",
}


def report(result: Any, path: str | os.PathLike[str]) -> None:
    """Write a result's page."""
    figures, about = figures_of(result), getattr(result, "solution", result)
    pictures = [(panel.title, _address("svg+xml", _svg(panel))) for panel in panels_of(result)]
    if gif := animation_of(result):
        pictures.append(("The distribution over time", _address("gif", gif)))
    source = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    page = jinja2.Template(source, autoescape=True, trim_blocks=True).render(
        title=title_of(result),
        kind=type(result).__name__,
        is_short=getattr(result, "converged", True) is False,
        answer={name: brief(value) for name, value in figures.items() if name not in _CERTIFICATE},
        certificate=[
            (name, brief(figures[name]), text) for name, text in _CERTIFICATE.items() if name in figures
        ],
        details={
            group: {name: brief(value, 400) for name, value in values.items()}
            for group, values in (details_of(about) | details_of(result)).items()
        },
        spaces=dict(_spaces(about)),
        pictures=pictures,
        version=__version__,
    )
    write_atomically(path, page.encode())


def _spaces(result: Any) -> Any:
    for field in ("states", "actions"):
        spaces = getattr(result, field, {})
        for name, space in spaces.items() if isinstance(spaces, dict) else [(None, spaces)]:
            yield field if name is None else f"{name}: {field}", _members(space)


def _members(space: Space) -> list[str]:
    if space.names is not None:
        more = space.size - _MOST_LISTED
        return [*space.names[:_MOST_LISTED], *[f"and {more:,} more"] * (more > 0)]
    if space.grid is None:
        return [f"0 to {space.size - 1:,}"]
    axes = zip(space.grid.names or ["axis"] * len(space.grid.sizes), space.grid.sizes, strict=True)
    return [f"{name} 0 to {size - 1:,}" for name, size in axes]


def _svg(panel: Panel) -> bytes:
    """With its text as text, for the browser's fonts, which have more letters than Matplotlib's."""
    with warnings.catch_warnings(), matplotlib.rc_context({"svg.fonttype": "none"}):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure_of([panel]).savefig(picture := io.BytesIO(), format="svg", dpi=130)
    return picture.getvalue()


def _address(kind: str, picture: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"
