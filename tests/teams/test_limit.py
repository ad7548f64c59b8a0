"""The infinite population. Malware's values are interior-point solutions of the convex program in the flow."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit, logit

import populax as px
from populax._src.engine.compiler import call
from populax._src.engine.problem import read_problem
from populax._src.engine.scoring import score
from populax._src.teams.adjoint import Ascent, margins
from populax._src.teams.concavity import is_concave
from tests.finite.models import Ring
from tests.models import Epidemic, Line, variant
from tests.teams.models import Roads, Workshop


def test_demand_response_has_its_closed_form_and_feedback():
    game = px.games.make("demand-response")
    solution = px.solve_team(game)
    assert (solution.method, solution.status) == ("grid", "optimal")
    assert solution.value == pytest.approx(-0.927633526, abs=2e-9)
    assert -0.9276335262 <= solution.bound <= solution.value + 1e-8
    steady = expit(logit(0.7) - (1 / 0.9 + 0.125) / 6)
    np.testing.assert_allclose(solution.distribution[2:, 0], steady, atol=1e-5)
    assert px.evaluate(game, solution.policy).distribution[0] == pytest.approx(steady, abs=1e-5)
    assert px.evaluate_team(game, solution, agents=100).value == pytest.approx(-0.970073, abs=1e-3)


def test_the_grid_reports_the_value_of_its_policy():
    game = px.games.make("demand-response")
    solution = px.solve_team(game, prescriptions=10, resolution=30)
    assert solution.grid_value == pytest.approx(-0.935068618, abs=1e-8)
    assert (solution.status, solution.bound) == ("best found", None)
    assert solution.value == px.evaluate_team(game, solution).value < -0.927633526


def test_the_price_of_malware(tmp_path):
    px.price_of_anarchy(px.games.make("malware")).save(tmp_path / "price.nc")
    price = px.load(tmp_path / "price.nc")
    assert (price.optimum.method, price.optimum.status, price.converged) == ("adjoint", "optimal", True)
    assert price.optimum_value == pytest.approx(-3.84622010, abs=1e-8)
    assert price.equilibrium_value == pytest.approx(-3.92959174, abs=1e-8)
    assert price.ratio == pytest.approx(1.021676, abs=1e-6)
    runs = px.simulate(px.games.make("malware"), price.optimum.policy, agents=100, runs=500, steps=120)
    assert runs.value == pytest.approx(-3.8572, abs=4 * runs.error)


def test_pigous_roads_cost_four_thirds():
    price = px.price_of_anarchy(Roads())
    assert (price.optimum.bound, price.ratio) == (pytest.approx(-0.75), pytest.approx(4 / 3, abs=1e-6))
    np.testing.assert_allclose(price.optimum.plan, 0.5, atol=1e-6)


@pytest.mark.parametrize("method", ["grid", "adjoint"])
def test_moves_that_depend_on_the_field_prove_nothing(method):
    solution = px.solve_team(Ring(horizon=5, discount=1), method=method)
    assert solution.value == pytest.approx(0.91620056, abs=1e-8)
    assert (solution.status, solution.bound, solution.converged) == ("best found", None, True)


def test_restarts_leave_a_stationary_point():
    game = variant(Roads, reward=lambda self, t, state, action, field: self.slope * field.joint[0, action])
    assert px.solve_team(game, restarts=0).value == pytest.approx(0.5)
    solution = px.solve_team(game)
    assert (solution.value, solution.bound) == (pytest.approx(1), None)


def test_the_unit_of_reward_does_not_matter():
    def scaled(unit):
        def reward(self, t, state, action, field):
            return np.array([unit]).sum() * Line.reward(self, t, state, action, field)

        return px.solve_team(variant(reward=reward), method="adjoint").value / unit

    assert scaled(1e-9) == pytest.approx(scaled(1e9), abs=1e-8)


def test_a_stopped_ascent_keeps_a_true_bound():
    with pytest.warns(px.ConvergenceWarning, match="max_iterations"):
        short = px.solve_team(px.games.make("malware"), max_iterations=3)
    assert short.value < -3.8462201 < short.bound
    assert (short.status, short.iterations) == ("max_iterations", 3)


class Hunter(Epidemic):
    def reward(self, t, state, action, field):
        return field["prey"].joint[state, action] ** 2 - self.recovery * field.states[state]


def _both_gradients(world, logits):
    def value(policy):
        return world.mean(part.own for part in score(world, policy).values)

    policy = Ascent(world).policy(logits)
    found = margins(world, policy)
    own = jax.tree.map(lambda *parts: parts[0] * parts[1] * parts[2], policy, found.advantages, found.weights)
    return (found.value, own), jax.value_and_grad(lambda logits: value(Ascent(world).policy(logits)))(logits)


def test_the_adjoint_is_the_derivative_through_all_populations():
    prey = px.OnGraphon(Workshop(), np.array([[0.9, 0.2], [0.5, 0.1]]), masses=[0.7, 0.3])
    game = px.Populations({"prey": prey, "hunter": Hunter(horizon=2, discount=0.8)}, masses=[0.6, 0.4])
    logits = tuple(np.random.default_rng(0).normal(size=shape) for shape in [(2, 2, 3, 5), (2, 1, 2, 2)])
    with jax.enable_x64(True):
        own, automatic = jax.device_get(call(_both_gradients, read_problem(game, 1).world, logits))
    jax.tree.map(lambda *pair: np.testing.assert_allclose(*pair, atol=1e-12), own, automatic)


def test_populations_by_hand(tmp_path):
    """A quarter of all agents, who have no choice, are on the narrow road. It is best to fill it to a half."""

    def reward(self, t, state, action, field):
        load = 0.75 * field["free"].joint[0, 1] + 0.25 * field["bound"].joint[0, 1]
        return -jnp.where(action == 0, 1.0, self.slope * load)

    bound = variant(Roads, reward=reward, allowed=lambda self, t, state, action: action == 1)
    game = px.Populations({"free": variant(Roads, reward=reward), "bound": bound}, masses=[0.75, 0.25])
    px.solve_team(game).save(tmp_path / "team.nc")
    solution = px.load(tmp_path / "team.nc")
    assert (solution.value, solution.status) == (pytest.approx(-0.75), "optimal")
    assert solution.plan["free"][0, 0, 1] == pytest.approx(1 / 3)
    assert px.evaluate_team(game, solution).value == solution.value


def test_a_complete_graphon_is_the_plain_game():
    game = px.OnGraphon(px.games.make("malware"), np.ones((2, 2)), masses=[0.3, 0.7])
    solution = px.solve_team(game)
    assert (solution.value, solution.status) == (pytest.approx(-3.84622010, abs=1e-8), "optimal")
    assert solution.distribution.shape[1:] == (2, 11)


@pytest.mark.parametrize(
    ("members", "is_proven"),
    [
        ({}, True),
        ({"reward": lambda self, t, state, action, field: (t - 1.5) * field.states[state]}, False),
        ({"terminal": lambda self, state, field: field.states[state]}, False),
        ({"reward": lambda self, t, state, action, field: 1.0 * (field.states[state] > 0.9)}, False),
        ({"reward": lambda self, t, state, action, field: -action * field.states[state]}, False),
    ],
)
def test_only_what_is_concave_counts_as_proven(members, is_proven):
    with jax.enable_x64(True):
        assert is_concave(read_problem(variant(**members), 1)) is is_proven


def test_a_declaration_is_tested_and_does_not_outlive_its_reward():
    def reward(self, t, state, action, field):
        return field.states[state] ** 2

    honest = variant(concave_team_reward=True, reward=lambda self, t, s, a, field: -(field.states[s] ** 2))
    with jax.enable_x64(True):
        assert is_concave(read_problem(honest, 1))
        assert not is_concave(read_problem(variant(type(honest), reward=reward), 1))
        with pytest.raises(px.ModelError, match="curves upwards"):
            is_concave(read_problem(variant(concave_team_reward=True, reward=reward), 1))


def test_a_forbidden_action_spoils_no_gradient():
    def reward(self, t, state, action, field):
        return self.slope * jnp.sqrt(field.joint[0, 0] - 2 * action)

    game = variant(
        Roads, reward=reward, allowed=lambda self, t, state, action: action == 0, concave_team_reward=True
    )
    assert px.solve_team(game).bound == pytest.approx(1)


def test_a_fault_on_the_way_to_the_optimum_is_named():
    def reward(self, t, state, action, field):
        return self.slope * action + 0 * jnp.sqrt(0.9 - field.joint[0, 1])

    with pytest.raises(px.ModelError, match=r"reward at t=0.*NaN"):
        px.solve_team(variant(Roads, reward=reward), restarts=0)
