"""Values as they are typed on a command line."""

import ast
import json
import math
import re
from typing import Any


def read_assignments(assignments: list[str] | None) -> dict[str, Any]:
    """NAME=VALUE pairs."""
    values = {}
    for assignment in assignments or []:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not (name and equals):
            raise ValueError(f"Expected NAME=VALUE, such as size=100, not {assignment!r}.")
        values[name.replace("-", "_")] = read_value(text)
    return values


def read_value(text: str) -> Any:
    """Python or JSON, and otherwise text."""
    if text.startswith("..."):  # A map drawn in text, and not Python's Ellipsis.
        return text
    for parse in (ast.literal_eval, json.loads):
        try:
            return None if text.lower() == "none" else parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError):
            continue
    return text


def read_agents(text: str) -> Any:
    """A number, "inf", or the populations' numbers: in order, or as NAME=NUMBER."""
    if "=" in text:
        pairs = (pair.partition("=") for pair in text.split(","))
        return {name.strip(): read_value(size) for name, _, size in pairs}
    return math.inf if text.strip().lower() in ("inf", "infinity", "none") else read_value(text)


def read_axes(assignments: list[str] | None) -> dict[str, Any]:
    """NAME=VALUES pairs, each a list or a range FIRST:LAST:COUNT."""
    axes = {}
    for assignment in assignments or []:
        ((name, values),) = read_assignments([assignment]).items()
        if name in axes:
            raise ValueError(f"`{name}` is given twice. Give all its values in one list.")
        if isinstance(values, str) and re.fullmatch(r"[-+.\d][-+.\deE ]*(:[-+.\deE ]*)+", values):
            values = _read_range(values)
        elif isinstance(values, str):
            values = [read_value(word.strip()) for word in values.split(",") if word.strip()]
        axes[name] = values if isinstance(values, list | tuple) else [values]
    return axes


def _read_range(text: str) -> list[Any]:
    """Evenly spaced numbers, as one would type them: 0.3 and not 0.30000000000000004."""
    import numpy as np

    from populax._src.model.model_class import MOST_MODELS

    try:
        first, last, count = text.split(":")
        if not 2 <= int(count) <= MOST_MODELS:
            raise ValueError
        values = [float(f"{value:.14g}") for value in np.linspace(float(first), float(last), int(count))]
    except ValueError:
        raise ValueError(
            f"A range is FIRST:LAST:COUNT with 2 to {MOST_MODELS:,} values, such as 0:1:11, not {text!r}."
        ) from None
    is_whole = "." not in text and all(value.is_integer() for value in values)
    return [*map(int, values)] if is_whole else values
