import json
import shlex
import sys

import pytest
from typer.testing import CliRunner

import populax as px
from populax._src.cli.app import app

GRID = "susceptible-infected --set horizon=10 --grid infection=0.5:0.9:5 --grid recovery=0.2,0.3,0.4"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "study.py").write_text(
        "from tests.elimination.common import Outbreak, example\n"
        "models, simulator = example('infection'), Outbreak()\n"
    )
    (tmp_path / "log.csv").write_text("episode,time,state,action\n1,0,infected,go out\n1,1,infected,\n")
    (tmp_path / "gap.csv").write_text("episode,time,state,action\n1,0,infected,go out\n1,2,infected,\n")


def run(line):
    return CliRunner().invoke(app, ["learn", "eliminate", *shlex.split(line)])


def test_a_grid_is_refined_and_saved():
    done = run(f"{GRID} --truth infection=0.75 --truth recovery=0.3 --tol 0.01 --json --out run.nc")
    printed = json.loads(done.stdout)
    assert (done.exit_code, printed["status"]) == (0, "certified")
    assert px.load("run.nc").queries == printed["queries"]
    assert printed["ranges"]["infection"][0] < 0.75 < printed["ranges"]["infection"][1]


@pytest.mark.parametrize(
    "line", ["study.py:models --oracle study.py:simulator --tol 0.01", "bump --truth 3 --tol 0.005 --exact"]
)
def test_a_class_is_a_files_or_an_example(line):
    done = run(line)
    assert done.exit_code == 0
    assert "certified" in done.stdout


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("infection --log log.csv --policy uniform", 3, "not certified (budget)"),
        ("infection --log gap.csv --policy uniform", 1, "gap.csv, line 3: episode 1 has no row for time 1"),
        ("infection --log none.csv --policy uniform", 1, "none.csv"),
        ("infection", 2, "--truth or --oracle"),
        ("infection --truth 15", 2, "0 to 14"),
        ("infecton --truth 1", 2, "Did you mean 'infection'"),
        ("susceptible-infected --truth 0", 2, "--grid"),
        (f"{GRID} --truth infection=0.75", 2, "`recovery` too"),
        (f"{GRID} --grid discount=1:2 --truth 0", 2, "FIRST:LAST:COUNT"),
    ],
)
def test_the_exit_status_and_the_message(line, code, message):
    done = run(line)
    assert done.exit_code == code
    assert message in done.stderr
