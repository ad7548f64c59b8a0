import json

import pytest
from typer.testing import CliRunner

import populax as px
from populax._src.cli.app import app

GAME = "left-right"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(app, ["simulate", GAME, *line.split()], catch_exceptions=False)


def test_a_saved_policy_is_simulated_and_the_runs_are_saved(run):
    evaluation = px.evaluate(px.games.make(GAME), "uniform")
    evaluation.save("policy.nc")
    done = run("--policy policy.nc --agents 1e9 --runs 4 --seed 3 --out runs.nc --json")
    printed, saved = json.loads(done.stdout), px.load("runs.nc")
    assert (done.exit_code, printed["agents"], printed["runs"], printed["seed"]) == (0, 10**9, 4, 3)
    assert printed["value"] == saved.value == pytest.approx(evaluation.value, abs=1e-3)
    assert "This Simulation holds no policy" in run("--policy runs.nc").stderr


def test_the_limit_from_a_given_start(run):
    done = run("--policy uniform --agents inf --start 0,3,1 --steps 1 --out runs.nc")
    assert "limit" in done.stdout
    assert px.load("runs.nc").counts[0, 0].tolist() == [0, 0.75, 0.25]


def test_the_gap(run):
    printed = json.loads(run("--policy uniform --agents 3 --nash-gap --json").stdout)
    assert printed["gap"] == px.nash_gap(px.games.make(GAME), "uniform", 3).gap > 0


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("--agents 0", 2, "`agents` must be a whole number"),
        ("--agents 2.5", 2, "not 2.5"),
        ("--agents many", 2, "not 'many'"),
        ("--runs 0", 2, "`runs`"),
        ("--nash-gap --steps 1", 2, "takes no --steps"),
        ("--policy missing.nc", 1, "missing.nc"),
    ],
)
def test_bad_input_is_named(run, line, status, message):
    done = run(f"--policy uniform {line}")
    assert done.exit_code == status
    assert message in done.stderr


def test_a_sampled_model_is_asked_for_its_policy(tmp_path):
    model = "px.Sampled(lambda key, t, state, action, field: (state, 0.0), 1, 1, [1], 1)"
    (tmp_path / "sampled_only.py").write_text(f"import populax as px\nmodel = {model}\n")
    done = CliRunner().invoke(app, ["simulate", f"{tmp_path}/sampled_only.py:model"])
    assert done.exit_code == 2
    assert "Give --policy" in done.stderr
