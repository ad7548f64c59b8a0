import base64
import dataclasses
import html.parser
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import populax as px
from populax._src.cli.app import app
from populax._src.model.spaces import Space
from populax._src.report.figures import figure_of
from populax._src.report.pictures import panels_of
from tests.models import Epidemic

SAVED = sorted((Path(__file__).parents[1] / "saved").glob("*.nc"))
HOSTILE = ("<script>alert(1)</script>", "=1+1 $\\x$ 漢\x1b[2J")


def drawn(result):
    return {axes.get_title(): axes for axes in figure_of(panels_of(result)).axes if axes.get_title()}


@pytest.fixture(scope="module")
def epidemic():
    return px.evaluate(Epidemic(), "uniform")


@pytest.fixture(scope="module")
def crowd():
    return px.evaluate(px.games.make("crowd-modelling-2d", size=3), "uniform")


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_every_kind_of_result_has_a_page_with_pictures(path, tmp_path):
    px.load(path).report(tmp_path / "run.html")
    assert "data:image/svg+xml" in (tmp_path / "run.html").read_text()


def test_the_lines_are_the_distribution_and_the_rows_are_named(epidemic):
    charts = drawn(epidemic)
    np.testing.assert_allclose(charts["Distribution"].lines[1].get_ydata(), epidemic.distribution[:, 1])
    assert charts["Policy"].get_yticklabels()[1].get_text() == "healthy: stay in"


def test_a_grid_gets_maps_and_a_frame_for_each_time(crowd, epidemic, tmp_path):
    moving = dataclasses.replace(crowd, distribution=np.random.default_rng(0).dirichlet(np.ones(9), 11))
    shown = drawn(moving)["Distribution at t = 10"].images[0].get_array()
    np.testing.assert_allclose(shown, moving.distribution[10].reshape(3, 3))
    moving.animate(tmp_path / "crowd.gif")
    with Image.open(tmp_path / "crowd.gif") as gif:
        assert gif.n_frames == 11
    with pytest.raises(ValueError, match=r"px\.Grid"):
        epidemic.animate(tmp_path / "none.gif")


def test_names_stay_text_everywhere(epidemic, tmp_path):
    result = dataclasses.replace(
        epidemic, game=HOSTILE[0], states=Space(2, HOSTILE), parameters={"x": HOSTILE[0]}
    )
    result.report(tmp_path / "run.html")
    page, tags, parser = (tmp_path / "run.html").read_text(), [], html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append(tag)
    parser.feed(page + result._repr_html_())
    pictures = [base64.b64decode(each).decode() for each in re.findall(r'base64,([^"]+)', page)]
    assert "script" not in tags
    assert all(address.startswith("data:") for address in re.findall(r'(?:src|href)="([^"]*)', page))
    assert "=1+1 $\\x$ 漢" in pictures[0]
    assert not any("<script" in picture for picture in pictures)
    assert "\x1b" not in str(dataclasses.replace(result, game=HOSTILE[1]))


def test_a_command_writes_its_report_but_never_over_its_own_files(epidemic, tmp_path):
    epidemic.save(path := tmp_path / "run.nc")
    assert CliRunner().invoke(app, ["show", str(path), "--report", str(tmp_path / "run.html")]).exit_code == 0
    assert "what one agent gains" in (tmp_path / "run.html").read_text()
    assert "would overwrite" in CliRunner().invoke(app, ["show", str(path), "--report", str(path)]).stderr
    assert "does not exist" in CliRunner().invoke(app, ["solve", "maze", "--report", "nowhere/run.html"]).stderr
    assert px.load(path).value == epidemic.value
