import os
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import populax as px
from populax._src.engine import checkpoints, journal
from tests.models import Epidemic, variant

pytestmark = pytest.mark.filterwarnings("ignore::populax.ConvergenceWarning")


class KilledError(Exception):
    pass


def dying_after(chunks):
    """A progress function that ends a run with no chance to tidy up."""
    left = iter(range(chunks))

    def watch(_):
        if next(left, None) is None:
            raise KilledError

    return watch


@mock.patch.multiple(checkpoints, _LEAST_PAUSE=0, _PAUSE_FACTOR=0)
def through_kills(call, seed):
    """The result of a call that is killed again and again, and how often that was."""
    random, kills = np.random.default_rng(seed), 0
    while True:
        try:
            return call(dying_after(random.integers(1, 4) if kills else 1)), kills
        except KilledError:
            kills += 1


SOLVES = {
    "several stages": (lambda: px.games.make("rock-paper-scissors"), {"tol": 1e-12}),
    "stationary": (lambda: px.games.make("lasry-lions-chain"), {}),
    "limited": (Epidemic, {"solver": "fictitious-play", "max_iterations": 20_000}),
}


@pytest.mark.parametrize(("make", "options"), SOLVES.values(), ids=SOLVES)
def test_a_killed_solve_ends_as_an_unbroken_one(make, options, tmp_path):
    whole = px.solve(make(), **options)
    for seed in range(2):
        path = tmp_path / f"{seed}.checkpoint"
        resumed, kills = through_kills(
            lambda watch, path=path: px.solve(make(), **options, checkpoint=path, progress=watch), seed
        )
        again = px.solve(make(), **options, checkpoint=path, progress=dying_after(0))
        assert kills
        for solution in (resumed, again):
            np.testing.assert_array_equal(solution.policy, whole.policy)
            np.testing.assert_array_equal(solution.history.exploitability, whole.history.exploitability)
            assert (solution.status, [*solution.history.stage]) == (whole.status, [*whole.history.stage])


def test_a_larger_budget_goes_on(tmp_path):
    def solve(iterations, **options):
        return px.solve(Epidemic(), "fictitious-play", max_iterations=iterations, **options)

    solve(5, checkpoint=tmp_path / "run")
    np.testing.assert_array_equal(solve(9, checkpoint=tmp_path / "run").policy, solve(9).policy)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"game": Epidemic(infection=0.5)}, "model"),
        ({"game": variant(Epidemic, reward=lambda self, t, state, action, field: -2.0 * state)}, "model"),
        ({"solver": px.solvers.MirrorDescent(0.5)}, "solver"),
        ({"tol": 1e-3}, "tol"),
        ({"temperature": 0.1}, "temperature"),
        ({"start": "uniform"}, "start"),
        ({"max_iterations": None}, "kind of budget"),
    ],
)
def test_the_checkpoint_of_another_call_is_refused_and_kept(changes, cause, tmp_path):
    call = {"game": Epidemic(), "solver": "mirror-descent", "tol": 1e-9, "max_iterations": 3}
    px.solve(**call, checkpoint=(path := tmp_path / "run"))
    before = path.read_bytes()
    with pytest.raises(px.DataError, match=f"another `{cause}`"):
        px.solve(**call | changes, checkpoint=path)
    assert path.read_bytes() == before


def test_other_files_and_full_disks_damage_nothing(tmp_path, monkeypatch):
    def solve(path, iterations=3):
        return px.solve(Epidemic(), "mirror-descent", max_iterations=iterations, checkpoint=path)

    def full_disk(_):
        raise OSError(28, "No space left on device")

    solve(path := tmp_path / "run")
    whole = path.read_bytes()
    for content in (b"precious", whole[: len(whole) // 2], whole[:900] + bytes(50) + whole[950:]):
        (other := tmp_path / "other").write_bytes(content)
        with pytest.raises(px.DataError, match="not a populax checkpoint, or is damaged"):
            solve(other)
        assert other.read_bytes() == content
    with pytest.raises(FileNotFoundError, match="does not exist"):
        solve(tmp_path / "nowhere" / "run")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space left"):
        solve(path, 6)
    assert path.read_bytes() == whole


def test_a_checkpoint_of_format_1_goes_on(tmp_path, monkeypatch):
    """The file is this call's after 5 iterations. A model's hash may change with JAX, so it is fixed here."""
    monkeypatch.setattr(journal, "model_of", lambda problem: "Epidemic")
    path, reports = shutil.copy(Path(__file__).with_name("format_1_checkpoint.npz"), tmp_path), []
    resumed = px.solve(Epidemic(), tol=1e-9, max_iterations=9, checkpoint=path, progress=reports.append)
    assert reports[0].iterations > 5
    np.testing.assert_allclose(
        resumed.policy, px.solve(Epidemic(), tol=1e-9, max_iterations=9).policy, atol=1e-9
    )
