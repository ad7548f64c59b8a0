import json
import sys

import pytest
from typer.testing import CliRunner

import populax as px
from populax._src.cli.app import app
from tests.inverse import games

GAME = f"{games.__file__}:TwoRoads"


@pytest.fixture(autouse=True)
def own_path(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])


def design(*arguments):
    return CliRunner().invoke(app, ["design", GAME, *map(str, arguments)])


def test_a_design_is_printed_and_saved(tmp_path):
    options = ("--over", "toll", "--bounds", "toll=0.2,1", "--vary", "slope=2,4", "--out", tmp_path / "toll.nc")
    done = design("--objective", "near_share", *options, "--json")
    printed = json.loads(done.stdout)
    assert (done.exit_code, printed["parameters"], printed["member"]) == (0, {"toll": 0.2}, 1)
    assert printed["objective"] == px.load(tmp_path / "toll.nc").objective == pytest.approx(0.2, abs=1e-5)
    assert "toll=0.2" in CliRunner().invoke(app, ["show", str(tmp_path / "toll.nc")]).stdout


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (("--objective", "value", "--over", "toll", "--max-iterations", 1), 3, "cut short"),
        (("--objective", "value", "--over", "toll,speed"), 2, "Unknown parameter in `over`: 'speed'"),
        (("--objective", "value", "--over", "toll", "--bounds", "toll=2:1"), 2, "are crossed"),
        (("--objective", "profit", "--over", "toll"), 1, "has no function 'profit'"),
    ],
)
def test_the_exit_status_says_what_went_wrong(arguments, status, message):
    done = design(*arguments)
    assert (done.exit_code, message in done.stderr) == (status, True)
