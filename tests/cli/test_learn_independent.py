import json

from typer.testing import CliRunner

import populax as px
from populax._src.cli.app import app

COMMAND = [
    "learn",
    "independent",
    "health",
    "--agents",
    "3",
    "--trials",
    "2",
    "--phases",
    "2",
    "--steps",
    "200",
]


def test_it_saves_what_it_prints(tmp_path):
    done = CliRunner().invoke(app, [*COMMAND, "--out", str(tmp_path / "learned.nc"), "--json"])
    assert done.exit_code == 0
    printed, learned = json.loads(done.stdout), px.load(tmp_path / "learned.nc")
    assert printed["observe"] == "bad>=0.35"
    assert printed["equilibrium_frequency"] == learned.satisfied[:, -1].all(axis=1).mean()
    assert printed["nash_gap_lower"] == learned.objective.lower <= printed["nash_gap_upper"]
    assert CliRunner().invoke(app, [*COMMAND, "--max-seconds", "0"]).exit_code == 3


def test_a_bad_option_and_a_channel_too_large_have_their_own_exit_codes():
    assert CliRunner().invoke(app, [*COMMAND, "--observe", "all"]).exit_code == 2
    done = CliRunner().invoke(app, ["learn", "independent", "health", "--observe", "global"])
    assert (done.exit_code, "3.49e+9 observations" in done.stderr) == (1, True)
