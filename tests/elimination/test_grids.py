import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import populax as px
from populax._src.elimination.region import Region
from tests.elimination.common import AXES, Outbreak, epidemic, gap, quietly


def grid(**axes):
    return px.ModelClass.grid(epidemic(), **AXES | axes)


@pytest.mark.parametrize("seed", range(3))
def test_the_certificate_holds_between_the_points(seed):
    oracle = Outbreak(infection=0.75)
    result = px.learn.eliminate(grid(infection=[0.9, 0.5, 0.7, 0.6, 0.8]), oracle, tol=0.01, seed=seed)
    assert result.refinements > 0
    assert result.queries == oracle.count
    assert gap(epidemic(infection=0.75), result) <= result.certificate <= 0.01
    for name, truth in {"infection": 0.75, "recovery": 0.3}.items():
        low, high = result.ranges[name]
        assert low < truth < high < low + 0.2
        assert all(low <= getattr(result.models[index], name) <= high for index in result.survivors[::10])


@pytest.mark.parametrize(("most", "status"), [(10, "budget"), (600, "conditional")])
def test_a_grid_that_is_left_early_says_so(most, status):
    with pytest.warns(px.ConvergenceWarning, match=status):
        result = px.learn.eliminate(grid(), epidemic(infection=0.75), tol=0.01, max_queries=most)
    assert (result.status, result.queries) == (status, most)
    assert result.certificate > 0.01


@pytest.mark.parametrize("truth", [{"recovery": 0.55}, {"recovery": 0.16}, {"infection": 0.3}], ids=str)
def test_a_truth_beyond_the_ranges_is_a_misfit(truth):
    assert quietly(grid(), epidemic(**truth), tol=0.001).status == "misfit"


def test_the_test_of_fit_keeps_its_power_in_a_long_run():
    result = quietly(grid(), epidemic(infection=0.75), tol=1e-4, max_queries=50_000)
    assert result.queries > 10_000
    assert result.surprise > -40


def test_a_truth_at_a_natural_limit_is_no_misfit():
    result = px.learn.eliminate(grid(recovery=[0, 0.2]), epidemic(recovery=0), tol=0.01)
    assert result.ranges["recovery"][0] == 0


def test_a_reward_between_the_points_is_found():
    models = px.ModelClass.grid(epidemic(), distancing_cost=[0.3, 0.5, 0.7])
    result = px.learn.eliminate(models, Outbreak(parts=3, cost=0.437), tol=0.01)
    assert result.ranges["distancing_cost"][0] <= 0.437 <= result.ranges["distancing_cost"][1]
    assert gap(epidemic(distancing_cost=0.437), result) <= 0.01


@given(st.integers(0, 10**6))
def test_no_quadratic_ridge_hides_between_the_points(seed):
    random = np.random.default_rng(seed)
    models = grid(infection=random.permutation([0.5, 0.55, 0.7, 0.9]))
    peak, shape = random.uniform([0.5, 0.2], [0.9, 0.4]), random.normal(size=(2, 2)) * [1e3, 1]
    points = np.column_stack([*models.parameters.values()])
    region = Region(models)
    corners = points[region.around(region.ceiling(-(((points - peak) @ shape) ** 2).sum(axis=1)) >= 0)]
    assert (corners.min(axis=0) <= peak).all()
    assert (peak <= corners.max(axis=0)).all()
