import json

import pytest
from typer.testing import CliRunner

import populax as px
from populax._src.cli.app import app


def run(*arguments):
    return CliRunner().invoke(app, ["learn", "team", "demand-response", *map(str, arguments)])


def test_it_prints_and_saves_what_the_library_returns(tmp_path):
    options = ["--agents", 100, "--iterations", 3, "--seed", 2, "--option", "clip=0.1", "--set", "failure=0.1"]
    done = run(*options, "--json", "--out", tmp_path / "team.nc")
    game = px.games.make("demand-response", failure=0.1)
    expected = px.learn.team(game, iterations=3, seed=2, options={"clip": 0.1})
    assert done.exit_code == 0
    assert json.loads(done.stdout)["value"] == px.load(tmp_path / "team.nc").value == expected.value
    assert "clip=0.1" in CliRunner().invoke(app, ["show", str(tmp_path / "team.nc")]).stdout


def test_a_training_that_is_cut_short_exits_with_3():
    done = run("--max-seconds", 0)
    assert done.exit_code == 3
    assert "max_seconds" in done.stdout
    assert done.stderr.startswith("warning:")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--method", "dqn"], "ppo, trpo, naf"), (["--agents", 0], "`agents`"), (["--option", "x=1"], "clip")],
)
def test_bad_usage_exits_with_2(arguments, message):
    done = run(*arguments)
    assert done.exit_code == 2
    assert message in done.stderr
