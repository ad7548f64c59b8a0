import json
import socket
import sys

import pandas
import pytest
from typer.testing import CliRunner

import populax as px
from populax._src.cli import sweep
from populax._src.cli.app import app

GAME = ["susceptible-infected", "--set", "horizon=5"]


def run(*words):
    return CliRunner().invoke(app, ["sweep", *map(str, words)])


def test_a_sweep_is_saved_shown_and_resumed(tmp_path):
    words = [
        *GAME,
        "--over",
        "infection=0.1:0.9:9",
        "--over",
        "recovery=0.2,0.4",
        "--checkpoint",
        tmp_path / "c",
    ]
    done = run(*words, "--out", tmp_path / "s.nc", "--json")
    assert (done.exit_code, json.loads(done.stdout)["points"]) == (0, 18)
    alone = px.solve(px.games.make(GAME[0], horizon=5, infection=0.3, recovery=0.4))
    assert px.load(tmp_path / "s.nc").to_xarray().value.sel(infection=0.3, recovery=0.4) == alone.value
    assert "18" in CliRunner().invoke(app, ["show", str(tmp_path / "s.nc")]).stdout
    assert run(*words, "--out", tmp_path / "s.csv").exit_code == 0
    rows = pandas.read_csv(tmp_path / "s.csv").set_index(["infection", "recovery"])
    assert rows.value[0.3, 0.4] == pytest.approx(alone.value, rel=1e-14)
    assert "exploitability" in run(*words).stdout
    refused = run(*words, "--tol", 1e-3)
    assert (refused.exit_code, "another `set of options`" in refused.stderr) == (1, True)


def test_failures_and_shortfalls_set_the_exit_status():
    failed = run(*GAME, "--over", "recovery=0.5,2", "--json")
    assert (failed.exit_code, json.loads(failed.stdout)["variables"]["value"][1]) == (1, None)
    assert "recovery=2.0: ModelError" in failed.stderr
    assert run(*GAME, "--over", "recovery=0.5", "--max-iterations", 1).exit_code == 3


def test_a_call_from_a_file_takes_its_own_axes(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    (file := tmp_path / "own_study.py").write_text(
        "def f(game, seed, word, k):\n    return repr((seed, word, k))\n"
    )
    done = run(
        *GAME, "--run", f"{file}:f", "--over", "seed=0:4:3", "--over", "word=a, b", "--with", "k=1", "--json"
    )
    assert json.loads(done.stdout)["variables"]["value"][2] == ["(4, 'a', 1)", "(4, 'b', 1)"]


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        (["--over", "recovery=0:1"], 2, "FIRST:LAST:COUNT"),
        (["--over", "infection=1"], 2, "twice"),
        (["--over", "recover=1"], 2, "Did you mean 'recovery'"),
        (["--over", "horizon=1,2"], 2, "both --set and --over"),
        (["--run", "solve_teem"], 2, "Did you mean 'solve_team'"),
        (["--scheduler", ""], 2, "is an address"),
        (["--out", "nowhere/s.nc"], 1, "does not exist"),
    ],
)
def test_bad_words_are_refused(words, status, cause):
    done = run(*GAME, "--over", "infection=0.5", *words)
    assert (done.exit_code, cause in done.stderr) == (status, True), done.stderr


def test_a_missing_scheduler_or_extra_is_named(monkeypatch):
    monkeypatch.setattr(sweep, "_CONNECTING_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        words = [
            *GAME,
            "--over",
            "infection=0.5",
            "--scheduler",
            f"tcp://127.0.0.1:{reserved.getsockname()[1]}",
        ]
        done = run(*words)
        assert (done.exit_code, "No Dask scheduler answers" in done.stderr) == (1, True)
        monkeypatch.setitem(sys.modules, "distributed", None)
        assert "pip install 'populax[dask]'" in run(*words).stderr
