import json

import pytest
from typer.testing import CliRunner

import populax as px
from populax._src.cli.app import app


def run(*arguments):
    return CliRunner().invoke(app, ["team", *map(str, arguments)])


def test_a_plan_is_printed_and_saved(tmp_path):
    done = run("demand-response", "--agents", 2, "--prescriptions", 1, "--json", "--out", tmp_path / "team.nc")
    printed = json.loads(done.stdout)
    assert (done.exit_code, printed["agents"], printed["prescriptions"]) == (0, 2, "deterministic")
    assert printed["value"] == px.load(tmp_path / "team.nc").value == pytest.approx(-3.933796431)


def test_the_price_of_anarchy():
    done = run("malware", "--set", "horizon=5", "--set", "discount=1", "--anarchy", "--json")
    assert json.loads(done.stdout)["ratio"] == pytest.approx(1.028484, abs=1e-6)


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--agents", 100], 2, "4.7e13"),
        (["--agents", 2.5], 2, "`agents`"),
        (["--agents", 2, "--anarchy"], 2, "infinite population"),
        (["--set", "discount=1"], 1, "discount below 1"),
        (["--set", "horizon=5", "--max-iterations", 1], 3, "did not converge"),
    ],
)
def test_each_ending_has_its_status(options, status, message):
    done = run("malware", *options)
    assert done.exit_code == status
    assert message in done.stderr
