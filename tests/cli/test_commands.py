import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import populax as px
from populax._src.cli.app import app

MODEL = """
from __future__ import annotations
import populax as px
from neighbour import STEEPNESS
print("loading")

class Roads(px.Game):
    toll: float = 0
    states, actions, initial, horizon = ("[bold]home\\x1b[2J",), ("a", "b"), (1,), 1

    def transition(self, t, state, action, field):
        return [1.0]

    def reward(self, t, state, action, field):
        return -STEEPNESS * field.joint[state, action] - self.toll * action

class Broken(Roads):
    def transition(self, t, state, action, field):
        return [0.5]

tolled = Roads(toll=1)

def fails():
    return {}["toll"]

def build(toll=2):
    return Roads(toll=toll)
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / "roads.py").write_text(MODEL)
    (tmp_path / "models" / "neighbour.py").write_text("STEEPNESS = 4")
    (tmp_path / "syntax.py").write_text("def (")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    return lambda line: CliRunner().invoke(app, line.split(), catch_exceptions=False)


def test_solve_save_and_show(run):
    solved = run("solve beach-bar --set size=6 --set stillness=1 --out run.nc --json")
    scalars, saved = json.loads(solved.stdout), px.load("run.nc")
    assert (solved.exit_code, scalars["converged"], scalars["exploitability"]) == (
        0,
        True,
        saved.exploitability,
    )
    shown = json.loads(run("show run.nc --json").stdout)
    assert shown.items() >= scalars.items()
    assert shown["parameters"]["size"] == 6
    assert "size=6" in run("show run.nc").stdout
    again = run("solve beach-bar --set size=6 --set stillness=1 --start run.nc --json")
    assert json.loads(again.stdout)["iterations"] == 0


@pytest.mark.parametrize(
    ("source", "value"),
    [("Roads", -2), ("Roads --set toll=2", -3), ("tolled", -2.5), ("tolled --set toll=0", -2), ("build", -3)],
)
def test_a_users_file_works_like_a_catalogue_name(run, source, value):
    done = run(f"solve models/roads.py:{source} --json")
    assert json.loads(done.stdout)["value"] == pytest.approx(value, abs=1e-4)


def test_an_unconverged_run_exits_3_and_is_still_written(run):
    done = run("solve beach-bar --solver mirror-descent --option step=0.1 --max-iterations 10 --out run.nc")
    assert done.exit_code == 3
    assert done.stderr.startswith("warning: BeachBar did not converge")
    assert px.load("run.nc").exploitability == pytest.approx(0.6046173891479152)


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        (
            "solve models/roads.py:Broken",
            1,
            r"state '[bold]home\x1b[2J', action 'a': the probabilities sum to 0.5",
        ),
        ("solve models/roads.py:Road", 1, "Its games: Roads, Broken, tolled"),
        ("solve models/roads.py", 1, "needs a name"),
        ("solve models/roads.py:fails", 1, 'return {}["toll"]'),
        ("solve models/roads.py:Roads --set toll=high", 2, "`toll` must be a number"),
        ("solve missing.py:Roads", 1, "no file missing.py"),
        ("solve syntax.py:Roads", 1, "SyntaxError"),
        ("solve beach-bar --out nowhere/run.nc", 1, "does not exist"),
        ("solve beach-bar --out models", 1, "folder"),
        ("solve beach-bar --set size=1000000000000", 1, "GiB"),
        ("show syntax.py", 1, "not a populax result"),
        ("show missing.nc", 1, "missing.nc"),
        ("solve beach", 2, "Did you mean 'beach-bar'"),
        ("solve beach-bar --set n=3", 2, "size, bar, horizon"),
        ("solve beach-bar --set size", 2, "NAME=VALUE"),
        ("solve beach-bar --set size=big", 2, "`size` must be a whole number"),
        ("solve beach-bar --solver mirror-descent --option alpha=1", 2, "Known: step"),
        ("solve beach-bar --tol -1", 2, "`tol`"),
        ("solve beach-bar --speed 3", 2, "--speed"),
    ],
)
def test_a_mistake_gets_one_message(run, line, status, message):
    done = run(line)
    assert (done.exit_code, done.stdout) == (status, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_a_game_is_put_on_a_graphon_or_a_network(tmp_path):
    def scored(*options):
        arguments = ["solve", "sis-graphon", "--set", "horizon=2", "--max-iterations", "0", "--json", *options]
        return CliRunner().invoke(app, arguments)

    (edges := tmp_path / "edges.csv").write_text("from,to\nann,bo\nbo,cy\ncy,ann\n")
    plain = px.evaluate(px.games.SIS(horizon=2), "uniform").exploitability
    for options in (
        ["--graphon", "erdos-renyi:1", "--labels", "1"],
        ["--network", str(edges), "--blocks", "1"],
    ):
        assert json.loads(scored(*options).stdout)["exploitability"] == pytest.approx(plain)
    assert scored("--graphon", "threshold", "--network", str(edges)).exit_code == 2
    assert "Unknown graphon 'nope'" in scored("--graphon", "nope").stderr


def test_games_lists_the_catalogue_with_parameters(run):
    assert list(json.loads(run("games --json").stdout)) == px.games.names()
    assert "size=4" in run("games").stdout
    assert "toll=0" in run("games models/roads.py:Roads").stdout


@pytest.mark.parametrize("arguments", [["--help"], ["solve", "--help"], ["--version"]])
def test_help_does_not_import_jax(arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "populax", *arguments],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "populax" in done.stdout
    assert not {"jax", "numpy"} & {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
