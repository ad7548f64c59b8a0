"""`populax roads`."""

import json
import subprocess
import sys

import pandas
import pytest
from typer.testing import CliRunner

from populax._src.cli.app import app
from tests.roads.networks import BRAESS, one_trip


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pandas.DataFrame(BRAESS).to_csv("links.csv", index=False, sep=";", decimal=",", encoding="utf-8-sig")
    pandas.DataFrame(one_trip(6)).to_csv("trips.csv")


def run(line):
    return CliRunner().invoke(app, line.split())


def test_the_tolls_that_it_writes_can_be_charged():
    done = run("roads links.csv trips.csv --json --flows flows.csv --out run.nc")
    printed = json.loads(done.stdout)
    assert done.exit_code == 0
    assert printed["relative_gap"] <= printed["tol"] == 1e-8
    assert [printed[name] for name in ("objective", "total_cost", "optimal_cost")] == pytest.approx(
        [386, 552, 498]
    )
    assert json.loads(run("show run.nc --json").stdout)["price_of_anarchy"] == pytest.approx(92 / 83)
    assert run("roads links.csv trips.csv --tolls flows.csv --out tolled.csv").exit_code == 0
    assert pandas.read_csv("tolled.csv")["flow"].tolist() == pytest.approx([3, 3, 3, 0, 3], abs=1e-6)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("trips.csv links.csv", 1, "Give the network first"),
        ("links.csv links.csv", 1, "links.csv, line 1: no column is named `demand`"),
        ("links.csv absent.csv", 1, "absent.csv"),
        ("links.csv trips.csv --flows absent/flows.csv", 1, "does not exist"),
        ("links.csv trips.csv --flows links.csv", 2, "would overwrite links.csv"),
        ("links.csv trips.csv --gap -1", 2, "`gap`"),
        ("links.csv trips.csv --max-iterations 0", 3, "did not reach a gap"),
    ],
)
def test_a_failure_has_its_status_and_message(arguments, status, message):
    done = run(f"roads {arguments}")
    assert done.exit_code == status
    assert message in done.stderr


def test_it_imports_neither_jax_nor_pandas():
    command = [sys.executable, "-X", "importtime", "-m", "populax", "roads", "links.csv", "trips.csv"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "scipy.sparse" in imported
    assert not imported & {"jax", "pandas"}
