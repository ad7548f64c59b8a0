"""The result file: NetCDF with nested groups, which holds data only. docs/files.md describes it."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas
import xarray

from populax._src.engine.files import write_atomically
from populax._src.engine.records import decode, encode
from populax._src.engine.result import KINDS, History, Result
from populax._src.model.spaces import Grid, Space
from populax._src.version import __version__

FORMAT_VERSION = 1


def as_dataset(result: Result) -> xarray.Dataset:
    """A result's arrays and scalars."""
    arrays = {}
    for field in dataclasses.fields(result):
        if dimensions := field.metadata.get("dimensions"):
            array = getattr(result, field.name)
            arrays[field.name] = (dimensions[-array.ndim :], array)
    scalars = {name: value for name, value in result.scalars().items() if value is not None}
    # NetCDF has no booleans.
    attributes = {name: int(value) if isinstance(value, bool) else value for name, value in scalars.items()}
    dataset = xarray.Dataset(arrays, attrs=attributes)
    coordinates: dict[Any, Any] = {name: np.arange(size) for name, size in dataset.sizes.items()}
    for dimension, space in (("state", result.states), ("action", result.actions)):
        if space.names is not None:
            coordinates[dimension] = list(space.names)
        if space.grid is not None:
            axes = space.grid.names or range(len(space.grid.sizes))
            for axis, places in zip(axes, space.grid.coordinates(np.arange(space.size)), strict=True):
                coordinates[f"{dimension}_{axis}".replace("/", "_")] = (dimension, places)
    return dataset.assign_coords(coordinates)


def save(result: Result, path: str | os.PathLike[str]) -> None:
    """Write a result atomically."""
    groups = {"/": as_dataset(result).assign_attrs(format_version=FORMAT_VERSION, populax_version=__version__)}
    for name, value in vars(result).items():
        if isinstance(value, Space):
            groups[name] = _as_group(
                {"size": value.size, "grid": value.grid and dataclasses.asdict(value.grid)}
            )
        elif isinstance(value, History):
            groups[name] = _history_group(value)
        elif isinstance(value, dict):
            groups[name] = _as_group(value)
    write_atomically(path, xarray.DataTree.from_dict(groups).to_netcdf(engine="h5netcdf"))


def load(path: str | os.PathLike[str]) -> Any:
    """Read a result that `.save` wrote. Loading runs no code, and does not need the model.

    Raises:
        ValueError: if the file is damaged, is not a populax result, or has a newer format.
    """
    with Path(path).expanduser().open("rb") as file:
        try:
            tree = xarray.open_datatree(file, engine="h5netcdf", phony_dims="access").load()
        except Exception as error:  # The HDF5 stack has no one type for a bad file.
            raise ValueError(
                f"{path} is not a populax result, or is damaged: it does not open as NetCDF."
            ) from error
    tree.close()
    version, kind = tree.attrs.get("format_version"), tree.attrs.get("kind")
    if not isinstance(version, np.integer) or not isinstance(kind, str):
        raise ValueError(f"{path} is not a populax result: it has no `format_version` or no `kind`.")
    if version > FORMAT_VERSION or kind not in KINDS:
        raise ValueError(
            f"{path} is from a newer populax (format {version}, kind {kind!r}); "
            f"this one reads up to format {FORMAT_VERSION}. Upgrade populax."
        )
    fields = [field for field in dataclasses.fields(KINDS[kind]) if not field.name.startswith("_")]
    try:
        return KINDS[kind](**{field.name: _read_field(tree, field) for field in fields})
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: a part is missing or unreadable ({error}).") from error


def _as_group(values: dict[str, Any]) -> xarray.Dataset:
    arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
    # The suffix keeps a parameter named `time` or `state` apart from the root's coordinates.
    variables = {
        f"{name}_values": ([f"{name}_axis_{axis}" for axis in range(array.ndim)], array)
        for name, array in arrays.items()
    }
    plain = {name: None if name in arrays else value for name, value in values.items()}
    return xarray.Dataset(variables, attrs={"json": encode(plain)})


def _history_group(history: History) -> xarray.Dataset:
    codes, names = pandas.factorize(history.stage)
    flags = {"flag_values": np.arange(len(names), dtype=np.int8), "flag_meanings": " ".join(names)}
    columns = {"exploitability": history.exploitability, "seconds": history.seconds}
    stages = {"stage": ("iteration", codes.astype(np.int8), flags)}
    return xarray.Dataset({name: ("iteration", array) for name, array in columns.items()} | stages)


def _read_history(group: Any) -> History:
    names = np.array(group["stage"].attrs["flag_meanings"].split(), dtype=object)
    return History(group["exploitability"].values, group["seconds"].values, names[group["stage"].values])


def _read_group(group: Any) -> dict[str, Any]:
    plain = {name: decode(encode(value)) for name, value in decode(group.attrs["json"]).items()}
    return plain | {name.removesuffix("_values"): array.values for name, array in group.data_vars.items()}


def _read_field(tree: Any, field: dataclasses.Field) -> Any:
    if "dimensions" in field.metadata:
        return tree[field.name].values
    if field.type is History:
        return _read_history(tree[field.name])
    if field.type is Space:
        space, labels = _read_group(tree[field.name]), tree[field.name.removesuffix("s")].values
        grid = space["grid"] and Grid(*space["grid"].pop("sizes"), **space["grid"])
        return Space(space["size"], None if labels.dtype.kind == "i" else tuple(map(str, labels)), grid)
    if field.type == dict[str, Any]:
        return _read_group(tree[field.name])
    if field.name not in tree.attrs and isinstance(None, field.type):  # type: ignore[arg-type]
        return None
    value = tree.attrs[field.name]
    return bool(value) if field.type is bool else value.item() if isinstance(value, np.generic) else value
