"""`px.roads` against closed forms and an independent certificate."""

import csv

import numpy as np
import pandas
import pytest

import populax as px
from benchmarks.cities import city
from tests.roads.networks import BRAESS, awkward, one_trip, relative_gap


def test_braess_costs_92_where_83_would_do():
    result = px.roads(BRAESS, one_trip(6))
    np.testing.assert_allclose(result.flows, [4, 2, 2, 2, 4], atol=1e-6)
    np.testing.assert_allclose(result.optimal_flows, [3, 3, 3, 0, 3], atol=1e-6)
    np.testing.assert_allclose(result.tolls, [30, 3, 3, 0, 30], atol=1e-6)
    found = result.average_cost, result.optimal_average_cost, result.objective, result.price_of_anarchy
    assert found == pytest.approx((92, 83, 386, 92 / 83))
    assert px.roads(pandas.DataFrame(BRAESS).drop(3), one_trip(6)).average_cost == pytest.approx(83)


@pytest.mark.parametrize("power", [0.5, 1, 4, 16.83])
def test_pigous_parallel_links_have_their_closed_form(power):
    links = {"from": [1, 1], "to": [2, 2], "capacity": [0, 1], "time": [1, 1e-12], "b": [0, 1e12]}
    result = px.roads(links | {"power": [0, power]}, one_trip(1), gap=1e-12)
    share = (power + 1) ** (-1 / power)
    np.testing.assert_allclose(result.optimal_flows, [1 - share, share], rtol=1e-8)
    assert result.price_of_anarchy == pytest.approx(1 / (1 - share * power / (power + 1)))


@pytest.mark.parametrize("seed", range(40))
def test_awkward_networks_reach_a_gap_that_is_true(seed):
    (links, trips), first = awkward(seed), 1 + 5 * (seed % 2)
    result = px.roads(links, trips, gap=1e-11, first_thru_node=first)
    assert result.converged
    assert relative_gap(links, trips, result.flows, first) == pytest.approx(result.relative_gap, abs=1e-14)
    assert relative_gap(links, trips, result.optimal_flows, first, is_marginal=True) < 1.1e-11
    tolled = px.roads(links, trips, gap=1e-11, first_thru_node=first, tolls=result.tolls, optimum=False)
    assert tolled.total_cost == pytest.approx(result.optimal_cost, rel=1e-4)


def test_with_its_tolls_a_town_is_at_its_optimum():
    links, trips = city(side=8, zones=30, trips=60_000)
    result = px.roads(links, trips, gap=1e-12)
    assert relative_gap(links, trips, result.flows) < 1.1e-12
    assert result.price_of_anarchy > 1.01
    assert result.iterations < 50
    tolled = px.roads(links, trips, gap=1e-12, tolls=result.tolls)
    np.testing.assert_allclose(tolled.flows, result.optimal_flows, atol=0.01)
    assert tolled.price_of_anarchy == pytest.approx(1, abs=1e-9)
    np.testing.assert_array_equal(px.roads(links, trips, gap=1e-12).flows, result.flows)


def test_a_jammed_town_with_far_more_detours_than_links_reaches_its_gap():
    links, trips = city(side=12, zones=120, trips=300_000)
    result = px.roads(links, trips, gap=1e-10)
    assert relative_gap(links, trips, result.flows) < 1.1e-10
    assert result.optimal_gap <= 1e-10
    assert result.iterations < 45


@pytest.mark.parametrize(("vehicles", "minutes"), [(1e-6, 1e6), (1e6, 1e-6)])
def test_units_do_not_matter(vehicles, minutes):
    links = pandas.DataFrame(BRAESS).astype(float)
    links[["capacity", "free_flow_time"]] *= [vehicles, minutes]
    assert px.roads(links, one_trip(6 * vehicles)).average_cost == pytest.approx(92 * minutes)


def test_trips_go_one_way_add_up_and_may_stay_at_home():
    links = {"from": ["a", "b"], "to": ["b", "a"], "capacity": [10, 10], "time": [2, 2]}
    trips = {"from": ["a", "a", "b", "nowhere"], "to": ["b", "b", "b", "a"], "trips": [4, 6, 10, 0]}
    result = px.roads(links, trips)
    assert (result.flows.tolist(), result.demand, result.average_cost) == ([10, 0], 20, pytest.approx(1.15))


def test_free_roads_have_no_price_of_anarchy():
    result = px.roads(BRAESS | {"free_flow_time": [0] * 5}, one_trip(6))
    assert (result.total_cost, result.relative_gap, result.price_of_anarchy) == (0, 0, 1)


def test_a_short_run_warns_and_its_gap_is_true():
    links, trips = city(side=8, zones=30, trips=60_000)
    with pytest.warns(px.ConvergenceWarning, match="max_iterations.*the optimum was not begun"):
        result = px.roads(links, trips, max_iterations=2)
    assert (result.converged, result.iterations, result.price_of_anarchy) == (False, 2, None)
    assert result.relative_gap == pytest.approx(relative_gap(links, trips, result.flows))
    assert result.relative_gap == result.history.exploitability.min()
    assert result.exploitability == pytest.approx(result.relative_gap * result.average_cost)


def test_an_interrupt_returns_the_best_flows():
    def interrupt(progress):
        if progress.iterations == 1:
            raise KeyboardInterrupt

    with pytest.warns(px.ConvergenceWarning):
        result = px.roads(*awkward(0), progress=interrupt)
    assert (result.status, result.iterations) == ("interrupted", 1)


@pytest.mark.parametrize("optimum", [True, False])
def test_a_result_is_saved_and_its_names_stay_text(tmp_path, optimum):
    links = {"from": ["=1+1", "=1+1"], "to": ["NA", "NA"], "capacity": [1, 2], "time": [1, 2]}
    result = px.roads(links, one_trip(6, "=1+1", "NA"), optimum=optimum)
    result.save(tmp_path / "run.nc")
    loaded = px.load(tmp_path / "run.nc")
    assert (loaded.scalars(), loaded.heads.tolist()) == (result.scalars(), ["NA", "NA"])
    loaded.to_csv(tmp_path / "links.csv")
    rows = list(csv.DictReader((tmp_path / "links.csv").read_text().splitlines()))
    assert [(row["from"], float(row["flow"])) for row in rows] == [("'=1+1", flow) for flow in result.flows]
    if optimum:
        tolled = px.roads(links, one_trip(6, "=1+1", "NA"), tolls=tmp_path / "links.csv")
        np.testing.assert_allclose(tolled.flows, result.optimal_flows)


@pytest.mark.parametrize(
    ("changes", "trips", "message"),
    [
        ({}, one_trip(6, 2, 1), "row 0: no route .* from 2 to 1"),
        ({}, one_trip(6, 1, 9), "row 0: no link .* at '9'"),
        ({}, one_trip(-6), "row 0: `demand` is '-6'"),
        ({}, one_trip(0), "no trips"),
        ({"capacity": [1, 1, -1, 1, 1]}, one_trip(6), "row 2: `capacity` is '-1'"),
        ({"capacity": [1, 0, 1, 1, 1]}, one_trip(6), "row 1: `capacity` is 0"),
        ({"b": [1, 1, 1, None, 1]}, one_trip(6), "row 3: `b` is empty"),
        ({"power": [1, 1, 1, 1, 999]}, one_trip(6), "row 4: .* overflows"),
    ],
)
def test_a_fault_in_the_data_is_placed(changes, trips, message):
    with pytest.raises(px.DataError, match=message):
        px.roads(BRAESS | changes, trips)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gap": -1}, "`gap`"),
        ({"toll_weight": np.inf}, "`toll_weight`"),
        ({"distance_weight": 1}, "no `length` column"),
        ({"first_thru_node": 1.5}, "`first_thru_node`"),
        ({"first_thru_node": 5}, "none passes a node below 5"),
        ({"tolls": [1, 2]}, "`tolls` must be 5"),
        ({"tolls": {"from": [2], "to": [1], "toll": [1]}}, "no link from 2 to 1"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        px.roads(BRAESS, one_trip(6), **options)
