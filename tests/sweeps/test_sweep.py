import csv
import os
import signal
import warnings

import numpy as np
import pytest
import xarray

import populax as px
from populax._src.engine import checkpoints
from populax._src.sweeps import sweep
from tests.engine.test_checkpoints import dying_after, through_kills
from tests.models import Epidemic, variant
from tests.sweeps.common import GRID


def ratio(game, seed=0, scale=1.0):
    return {"ratio": scale * game.infection / game.recovery + seed, "seed": seed, "is_even": seed % 2 == 0}


def test_axes_go_to_the_game_or_to_the_call():
    found = px.sweep(Epidemic, {"seed": range(3), "infection": np.array([0.3, 0.6])}, run=ratio, scale=2)
    np.testing.assert_allclose(found.ratio, [[2, 4], [3, 5], [4, 6]])
    assert [*found] == ["is_even", "ratio", "failure"]
    assert (found.ratio.dims, found.is_even.dtype) == (("seed", "infection"), bool)
    assert (found.game, found.run) == ("Epidemic", "ratio")


def test_a_name_that_both_have_needs_its_owner():
    def run(game, horizon=0):
        return 10 * game.horizon + horizon

    with pytest.raises(ValueError, match=r'"game\.horizon" or "run\.horizon"'):
        px.sweep(Epidemic(), {"horizon": [1]}, run=run)
    found = px.sweep(Epidemic(), {"game.horizon": [1, 2], "run.horizon": [3]}, run=run)
    assert found.value.values.tolist() == [[13], [23]]


def test_another_call_gives_its_own_fields():
    found = px.sweep(Epidemic(), {"infection": [0.2, 0.7]}, run=px.evaluate, policy="uniform")
    wanted = px.evaluate(Epidemic(infection=0.7), "uniform")
    assert (found.value[1], found.exploitability[1]) == (wanted.value, wanted.exploitability)


def test_any_values_make_an_axis_and_any_cells_a_variable():
    over = {"x": [None, (1, 2), np.ones(2), px.solvers.MirrorDescent(0.5)], "y": [lambda: 1, lambda: 2]}
    found = px.sweep(None, over, run=lambda _, x, y: {"x": y(), "mixed": "word" if x is None else 0.5})
    assert found.x.values.tolist() == ["None", "(1, 2)", "[1.0, 1.0]", "MirrorDescent(step=0.5)"]
    assert found["result.x"].sel(y=1).values.tolist() == [2] * 4
    assert found.mixed.sel(y=0).values.tolist() == ["word", "0.5", "0.5", "0.5"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"over": {"infektion": [1]}}, "Did you mean 'infection'"),
        ({"game": Epidemic, "over": {"infektion": [1]}}, "Did you mean 'infection'"),
        ({"over": {"infection": 0.5}}, "needs a list of values"),
        ({"over": {"infection": []}}, "has 0 points"),
        ({"over": {"infection": [1, 1.0]}}, "more than once"),
        ({"over": {"infection": ["high"]}}, "must be a number"),
        ({"over": {"infection": range(10**6), "recovery": range(10**6)}}, "needs 1 to 10,000,000"),
        ({"over": [0.1]}, "`over` gives"),
        ({"over": {"tol": [1, -1]}}, "`tol` must be"),
        ({"over": {"tol": [1]}, "tol": 1}, "`tol` is swept"),
        ({"game": "beach-bar"}, "Expected a game"),
        ({"max_iteration": 3}, "Did you mean 'max_iterations'"),
        ({"solver": "best"}, "Unknown solver"),
        ({"run": "solve"}, "`run` is a function"),
        ({"run": px.evaluate}, "missing a required argument: 'policy'"),
        ({"executor": 2}, "`executor` is"),
    ],
)
def test_bad_arguments_are_refused_at_once(changes, cause):
    with pytest.raises(ValueError, match=cause):
        px.sweep(**{"game": Epidemic(), "over": GRID} | changes)


def test_files_hold_the_dataset_and_text_stays_text(tmp_path):
    over = {"name": ["=1+1", "é"], "flag": [True, False], "x": [-1.5]}
    found = px.sweep(None, over, run=lambda _, name, flag, x: {"@n": len(name), "ok": flag})
    found.to_netcdf(tmp_path / "own.nc", engine="h5netcdf")
    (loaded := px.load(tmp_path / "own.nc")).save(tmp_path / "again.nc")
    xarray.testing.assert_identical(loaded.to_xarray(), found)
    xarray.testing.assert_identical(xarray.load_dataset(tmp_path / "again.nc", engine="h5netcdf"), found)
    loaded.save(tmp_path / "rows.CSV")
    rows = [*csv.reader((tmp_path / "rows.CSV").read_text().splitlines())]
    assert rows[:2] == [
        ["name", "flag", "x", "'@n", "ok", "failure"],
        ["'=1+1", "True", "-1.5", "4.0", "True", ""],
    ]


def test_a_killed_sweep_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "_LEAST_PAUSE", 0)
    monkeypatch.setattr(checkpoints, "_PAUSE_FACTOR", 0)
    monkeypatch.setattr(sweep, "_LARGEST_BLOCK", 11)

    def call(watch):
        def on_new_points(now):
            if now.iterations not in seen:
                seen.add(now.iterations)
                watch(now)

        return px.sweep(Epidemic(), GRID, checkpoint=tmp_path / "run", progress=on_new_points)

    seen = {0}
    resumed, kills = through_kills(call, seed=0)
    assert kills
    xarray.testing.assert_identical(resumed, px.sweep(Epidemic(), GRID))
    again = px.sweep(Epidemic(), GRID, checkpoint=tmp_path / "run", progress=dying_after(0))
    xarray.testing.assert_identical(again, resumed)


def test_ctrl_c_keeps_what_is_done_and_failed_points_are_tried_again(tmp_path):
    def run(_, x):
        os.environ["CALLS"] += str(x)
        if os.environ["CALLS"] == "01":
            raise MemoryError("this time")
        if os.environ["CALLS"] == "012":
            signal.raise_signal(signal.SIGINT)
        return x

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CALLS", "")
        with pytest.warns(px.ConvergenceWarning, match="2 failed"):
            first = px.sweep(None, {"x": range(4)}, run=run, checkpoint=tmp_path / "run")
        assert first.failure.values.tolist() == ["", "MemoryError: this time", "", "The sweep was interrupted."]
        second = px.sweep(None, {"x": range(4)}, run=run, checkpoint=tmp_path / "run")
        assert (second.value.values.tolist(), os.environ["CALLS"]) == ([0, 1, 2, 3], "01213")


def scaled(factor):
    return lambda game, scale: factor * scale


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"game": Epidemic(recovery=0.2)}, "model"),
        ({"game": variant(Epidemic, reward=lambda self, t, state, action, field: -2.0 * state)}, "model"),
        ({"over": {"infection": [0.1, 0.3]}}, "over"),
        ({"run": scaled(2)}, "run"),
        ({"run": lambda game, scale: 1 + scale}, "run"),
        ({"scale": 2}, "set of options"),
    ],
)
def test_the_checkpoint_of_another_sweep_is_refused_and_kept(changes, cause, tmp_path):
    call = {"game": Epidemic(), "over": {"infection": [0.1, 0.2]}, "run": scaled(1), "scale": 1}
    px.sweep(**call, checkpoint=(path := tmp_path / "run"))
    px.sweep(**call | {"run": scaled(1)}, checkpoint=path)
    before = path.read_bytes()
    with pytest.raises(px.DataError, match=f"another `{cause}`"):
        px.sweep(**call | changes, checkpoint=path)
    assert path.read_bytes() == before


def test_points_that_fall_short_give_one_warning():
    with warnings.catch_warnings(record=True, action="always") as caught:
        px.sweep(Epidemic(), {"infection": [0.5, 0.6]}, max_iterations=1)
    assert [str(each.message) for each in caught] == [
        "Of the sweep's 2 points, 2 did not converge (see `status`)."
    ]
