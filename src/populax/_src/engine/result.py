"""What the calls return: plain NumPy and Python values, whose file and summary follow from their fields."""

import dataclasses
import importlib
import os
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from populax._src.engine.summary import as_html, as_text

if TYPE_CHECKING:
    import xarray
    from matplotlib.figure import Figure

_KINDS: dict[str, type["Record"]] = {}
# The modules that define the kinds "FOLDER.name". Loading a file imports none but these.
_HOMES = {
    "": ["engine.game_result"],
    "elimination": ["elimination.results"],
    "finite": ["finite.results"],
    "independent": ["independent.results"],
    "inverse": ["inverse.results"],
    "networks": ["networks.results"],
    "online": ["online.results"],
    "roads": ["roads.results"],
    "sweeps": ["sweeps.results"],
    "team_games": ["team_games.results"],
    "teams": ["teams.results", "teams.learned"],
}


def table(*dimensions: str, default: Any = dataclasses.MISSING) -> Any:
    """Declare an array, or a dict of them by population.

    Off a graphon it lacks the dimension "label", and without a horizon it may lack "step" or "time".
    """
    return dataclasses.field(default=default, metadata={"dimensions": dimensions})


def class_of(kind: str) -> type["Record"] | None:
    """The class of the records of that kind, if this release has one."""
    for home in _HOMES.get(kind.rpartition(".")[0], []):
        if kind not in _KINDS:
            importlib.import_module(f"populax._src.{home}")
    return _KINDS.get(kind)


@dataclasses.dataclass(frozen=True, eq=False)
class History:
    """A run, iteration by iteration. Entry k is for the policy after k updates.

    Attributes:
        exploitability: regularised if there is a temperature; infinite for a trial step that met a fault.
        seconds: since the call began, compilation included. The clock is read a few times a second,
            and interpolated in between.
        stage: the name of the method that made each policy.
    """

    exploitability: np.ndarray
    seconds: np.ndarray
    stage: np.ndarray

    def __len__(self) -> int:
        return len(self.seconds)

    def __getitem__(self, column: str) -> np.ndarray:
        return vars(self)[column]


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Record:
    """Anything that a result file can hold.

    A field is a scalar, a `table`, plain data, a `History` or another record, or a dict of these by
    population. One whose name starts with an underscore is not saved.
    """

    kind: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            _KINDS[cls.kind] = cls

    def scalars(self) -> dict[str, Any]:
        """The fields that are one number, word or flag, or one number for each population, by name."""
        found = {"kind": self.kind}
        for field in saved_fields(self):
            value = getattr(self, field.name)
            if "dimensions" in field.metadata:
                is_scalar = all(
                    isinstance(part, float) for part in (value.values() if isinstance(value, dict) else [value])
                )
            else:
                is_scalar = isinstance(value, float | int | str | None)
            if is_scalar:
                found[field.name] = value
        return found

    def __repr__(self) -> str:
        shown = {name: value for name, value in self.scalars().items() if name != "kind" and value is not None}
        return f"{type(self).__name__}({', '.join(f'{name}={_brief(value)}' for name, value in shown.items())})"


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(Record):
    """The answer of a call."""

    def to_xarray(self) -> "xarray.Dataset":
        """The arrays with labelled axes, and the scalars as attributes. A population's are "NAME.field"."""
        from populax._src.engine.datasets import as_dataset  # xarray is slow to import.

        return as_dataset(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a NetCDF file that `px.load` reads. An existing file is replaced whole or not at all."""
        from populax._src.engine.result_file import save

        save(self, path)

    def plot(self, path: str | os.PathLike[str] | None = None) -> "Figure":
        """Draw the result on a Matplotlib figure: for `pyplot.show`, or saved to `path`, such as "run.png"."""
        return _drawing("figures").plot(self, path)

    def animate(self, path: str | os.PathLike[str]) -> None:
        """Write a GIF of the distribution as it moves over a grid of states."""
        _drawing("figures").animate(self, path)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page with the answer, its certificate, settings and pictures."""
        _drawing("page").report(self, path)

    def __str__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return as_html(self)


def saved_fields(record: Record | type[Record]) -> list[dataclasses.Field]:
    """The fields that a file holds."""
    return [field for field in dataclasses.fields(record) if not field.name.startswith("_")]


def _drawing(module: str) -> Any:
    """Pictures know every kind of result, and so lie in a layer above."""
    return importlib.import_module(f"populax._src.report.{module}")


def _brief(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name!r}: {_brief(part)}" for name, part in value.items()) + "}"
    return f"{value:.6g}" if isinstance(value, float) else repr(value)
