"""Edge lists: two nodes on each line, and perhaps a weight."""

import dataclasses
import functools
import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from populax._src.model.errors import DataError, warn
from populax._src.readers.tables import SPREADSHEET_ERROR, Table, read_table

_ENDS = {
    "source": ("from", "src", "origin", "from node", "from node id", "from id", "source node", "source id"),
    "target": ("to", "dst", "destination", "to node", "to node id", "to id", "target node", "target id"),
}
_WEIGHT = ("weights", "value", "count", "strength", "w")
# Headings that could be the names of nodes too, such as "node1".
_HEADING = re.compile(
    r"(node|vertex|v|id|user|person|agent|name|start|end|head|tail|source|target|from|to)"
    r"[ _.]?(id)?[ _.]?[012ab]?",
    re.I,
)
_WHOLE = re.compile(r"[+-]?\d{1,19}(\.0*|,00?)?|\d\.\d+[eE]\+[01]\d")  # The second form is `numpy.savetxt`'s.
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.'\N{RIGHT SINGLE QUOTATION MARK}\s])\d{3}(\1\d{3})*([.,]00?)?")
_MISSING = frozenset({"na", "n/a", "nan", "null", "none", "inf", "-", "?"})
_NUMBER = re.compile(r"[+-]?[.,]?\d[\d.,]*(['\N{RIGHT SINGLE QUOTATION MARK}\s]\d{3})*([eE][+-]?\d+)?")
# A hash inside a name, as in "C#" or "Room #3", starts no comment.
_COMMENT = re.compile(r"(?<=\S)\s+#(?!\d).*")
_ATTRIBUTES = re.compile(r"\s\{(?:.*'weight':\s(?:np\.\w+\()?([^,})\s]+)|'|\}).*")  # As NetworkX writes them.
_NAME_THEM = "Head the nodes' columns `source` and `target`."
_LONGEST_PREAMBLE = 20
_JOINER = "\x1f"  # It counts as a space.


class Edges(NamedTuple):
    """Edges as they were given, with any loops and repeats.

    Attributes:
        nodes: the names, (N,).
        ends: positions in `nodes`, (E, 2).
        weights: (E,), if they were asked for.
        place: where an edge was given, in words.
    """

    nodes: np.ndarray
    ends: np.ndarray
    weights: np.ndarray | None
    place: Callable[[int], str]


def read_edges(source: Any, weights: bool | str = False, header: bool | None = None) -> Edges:
    """Read a file or a DataFrame. Nodes are sorted, so that the order of the lines does not matter.

    Args:
        weights: whether to use the weights, or the heading of their column. Negative ones are always refused.
        header: whether the first line is a header. It is needed only where the file does not show it.
    """
    column = weights if isinstance(weights, str) else "weight"
    optional = {column: () if isinstance(weights, str) else _WEIGHT, "column 4": (), "column 5": ()}
    read = functools.partial(read_table, source, _ENDS, optional)
    try:
        table = read()
    except ValueError:  # No header names the columns. Any other fault is met again.
        table = _without_notes(read(by_position=True))
        if table.separator is not None:
            table = _checked_body(table, column, header, is_named=isinstance(weights, str))
    else:
        table = _without_notes(table)
    if weights and not any(table.cells.get(column, ())):
        raise DataError(f"{table.source} has no column of weights. Put them third, or under `{column}`.")
    _refuse_negative(table, column)
    numbers = table.numbers(column, least=0) if weights else None
    nodes, ends = _numbered(table)
    lines, where = np.array(table.lines), f"{table.source}, {'line' if table.separator else 'row'}"
    return Edges(nodes, ends, numbers, lambda edge: f"{where} {lines[edge]}")


def _without_notes(table: Table) -> Table:
    """Drop the remaining comments, and keep only the weight of an edge's attributes."""
    text, names = "".join(map("".join, table.cells.values())), list(table.cells)
    if table.separator is None or not any(mark in text for mark in "%#{"):
        return table
    rows, comments = {}, _commented_out(table)
    for line, first, *rest in zip(table.lines, *table.cells.values(), strict=True):
        row = first + _JOINER + _COMMENT.sub("", _JOINER.join(rest))
        plain, count = _ATTRIBUTES.subn(lambda found: f" {found[1] or 1}", row)
        if not first.startswith("%") and first not in comments:
            rows[line] = (plain.split() if count else row.split(_JOINER)) + [""] * len(names)
    if not rows:
        raise DataError(f"{table.source} has only comments.")
    cells = {name: [row[place] for row in rows.values()] for place, name in enumerate(names)}
    return dataclasses.replace(table, lines=list(rows), cells=cells)


def _commented_out(table: Table) -> set[str]:
    """The first cells that start a comment, and are no names such as #cats, on lines as wide as an edge's."""
    sources = table.cells["source"]
    plain = [row for row, name in enumerate(sources) if not name.startswith("#")]
    known = {table.cells[end][row] for end in _ENDS for row in plain} - {""}
    marked = {name for name in sources if name.startswith("#") and not SPREADSHEET_ERROR.fullmatch(name)}
    if not plain or not (marked := marked - known):
        return set()
    if not all(map(_is_number, known)):
        for row, name in enumerate(sources):
            if name in marked and name[1:] not in known and " " not in name:
                raise table.error(
                    row,
                    f"{name!r} may start a comment or name a node. Put a space after the # of a comment. "
                    "To keep such names, pass a DataFrame.",
                )
    return marked


def _refuse_negative(table: Table, column: str) -> None:
    """Even where weights are not used: a signed network's foes would pass for friends."""
    for row, cell in enumerate(table.cells.get(column, ())):
        if cell.startswith(("-", "\N{MINUS SIGN}")) and re.search("[1-9]", cell):
            raise table.error(row, f"the weight {cell} is negative. Weights are 0 or more.")


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _rows_from(table: Table, first: int) -> Table:
    cells = {column: each[first:] for column, each in table.cells.items()}
    return dataclasses.replace(table, lines=table.lines[first:], cells=cells)


def _checked_body(table: Table, column: str, header: bool | None, *, is_named: bool) -> Table:
    """A table whose columns were taken by position, less any title and header."""
    first = _first_edge(table, column) if header is None else int(header)
    if first == len(table):
        raise DataError(f"{table.source} has a header, but no edges.")
    if is_named:
        raise DataError(f"{table.source}: no header was found in which to look for `{column}`. {_NAME_THEM}")
    if first and not table.cells["source"][first - 1]:
        raise table.error(first - 1, f"the first column has no heading, so it may be an index. {_NAME_THEM}")
    table = _rows_from(table, first)
    for name in table.cells.keys() - _ENDS.keys():
        # Rows of unequal length are names with spaces in them, or an adjacency list.
        cells = table.cells[name]
        if 0 < (empty := cells.count("")) < len(cells) and (table.separator == " " or name != column):
            row = next(row for row, cell in enumerate(cells) if bool(cell) == (2 * empty >= len(cells)))
            raise table.error(
                row,
                "this line has another number of cells than the rest. Give one edge a line, with commas "
                "between the cells if a name holds a space.",
            )
    if any(table.cells.get("column 5", ())):
        raise table.error(0, f"this is too many columns to take by position. {_NAME_THEM}")
    return table


def _first_edge(table: Table, column: str) -> int:
    """The number of rows above the first edge: titles, which fill one cell, and a header."""
    sources, targets = table.cells["source"], table.cells["target"]
    for row in range(min(len(table) - 1, _LONGEST_PREAMBLE)):
        if targets[row] or _is_number(sources[row]) or sources[row] in targets + sources[row + 1 :]:
            return row + _heading_rows(_rows_from(table, row), column)
    return 0


def _heading_rows(table: Table, column: str) -> int:
    """The number of first rows whose two names are not those of nodes."""
    sources, targets = table.cells["source"], table.cells["target"]
    pairs = list(zip(sources[:_LONGEST_PREAMBLE], targets, strict=False))
    weights = [_is_number(cell) for cell in table.cells.get(column, [])[:2] if cell]
    if (
        any(map(_is_number, pairs[0]))
        or any(map(SPREADSHEET_ERROR.fullmatch, pairs[0]))
        or weights[:1] == [True]
    ):
        return 0
    if weights == [False, True]:
        return 1
    first = next((row for row, pair in enumerate(pairs) if all(map(_is_number, pair))), 0)
    if first and all(map(_is_number, {*sources[first:], *targets[first:]})):
        return first
    others = {*sources[1:], *targets[1:]}
    if others & {*pairs[0]}:
        return 0
    if all(map(_HEADING.fullmatch, pairs[0])) and not any(map(_HEADING.fullmatch, others)):
        return 1
    raise table.error(
        0,
        f"{pairs[0][0]!r} and {pairs[0][1]!r} appear on no other line, so this may be a header or an edge. "
        "Make the first line `source,target`, with the file's own separator, or pass `header=True` or `False`.",
    )


def _numbered(table: Table) -> tuple[np.ndarray, np.ndarray]:
    """The sorted names, as numbers if all are whole ones, and each edge's two positions among them."""
    places: dict[str, int] = {}
    ends = np.array([[places.setdefault(name, len(places)) for name in table.text(end)] for end in _ENDS]).T
    spelled = _ungrouped(list(places))
    words = [name for name, plain in zip(places, spelled, strict=True) if not _WHOLE.fullmatch(plain)]
    numbers = [] if words else [Decimal(name.replace(",", ".")) for name in spelled]
    if numbers and all(number == int(number) and abs(number) < 2**63 for number in numbers):
        names = np.array(list(map(int, numbers)))
    else:
        names = np.array(list(places), dtype=object)
    _question(table, words, len(places))
    nodes, positions = np.unique(names, return_inverse=True)
    return nodes, positions[ends]


def _ungrouped(names: list[str]) -> list[str]:
    """Without thousands separators. Where every name is like 1.000 or 2.000, that mark is a decimal point."""
    if all(name[-4:] == ".000" and _WHOLE.fullmatch(name) for name in names):
        return names
    return [
        name.removesuffix(found[3] or "").replace(found[1], "") if (found := _GROUPED.fullmatch(name)) else name
        for name in names
    ]


def _question(table: Table, words: list[str], nodes: int) -> None:
    """Point out a name that is probably no node of its own. `words` are those that are no whole numbers."""

    def about(name: str, cause: str) -> DataError:
        row = min(table.cells[end].index(name) for end in _ENDS if name in table.cells[end])
        return table.error(row, f"{name!r} {cause}.")

    are_missing = len(words) < nodes and {word.casefold() for word in words} <= _MISSING
    for word in words:
        if are_missing or SPREADSHEET_ERROR.fullmatch(word):
            raise about(word, "marks a missing node. Remove the line")
    if 0 < len(words) <= nodes // 10:
        warn(str(about(words[0], "is taken for a node, though most are numbers")), UserWarning)
    spellings: dict[str, str] = {}
    for word in words:
        first = spellings.setdefault(" ".join(unicodedata.normalize("NFKC", word).casefold().split()), word)
        if first != word:
            warn(str(about(word, f"is taken for another node than {first!r}")), UserWarning)
            return
