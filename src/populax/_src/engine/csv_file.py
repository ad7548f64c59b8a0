"""Writing a table as CSV."""

import csv
import io
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from populax._src.engine.files import write_atomically


def write_csv(path: str | os.PathLike[str], columns: Mapping[str, np.ndarray]) -> None:
    """Write arrays of one length under their headings, whole or not at all."""
    cells = [map(_inert, [heading, *array.tolist()]) for heading, array in columns.items()]
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(zip(*cells, strict=True))
    write_atomically(path, text.getvalue().encode())


def _inert(cell: Any) -> Any:
    """A spreadsheet would run a name such as =1+1."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
