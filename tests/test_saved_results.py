"""A file of each kind, as the first release wrote it. Never write them again: users have such files."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest
import xarray

import populax as px
from populax._src.engine import result

SAVED = sorted((Path(__file__).parent / "saved").glob("*.nc"))


def as_plain(value):
    if isinstance(value, dict):
        return {name: as_plain(part) for name, part in value.items()}
    return (type(value).__name__, as_plain(vars(value))) if dataclasses.is_dataclass(value) else value


def test_every_kind_of_result_has_a_file():
    for folder in result._HOMES:
        result.class_of(f"{folder}.")
    kinds = {kind for kind, cls in result._KINDS.items() if issubclass(cls, result.Result)}
    assert {path.stem for path in SAVED} == kinds


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_nothing_in_a_file_is_lost_by_loading_and_saving_it(path, tmp_path):
    (loaded := px.load(path)).save(copy := tmp_path / "copy.nc")
    np.testing.assert_equal(as_plain(px.load(copy)), as_plain(loaded))
    with (
        xarray.open_datatree(path, engine="h5netcdf") as old,
        xarray.open_datatree(copy, engine="h5netcdf") as new,
    ):
        for group in old.subtree:
            kept = new[group.path].to_dataset()[[*group.data_vars]]
            xarray.testing.assert_equal(kept, group.to_dataset()[[*group.data_vars]])
            for name in group.attrs.keys() - {"populax_version", "format_version"}:
                np.testing.assert_equal(new[group.path].attrs[name], group.attrs[name])
