import jax
import jax.numpy as jnp
import numpy as np
import pytest

import populax as px
from tests.engine.test_checkpoints import through_kills
from tests.online.reference import errors, target_of

SIS = px.games.make("sis-graphon", labels=10)
QUICK = {"temperature": 0.3, "epochs": 100, "episodes": 40}


class Roads(px.Game):
    """Pays for the share of everybody who takes its road. The last is closed at the start."""

    toll: float = 0.0
    states, actions, horizon = 3, 3, 2
    initial = (1.0, 0.0, 0.0)

    def transition(self, t, state, action, field):
        return px.Outcomes(action, 1.0)

    def reward(self, t, state, action, field):
        return (
            -field.joint[:, action].sum()
            - 0.2 * action
            - self.toll * jnp.log(field.states[2] + 1e-3 - t * self.toll)
        )

    def terminal(self, state, field):
        return -field.states[state]

    def allowed(self, t, state, action):
        return (t > 0) | (action < 2) & (state == 0)


def epidemic(key, t, state, action, field):
    ill = jnp.where(state == 1, 0.8, 0.8 * (1 - action) * field.states[1])
    return jax.random.bernoulli(key, ill).astype(int), -2.0 * state - 0.5 * action


@pytest.mark.parametrize(
    ("game", "options", "thresholds"),
    [
        (SIS, QUICK, (0.02, 0.09, 0.4)),
        (px.games.make("flocking-graphon", labels=10), QUICK | {"temperature": 0.02}, (0.11, 0.11, 0.01)),
        (
            px.games.make("sis-graphon", labels=10, horizon=None, discount=0.9),
            {"temperature": 0.3, "backup": "sarsa"},
            (0.01, 0.02, 0.15),
        ),
    ],
    ids=["sis", "flocking", "stationary"],
)
def test_it_ends_near_the_exact_fixed_point(game, options, thresholds):
    learned = px.learn.graphon(game, **options)
    target = target_of(game, options["temperature"], options.get("backup", "soft"))
    assert (errors(learned, target) <= thresholds).all()
    assert (learned.status, learned.is_estimate) == ("finished", False)
    assert learned.exploitability == px.evaluate(game, learned).exploitability
    assert 0 <= learned.regularised_exploitability < 0.2 * learned.exploitability


def test_the_expected_backups_target_has_its_reference_value():
    target = target_of(SIS, 0.3, "expected")
    assert (target.value, target.exploitability) == pytest.approx((-20.307429287, 3.500344745), abs=1e-8)


def test_a_sampled_model_is_learned_too_and_its_figures_are_estimates():
    game = px.OnGraphon(px.Sampled(epidemic, 2, 2, (0.5, 0.5), 50), "uniform-attachment", labels=10)
    learned = px.learn.graphon(game, temperature=0.3)
    assert (learned.is_estimate, learned.evaluation) == (True, None)
    assert (errors(learned, target_of(SIS, 0.3)) <= (0.006, 0.03, 0.3)).all()
    truth = px.evaluate(SIS, learned)
    assert learned.value == pytest.approx(truth.value, rel=0.03)
    assert learned.exploitability == pytest.approx(truth.exploitability, rel=0.05)


def test_a_plain_game_that_reads_actions_and_forbids_some_is_learned():
    learned, exact = px.learn.graphon(Roads(), temperature=0.2), px.solve(Roads(), temperature=0.2)
    assert (errors(learned, exact) < 0.02).all()
    np.testing.assert_array_equal(learned.policy[0] == 0, exact.policy[0] == 0)
    np.testing.assert_array_equal(learned.visits[0] == 0, exact.policy[0] == 0)


def test_several_populations_learn_together():
    game = px.games.make("predator-prey", size=2, horizon=3)
    learned = px.learn.graphon(game, temperature=1)
    uniform = px.solve(game, "mirror-descent", tol=1e9, temperature=1).regularised_exploitability
    assert learned.policy.keys() == learned.gaps.keys() == set(game.names)
    assert learned.regularised_exploitability < 0.02 * uniform


def test_a_seed_fixes_the_result_and_other_numbers_compile_nothing(compilations, tmp_path):
    first = px.learn.graphon(SIS, **QUICK | {"epochs": 5})
    compilations.clear()
    first.save(tmp_path / "learned.nc")
    np.testing.assert_array_equal(
        px.load(tmp_path / "learned.nc").q, px.learn.graphon(SIS, **QUICK | {"epochs": 5}).q
    )
    other = px.learn.graphon(SIS, temperature=0.3, epochs=5, episodes=40, seed=1)
    assert not np.array_equal(first.q, other.q)
    assert px.learn.graphon(SIS, temperature=1, epochs=3, episodes=2).samples == 10 * (
        50 * 3 * 2 + 49 * 50 // 2
    )
    assert not compilations


def test_a_run_cut_short_says_so():
    with pytest.warns(px.ConvergenceWarning, match="of 10000000 epochs"):
        learned = px.learn.graphon(SIS, **QUICK | {"epochs": 10**7}, max_seconds=0.2)
    assert (learned.status, len(learned.drift)) == ("max_seconds", learned.epochs)


@pytest.mark.parametrize(
    ("game", "message"),
    [
        (Roads(toll=5), r"Roads.reward at t=1, .*NaN"),
        (px.OnGraphon(px.games.SIS(), [[0.1, 0], [0, 9]]), r"SIS.transition at t=\d+, block 1"),
        (
            px.Sampled(lambda key, t, s, a, field: (s + 1, 0.0), 2, 1, (1, 0), 3),
            "step at t=1, state 1.* next state 2",
        ),
        (
            px.Sampled(lambda key, t, s, a, f: (1, 0.0), 2, 1, (1, 0), 3, allowed=lambda t, s, a: s == 0),
            "t=1, state 1: there is no allowed action",
        ),
    ],
)
def test_a_fault_is_named_where_an_agent_meets_it(game, message):
    with pytest.raises(px.ModelError, match=message):
        px.learn.graphon(game, epochs=2)


@pytest.mark.parametrize(
    "options",
    [{"temperature": 0}, {"epochs": 0}, {"episodes": 1}, {"backup": "max"}, {"backup": "sarsa"}, {"seed": -1}],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(ValueError, match=f"`{next(iter(options))}"):
        px.learn.graphon(SIS, **options)


def test_a_killed_run_ends_as_an_unbroken_one(tmp_path):
    resumed, kills = through_kills(
        lambda watch: px.learn.graphon(SIS, **QUICK, checkpoint=tmp_path / "run", progress=watch), seed=0
    )
    assert kills
    np.testing.assert_array_equal(resumed.policy, px.learn.graphon(SIS, **QUICK).policy)
