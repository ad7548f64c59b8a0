"""The scalars of every point, held as columns."""

import json
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from populax._src.engine.records import encode
from populax._src.engine.result import Record

Row = dict[str, bool | float | str]

FAILURE, INTERRUPTED = "failure", "The sweep was interrupted."
_FIRST = ("value", "exploitability", "converged", "status", "iterations")
# What describes the game, and the clock, which would make two runs of one sweep differ.
_LEFT_OUT = ("kind", "game", "horizon", "masses", "seconds")


def row_of(result: Any) -> Row:
    """The numbers, flags and words of what a call returned. A population's are named "NAME.field"."""
    if isinstance(result, Record):
        result = {name: value for name, value in result.scalars().items() if name not in _LEFT_OUT}
    row: Row = {}
    for name, value in result.items() if isinstance(result, Mapping) else [("value", result)]:
        for population, part in value.items() if isinstance(value, dict) else [(None, value)]:
            part = part.item() if getattr(part, "ndim", None) == 0 else part
            if isinstance(part, float | str | numbers.Real):
                key = str(name) if population is None else f"{population}.{name}"
                row[key.replace("/", "_")] = part if isinstance(part, bool | str) else float(part)
    if not row:
        raise ValueError(
            f"`run` gave {type(result).__name__}, but must give a result, a number or a dict of numbers."
        )
    return row


def failed(error: BaseException) -> Row:
    """The row of a point that raised `error`."""
    return {FAILURE: f"{type(error).__name__}: {error}"}


class Table:
    """Each cell is a number, or NaN if it is empty: for a flag 0 or 1, and for a word its index.

    Attributes:
        has_changed: since `arrays` was last called.
    """

    def __init__(self, size: int, saved: Mapping[str, np.ndarray]) -> None:
        """`saved` is what `arrays` gave, or nothing."""
        self.is_done = saved["is done"] if saved else np.zeros(size, bool)
        self.has_changed = False
        keys, words = json.loads(saved["names"].tobytes()) if saved else ([], [])
        self._columns = {(name, kind): saved[str(number)] for number, (name, kind) in enumerate(keys)}
        self._words: dict[str, int] = {word: number for number, word in enumerate(words)}

    def put(self, index: int, row: Row) -> None:
        self.is_done[index] = self.has_changed = True
        for name, value in row.items():
            key = name, "word" if isinstance(value, str) else "flag" if isinstance(value, bool) else "number"
            if key not in self._columns:
                self._columns[key] = np.full(len(self.is_done), np.nan)
            cell = self._words.setdefault(value, len(self._words)) if isinstance(value, str) else value
            self._columns[key][index] = cell

    def arrays(self) -> dict[str, np.ndarray]:
        """For a checkpoint. A point that failed counts as not done, since the cause may have passed."""
        columns, self.has_changed = dict(self._columns), False
        is_done = self.is_done & np.isnan(columns.pop((FAILURE, "word"), np.nan))
        names = np.frombuffer(encode([[*columns], [*self._words]]).encode(), np.uint8)
        numbered = {str(number): column for number, column in enumerate(columns.values())}
        return {"is done": is_done, "names": names} | numbered

    def variables(self) -> dict[str, np.ndarray]:
        """The columns, in an order that does not depend on which point came first."""
        names = {name for name, _ in self._columns} - {FAILURE}
        ranks = {name: rank for rank, name in enumerate(_FIRST)}
        ordered = sorted(names, key=lambda name: (ranks.get(name.rpartition(".")[2], len(ranks)), name))
        variables = {name: self._variable(name) for name in ordered}
        failures = self._variable(FAILURE)
        failures[~self.is_done] = INTERRUPTED
        if "status" in variables and variables["status"].dtype == object:
            variables["status"][failures != ""] = "failed"
        return variables | {FAILURE: failures}

    def _variable(self, name: str) -> np.ndarray:
        """Flags if all cells are; else numbers, unless a cell is a word."""
        empty = np.full(len(self.is_done), np.nan)
        flags, values, words = (self._columns.get((name, kind), empty) for kind in ("flag", "number", "word"))
        if words is empty and name != FAILURE:
            return flags == 1 if values is empty else np.fmin(flags, values)
        texts = np.array([*self._words, ""], object)[np.nan_to_num(words, nan=-1).astype(int)]
        values = np.fmin(flags, values)
        texts[~np.isnan(values)] = [f"{value:.17g}" for value in values[~np.isnan(values)]]
        return texts
