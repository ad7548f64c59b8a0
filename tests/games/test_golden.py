import numpy as np
import pytest

import populax as px
from tests.games import as_computed
from tests.games.golden import INTENDED, MFGLIB, OPEN_SPIEL
from tests.models import iterate

SPECIAL = {
    "linear-quadratic-tilted": lambda: px.games.make("linear-quadratic", start=np.arange(1, 12) / 66),
    "crowd-modelling": as_computed.CrowdModelling,
    "crowd-modelling-2d": as_computed.CrowdModelling2D,
    "crowd-modelling-2d-options": lambda: as_computed.CrowdModelling2D(
        size=5,
        horizon=6,
        walls=[(1, 2), (2, 2), (0, 4)],
        start=np.bincount([1, 19], [0.25, 0.75], 25),
        start_cells=(1, 19),
        targets=[(3, 1), (4, 4)],
        target_weights=[1.5, 0.5],
        congestion=True,
        noise_intensity=0.5,
        aversion=0.7,
    ),
    "four-rooms": as_computed.FourRooms,
    "four-rooms-short": lambda: as_computed.FourRooms(horizon=10),
    "maze": as_computed.Maze,
}


def check(game, golden):
    uniform = px.evaluate(game, "uniform")
    found, expected = [uniform.exploitability, uniform.value], [golden.exploitability, golden.value]
    for solver, values in (
        (px.solvers.MirrorDescent, golden.mirror_descent),
        (px.solvers.FictitiousPlay, golden.fictitious_play),
    ):
        found += [iterate(game, solver(setting), 10).history.exploitability[10] for setting in values]
        expected += values.values()
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("name", MFGLIB | OPEN_SPIEL)
def test_the_peers_values(name):
    check(SPECIAL[name]() if name in SPECIAL else px.games.make(name), (MFGLIB | OPEN_SPIEL)[name])


@pytest.mark.parametrize("name", INTENDED)
def test_the_intended_forms(name):
    check(px.games.make(name), INTENDED[name])
