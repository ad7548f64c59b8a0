import json

from typer.testing import CliRunner

import populax as px
from populax._src.cli.app import app

COMMAND = ["learn", "graphon", "sis-graphon", "--set", "horizon=3", "--epochs", "4", "--episodes", "20"]


def test_it_learns_on_an_edge_list_and_saves_what_it_prints(tmp_path):
    edges, out = tmp_path / "edges.csv", tmp_path / "learned.nc"
    edges.write_text("from;to\nann;bo\nbo;cy\ncy;di\n")
    arguments = [*COMMAND, "--network", str(edges), "--blocks", "2", "--out", str(out), "--json"]
    done = CliRunner().invoke(app, arguments)
    assert done.exit_code == 0
    assert json.loads(done.stdout)["exploitability"] == px.load(out).evaluation.exploitability
    assert px.load(out).policy.shape == (3, 2, 2, 2)
    assert CliRunner().invoke(app, [*arguments, "--max-seconds", "0"]).exit_code == 3


def test_a_bad_file_and_a_bad_option_have_their_own_exit_codes(tmp_path):
    (tmp_path / "edges.csv").write_text("1,2,1\n2,3,-1\n")
    done = CliRunner().invoke(app, [*COMMAND, "--network", str(tmp_path / "edges.csv")])
    assert (done.exit_code, "line 2" in done.stderr) == (1, True)
    assert CliRunner().invoke(app, [*COMMAND, "--temperature", "0"]).exit_code == 2
