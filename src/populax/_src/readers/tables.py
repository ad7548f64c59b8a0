"""Tables with named columns, as people and spreadsheets save them. Every error gives its file and line."""

import csv
import dataclasses
import functools
import itertools
import math
import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from populax._src.model.errors import DataError

Columns = Mapping[str, Sequence[str]]
"""Each column's name, with the other names that it goes by, best first."""

SPREADSHEET_ERROR = re.compile(r"#(N/A|DIV/0!|NAME\?|NULL!|NUM!|REF!|VALUE!)", re.I)
_SEPARATORS = "\t;, "
_LONGEST_PREAMBLE = 100
_NUMBERS = {
    point: re.compile(rf"[+-]?(\d*|[1-9]\d{{0,2}}([{group} ']\d{{3}})+)([{point}]\d*)?([eE][+-]?\d+)?")
    for point, group in (".,", ",.")
}


@dataclasses.dataclass(frozen=True, eq=False)
class Table:
    """Rows of text. `cells` has the columns asked for, and `others` the rest, under their headings."""

    source: str
    lines: Sequence[int]
    cells: dict[str, list[str]]
    others: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    separator: str | None = ","
    """None for a table that came from memory, whose `lines` are its rows' positions."""

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, column: str) -> bool:
        return column in self.cells

    def error(self, row: int | np.integer, cause: str) -> DataError:
        """An error to raise about the row at this position."""
        return DataError(
            f"{self.source}, {'line' if self.separator else 'row'} {self.lines[int(row)]}: {cause}"
        )

    def text(self, column: str) -> list[str]:
        """A column in which no cell may be empty."""
        cells = self._column(column)
        if "" in cells:
            raise self.error(cells.index(""), f"`{column}` is empty.")
        return cells

    def numbers(self, column: str, default: float | None = None, least: float = -math.inf) -> np.ndarray:
        """A column of finite numbers. With a `default`, which may be NaN, it or its cells may be missing."""
        if default is not None and column not in self.cells and column not in self.others:
            return np.full(len(self), float(default))
        cells = self.text(column) if default is None else self._column(column)
        try:
            values = np.array([_plain(cell) for cell in cells] if self._may_group else cells, dtype=float)
        except ValueError:
            values = np.array([self._number(row, column) if cell else 0.0 for row, cell in enumerate(cells)])
        is_given = np.array(list(map(bool, cells)), dtype=bool)
        for row in np.flatnonzero(is_given & ~(np.isfinite(values) & (values >= least)))[:1]:
            wanted = f"{least:g} or more" if np.isfinite(values[row]) else "a finite number"
            raise self.error(row, f"`{column}` is {cells[row]!r}, and must be {wanted}.")
        return values if default is None else np.where(is_given, values, default)

    def integers(self, column: str, least: float = -math.inf) -> np.ndarray:
        """A column of whole numbers, which may be written as 3.0."""
        values = self.numbers(column, least=least)
        for row in np.flatnonzero((values != np.round(values)) | (np.abs(values) > 2**53))[:1]:
            raise self.error(row, f"`{column}` is {self._column(column)[row]!r}, and must be a whole number.")
        return values.astype(np.int64)

    def _column(self, column: str) -> list[str]:
        return self.cells[column] if column in self.cells else self.others[column]

    def _number(self, row: int, column: str) -> float:
        cell = self._column(column)[row]
        readings = _readings(cell)
        if len(set(readings.values())) <= 1:
            return next(iter(readings.values()), math.nan)
        if len(self._points) == 1:
            return readings[self._points]
        raise self.error(
            row,
            f"`{column}` is {cell!r}, which may mean {readings['.']:g} or {readings[',']:g}. "
            "Save the table with commas between columns, decimal points, and no thousands separators.",
        )

    @functools.cached_property
    def _may_group(self) -> bool:
        """Whether a point might separate thousands, as it does where the comma is the decimal mark."""
        has_commas = any("," in "".join(cells) for cells in self.cells.values())
        return self.separator == ";" or (self.separator is not None and has_commas)

    @functools.cached_property
    def _points(self) -> str:
        """The decimal marks that some cell proves."""
        marked = {cell for cells in (self.cells | self.others).values() for cell in cells if not cell.isdigit()}
        proven = "".join({next(iter(found)) for found in map(_readings, marked) if len(found) == 1})
        return proven if self._may_group else "."


def read_text(path: str | os.PathLike[str]) -> str:
    """A UTF-8 file's text, with plain line ends."""
    try:
        return unicodedata.normalize("NFC", Path(path).expanduser().read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DataError(f'{path}, line {line}: this is not UTF-8 text. Save it as "CSV UTF-8".') from None


def read_table(
    source: Any, required: Columns, optional: Columns | None = None, *, by_position: bool = False
) -> Table:
    """Read a delimited file, a DataFrame or a dict of columns, which must have a row.

    The header is the first line that names all the `required` columns, whatever the letter case, spacing and
    units in brackets. Empty rows and `#` comments are skipped. With `by_position`, a table without such a
    header has its columns in the order asked for.
    """
    wanted = {**required, **(optional or {})}
    if isinstance(source, str | os.PathLike):
        name, text = str(source), read_text(source).split("\n")
        first, separator, header = _find_header(name, text, required, wanted, by_position)
        lines, columns = _read_rows(name, text, first, separator, len(header))
    else:
        name, separator = f"the {type(source).__name__}", None
        header, columns = _from_memory(source)
        if not _match(header, wanted).keys() >= required.keys():
            if not by_position or len(header) < len(required):
                raise DataError(f"{name}: {_lacking(header, required)}")
            header = [*wanted, *header[len(wanted) :]][: len(header)]
        lines = [row for row, cells in enumerate(zip(*columns, strict=True)) if any(cells)]
        columns = [[cells[row] for row in lines] for cells in columns]
    if not lines:
        raise DataError(f"{name} has a header, but no rows.")
    found = _match(header, wanted)
    for column, places in found.items():
        if len(places) > 1:
            raise DataError(f"{name}: {len(places)} columns are named like `{column}`. Keep one.")
    cells = {column: columns[place] for column, (place,) in found.items()}
    others = {each: columns[place] for place, each in enumerate(header) if [place] not in found.values()}
    return Table(name, lines, cells, {each: column for each, column in others.items() if each}, separator)


def _match(header: Sequence[str], wanted: Columns) -> dict[str, list[int]]:
    """The places of the wanted columns. An exact name comes before a loose one, and that before an alias."""
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    for place, heading in enumerate(header):
        (exact.setdefault(heading, []) if heading in wanted else loose.setdefault(_key(heading), [])).append(
            place
        )
    for column, aliases in wanted.items():
        for key in map(_key, (column, *aliases)):
            if column not in exact and key and key in loose:
                exact[column] = loose.pop(key)
    return {column: exact[column] for column in wanted if column in exact}


def _key(heading: str) -> str:
    return re.sub(r"(?<=\w)\s*[(\[].*[)\]]$|[\s_#]|(?<=[^\W\d])[-.:]", "", heading.casefold())


def _lacking(header: Sequence[str], required: Columns) -> str:
    missing = next(column for column in required if column not in _match(header, required))
    names = " or ".join(f"`{name}`" for name in (missing, *required[missing]))
    return f"no column is named {names}. Found: {', '.join(header)[:200]!r}."


def _split(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []
    return [cell.strip() for cell in cells]


def _find_header(
    name: str, text: list[str], required: Columns, wanted: Columns, by_position: bool
) -> tuple[int, str, list[str]]:
    """The number of lines before the first row, the separator, and the headings."""
    filled = ((number, line) for number, line in enumerate(text, 1) if line.strip(_SEPARATORS))
    tries = [
        (number, separator, _split(line, separator))
        for number, line in itertools.islice(filled, _LONGEST_PREAMBLE)
        for separator in _SEPARATORS
    ]
    if not tries:
        raise DataError(f"{name} is empty.")
    for number, separator, header in tries:
        found = _match(header, wanted)
        # A title can hold the names among its words.
        if found.keys() >= required.keys() and (separator != " " or len(found) == len(header)):
            return number, separator, header
    rows = [each for each in tries if len(each[2]) >= len(required) and not _is_comment(each[2])]
    if by_position and rows:
        # A title has spaces too, so the separator is the one that splits the most lines.
        separator = max(_SEPARATORS, key=[each[1] for each in rows].count)
        rows = [each for each in rows if each[1] == separator]
        width = max(len(cells) for _, _, cells in rows)
        return rows[0][0] - 1, separator, [*wanted, *[""] * width][:width]
    number, _, header = max(tries, key=lambda each: (len(_match(each[2], wanted)), each[1] != " "))
    raise DataError(f"{name}, line {number}: {_lacking(header, required)}")


def _is_comment(cells: list[str], width: int | None = None) -> bool:
    """A row of the table's `width` may start with a name such as #1, and any with a spreadsheet's #N/A."""
    if not cells[0].startswith("#") or SPREADSHEET_ERROR.fullmatch(cells[0]):
        return False
    return len(cells) != width or not cells[0][1:2].strip(" #")


def _read_rows(
    name: str, text: list[str], first: int, separator: str, width: int
) -> tuple[list[int], list[list[str]]]:
    """Each row's line, and the columns."""
    body = (line.replace("\t", " ") if separator == " " else line for line in text[first:])
    reader = csv.reader((line + "\n" for line in body), delimiter=separator, skipinitialspace=True)
    lines, rows, line = [], [], first + 1
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            if any(cells) and not (cells[0][:1] == "#" and _is_comment(cells, width)):
                if any(cells[width:]):
                    raise csv.Error(f"this row has {len(cells)} cells, and the table has {width} columns")
                lines.append(line)
                rows.append((*cells, *[""] * (width - len(cells))))  # The collector skips tuples of text.
            line = first + reader.line_num + 1
    except csv.Error as error:
        raise DataError(f"{name}, line {line}: {error}. Check its separators and quotes.") from None
    return lines, [[row[place] for row in rows] for place in range(width)]


def _from_memory(source: Any) -> tuple[list[str], list[list[str]]]:
    if hasattr(source, "columns") and hasattr(source, "notna"):
        named = [name for name in source.index.names if name is not None and name not in source.columns]
        source = source.reset_index(named) if named else source
        source = source.astype(object).where(source.notna(), None)
    elif not isinstance(source, Mapping):
        raise ValueError(f"A table is a path, a DataFrame or a dict of columns, not {type(source).__name__}.")
    columns = [[_as_text(value) for value in column] for _, column in source.items()]
    if len(set(map(len, columns))) > 1:
        raise DataError("The table's columns differ in length.")
    return [_as_text(heading) for heading in source], columns


def _as_text(value: Any) -> str:
    if isinstance(value, float | np.floating):  # One missing value turns a column of integers into floats.
        return "" if math.isnan(value) else repr(float(value)).removesuffix(".0")
    return "" if value is None else str(value).strip()


def _plain(cell: str) -> float:
    """A number that cannot have a thousands separator."""
    if cell[-4:-3] == ".":
        raise ValueError(cell)
    return float(cell)


def _readings(cell: str) -> dict[str, float]:
    """What a cell means with each decimal mark that it can be read with."""
    cell = unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-")
    return {
        point: float(re.sub(rf"[^\deE+{point}-]", "", cell).replace(",", "."))
        for point, pattern in _NUMBERS.items()
        if pattern.fullmatch(cell) and re.match(r"[+-]?[.,]?\d", cell)
    }
