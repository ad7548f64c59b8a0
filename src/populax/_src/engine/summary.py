"""A result in a few lines of text, for a terminal, a notebook or a page."""

import html
from typing import Any

import numpy as np


def printable(text: str) -> str:
    """Text from a model or a file, with any terminal control codes spelled out."""
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


def title_of(result: Any) -> str:
    """What a result is about."""
    result = getattr(result, "solution", result)
    if not hasattr(result, "actions"):
        return getattr(result, "network", getattr(result, "game", type(result).__name__))
    if isinstance(result.states, dict):
        sizes = f"populations {', '.join(result.states)}"
    else:
        sizes = f"{result.states.size:,} states, {result.actions.size:,} actions"
        sizes += "" if result.labels is None else f", {len(result.labels):,} labels"
    return f"{result.game}: {sizes}, " + (
        "no horizon" if result.horizon is None else f"{result.horizon:,} steps"
    )


def figures_of(result: Any) -> dict[str, Any]:
    """The scalars that neither the title nor the status gives."""
    scalars = result.scalars()
    said = {"kind", "game", "network", "horizon", *["converged"] * ("status" in scalars)}
    return {name: value for name, value in scalars.items() if value is not None and name not in said}


def details_of(result: Any) -> dict[str, dict[str, Any]]:
    """A result's parameters and settings."""
    return {name: vars(result)[name] for name in ("parameters", "settings") if name in vars(result)}


def as_text(result: Any, *, in_full: bool = False) -> str:
    """The title and the figures, and with `in_full` the details too."""
    rows = figures_of(result) | (details_of(result) if in_full else {})
    width = max(map(len, rows), default=0)
    return printable(
        "\n".join([title_of(result), *(f"  {name:<{width}}  {brief(rows[name])}" for name in rows)])
    )


def as_html(result: Any) -> str:
    """The title and the figures, as a table."""
    rows = "".join(
        f"<tr><th>{html.escape(name)}</th><td>{html.escape(brief(value))}</td></tr>"
        for name, value in figures_of(result).items()
    )
    return f"<table><caption>{html.escape(title_of(result))}</caption>{rows}</table>"


def brief(value: Any, widest: int = 40) -> str:
    """A value in a few characters. A dict becomes NAME=VALUE pairs, as the command takes them."""
    if isinstance(value, dict):
        return " ".join(f"{name}={brief(part, widest)}" for name, part in value.items())
    if isinstance(value, np.ndarray):
        if value.size > widest:
            return f"[{'x'.join(map(str, value.shape))}_entries]"
        value = value.tolist()
    if isinstance(value, float):
        return f"{value:.10g}" if abs(value) >= 1e-3 else f"{value:.3g}"
    if not isinstance(value, tuple | list):
        return str(value)
    text = ",".join(repr(part) if isinstance(part, str) else brief(part, widest) for part in value[:widest])
    return f"[{text}]" if len(text) <= widest else f"[{len(value)}_entries]"
