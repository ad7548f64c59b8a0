import json
import sys

import pytest
from typer.testing import CliRunner

from populax._src.cli.app import app
from tests.inverse import games


@pytest.fixture
def calibrate(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])

    def run(text, *options):
        (tmp_path / "counts.csv").write_text(text)
        arguments = [f"{games.__file__}:TwoRoads", str(tmp_path / "counts.csv"), "--over", "toll", *options]
        return CliRunner().invoke(app, ["calibrate", *arguments])

    return run


def test_a_fit_is_printed_with_its_errors(calibrate):
    done = calibrate("Day;Near\n1;300\n", "--agents", "1000", "--json")
    printed = json.loads(done.stdout)
    assert done.exit_code == 0
    assert printed["parameters"]["toll"] == pytest.approx(0.4, abs=1e-5)
    assert printed["standard_errors"]["toll"] == pytest.approx(2 * (0.21 / 1000) ** 0.5, rel=1e-3)


def test_a_fault_in_the_file_names_its_line(calibrate):
    done = calibrate("time,near,far\n1,-3,7\n")
    assert (done.exit_code, "counts.csv, line 2: `near` is '-3'" in done.stderr) == (1, True)
