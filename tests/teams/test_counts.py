"""Teams of N agents. The demand response and ring values are from a separate policy iteration over counts."""

import itertools

import jax.numpy as jnp
import numpy as np
import pytest

import populax as px
from tests.finite.models import Ring
from tests.models import Braess, Line, variant
from tests.teams.models import Workshop, brute_force


@pytest.fixture(scope="module")
def demand():
    return px.games.make("demand-response")


@pytest.fixture(scope="module")
def hundred(demand):
    return px.solve_team(demand, agents=100)


def test_two_agents_by_hand(demand):
    solution = px.solve_team(demand, agents=2, prescriptions="deterministic")
    assert solution.counts.tolist() == [[2, 0], [1, 1], [0, 2]]
    np.testing.assert_allclose(solution.values, [-3.745841187, -3.312605650, -4.601976022], atol=1e-9)
    assert solution.policy(0, 1, px.Field(states=[0.5, 0.5])).tolist() == [0, 1, 0]
    assert (solution.status, solution.value) == ("optimal", pytest.approx(-3.933796431, abs=1e-9))
    assert solution.bound == pytest.approx(solution.value, abs=1e-12)


@pytest.mark.parametrize(("prescriptions", "value"), [("deterministic", -1.042541054), (10, -0.972401031)])
def test_a_hundred_agents_on_a_lattice(demand, prescriptions, value):
    assert px.solve_team(demand, agents=100, prescriptions=prescriptions).value == pytest.approx(
        value, abs=1e-8
    )


def test_randomising_is_better_but_not_proven_best(demand, hundred):
    assert hundred.value == pytest.approx(-0.970073, abs=2e-6)
    assert (hundred.status, hundred.bound, hundred.converged) == ("best found", None, True)
    assert px.evaluate_team(demand, hundred, agents=100).value == pytest.approx(hundred.value, abs=1e-12)


def test_a_saved_policy_serves_a_thousand_agents(demand, hundred, tmp_path):
    hundred.save(tmp_path / "team.nc")
    loaded = px.load(tmp_path / "team.nc")
    assert loaded.scalars() == hundred.scalars()
    assert px.evaluate_team(demand, loaded.policy, agents=1000).value == pytest.approx(-0.931898, abs=1e-5)


def test_another_parameter_compiles_nothing(hundred, compilations):
    surer = px.solve_team(px.games.make("demand-response", failure=0.1, discount=0.91), agents=100)
    assert surer.value != hundred.value
    assert not compilations


def test_a_table_is_evaluated_exactly(demand):
    assert px.evaluate_team(demand, [[1, 0, 0]] * 2, agents=100).value == pytest.approx(-2.900557706, abs=1e-9)


def test_a_policy_may_read_the_time_without_a_horizon(demand):
    """One agent forces state 0 once, for 0.1, and is then free. Its state's law follows by hand."""
    costs, law, value = -np.log(demand.target), np.array(demand.initial), -0.1
    for t in range(300):
        value -= 0.9**t * law @ costs
        law = law @ demand.drift if t else 0.8 * np.eye(2)[0] + 0.2 * law @ demand.drift
    found = px.evaluate_team(demand, lambda t, state, field: jnp.eye(3)[jnp.where(t == 0, 1, 0)], agents=1)
    assert found.value == pytest.approx(value, abs=1e-9)


def test_moves_that_depend_on_the_field():
    assert px.solve_team(Ring(horizon=None), agents=6, prescriptions=1).value == pytest.approx(
        1.635438790, abs=1e-8
    )


def test_every_part_of_a_model_is_obeyed():
    def deterministic(t, field):
        rows = [[action for action in range(3) if action != (state + t) % 3] for state in range(5)]
        return [np.eye(3)[list(actions)] for actions in itertools.product(*rows)]

    plain = px.solve_team(Workshop(), agents=2, prescriptions="deterministic")
    assert plain.value == pytest.approx(brute_force(Workshop(), 2, deterministic), abs=1e-12)
    mixed = px.solve_team(Workshop(), agents=2)
    assert mixed.value > plain.value + 0.01
    followed = brute_force(
        Workshop(), 2, lambda t, field: [np.array(mixed.policy.prescription(t, field.states))]
    )
    assert mixed.value == pytest.approx(followed, abs=1e-6)
    assert px.evaluate_team(Workshop(), mixed, agents=2).value == pytest.approx(mixed.value, abs=1e-12)


def test_a_stopped_plan_says_so_and_has_its_true_value():
    with pytest.warns(px.ConvergenceWarning, match="max_iterations"):
        short = px.solve_team(Workshop(), agents=2, prescriptions="deterministic", max_iterations=0)
    assert (short.status, short.bound, short.converged) == ("max_iterations", None, False)
    assert short.value == px.evaluate_team(Workshop(), short, agents=2).value


def test_an_empty_states_logarithm_is_no_fault_but_a_bad_law_anywhere_is():
    def transition(self, t, state, action, field):
        return jnp.array([1.0, 0, 0]) * jnp.where(field.states[2] == 1, self.leak, 1)

    members = {"transition": transition, "reward": lambda self, t, s, a, field: -jnp.log(field.states[s])}
    apart = 1 - (np.array(Line.initial) ** 2).sum()
    assert px.evaluate_team(variant(leak=1.0, **members), "uniform", 2).value == pytest.approx(
        apart * np.log(2)
    )
    with pytest.raises(px.ModelError, match=r"transition at t=0.*sum to 0\.5.*\[0\. 0\. 1\.\]"):
        px.solve_team(variant(leak=0.5, **members), agents=2, prescriptions="deterministic")


def test_a_policy_that_fails_at_some_counts_is_refused(demand):
    with pytest.raises(ValueError, match=r"state 0 sums to 0, not 1.*\[2, 0\]"):
        px.evaluate_team(demand, lambda t, state, field: jnp.eye(3)[0] * (field.states[0] < 1), agents=2)
    with pytest.raises(ValueError, match=r"shape \(2, 2\)"):
        px.evaluate_team(demand, np.eye(2), agents=2)


def test_a_dead_end_is_named():
    with pytest.raises(px.ModelError, match=r"state 'east'.*no allowed action"):
        px.solve_team(variant(allowed=lambda self, t, state, action: state < 2), agents=2)


@pytest.mark.parametrize(
    ("game", "options", "message"),
    [
        (Line(), {"agents": 0}, "`agents`"),
        (Line(), {"agents": 2.5}, "`agents`"),
        (Line(), {"agents": True}, "`agents`"),
        (Line(), {"agents": 2, "method": "adjoint"}, "`method`"),
        (Line(), {"agents": 2, "resolution": 5}, "`resolution`"),
        (Line(), {"agents": 100, "prescriptions": 50}, "1,326.3 prescriptions"),
        (Line(), {"prescriptions": "pure"}, "`prescriptions`"),
        (Line(), {"prescriptions": 2, "method": "adjoint"}, "`prescriptions`"),
        (Line(), {"restarts": -1}, "`restarts`"),
        (Ring(horizon=None, discount=1), {}, "discount below 1"),
        (Braess(), {"agents": 2}, r"field\.joint.*agents=None"),
        (Braess(), {"method": "grid"}, r"field\.joint.*adjoint"),
        (px.OnGraphon(Line(), np.ones((2, 2))), {"agents": 2}, "graphon.*agents=None"),
        (px.games.make("two-nodes"), {}, "solve_team_game"),
        (px.Sampled(lambda key, t, state, action, field: (state, 0.0), 2, 2, (1, 0), 3), {}, "Sampled"),
    ],
)
def test_bad_input_is_named(game, options, message):
    with pytest.raises(ValueError, match=message):
        px.solve_team(game, **options)


@pytest.mark.parametrize(("agents", "size"), [(100, r"46,897,636,623,981 \(4\.7e13\)"), (10**12, r"2\.8e113")])
def test_too_many_counts_are_refused_with_their_number(agents, size):
    with pytest.raises(ValueError, match=f"{size}.*agents=None.*px.learn.team"):
        px.solve_team(px.games.make("malware"), agents=agents)
