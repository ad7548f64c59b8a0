"""A record as an xarray dataset."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import xarray

from populax._src.engine.result import Record, saved_fields
from populax._src.model.spaces import Space

# Each population has these dimensions to itself.
_OWN_DIMENSIONS = ("label", "state", "action")


class Entry(NamedTuple):
    """One field of a record, or one population's part of it."""

    population: str | None
    field: str
    value: Any
    dimensions: tuple[str, ...] | None

    @property
    def name(self) -> str:
        return qualified(self.population, self.field)


def qualified(population: str | None, name: str) -> str:
    """The name of a population's own variable, dimension or attribute."""
    return name if population is None else f"{population}.{name}"


def entries_of(record: Record) -> Iterator[Entry]:
    """All that a record holds, except what is None."""
    for field in saved_fields(record):
        value, dimensions = getattr(record, field.name), field.metadata.get("dimensions")
        is_split = isinstance(value, dict) and (
            dimensions is not None or any(isinstance(part, Space | Record) for part in value.values())
        )
        for population, part in value.items() if is_split else [(None, value)]:
            if part is not None:
                plain = part.item() if isinstance(part, np.generic) else part
                yield Entry(population, field.name, plain, dimensions)


def as_dataset(record: Record) -> xarray.Dataset:
    """A record's tables and scalars."""
    entries = list(entries_of(record))
    labels = {entry.population: entry.value for entry in entries if entry.field == "labels"}
    arrays, attributes = {}, {"kind": record.kind}
    for entry in entries:
        if isinstance(entry.value, float | int | str):  # NetCDF has no booleans.
            attributes[entry.name] = int(entry.value) if isinstance(entry.value, bool) else entry.value  # type: ignore[assignment]
        elif isinstance(entry.value, np.ndarray) and entry.dimensions is not None:
            arrays[entry.name] = (_dimensions(entry, has_labels=entry.population in labels), entry.value)
    dataset = xarray.Dataset(arrays, attrs=attributes)
    coordinates: dict[Any, Any] = {name: np.arange(size) for name, size in dataset.sizes.items()}
    coordinates |= {qualified(population, "label"): values for population, values in labels.items()}
    for entry in entries:
        if isinstance(entry.value, Space):
            coordinates |= _coordinates(entry.name.removesuffix("s"), entry.value)
    return dataset.assign_coords(coordinates)


def _dimensions(entry: Entry, *, has_labels: bool) -> list[str]:
    dimensions = list(entry.dimensions or ())
    for optional in ("trial", *["label"] * (not has_labels), "step", "time"):
        if len(dimensions) > entry.value.ndim and optional in dimensions:
            dimensions.remove(optional)
    return [qualified(entry.population, name) if name in _OWN_DIMENSIONS else name for name in dimensions]


def _coordinates(dimension: str, space: Space) -> dict[str, Any]:
    if space.names is not None:
        return {dimension: list(space.names)}
    if space.grid is None:
        return {}
    axes = zip(
        space.grid.names or range(len(space.grid.sizes)),
        space.grid.coordinates(np.arange(space.size)),
        strict=True,
    )
    return {f"{dimension}_{axis}".replace("/", "_"): (dimension, places) for axis, places in axes}
