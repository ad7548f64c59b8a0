"""The examples in the README and the docs run as they are written."""

import inspect
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import populax as px
from populax._src.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), flags=re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run_and_the_links_lead_somewhere(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    exec("\n".join(blocks(page, "python")), {"__name__": "example"})
    for line in "".join(blocks(page, "sh")).splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program.endswith("populax"):
            assert CliRunner().invoke(app, arguments).exit_code == 0, line
    for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text()):
        assert (page.parent / link).exists(), link


def test_the_readme_shows_the_demo_model_in_full():
    assert (ROOT / "examples" / "commute.py").read_text() in blocks(ROOT / "README.md", "python")


@pytest.mark.parametrize(
    "module", ["", "learn", "solvers", "graphons", "channels", "players", "core", "interop"]
)
def test_every_public_name_exists_and_is_in_the_reference(module):
    public, reference = getattr(px, module, px), (ROOT / "docs" / "api.md").read_text()
    for name in public.__all__:
        assert inspect.ismodule(getattr(public, name)) or f"::: {public.__name__}.{name}\n" in reference
