import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import populax as px
from tests.elimination.common import AXES, Ferry, Outbreak, epidemic, example, gap, quietly


def test_the_small_linear_style_class_is_solved_in_few_queries():
    models = example("linear-style")
    results = [px.learn.eliminate(models, truth, seed=seed) for seed, truth in enumerate(models)]
    assert sum(gap(truth, result) <= 1e-3 for truth, result in zip(models, results, strict=True)) >= 19
    assert np.median([result.queries for result in results]) <= 700
    assert all((np.diff(result.history["survivors"]) <= 0).all() for result in results)


def test_the_queries_are_those_that_the_oracle_counts():
    oracle, seen = Outbreak(), []
    result = px.learn.eliminate(example("infection"), oracle, tol=0.01, progress=seen.append)
    assert result.queries == oracle.count == seen[-1].iterations == result.history["queries"][-1]
    assert (result.status, result.survivors.tolist()) == ("certified", [10])
    assert result.ranges == {"infection": (0.8, 0.8), "recovery": (0.3, 0.3)}
    assert result.certificate == pytest.approx(gap(epidemic(), result), abs=1e-12)
    assert result.scores.argmax() == result.eliminated.argmin() == 10


def test_the_same_seed_gives_the_same_result_and_compiles_nothing_new(compilations):
    first = px.learn.eliminate(example("infection"), epidemic(), tol=0.01, seed=3)
    compilations.clear()
    second = px.learn.eliminate(example("infection"), epidemic(), tol=0.01, seed=3)
    assert not compilations
    np.testing.assert_array_equal(first.scores, second.scores)


def test_a_truth_that_is_listed_twice_survives_twice():
    result = px.learn.eliminate([*example("infection"), epidemic()], epidemic(), tol=0.01)
    assert (result.status, result.survivors.tolist()) == ("certified", [10, 15])


@pytest.mark.parametrize(("truth", "survivors"), [(1, [0, 1, 2, 4, 5, 6]), (3, [3])])
def test_models_that_share_an_equilibrium_need_not_be_told_apart(truth, survivors):
    result = px.learn.eliminate(example("bump"), example("bump")[truth], tol=0.005)
    assert result.survivors.tolist() == survivors
    assert result.policy[0, 0, 1] == pytest.approx(15 / 26 if truth == 3 else 0.5, abs=0.01)


def test_a_long_list_takes_the_large_form():
    axes = {"infection": np.linspace(0.5, 0.9, 17), "recovery": np.linspace(0.2, 0.4, 11)}
    models = px.ModelClass(px.ModelClass.grid(epidemic(), **axes))
    result = px.learn.eliminate(models, models[115], tol=0.01)
    assert 115 in result.survivors
    assert max(gap(model, result) for model in models[result.survivors]) == pytest.approx(result.certificate)


@pytest.mark.parametrize(
    ("name", "truth", "cause"),
    [
        ("infection", lambda: epidemic(recovery=0.55), "the moves"),
        ("linear-style", lambda: foreign(example("linear-style")[0]), "the moves"),
        ("infection", lambda: lambda *_: (np.ones((_[2], 11), int), np.ones((_[2], 10), int)), "the"),
    ],
    ids=["epidemic", "many states", "constant"],
)
def test_a_gross_misfit_is_never_certified(name, truth, cause):
    for seed in range(3):
        with pytest.warns(px.ConvergenceWarning, match=f"No model explains {cause}"):
            assert px.learn.eliminate(example(name), truth(), tol=0.01, seed=seed).status == "misfit"


def foreign(model):
    return type(model)(model.phi, model.mixing, model.psi[..., ::-1], model.initial)


def test_a_move_that_no_model_allows_is_a_misfit():
    def falls_ill_indoors(deviation, reference, count, key):
        states, actions = Outbreak()(deviation, reference, count, key)
        return states, np.ones_like(actions)

    with pytest.warns(px.ConvergenceWarning, match="impossible"):
        assert px.learn.eliminate(example("infection"), falls_ill_indoors).status == "misfit"


def test_a_start_that_the_models_do_not_have_is_a_misfit():
    def only_the_ill(deviation, reference, count, key):
        states, actions = Outbreak()(deviation, reference, 50 * count, key)
        return states[states[:, 0] == 1][:count], actions[states[:, 0] == 1][:count]

    with pytest.warns(px.ConvergenceWarning, match="start in"):
        px.learn.eliminate(example("infection"), only_the_ill)


@pytest.mark.parametrize("most", [0, 1, 31])
def test_the_budget_is_kept(most):
    oracle = Outbreak()
    with pytest.warns(px.ConvergenceWarning, match="budget"):
        result = px.learn.eliminate(example("infection"), oracle, max_queries=most)
    assert result.queries == oracle.count == most // 2 * 2
    assert gap(epidemic(), result) <= result.certificate + 1e-12


def test_an_interrupt_returns_the_best_policy():
    def interrupt(now):
        if now.iterations:
            raise KeyboardInterrupt

    result = quietly(example("infection"), epidemic(), progress=interrupt)
    assert (result.status, result.queries) == ("budget", 8)


def test_a_solver_that_falls_short_is_named(monkeypatch):
    monkeypatch.setattr(
        "populax._src.elimination.candidates.solve", lambda game, **_: px.evaluate(game, "uniform")
    )
    assert quietly(example("infection"), epidemic()).status == "solver"


def costs():
    return px.ModelClass(epidemic(distancing_cost=cost) for cost in (0.3, 0.5, 0.7))


@pytest.mark.parametrize(
    ("oracle", "noise"),
    [
        (epidemic(), None),
        (Outbreak(parts=3), None),
        (Outbreak(parts=3, noise=1), None),
        (Outbreak(parts=3, noise=1), 1),
    ],
    ids=["game", "exact", "noisy", "known noise"],
)
def test_observed_rewards_enter_the_score(oracle, noise):
    result = px.learn.eliminate(costs(), oracle, tol=0.01, reward_noise=noise)
    assert result.survivors.tolist() == [1]


def test_rewards_that_no_model_has_are_a_misfit():
    with pytest.warns(px.ConvergenceWarning, match="the rewards"):
        px.learn.eliminate(costs(), Outbreak(parts=3, cost=0.55), tol=0.01)


def test_a_game_whose_reward_no_model_shares_is_a_misfit():
    with pytest.warns(px.ConvergenceWarning, match="the rewards"):
        result = px.learn.eliminate(example("infection"), epidemic(distancing_cost=0.1), tol=0.01)
    assert result.status == "misfit"


def test_models_that_differ_in_reward_alone_need_rewards():
    with pytest.raises(ValueError, match="differ only in their rewards"):
        px.learn.eliminate(costs(), Outbreak())
    result = quietly([*costs(), epidemic(infection=0.5, recovery=0.2)], Outbreak(), tol=0.01)
    assert (result.status, result.survivors.tolist()) == ("stalled", [0, 1, 2])


def test_observed_distributions_make_a_few_agents_a_fair_oracle():
    assert quietly(example("infection"), Outbreak(agents=3), tol=0.01).survivors.tolist() != [10]
    assert px.learn.eliminate(example("infection"), Outbreak(agents=3, parts=4), tol=0.01).survivors == [10]


def test_masks_noise_lists_and_terminal_rewards_are_obeyed():
    models = px.ModelClass(px.ModelClass.grid(Ferry(), slip=[0.1, 0.6], prize=[1, 2]))
    result = px.learn.eliminate(models, Ferry(slip=0.6, prize=2), tol=0.01)
    assert result.survivors.tolist() == [3]
    assert not result.policy[:, 2, 1].any()
    with pytest.raises(px.DataError, match=r"trajectory 0 .* t=0: the models forbid this: state 'island'"):
        px.learn.eliminate(models, lambda *_: (np.full((_[2], 4), 2), np.ones((_[2], 3))))


class Herd(px.Game):
    catching: float = 0.5

    horizon = 3
    states = ("well", "sick")
    actions = ("mix", "isolate")
    initial = (0.5, 0.5)

    def transition(self, t, state, action, field):
        around = (field["old"].states[1] + field["young"].states[1]) / 2
        sick = jnp.where(state == 1, 0.6, (action == 0) * self.catching * around)
        return jnp.array([1 - sick, sick])

    def reward(self, t, state, action, field):
        return -2.0 * state - 0.5 * action


def test_every_population_is_certified(tmp_path):
    town = px.Populations({"young": Herd(), "old": Herd()}, masses=[0.9, 0.1])
    models = px.ModelClass(
        px.ModelClass.grid(town, **{"young.catching": [0.2, 0.9], "old.catching": [0.2, 0.9]})
    )
    result = px.learn.eliminate(models, models[1], tol=0.01)
    assert result.survivors.tolist() == [1]
    assert result.gaps == pytest.approx(px.evaluate(models[1], result.policy).gaps, abs=1e-12)
    assert result.certificate == max(result.gaps.values()) <= 0.01
    result.save(tmp_path / "town.nc")
    assert px.load(tmp_path / "town.nc").ranges == {"young.catching": (0.2, 0.2), "old.catching": (0.9, 0.9)}
    asked = []

    def stays_sick(deviation, reference, count, key, population):
        asked.append((population, tuple(deviation)))
        return [["sick"] * 4] * count, [["mix"] * 3] * count

    assert quietly(models, stays_sick).status == "misfit"
    assert {*asked} == {("young", ("young", "old")), ("old", ("young", "old"))}
    with pytest.raises(ValueError, match="key, population"):
        px.learn.eliminate(models, Outbreak())
    log = {"episode": [1] * 4, "time": [0, 1] * 2, "population": ["young", "young", "Old", "Old"]}
    log |= {"state": ["well", "well", "well", "sick"], "action": ["mix"] * 4}
    likelihoods = np.exp(quietly(models, log, policy="uniform").scores)
    np.testing.assert_allclose(likelihoods, np.outer([0.9, 0.55], [0.1, 0.45]).ravel() / (0.9 * 0.45))
    exact = px.learn.eliminate_exactly(models, models[1], tol=0.01, resolution=2, free=[("old", 0, "well")])
    assert exact.survivors.tolist() == [1]


def test_a_result_is_saved_whole(tmp_path):
    result = px.learn.eliminate(example("infection"), epidemic(), tol=0.01)
    result.save(tmp_path / "run.nc")
    loaded = px.load(tmp_path / "run.nc")
    assert loaded.scalars() == result.scalars()
    for name in ("policy", "survivors", "scores", "history", "candidates", "ranges"):
        np.testing.assert_equal(getattr(loaded, name), getattr(result, name))


def test_the_oracles_key_suits_jax_and_its_precision_is_the_callers():
    def oracle(deviation, reference, count, key):
        assert jax.random.uniform(key).dtype == np.float32
        return Outbreak()(deviation, reference, count, key)

    assert quietly(example("infection"), oracle, max_queries=8).queries == 8


def spoilt(change, parts=2):
    return lambda *arguments: change(*Outbreak(parts=parts)(*arguments))


def with_entry(array, value):
    array = array.astype(type(value) if isinstance(value, float) else object)
    array[1, 3] = value
    return array


@pytest.mark.parametrize(
    ("oracle", "message"),
    [
        (spoilt(lambda s, a: (s[:, 1:], a)), r"states have shape \(4, 10\), but need \(4, 11\)"),
        (spoilt(lambda s, a: (s, a.T)), r"actions have shape \(10, 4\)"),
        (spoilt(lambda s, a: ([*s[:-1], [0]], a)), "rows of unequal length"),
        (spoilt(lambda s, a: s), "must return states and actions.* ndarray"),
        (
            spoilt(lambda s, a: (with_entry(s, 2.0), a)),
            "trajectory 1 after query 0, at t=3: the state 2.0 is unknown",
        ),
        (spoilt(lambda s, a: (with_entry(s, 0.5), a)), "t=3: the state 0.5"),
        (spoilt(lambda s, a: (s, with_entry(a, "hide"))), "t=3: the action 'hide' is unknown.* 'go out'"),
        (spoilt(lambda s, a, r: (s, a, with_entry(r, np.nan)), 3), "t=3: the rewards must be finite"),
        (spoilt(lambda s, a, r, laws: (s, a, r, 2 * laws), 4), "t=0: the distribution .* sum to 1"),
        (epidemic(horizon=9), "The oracle has horizon 9"),
        (epidemic(initial=[0.5, 0.5]), "The oracle differs from model 0 in `initial`"),
        (epidemic(recovery=1.5), r"The oracle: .*transition at t=0, state 'infected'"),
        (px.games.SusceptibleInfected, "`oracle` must be a game"),
        (lambda policy: None, "must take"),
    ],
)
def test_a_bad_oracle_is_refused_by_place(oracle, message):
    with pytest.raises(ValueError, match=message):
        px.learn.eliminate(example("infection"), oracle)


def test_a_faulty_member_is_named():
    with pytest.raises(px.ModelError, match=r"Model 15 \(infection=2, recovery=0.3\): .*transition at t=0"):
        px.learn.eliminate([*example("infection"), epidemic(infection=2)], epidemic())


@pytest.mark.parametrize(
    "options",
    [
        {"tol": 0},
        {"confidence": 99},
        {"seed": -1},
        {"max_queries": 1.5},
        {"reward_noise": 0},
        {"policy": "uniform"},
    ],
    ids=str,
)
def test_a_bad_option_is_named(options):
    with pytest.raises(ValueError, match=f"`{next(iter(options))}`"):
        px.learn.eliminate(example("infection"), epidemic(), **options)


def test_what_elimination_cannot_take_is_refused():
    with pytest.raises(ValueError, match="finite horizon"):
        px.learn.eliminate([epidemic(horizon=None, discount=0.9)], epidemic())
    with pytest.raises(ValueError, match="graphon"):
        px.learn.eliminate(px.ModelClass.grid(px.OnGraphon(epidemic(), np.eye(2)), **AXES), epidemic())
    with pytest.raises(ValueError, match="nothing to learn from"):
        px.learn.eliminate(example("infection"))


def test_an_oracle_with_another_discount_is_refused():
    models = px.games.model_class("infection")
    with pytest.raises(ValueError, match=r"discount is 0\.5"):
        px.learn.eliminate(models, dataclasses.replace(models[0], discount=0.5))
