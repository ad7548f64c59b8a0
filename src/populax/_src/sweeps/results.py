"""A sweep, as the command prints it and `px.load` returns it."""

import dataclasses
import os
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import xarray

from populax._src.engine.csv_file import write_csv
from populax._src.engine.files import write_atomically
from populax._src.engine.records import decode, encode
from populax._src.engine.result import Result
from populax._src.engine.result_file import FORMAT_VERSION
from populax._src.sweeps.table import FAILURE
from populax._src.version import __version__


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Sweep(Result):
    """One call's scalars at every point of a grid. `to_xarray` gives what `px.sweep` returns.

    Attributes:
        run: the call's name. `settings` has the arguments that were the same at all points.
        axes: each dimension's coordinates.
        variables: arrays with those dimensions. `failure` is a point's error, or empty if it had none.
    """

    kind: ClassVar[str] = "sweeps.sweep"

    game: str
    run: str
    settings: dict[str, Any]
    axes: dict[str, np.ndarray]
    variables: dict[str, np.ndarray]

    @property
    def points(self) -> int:
        return self.variables[FAILURE].size

    @property
    def failed(self) -> int:
        return int(np.sum(self.variables[FAILURE] != ""))

    @property
    def unconverged(self) -> int:
        """The points that ran, but say that they have not converged."""
        return int(np.sum((self.variables.get("converged", 1) == 0) & (self.variables[FAILURE] == "")))

    @property
    def converged(self) -> bool:
        return not (self.failed or self.unconverged)

    def scalars(self) -> dict[str, Any]:
        counts = ("points", "failed", "unconverged", "converged")
        return super().scalars() | {name: getattr(self, name) for name in counts}

    def to_xarray(self) -> xarray.Dataset:
        """A dimension for each axis. Saved by xarray as NetCDF-4, it is a file for `px.load` too."""
        about = {"kind": self.kind, "game": self.game, "run": self.run, "settings": encode(self.settings)}
        return xarray.Dataset(
            {name: ([*self.axes], array) for name, array in self.variables.items()},
            self.axes,
            about | {"format_version": FORMAT_VERSION, "populax_version": __version__},
        )

    @classmethod
    def from_xarray(cls, dataset: xarray.Dataset) -> "Sweep":
        def plain(name: Any) -> np.ndarray:
            array = dataset[name].to_numpy()
            return array if array.dtype.kind in "biuf" else array.astype(object)

        return cls(
            game=dataset.attrs["game"],
            run=dataset.attrs["run"],
            settings=decode(dataset.attrs["settings"]),
            axes={str(name): plain(name) for name in dataset[FAILURE].dims},
            variables={str(name): plain(name) for name in dataset.data_vars},
        )

    def columns(self) -> dict[str, np.ndarray]:
        """The axes and the variables, with an entry for each point."""
        places = dict(zip(self.axes, np.meshgrid(*self.axes.values(), indexing="ij"), strict=True))
        return {name: array.ravel() for name, array in (places | self.variables).items()}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write NetCDF, or CSV if the name ends in .csv. An existing file is replaced whole or not at all."""
        if Path(path).suffix.lower() == ".csv":
            write_csv(path, self.columns())
        else:
            write_atomically(path, self.to_xarray().to_netcdf(engine="h5netcdf"))


class ListedSweep(Sweep):
    """A sweep whose JSON has every point."""

    def scalars(self) -> dict[str, Any]:
        return super().scalars() | {"axes": self.axes, "variables": self.variables}
