import numpy as np
import pytest

import populax as px
from tests.games import as_computed, golden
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


def make(name):
    return SPECIAL[name]() if name in SPECIAL else px.games.make(name)


def check(game, numbers):
    uniform = px.evaluate(game, "uniform")
    found, expected = [uniform.exploitability, uniform.value], [numbers.exploitability, numbers.value]
    for solver, values in (
        (px.solvers.MirrorDescent, numbers.mirror_descent),
        (lambda ties: px.solvers.FictitiousPlay(ties=ties), numbers.fictitious_play),
    ):
        found += [iterate(game, solver(setting), 10).history.exploitability[10] for setting in values]
        expected += values.values()
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("name", MFGLIB | OPEN_SPIEL)
def test_the_peers_values(name):
    check(make(name), (MFGLIB | OPEN_SPIEL)[name])


@pytest.mark.parametrize("name", INTENDED)
def test_the_intended_forms(name):
    check(px.games.make(name), INTENDED[name])


BASELINES = {
    "prior descent": (golden.PRIOR_DESCENT, lambda setting: px.solvers.PriorDescent(*setting), 1e-9),
    "softmax play": (
        golden.SOFTMAX_FICTITIOUS_PLAY,
        lambda heat: px.solvers.FictitiousPlay(temperature=heat),
        1e-9,
    ),
    "fixed point": (
        golden.FIXED_POINT,
        lambda heat: px.solvers.FixedPoint(temperature=heat, ties="first"),
        1e-9,
    ),
    "MF-OMO": (golden.MF_OMO, lambda bound: px.solvers.MFOMO(reward_bound=bound), 1e-5),
}


@pytest.mark.parametrize(
    ("method", "name"), [(method, name) for method in BASELINES for name in BASELINES[method][0]]
)
def test_the_peers_other_solvers(method, name):
    table, solver, tolerance = BASELINES[method]
    for setting, expected in table[name].items():
        assert iterate(make(name), solver(setting), 10).history.exploitability[10] == pytest.approx(
            expected, abs=tolerance
        )
