"""The TNTP files of Transportation Networks for Research, as tables of links and of trips."""

import collections
import dataclasses
import math
import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from populax._src.model.errors import DataError
from populax._src.readers.tables import Table, read_text

_COLUMNS = ("from", "to", "capacity", "length", "free_flow_time", "b", "power", "speed", "toll")
_LEAST_COLUMNS = 7
# A spreadsheet pads lines with its separator.
_PADDING = " \t\xa0,;"
_METADATA = re.compile(r"<([^<>]+)>(.*)")
_ORIGIN = re.compile(r"origin[\s,;:]*([^\s,;:]*)", re.IGNORECASE)
_ENTRY = re.compile(r"([^\s,;:]+)\s*[:,]\s*([^\s;:]+)")
# Some published totals have only six digits.
_TOTAL_TOLERANCE = 1e-5


@dataclasses.dataclass(frozen=True)
class Tntp:
    """A file's metadata and its other lines, each with its number."""

    name: str
    metadata: dict[str, tuple[int, str]]
    lines: list[tuple[int, str]]
    comments: list[str]

    def number(self, key: str, default: float) -> float:
        """The number under a key of the metadata."""
        if key not in self.metadata:
            return default
        line, text = self.metadata[key]
        return Table(self.name, [line], {f"<{key}>": [text]}).numbers(f"<{key}>", least=0)[0]

    def error(self, line: int, cause: str) -> DataError:
        return DataError(f"{self.name}, line {line}: {cause}")

    def links(self) -> Table:
        """A network file's rows."""
        if self.lines and _ORIGIN.match(self.lines[0][1]):
            raise self.error(self.lines[0][0], "this is a trips file. Give the network first, then the trips.")
        rows = [_fields(text) for _, text in self.lines]
        width = max([_LEAST_COLUMNS, *(each for each, _ in collections.Counter(map(len, rows)).most_common(1))])
        for (line, _), row in zip(self.lines, rows, strict=True):
            if len(row) != width:
                raise self.error(
                    line, f"a link has {width} fields, and this line has {len(row)}. Is it cut short?"
                )
        declared = self.number("NUMBER OF LINKS", len(rows))
        if len(rows) != declared or not rows:
            raise self._mismatch("NUMBER OF LINKS", f"{len(rows):,} links", is_short=len(rows) <= declared)
        cells = dict(zip(_COLUMNS, map(list, zip(*rows, strict=True)), strict=False))
        if any(
            "power" in comment and "toll" not in comment for comment in self.comments if "capacity" in comment
        ):
            cells.pop("toll", None)  # Sydney has something else in that column.
        table = Table(self.name, [line for line, _ in self.lines], cells)
        self._require_numbered(table, ("from", "to"), "NUMBER OF NODES")
        return table

    def trips(self) -> Table:
        """A trips file's entries."""
        if "NUMBER OF LINKS" in self.metadata:
            line, _ = self.metadata["NUMBER OF LINKS"]
            raise self.error(line, "this is a network file. Give the network first, then the trips.")
        cells: dict[str, list[str]] = {"origin": [], "destination": [], "demand": []}
        origins: dict[int, str] = {}
        lines, origin = [], None
        for line, text in self.lines:
            if heading := _ORIGIN.match(text):
                origin, text = heading[1], text[heading.end() :]
                origins[line] = origin
            parts = _ENTRY.split(text)
            if origin is None or "".join(parts[::3]).strip(_PADDING):
                wanted = "`Origin 1`" if origin is None else "entries like `2 : 100.0;`"
                raise self.error(line, f"expected {wanted}, and found {text[-60:]!r}. Is the file cut short?")
            lines += [line] * (len(parts) // 3)
            cells["origin"] += [origin] * (len(parts) // 3)
            cells["destination"] += parts[1::3]
            cells["demand"] += parts[2::3]
        headings = Table(self.name, list(origins), {"origin": list(origins.values())})
        table = Table(self.name, lines, cells)
        self._require_numbered(headings, ("origin",), "NUMBER OF ZONES")
        self._require_numbered(table, ("destination",), "NUMBER OF ZONES")
        total = table.numbers("demand", least=0).sum()
        declared = self.number("TOTAL OD FLOW", total)
        if not math.isclose(total, declared, rel_tol=_TOTAL_TOLERANCE) or not lines:
            raise self._mismatch("TOTAL OD FLOW", f"{total:,.10g} trips", is_short=total <= declared)
        return table

    def require_same_zones(self, network: "Tntp") -> None:
        key = "NUMBER OF ZONES"
        own, other = self.number(key, 0), network.number(key, 0)
        if own and other and own != other:
            raise self.error(
                self.metadata[key][0],
                f"<{key}> is {own:.0f} here, and {other:.0f} in {network.name}. Are they of the same city?",
            )

    def _require_numbered(self, table: Table, columns: tuple[str, ...], key: str) -> None:
        most = self.number(key, math.inf)
        for column in columns:
            for row in np.flatnonzero(table.integers(column, least=1) > most)[:1]:
                raise table.error(row, f"`{column}` is {table.cells[column][row]}, but <{key}> is {most:.0f}.")

    def _mismatch(self, key: str, found: str, *, is_short: bool) -> DataError:
        last = max((line for line, _ in [*self.lines[-1:], *self.metadata.values()]), default=1)
        promise = (
            ", but line {} gives <{key}> as {}".format(*self.metadata[key], key=key)
            if key in self.metadata
            else ""
        )
        cure = "Is it cut short?" if is_short else "Correct that line, or remove it."
        return self.error(last, f"the file ends after {found}{promise}. {cure}")


def open_tntp(source: Any) -> Tntp | None:
    """The file at a path, or None if `source` is some other kind of table."""
    if not isinstance(source, str | os.PathLike):
        return None
    text = read_text(source)
    if Path(source).suffix.lower() != ".tntp" and not re.search(
        "<(NUMBER|END) OF ", text[:9999], re.IGNORECASE
    ):
        return None
    file = Tntp(str(source), {}, [], [])
    for line, raw in enumerate(text.replace('"', "").split("\n"), 1):
        content, _, comment = raw.partition("~")
        if not (content := content.strip(_PADDING)):
            file.comments.append(comment.lower())
        elif (pair := _METADATA.match(content)) is None:
            file.lines.append((line, content))
        else:
            key = " ".join(pair[1].upper().split())
            if key == "END OF METADATA" and key not in file.metadata:
                file.lines.clear()  # They were a title.
            file.metadata[key] = line, pair[2].strip(_PADDING)
    return file


def _fields(text: str) -> list[str]:
    """Tabs, spaces or semicolons separate a link's fields. Commas do if nothing else does."""
    fields = text.replace(";", " ").replace(", ", " ").split()
    return fields if len(fields) > 1 else [field for field in text.split(",") if field]
