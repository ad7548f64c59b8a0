import jax.numpy as jnp
import numpy as np
import pytest

import populax as px
from populax._src.inverse.gmres import gmres
from populax._src.model.parameters import with_parameters
from tests.inverse.games import Crowd, TwoRoads, central_difference, near_share
from tests.models import Epidemic, variant


class Driver(px.Game):
    """The left lane is closed to the parked, and its reward there has an infinite slope."""

    tax: float = 0.2
    rivalry: float = 1.0
    parked: float = 0.3
    horizon: int = 2

    states = ("parked", "driving")
    actions = ("left", "right")

    def __check_init__(self):
        if not 0 <= self.parked <= 1:
            raise ValueError("`parked` is a share.")

    @property
    def initial(self):
        return jnp.array([self.parked, 1 - self.parked])

    def allowed(self, t, state, action):
        return (state == 1) | (action == 1)

    def transition(self, t, state, action, field):
        drives = 0.8 - 0.5 * action * field.states[1]
        return jnp.array([1 - drives, drives])

    def reward(self, t, state, action, field):
        room = jnp.log(self.rivalry * (state + action))
        return (
            0.2 * room
            - self.tax * action
            - self.rivalry * field.joint[state, action]
            - field["old"].states[state]
        )

    def terminal(self, state, field):
        return self.tax * state * field.states[state]


def assert_matches_differences(game, outcome, values, temperature):
    found = px.sensitivity(game, outcome, list(values), temperature)
    assert found.converged
    tol = 1e-14 if temperature else 1e-11
    assert found.outcome == pytest.approx(float(outcome(game, found.solution)))
    for name, value in values.items():
        direction = np.cos(np.arange(np.size(value))).reshape(np.shape(value))
        wanted = central_difference(game, outcome, name, value, direction, temperature, tol=tol)
        assert np.sum(found[name] * direction) == pytest.approx(wanted, rel=1e-5), name


def test_an_array_of_tolls_matches_central_differences():
    def outcome(game, solution):
        return (
            solution.value + np.sum(solution.distribution[-1] ** 2) + game.aversion * solution.policy[0, 0, 0]
        )

    assert_matches_differences(Crowd(), outcome, {"toll": np.zeros((3, 4, 3)), "aversion": 2.0}, 0.2)


def test_populations_on_a_graphon_with_masks_and_a_joint_field_match_central_differences():
    game = px.Populations(
        {"young": px.OnGraphon(Driver(), [[1, 0.3], [0.6, 0.8]], masses=[0.3, 0.7]), "old": Driver()},
        [0.4, 0.6],
    )

    def outcome(game, solution):
        seen = solution.field(1)
        shares = seen["old"].joint[1, 0] + seen["young"].states[0, 1] + seen["old"]["young"].states[1]
        return solution.mean_value + shares * game["old"].rivalry + solution.class_values["young"][1]

    values = {"tax": 0.2, "old.rivalry": 1.0, "young.parked": 0.3, "discount": 0.9}
    assert_matches_differences(with_parameters(game, values), outcome, values, 0.3)


@pytest.mark.parametrize("temperature", [0.1, 0])
def test_a_stationary_game_matches_central_differences(temperature):
    def outcome(game, solution):
        return solution.value + solution.distribution[1] + solution.policy[0, 1]

    values = {"infection": 0.81, "discount": 0.9}
    assert_matches_differences(Epidemic(horizon=None, discount=0.9), outcome, values, temperature)


def test_the_limit_at_a_mixed_equilibrium_is_the_closed_form(compilations):
    found = px.sensitivity(TwoRoads(toll=0.2), near_share)  # The share is (far - toll) / slope.
    assert found.gradient == pytest.approx({"toll": -0.5, "slope": -0.2, "far": 0.5, "discount": 0})
    assert found.kinks == ()
    compilations.clear()
    assert px.sensitivity(TwoRoads(toll=0.4, slope=1), near_share)["slope"] == pytest.approx(-0.6)
    assert px.sensitivity(TwoRoads(toll=3), near_share)["toll"] == 0
    assert not compilations


@pytest.mark.parametrize(
    ("game", "outcome", "kinks"),
    [
        (TwoRoads(toll=1), near_share, ("toll", "far")),  # The near road is about to be used.
        (TwoRoads(toll=-1), near_share, ("toll", "slope", "far")),  # The far one is.
        (TwoRoads(toll=1, slope=0), near_share, ("toll", "slope", "far")),  # A tie: the share jumps.
        (TwoRoads(toll=1, slope=0), lambda game, solution: solution.value, ("toll", "slope", "far")),
    ],
)
def test_a_kink_is_named(game, outcome, kinks):
    with pytest.warns(px.ModelWarning, match="has a kink or a jump in `toll`"):
        assert px.sensitivity(game, outcome).kinks == kinks


def test_an_outcome_is_traced_afresh_and_the_result_is_saved(tmp_path):
    def outcome(game, solution):
        return weights @ solution.distribution[1]

    for weights in (np.array([0, 1.0, 0]), np.array([0, 0, 3.0])):
        found = px.sensitivity(TwoRoads(), outcome)
        assert found["toll"] == pytest.approx((weights[2] - weights[1]) / 2)
    found.save(tmp_path / "slopes.nc")
    loaded = px.load(tmp_path / "slopes.nc")
    assert (loaded.gradient, loaded.kinks, loaded.game) == (found.gradient, (), "TwoRoads")
    assert np.array_equal(loaded.solution.policy, found.solution.policy)


@pytest.mark.parametrize(
    ("outcome", "message"),
    [
        (
            lambda game, solution: np.log(solution.value),
            r"(?s)in place of NumPy's.*line \d+: .*np\.log\(solution",
        ),
        (lambda game, solution: float(solution.value), "traced by JAX. Use `jnp`"),
        (lambda game, solution: solution.distribution[1], r"shape \(3,\), but must return one number"),
        (lambda game, solution: None, "Is a `return` missing"),
        (lambda game, solution: solution.exploitability, "`solution.exploitability` cannot be differentiated"),
    ],
)
def test_a_bad_outcome_is_explained(outcome, message):
    with pytest.raises(px.ModelError, match=message):
        px.sensitivity(TwoRoads(), outcome)


@pytest.mark.parametrize(
    ("game", "over", "message"),
    [
        (Crowd(), ["tol"], "Unknown parameter in `over`: 'tol'. Did you mean 'toll'"),
        (Crowd(), ["size"], "`size` in `over` is a whole number"),
        (Crowd(toll=np.zeros((3, 4, 3), int)), ["toll"], "`toll` in `over` is an array of whole numbers"),
        (Crowd(), [], "`over` is a list of the names"),
        (Crowd(), ["toll", "toll"], "names the parameter `toll` twice"),
        (px.OnGraphon(variant(), [[1.0]]), ["labels"], "`labels` in `over` describes the populations"),
        (px.Populations({"a": TwoRoads(), "b": TwoRoads(toll=1)}), "toll", "differs between the populations"),
    ],
)
def test_a_bad_parameter_is_named(game, over, message):
    with pytest.raises(ValueError, match=message):
        px.sensitivity(game, near_share, over)


@pytest.mark.parametrize("rank", [30, 20])
def test_gmres_solves_what_can_be_solved_and_reports_the_rest(rank):
    random = np.random.default_rng(rank)
    factor, target = random.normal(size=(30, rank)), random.normal(size=30)
    matrix = factor @ factor.T
    least = np.linalg.norm(matrix @ np.linalg.lstsq(matrix, target)[0] - target) / np.linalg.norm(target)
    assert gmres(matrix.__matmul__, target, 1e-10).residual == pytest.approx(least, abs=1e-8)
    assert gmres(matrix.__matmul__, matrix @ target, 1e-10).residual < 1e-9


def test_an_outcome_of_one_argument_is_shown_its_form():
    with pytest.raises(ValueError, match="lambda game, solution"):
        px.sensitivity(TwoRoads(), lambda solution: solution.value)
