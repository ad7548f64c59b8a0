import jax
import numpy as np
import pandas
import pytest

import populax as px
from examples.epidemic import Epidemic
from populax._src.inverse.data import read_data
from populax._src.inverse.fit import Fitted
from populax._src.inverse.levers import read_levers
from populax._src.inverse.tracker import Tracker
from populax._src.model.layout import read_layout
from tests.inverse.games import TwoRoads


@pytest.fixture(scope="module")
def runs():
    return px.simulate(Epidemic(), px.solve(Epidemic()), agents=1000, runs=400, seed=0).counts


def test_a_share_of_one_choice_has_the_binomial_error(tmp_path):
    found = px.calibrate(TwoRoads(), [[1000, 0, 0], [0, 300, 700]], ["toll"])  # The share is (1 - toll) / 2.
    error = 2 * np.sqrt(0.3 * 0.7 / 1000)
    assert found.game.toll == pytest.approx(0.4, abs=1e-5)
    assert found.standard_errors["toll"] == pytest.approx(error, rel=1e-3)
    assert found.intervals["toll"] == pytest.approx([0.4 - 1.96 * error, 0.4 + 1.96 * error], abs=1e-4)
    assert (found.agents, found.converged, found.solution.converged) == (1000, True, True)
    np.testing.assert_allclose(found.fitted, [[1, 0, 0], [0, 0.3, 0.7]], atol=1e-5)
    found.save(tmp_path / "fit.nc")
    assert px.load(tmp_path / "fit.nc").standard_errors == found.standard_errors


@pytest.mark.parametrize(
    ("observed", "agents", "sample"),
    [
        ([[np.nan] * 3, [np.nan, 300, np.nan]], 1000, 1000),
        ([[1, 0, 0], [0, 0.3, 0.7]], 4000, 4000),
        ([[1000, 0, 0], [0, 300, 700]], 10**6, 1000),
        ([[[1000, 0, 0], [0, 280, 720]], [[1000, 0, 0], [0, 320, 680]]], None, 2000),
    ],
    ids=["one state", "shares", "a survey", "two runs"],
)
def test_the_error_follows_the_number_of_agents_that_were_counted(observed, agents, sample):
    found = px.calibrate(TwoRoads(toll=4), observed, "toll", agents=agents)  # From where nobody responds.
    assert found.parameters["toll"] == pytest.approx(0.4, abs=1e-4)
    assert found.standard_errors["toll"] == pytest.approx(2 * np.sqrt(0.21 / sample), rel=1e-2)


def test_parameters_that_act_only_together_are_unidentified():
    with pytest.warns(px.ModelWarning, match="cannot identify `toll`, `far`, `discount`"):
        found = px.calibrate(TwoRoads(), [[1000, 0, 0], [0, 300, 700]], ["toll", "far", "discount"])
    assert found.standard_errors == dict.fromkeys(found.unidentified, np.inf)
    assert found.solution.distribution[1, 1] == pytest.approx(0.3, abs=1e-4)


def test_a_distant_value_that_fits_as_well_is_reported():
    class Squared(TwoRoads):
        def reward(self, t, state, action, field):
            return super().reward(t, state, action, field) + (self.toll - self.toll**2) * (action == 0)

    counts = [[10**5, 0, 0], [0, 48_000, 52_000]]  # The toll is 0.2 or -0.2.
    with pytest.warns(px.ModelWarning, match=r"cannot identify `toll`.*such as \{'toll': -0.(2|1999)"):
        assert px.calibrate(Squared(toll=0.5), counts, "toll").standard_errors == {"toll": np.inf}
    assert px.calibrate(Squared(toll=0.5), counts, "toll", {"toll": (0, 1)}).unidentified == ()


def test_a_poor_fit_is_reported():
    with pytest.warns(px.ModelWarning, match="fits poorly"):
        found = px.calibrate(TwoRoads(), [[1000, 0, 0], [100, 300, 600]], ["toll"])
    assert found.dispersion > 100


def test_the_weights_make_the_deviations_of_real_runs_independent_with_variance_1(runs):
    with jax.enable_x64(True):
        tracker = Tracker(Epidemic(), read_levers(Epidemic(), "infection"))
        data = read_data(runs[0], tracker.problem.layout, None)
        fitted = Fitted(tracker, data, tracker.first(0))
        deviations = np.moveaxis(runs / 1000 - fitted.found.solution.distribution, 0, -1)
        white = fitted.whiten(deviations)
    white = white[white.std(axis=1) > 1e-6]  # Two shares that sum to 1 are one observation.
    assert np.corrcoef(deviations[:, 1])[3, 4] > 0.6
    assert len(white) == 21 == round(fitted.whiten.freedom)
    assert np.abs(np.cov(white) - np.eye(21)).max() < 0.25


def test_single_runs_of_an_epidemic_whose_equilibrium_jumps_give_back_its_rates(runs):
    for counts in runs[:3].astype(float):
        counts[[3, 12]] = np.nan
        found = px.calibrate(Epidemic(infection=0.6, recovery=0.35), counts, ["infection", "recovery"])
        for name, truth in {"infection": 0.8, "recovery": 0.3}.items():
            assert abs(found.parameters[name] - truth) < 3 * found.standard_errors[name] < 0.15 * truth


def test_exact_shares_give_back_the_parameter_exactly():
    found = px.calibrate(Epidemic(infection=0.79), px.solve(Epidemic()).distribution, ["infection"])
    assert found.parameters["infection"] == pytest.approx(0.8, abs=1e-6)
    assert (found.agents, found.standard_errors["infection"] < 1e-5) == (None, True)


def read(observed, game=None, agents=None):
    return read_data(observed, read_layout(game or Epidemic(horizon=3)), agents)


CLEAN = np.array([[900, 1100], [np.nan, np.nan], [1250, 750], [1400, 600]])


@pytest.mark.parametrize(
    "text",
    [
        "time,healthy,ill\n0,900,1100\n2,1250,750\n3,1400,600\n",
        "\ufeffCases in town;;\r\n;;\r\nDay;Ill (people);HEALTHY\r\n"
        "3;600;1.400,0\r\n0;1.100;900\r\n2;750;1.250\r\n;;\r\n",
        'week,healthy,ill,date\n0,900,"1,100",2024-01-01\n1,NA,,2024-01-08\n2,"1,250",750,x\n3,1400.0,600,\n',
        "healthy\till\n900\t1100\nNA\tNA\n1250\t750\n1400\t600\n",
        "t,State,Count\n0,Healthy,900\n0,ill,1100\n2,healthy,1250\n2,ILL,750\n3,ill,600\n3,healthy,1400\n",
        None,
    ],
)
def test_tables_as_people_save_them_read_as_the_array(text, tmp_path):
    (tmp_path / "cases.csv").write_bytes((text or "").encode())
    frame = pandas.DataFrame(CLEAN, columns=["healthy", "ill"]).dropna()
    np.testing.assert_equal(read(tmp_path / "cases.csv" if text else frame), read(CLEAN))


def test_populations_and_graphons_are_read_into_their_own_states():
    game = px.Populations({"town": px.OnGraphon(Epidemic(horizon=1), np.eye(2)), "farm": Epidemic(horizon=1)})
    table = {"time": [1, 1], "population": ["Farm", "town"], "healthy": [30, 150], "ill": [70, 50]}
    data = read(table, game)
    np.testing.assert_equal(
        data, read({"town": [[np.nan] * 2, [150, 50]], "farm": [[np.nan] * 2, [30, 70]]}, game)
    )
    assert data.shares[1].tolist() == [0.75, 0.25, 0.3, 0.7]
    assert (data.reading @ np.arange(6)).tolist() == [1, 2, 4, 5]
    assert data.agents.tolist() == [100] * 6
    assert read({"town": [[[10, 40], [20, 30]]]}, game).shares.tolist() == [[0.2, 0.8, 0.4, 0.6]]


@pytest.mark.parametrize(
    ("observed", "message"),
    [
        (
            "time,healthy,il\n0,9,1\n",
            "cases.csv: the column 'il' is not a state of this game. Did you mean 'ill'",
        ),
        ("time,state,count\n0,ill,9\n0,dead,1\n", "cases.csv, line 3: 'dead' is not a state"),
        ("time,healthy,ill\n0,9,1\n1,12,-2\n", "line 3: `ill` is '-2', and must be 0 or more"),
        ("time,healthy,ill\n0,9,1\n4,9,1\n", "line 3: the time is 4, but Epidemic runs from 0 to 3"),
        ("time,healthy,ill\n0,9,1\n0,8,2\n", "line 3: the state 'healthy' is given twice for time 0"),
        ("healthy,ill\n9,1\n8,2\n", "no column is named `time`"),
        ("time,ill\n0,9\n", "give the population's size as `agents`"),
        ([[9, 1], [12, -2]], "is -2 at t=1, state 'ill'"),
        ([[0.9, 0.1], [0.5, 0.3]], "the shares of Epidemic at t=1 sum to 0.8, not 1"),
        (np.ones((5, 2)), r"shape \(5, 2\), but Epidemic needs \(up to 4 times, 2 states\)"),
        (np.full((4, 2), np.nan), "holds no observation"),
        (pandas.DataFrame({"healthy": [9], "ill": [1], "dead": [0]}), "the column 'dead' is not a state"),
    ],
)
def test_bad_data_is_refused_with_its_place(observed, message, tmp_path):
    if isinstance(observed, str):
        (tmp_path / "cases.csv").write_text(observed)
        observed = tmp_path / "cases.csv"
    with pytest.raises(ValueError, match=message):
        px.calibrate(Epidemic(horizon=3), observed, ["infection"])
