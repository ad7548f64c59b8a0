import jax
import numpy as np
import pytest

import populax as px
from populax._src.elimination import frozen
from populax._src.elimination.bridge import PolicyGrid, bridge_policy
from populax._src.elimination.candidates import Candidates
from tests.elimination.common import epidemic, example, gap, quietly


@pytest.mark.parametrize("truth", range(7))
def test_the_bridge_policy_separates_only_the_model_that_it_does_not_suit(truth):
    models = example("bump")
    result = px.learn.eliminate_exactly(models, models[truth], tol=0.005, iterations=5000, seed=truth)
    assert result.survivors.tolist() == ([3] if truth == 3 else [0, 1, 2, 4, 5, 6])
    assert result.policy[0, 0, 1] == pytest.approx(15 / 26 if truth == 3 else 0.5, abs=0.01 * (truth == 3))
    assert result.queries % 6 == 0
    assert 200 < result.queries < 2500


def test_a_scattering_policy_leaves_the_truth_alone():
    models = example("shift")
    result = px.learn.eliminate_exactly(models, models[2], tol=0.005, free=[(0, 0)])
    assert result.survivors.tolist() == [2]
    assert gap(models[2], result) <= 0.005
    short = quietly(models, models[2], iterations=20, learn=px.learn.eliminate_exactly)
    assert (short.status, short.queries) == ("budget", 120)


def test_the_bridge_of_one_model_is_its_equilibrium():
    with jax.enable_x64(True):
        candidates = Candidates(example("shift"))
        grid = PolicyGrid(candidates.uniform, [(0, 0, 0)], 15)
        central = candidates.stack.map(frozen.tables, members=[4] * grid.size, each=(grid.policies(),))
        (policy,), found = bridge_policy(candidates, grid, central)
    assert (policy[0, 0, 1, 0], found) == pytest.approx((0.5 + 1 / 15, 0), abs=1e-12)


def test_a_grid_of_policies_obeys_the_mask():
    uniform = np.array([[[[0.5, 1 / 3], [0, 1 / 3], [0.5, 1 / 3]]]])
    (policies,) = PolicyGrid((uniform,), [(0, 0, 0), (0, 0, 1)], 2).policies()
    assert len(np.unique(policies, axis=0)) == 3 * 6
    assert (policies.sum(axis=-2) == 1).all()
    assert not policies[..., 1, 0].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "20 free rows there are about 1e46 policies"),
        ({"free": [(0, 0), (1, 0), (2, 0)]}, "8,120,601 policies"),
        ({"free": [(10, 0)]}, "time 10 is unknown"),
        ({"free": [(0, "ill")]}, "state 'ill' is unknown"),
        ({"free": [0, 1]}, "list of rows"),
        ({"resolution": 0}, "`resolution`"),
    ],
)
def test_too_large_a_search_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        px.learn.eliminate_exactly(example("infection"), epidemic(), **options)
