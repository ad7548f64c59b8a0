import numpy as np
import pytest
from scipy import optimize, special

import populax as px
from tests import oracle


def roads(horizon):
    return px.TabularGame(
        np.ones((1, 2, 1)), lambda t, field: -np.array([1, 2]) * field.joint, [1], horizon, discount=0.5
    )


@pytest.mark.parametrize("horizon", [1, None])
@pytest.mark.parametrize("solver", [None, "mirror-descent", "fictitious-play", px.solvers.FixedPoint(0.3)])
def test_two_roads_have_their_logit_equilibrium(horizon, solver):
    share = optimize.brentq(lambda x: x - special.expit((2 - 3 * x) / 0.5), 0, 1)
    solution = px.solve(roads(horizon), solver, temperature=0.5, tol=1e-11)
    assert solution.policy.flat[0] == pytest.approx(share, abs=1e-5)
    plain = px.evaluate(roads(horizon), solution.policy)
    assert (solution.exploitability, solution.value) == pytest.approx((plain.exploitability, plain.value))
    assert solution.regularised_exploitability <= 1e-11 < 0.01 < solution.exploitability


@pytest.mark.parametrize(
    ("name", "temperature"),
    [("rock-paper-scissors", 0.01), ("susceptible-infected", 0.05), ("beach-bar", 1e-4)],
)
def test_the_regularised_certificate_by_an_independent_check(name, temperature):
    game = px.games.make(name)
    solution = px.solve(game, temperature=temperature)
    checked = oracle.evaluate(*oracle.tables_of(game), game.initial, solution.policy, temperature=temperature)
    assert solution.converged
    assert solution.regularised_exploitability == pytest.approx(checked.exploitability, abs=1e-12)


@pytest.mark.parametrize("solver", ["prior-descent", "mf-omo"])
def test_a_solver_that_cannot_says_so(solver):
    with pytest.raises(ValueError, match="temperature"):
        px.solve(roads(1), solver, temperature=1)
