import jax.numpy as jnp
import numpy as np
import pytest

import populax as px
from tests import oracle
from tests.models import Braess, Epidemic, Line, iterate, variant

every_solver = pytest.mark.parametrize(
    "solver", [None, "mirror-descent", "fictitious-play", "fixed-point", "prior-descent", "mf-omo"]
)


class Scaled(Line):
    unit: float = 1.0
    offset: float = 0.0

    def reward(self, t, state, action, field):
        return self.unit * super().reward(t, state, action, field) + self.offset


def test_the_certificate_is_of_exactly_the_returned_policy():
    solution = px.solve(Line())
    expected = oracle.evaluate(*oracle.tables_of(Line()), Line.initial, solution.policy)
    assert solution.converged
    assert solution.exploitability == pytest.approx(expected.exploitability, abs=1e-14)
    np.testing.assert_allclose(solution.values, expected.values, atol=1e-14)
    for array, shape in ((solution.policy, (3, 3, 3)), (solution.distribution, (4, 3))):
        assert (type(array), array.dtype, array.shape, array.flags.writeable) == (
            np.ndarray,
            np.float64,
            shape,
            True,
        )


def test_left_right_has_its_closed_form():
    solution = px.solve(px.games.make("left-right"), tol=1e-12)
    assert (solution.policy[0, 0, 0], solution.value) == pytest.approx((2 / 3, -2 / 3), abs=1e-10)


@every_solver
def test_a_start_at_equilibrium_has_converged_at_once(solver):
    roads = px.TabularGame(np.ones((1, 2, 1)), lambda t, field: -jnp.array([1, 2]) * field.joint, [1], 1)
    solution = px.solve(roads, solver, start=[[[2 / 3, 1 / 3]]])
    assert (solution.converged, solution.iterations) == (True, 0)


@every_solver
def test_zero_rewards_have_converged_at_once(solver):
    solution = px.solve(Scaled(unit=0), solver)
    assert (solution.converged, solution.iterations, solution.exploitability) == (True, 0, 0)


@every_solver
@pytest.mark.parametrize("limit", [0, 3])
def test_a_limit_does_exactly_that_many_iterations(solver, limit):
    with pytest.warns(px.ConvergenceWarning, match="max_iterations"):
        solution = px.solve(Line(), solver, max_iterations=limit)
    assert (solution.iterations, len(solution.history), solution.converged) == (limit, limit + 1, False)


@every_solver
def test_forbidden_actions_get_exactly_zero(solver):
    uniform = px.evaluate(Braess(), "uniform")
    assert uniform.exploitability == pytest.approx(9.5)
    assert not iterate(Braess(), solver, 20).policy[uniform.policy == 0].any()


def test_the_default_solves_braess():
    solution = px.solve(Braess())
    assert solution.converged
    assert solution.value == pytest.approx(-92, abs=1e-4)


def test_the_best_iterate_is_returned_and_not_the_last():
    solution = iterate(px.games.make("susceptible-infected"), "mirror-descent", 100)
    assert solution.exploitability == pytest.approx(solution.history.exploitability.min())
    assert solution.exploitability < 0.5 * solution.history.exploitability[-1]


def test_a_warm_start_is_not_forgotten():
    start = iterate(Braess(), px.solvers.MirrorDescent(0.03), 10)
    errors = iterate(Braess(), px.solvers.MirrorDescent(1e-6), 1, start=start.policy).history.exploitability
    np.testing.assert_allclose(errors, start.exploitability, rtol=1e-3)


def test_the_default_leaves_a_pure_start():
    assert px.solve(Line(), start=np.eye(3)[np.zeros((3, 3), int)]).converged


@pytest.mark.parametrize(
    ("name", "solver"), [("rock-paper-scissors", "mirror-descent"), ("beach-bar", "fictitious-play")]
)
def test_a_run_without_a_budget_still_ends(name, solver):
    with pytest.warns(px.ConvergenceWarning, match="stalled"):
        solution = px.solve(px.games.make(name), solver, tol=0)
    assert (solution.status, solution.converged) == ("stalled", False)


def test_the_clock_ends_a_run():
    with pytest.warns(px.ConvergenceWarning, match="max_seconds"):
        assert px.solve(Line(), max_seconds=0).iterations == 0


def test_an_overflowing_step_ends_with_a_status():
    solution = iterate(Scaled(unit=1e10), px.solvers.MirrorDescent(1e308), 10)
    assert solution.status == "diverged"
    assert np.isfinite(solution.policy).all()


@pytest.mark.parametrize("unit", [2.0**-30, 2.0**30])
def test_the_path_does_not_depend_on_the_unit_of_reward(unit):
    plain, scaled = px.solve(Scaled(), tol=1e-6), px.solve(Scaled(unit=unit), tol=1e-6 * unit)
    assert scaled.iterations == plain.iterations
    np.testing.assert_allclose(scaled.policy, plain.policy, atol=1e-9)


def test_the_default_tolerance_follows_the_range_and_not_the_start():
    pays = variant(reward=lambda self, t, state, action, field: 1e-3 * action)
    assert px.solve(pays).tol == pytest.approx(1e-6 * 6e-3)
    assert px.solve(pays, start=np.eye(3)[np.ones((3, 3), int)]).tol == pytest.approx(1e-6 * 6e-3)
    assert px.solve(Scaled(unit=1e3)).tol == 1e-6
    assert px.solve(Scaled(offset=1e9)).tol == pytest.approx(3e-4)


@pytest.mark.parametrize("solver", [None, "mirror-descent", "fictitious-play"])
def test_float32_runs_get_a_float64_certificate(solver):
    solution = px.solve(Line(), solver, tol=1e-3, dtype="float32")
    assert solution.converged
    assert solution.policy.dtype == np.float64
    assert solution.exploitability == pytest.approx(
        px.evaluate(Line(), solution.policy).exploitability, abs=1e-15
    )


@pytest.mark.parametrize(
    "options",
    [
        {"tol": -1},
        {"tol": np.nan},
        {"max_iterations": 2.5},
        {"max_iterations": -1},
        {"max_seconds": "soon"},
        {"dtype": "float16"},
        {"solver": "newton"},
        {"solver": px.solvers.MirrorDescent},
        {"progress": "yes"},
        {"temperature": -1},
        {"temperature": np.inf},
    ],
)
def test_a_bad_argument_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        px.solve(Epidemic(), **options)


def test_unknown_options_and_bad_settings_are_errors():
    with pytest.raises(TypeError, match="max_iter"):
        px.solve(Epidemic(), max_iter=3)
    with pytest.raises(TypeError, match="alpha"):
        px.solvers.MirrorDescent(alpha=1)
    with pytest.raises(ValueError, match="`step` must be a positive number"):
        px.solvers.MirrorDescent(step=0)
    with pytest.raises(ValueError, match=r"Call the class: Epidemic\(\)"):
        px.solve(Epidemic)


def test_progress_goes_to_a_function_or_to_stderr(capsys):
    seen = []
    solution = px.solve(Line(), progress=seen.append)
    assert (seen[-1].iterations, seen[-1].tol) == (solution.iterations, solution.tol)
    assert capsys.readouterr() == ("", "")
    px.solve(Line(), progress=True)
    out, err = capsys.readouterr()
    assert (out, "exploitability" in err) == ("", True)


def test_any_policy_meets_an_infinite_tolerance():
    assert px.solve(Line(), tol=np.inf).iterations == 0
