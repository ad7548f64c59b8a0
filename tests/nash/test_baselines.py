import numpy as np
import pytest

import populax as px
from tests.models import iterate

STEEP = px.TabularGame(np.ones((1, 3, 1)), [[1000, 0, 1]], [1], 1)


def test_a_large_q_outside_the_prior_does_not_overflow():
    solution = iterate(STEEP, px.solvers.PriorDescent(temperature=1), 1, start=[[[0, 0.5, 0.5]]])
    np.testing.assert_allclose(solution.policy[0, 0], [0, 0.268941, 0.731059], atol=1e-6)


@pytest.mark.parametrize(
    "solver",
    [
        px.solvers.MirrorDescent(1e6),
        px.solvers.FixedPoint(temperature=1e-9),
        px.solvers.PriorDescent(1e-9, period=1),
    ],
    ids=lambda solver: solver.name,
)
def test_no_exponential_overflows(solver):
    np.testing.assert_array_equal(px.solve(STEEP, solver).policy, [[[1, 0, 0]]])


def test_damping_keeps_its_share_of_a_warm_start():
    solution = iterate(STEEP, px.solvers.FixedPoint(weight=0.25), 2, start=[[[0, 0.2, 0.8]]])
    np.testing.assert_allclose(solution.policy[0, 0], [1 - 0.75**2, 0.2 * 0.75**2, 0.8 * 0.75**2])
