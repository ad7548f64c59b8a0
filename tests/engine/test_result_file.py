import dataclasses
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import xarray

import populax as px
from tests.models import Epidemic, iterate


class Odd(Epidemic):
    time: np.ndarray = np.array([[1, 2], [3, 4]])
    closed: np.ndarray = np.array([True, False])
    note: str = "=1+1 <script> é"
    shape: tuple = (1, (2, "x"))
    nothing: float | None = None

    states = ("0", "/ill é")
    actions = px.Grid(1, 2, names=("row", "column"))

    def reward(self, t, state, action, field):
        return self.time[state, action] * self.closed[state]


RESULTS = {
    "solution": lambda: iterate(Odd(), px.solvers.MirrorDescent(0.25), 4),
    "evaluation": lambda: px.evaluate(px.games.make("crowd-modelling-2d", size=3), "uniform"),
    "stationary": lambda: px.evaluate(Epidemic(horizon=None, discount=0.5), "uniform"),
}


def assert_same(first, second):
    assert type(first) is type(second)
    for field in dataclasses.fields(first):
        left, right = getattr(first, field.name), getattr(second, field.name)
        if not field.name.startswith("_"):
            assert type(left) is type(right), field.name
            np.testing.assert_equal(
                *(vars(part) if dataclasses.is_dataclass(part) else part for part in (left, right))
            )


@pytest.mark.parametrize("make", RESULTS.values(), ids=RESULTS)
def test_a_result_survives_whole(make, tmp_path):
    result = make()
    result.save(tmp_path / "run.nc")
    assert_same(px.load(tmp_path / "run.nc"), result)
    assert_same(pickle.loads(pickle.dumps(result)), result)
    assert [file.name for file in tmp_path.iterdir()] == ["run.nc"]


def test_the_file_says_what_it_is_of(tmp_path):
    RESULTS["solution"]().save(tmp_path / "run.nc")
    loaded = px.load(tmp_path / "run.nc")
    assert (loaded.game, loaded.solver, loaded.settings["step"], loaded.parameters["infection"]) == (
        "Odd",
        "mirror-descent",
        0.25,
        0.81,
    )
    with xarray.open_datatree(tmp_path / "run.nc") as tree:
        assert (tree.attrs["format_version"], tree.attrs["kind"]) == (1, "solution")
        assert tree["distribution"].sel(state="/ill é", time=0) == 0.6


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "run.nc").write_text("precious")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space left"):
        RESULTS["stationary"]().save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["precious"]


def test_bad_files_are_named(tmp_path):
    RESULTS["solution"]().save(path := tmp_path / "run.nc")
    whole = path.read_bytes()
    for content in (b"", b"hello", whole[: len(whole) // 2], whole[:-100]):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a populax result, or is damaged"):
            px.load(path)
    for attributes, message in (
        ({}, "no `format_version`"),
        ({"format_version": 99, "kind": "solution"}, "newer populax"),
        ({"format_version": 1, "kind": "solution"}, "a part is missing"),
    ):
        xarray.Dataset(attrs=attributes).to_netcdf(path, engine="h5netcdf")
        with pytest.raises(ValueError, match=message):
            px.load(path)


def test_a_file_of_format_1_still_opens():
    """Never write this file again: it stands for those that users have."""
    solution = px.load(Path(__file__).with_name("format_1_solution.nc"))
    assert (solution.game, solution.converged, solution.states.names) == (
        "LeftRight",
        True,
        ("centre", "left", "right"),
    )
    assert (solution.value, solution.policy[0, 0, 0]) == pytest.approx((-2 / 3, 2 / 3), abs=1e-5)
    assert (solution.history.stage[-1], solution.settings["dtype"]) == ("chebyshev", "float64")
    np.testing.assert_array_equal(solution.parameters["initial"], [1, 0, 0])
