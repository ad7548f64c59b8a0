"""Observed counts or shares, from arrays or tables, as arrays with NaN for what is missing."""

import dataclasses
import difflib
import os
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from populax._src.engine.memory import require_memory
from populax._src.model.errors import DataError
from populax._src.model.layout import Layout, Part
from populax._src.model.parameters import require_known
from populax._src.readers.tables import Table, read_table

_COLUMNS = {
    "time": ["t", "step", "day", "week", "period", "time step", "month", "round"],
    "state": ["compartment", "status"],
    "count": ["counts", "share", "value", "number", "n", "agents", "fraction", "proportion"],
    "run": [],
    "population": [],
}
_MISSING = frozenset({"na", "n/a", "#n/a", "nan", "null", "none", "-", "\N{EN DASH}", "."})
_NUMERIC = re.compile(r"[+-]?[\d.,\s']*([eE][+-]?\d+)?|NA")


def read_observed(observed: Any, layout: Layout) -> list[np.ndarray | None]:
    """For each population, (runs, times, 1 or C, S), or None. Without a horizon, time 0 is the first seen."""
    observed = getattr(observed, "counts", observed) if hasattr(observed, "kind") else observed
    if layout.names and isinstance(observed, Mapping) and not _COLUMNS.keys() & observed.keys():
        require_known(map(str, observed), layout.names, "population in `observed`:")
        pairs = zip(layout.names, layout.parts, strict=True)
        found = [_read_one(observed[name], part) if name in observed else None for name, part in pairs]
    elif layout.names and len(layout.names) > 1:
        found = _read_populations(observed, layout)
    else:
        found = [_read_one(observed, layout.parts[0])]
    seen = [~np.isnan(each).all(axis=(0, 2, 3)) for each in found if each is not None]
    if not any(times.any() for times in seen):
        raise DataError("`observed` holds no observation: every entry is missing.")
    first = 0 if layout.horizon else min(times.argmax() for times in seen if times.any())
    return [None if each is None else each[:, first:] for each in found]


def _is_table(observed: Any) -> bool:
    return isinstance(observed, str | os.PathLike | Mapping) or hasattr(observed, "columns")


def _read_one(observed: Any, part: Part) -> np.ndarray:
    if not _is_table(observed):
        return _from_array(observed, part)
    table = _read_table(observed, _state_names(part), part)
    return _from_table(table, np.arange(len(table)), part)


def _read_populations(observed: Any, layout: Layout) -> list[np.ndarray | None]:
    names: Any = layout.names
    states = [state for part in layout.parts for state in _state_names(part)]
    if not _is_table(observed) or "population" not in (table := _read_table(observed, states, layout.parts[0])):
        raise ValueError(
            f"With several populations, `observed` is a dict by name ({', '.join(names)}), or a table with a "
            "column `population`."
        )
    owners = _indices(table, "population", np.arange(len(table)), names)
    rows = [np.flatnonzero(owners == index) for index in range(len(names))]
    return [
        _from_table(table, own, part) if own.size else None
        for own, part in zip(rows, layout.parts, strict=True)
    ]


def _from_array(observed: Any, part: Part) -> np.ndarray:
    try:
        array: Any = np.ma.filled(np.ma.asarray(observed, dtype=float), np.nan)
    except (TypeError, ValueError):
        raise ValueError(
            "`observed` must be an array of numbers, a DataFrame or the path of a table."
        ) from None
    given, size = array.shape, part.states.size
    if (
        part.labels is None
        or array.ndim == 1
        or (array.ndim == 2 and (part.horizon or len(array) != part.classes))
    ):
        array = array[..., None, :] if array.ndim else array
    fits = 2 + bool(part.horizon) <= array.ndim <= 4 and array.shape[-2:] in ((1, size), (part.classes, size))
    array = array.reshape((1,) * (4 - array.ndim) + array.shape)
    if not fits or (part.horizon and array.shape[1] > part.horizon + 1):
        times = f"up to {part.horizon + 1} times" if part.horizon else "times"
        labels = "" if part.labels is None else f"{part.classes} labels, "
        raise DataError(
            f"`observed` has shape {given}, but {part.name} needs ({times}, {labels}{size} states), or several "
            "runs of that. Write NaN for what was not observed."
        )
    for run, t, group, state in np.argwhere((array < 0) | np.isinf(array))[:1]:
        place = f"run {run}, " * (len(array) > 1) + f"t={t}, " + f"block {group}, " * (array.shape[2] > 1)
        raise DataError(
            f"`observed` is {array[run, t, group, state]:g} at {place}state {part.states.mention(state)}, "
            "and must be a finite number, 0 or more."
        )
    return array


def _state_names(part: Part) -> list[str]:
    return list(part.states.names or map(str, range(part.states.size)))


def _read_table(source: Any, states: list[str], part: Part) -> Table:
    """A table with a column for each state, or with the columns `state` and `count`."""
    known = {name: aliases for name, aliases in _COLUMNS.items() if name not in states}
    columns: dict[str, Any] = {state: [] for state in states} | known
    errors = []
    for required in (["time"], ["state", "count"], states[:1], states[-1:]):
        try:
            table = read_table(source, {name: columns[name] for name in required}, columns)
            break
        except DataError as error:
            errors.append(error)
    else:
        raise errors[0]
    # A DataFrame's index is its time, unless a column of text may hold dates.
    is_indexed = hasattr(source, "columns") and all(map(_are_numbers, table.others.values()))
    if is_indexed and "time" not in table and "state" not in table:
        return _read_table(source.rename_axis("time"), states, part)
    if "time" not in table and part.horizon and ("state" in table or len(table) != part.horizon + 1):
        raise errors[0]
    cells = {
        name: ["" if cell.casefold() in _MISSING else cell for cell in table.cells[name]]
        for name in table.cells
    }
    texts = {name: table.cells[name] for name in known if name in table and name != "count"}
    return dataclasses.replace(table, cells=cells | texts)


def _from_table(table: Table, rows: np.ndarray, part: Part) -> np.ndarray:
    names = _state_names(part)
    if is_long := "state" in table and "count" in table and not {"state", "count"} & {*names}:
        states, numbers = _indices(table, "state", rows, names), table.numbers("count", np.nan, least=0)[rows]
    else:
        present = _state_columns(table, names, part)
        numbers = np.stack(
            [table.numbers(names[state], np.nan, least=0)[rows] for state in present], axis=1
        ).ravel()
        rows, states = rows.repeat(len(present)), np.tile(present, len(rows))
    times = table.integers("time", least=0)[rows] if "time" in table else rows * (not is_long)
    for place in np.flatnonzero(times > (part.horizon or np.inf))[:1]:
        raise table.error(
            rows[place], f"the time is {times[place]}, but {part.name} runs from 0 to {part.horizon}."
        )
    runs = np.unique(table.text("run"), return_inverse=True)[1][rows] if "run" in table else 0 * rows
    shape = (runs.max() + 1, times.max() + 1, 1, len(names))
    require_memory(
        40 * np.prod(shape, dtype=float), f"{table.source}, with times up to {times.max():,},", "Count from 0."
    )
    places = np.ravel_multi_index((runs, times, 0, states), shape)
    for place in np.setdiff1d(np.arange(len(places)), np.unique(places, return_index=True)[1])[:1]:
        raise table.error(
            rows[place], f"the state {names[states[place]]!r} is given twice for time {times[place]}."
        )
    array = np.full(shape, np.nan)
    array.ravel()[places] = numbers
    return array


def _state_columns(table: Table, names: list[str], part: Part) -> list[int]:
    """Any other column of numbers would be a state that the game lacks. One of text is a note."""
    present = [state for state, name in enumerate(names) if name in table]
    for heading, cells in table.others.items():
        if not present or _are_numbers(cells):
            raise DataError(f"{table.source}: the column {_unknown(heading, names, 'state')}")
    if not present:
        raise DataError(f"{table.source}: no column is named as a state of {part.name}: {_listed(names)}.")
    return present


def _are_numbers(cells: list[str]) -> bool:
    return any(cells) and all(map(_NUMERIC.fullmatch, cells))


def _indices(table: Table, column: str, rows: np.ndarray, names: list[str]) -> np.ndarray:
    """Where each cell stands among the names, whatever its letter case."""
    exact = {name: index for index, name in enumerate(names)}
    loose, cells = {name.casefold(): index for name, index in exact.items()}, table.text(column)
    found = np.array([exact.get(cells[row], loose.get(cells[row].casefold(), -1)) for row in rows])
    for row in rows[found < 0][:1]:
        raise table.error(row, _unknown(cells[row], names, column))
    return found


def _unknown(given: str, names: list[str], what: str) -> str:
    guess = "".join(f" Did you mean {near!r}?" for near in difflib.get_close_matches(given, names, 1))
    return f"{given!r} is not a {what} of this game.{guess} Known: {_listed(names)}."


def _listed(names: list[str]) -> str:
    return ", ".join(names[:20]) + ", ..." * (len(names) > 20)
