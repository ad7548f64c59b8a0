"""`populax contest` and `populax learn contest`."""

import json

import pytest
from typer.testing import CliRunner

from populax._src.cli.app import app


def run(line):
    return CliRunner().invoke(app, line.split())


def test_a_saved_solution_is_judged_among_finite_teams(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    solved = run("contest irrational-split --resolution 100 --out run.nc --json")
    assert json.loads(solved.stdout)["lower"] == pytest.approx(-0.40005, abs=1e-6)
    judged = json.loads(run("contest irrational-split --blue uniform --red run.nc --agents 3,5 --json").stdout)
    assert (judged["hi"], judged["gap_is"]) == (pytest.approx(-0.409812, abs=1e-6), "exact")


def test_the_gap_is_printed():
    assert "1.498046875" in run("contest constrained-rps --policy uniform").stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("contest battlefield", "px.learn.team_game"),
        ("contest battlefield --set map=T../..", "ragged"),
        ("contest left-right", "takes a px.TeamGame"),
        ("contest team-rps --policy uniform --agents 0,5", "not 0"),
        ("learn contest team-rps --method mf-mappo --agents 5,0", "not 0"),
        ("learn contest team-rps --option depth=0", "`depth` must be"),
    ],
)
def test_a_mistake_is_one_line(line, message):
    done = run(line)
    assert done.exit_code == 2
    assert message in done.stderr
