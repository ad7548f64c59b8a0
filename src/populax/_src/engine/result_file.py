"""The result file: NetCDF with nested groups, which holds data only. docs/files.md describes it."""

import dataclasses
import os
import typing
from pathlib import Path
from typing import Any

import numpy as np
import pandas
import xarray

from populax._src.engine.datasets import as_dataset, entries_of, qualified
from populax._src.engine.files import write_atomically
from populax._src.engine.records import decode, encode
from populax._src.engine.result import History, Record, class_of, saved_fields
from populax._src.model.spaces import Grid, Space
from populax._src.version import __version__

FORMAT_VERSION = 1


def save(result: Record, path: str | os.PathLike[str]) -> None:
    """Write a result atomically."""
    groups = _groups(result)
    groups["/"] = groups["/"].assign_attrs(format_version=FORMAT_VERSION, populax_version=__version__)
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
    if version > FORMAT_VERSION or class_of(kind) is None:
        raise ValueError(
            f"{path} is from a newer populax (format {version}, kind {kind!r}); "
            f"this one reads up to format {FORMAT_VERSION}. Upgrade populax."
        )
    try:
        cls: Any = class_of(kind)  # A sweep's file is its plain dataset.
        return cls.from_xarray(tree.to_dataset()) if hasattr(cls, "from_xarray") else _read_record(tree)
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: a part is missing or unreadable ({error}).") from error


def _groups(record: Record) -> dict[str, xarray.Dataset]:
    """The datasets that hold a record, by their path from its own."""
    root, entries = as_dataset(record), list(entries_of(record))
    if names := list(dict.fromkeys(entry.population for entry in entries if entry.population is not None)):
        root = root.assign_attrs(population_names=encode(names))
    groups = {"/": root}
    for entry in entries:
        path, value = f"/{entry.name}", entry.value
        if isinstance(value, Record):
            # A group inherits its parents' coordinates, which an inner record's must not be mistaken for.
            for inner_path, group in _groups(value).items():
                own = {name: f"{entry.name}_{name}" for name in {*group.dims, *group.coords}}
                groups[path + inner_path.rstrip("/")] = group.rename(own)
        elif isinstance(value, Space):
            groups[path] = _as_group(
                {"size": value.size, "grid": value.grid and dataclasses.asdict(value.grid)}
            )
        elif isinstance(value, History):
            groups[path] = _history_group(value)
        elif isinstance(value, dict):
            groups[path] = _as_group(value)
        elif entry.name not in root.attrs and entry.name not in root.data_vars:
            groups[path] = _as_group({"only": value}).assign_attrs(is_one_value=1)
    return groups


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
    return plain | {str(name).removesuffix("_values"): array.values for name, array in group.data_vars.items()}


def _read_record(group: Any) -> Record:
    cls: Any = class_of(group.attrs["kind"])
    names, values = decode(group.attrs.get("population_names", "[]")), {}
    for field in saved_fields(cls):
        types = (field.type, *typing.get_args(field.type))
        parts = {name: _read_entry(group, qualified(name, field.name), types) for name in names}
        is_split = any(part is not None for part in parts.values())
        values[field.name] = parts if is_split else _read_entry(group, field.name, types)
        if values[field.name] is None and field.default is dataclasses.MISSING and type(None) not in types:
            raise KeyError(field.name)
    return cls(**values)


def _read_entry(group: Any, name: str, types: tuple[Any, ...]) -> Any:
    if name in group.data_vars:
        return group[name].values
    if name not in group.children:
        value = group.attrs.get(name)
        value = value.item() if isinstance(value, np.generic) else value
        return bool(value) if bool in types and isinstance(value, int) else value
    child = group[name]
    if "kind" in child.attrs:
        return _read_record(child)
    if History in types:
        return _read_history(child)
    if Space in types:
        return _read_space(group, name)
    return _read_group(child)["only"] if "is_one_value" in child.attrs else _read_group(child)


def _read_space(group: Any, name: str) -> Space:
    space = _read_group(group[name])
    grid = space["grid"] and Grid(*space["grid"].pop("sizes"), **space["grid"])
    labels = group.coords.get("_".join([*filter(None, group.path.split("/")), name.removesuffix("s")]))
    is_named = labels is not None and labels.dtype.kind != "i"
    return Space(space["size"], tuple(map(str, labels.values)) if is_named else None, grid)
