import numpy as np
import pandas
import pytest

import populax as px
from tests.elimination.common import AXES, UNIFORM, Outbreak, epidemic, example, gap, quietly


def make_log(episodes, policy=UNIFORM, seed=0, **settings):
    states, actions, *more = Outbreak(**settings)(UNIFORM, policy, episodes, seed)

    def padded(column):
        return np.column_stack([column, np.full(episodes, None)]).ravel()

    episode, time = np.indices(states.shape).reshape(2, -1)
    columns = {"episode": episode, "time": time, "state": np.take(epidemic().states, states).ravel()}
    columns["action"] = padded(np.take(epidemic().actions, actions))
    if len(more) == 1:
        columns["reward"] = padded(more[0])
    if len(more) == 2:
        columns |= {name: padded(100 * more[1][..., k]) for k, name in enumerate(epidemic().states)}
    return pandas.DataFrame(columns)


def learn(log, policy="uniform", models=None):
    return quietly(models or example("infection"), log=log, policy=policy, tol=0.01)


def test_scores_are_the_log_likelihoods():
    log = make_log(4)
    result = learn(log)
    ill, stays = (
        (log[name] == value).to_numpy().reshape(4, 11)
        for name, value in (("state", "infected"), ("action", "keep distance"))
    )
    totals = []
    for model in example("infection"):
        share = px.evaluate(model, "uniform").distribution[:, 1]
        chance = np.where(ill, 1 - model.recovery, ~stays * model.infection * share)[:, :-1]
        totals.append(np.log(np.where(ill[:, 1:], chance, 1 - chance)).sum())
    np.testing.assert_allclose(result.scores, totals - np.max(totals), atol=1e-10)
    assert (result.status, result.logged, result.queries) == ("budget", 4, 0)
    assert result.certificate == pytest.approx(
        max(gap(model, result) for model in result.models[result.survivors])
    )


def test_a_long_log_certifies_a_list_but_a_coarse_grid_only_conditionally():
    log = make_log(1500)
    result = px.learn.eliminate(example("infection"), log, policy=UNIFORM, tol=0.01)
    assert (result.status, result.survivors.tolist()) == ("certified", [10])
    result = learn(log, models=px.ModelClass.grid(epidemic(), **AXES))
    assert (result.status, result.survivors.tolist()) == ("conditional", [10])
    assert learn(make_log(500, recovery=0.55)).status == "misfit"


def test_a_log_must_start_from_initial_in_whatever_order():
    log = make_log(1500)
    first = log.groupby("episode").state.transform("first")
    assert learn(log.iloc[np.argsort(first.to_numpy(), kind="stable")]).status == "certified"
    with pytest.warns(px.ConvergenceWarning, match="start in"):
        result = px.learn.eliminate(example("infection"), log[first == "infected"], policy="uniform", tol=0.01)
    assert result.status == "misfit"


def test_a_log_shortens_an_active_run():
    result = px.learn.eliminate(
        example("infection"), epidemic(), log=make_log(1500), policy="uniform", tol=0.01
    )
    assert (result.logged, result.queries) == (1500, 100)


def test_observed_shares_or_named_policies_say_what_the_population_did():
    careless = np.broadcast_to([0.9, 0.1], UNIFORM.shape)
    assert {10} <= {*learn(make_log(1000, careless, agents=5, parts=4), policy=None).survivors} <= {7, 10, 13}
    first, second = make_log(700).assign(policy="even"), make_log(700, careless, 1).assign(policy="careless")
    both = pandas.concat([first, second.assign(episode=second.episode + 700)])
    assert learn(both, {"even": "uniform", "careless": careless}).survivors == [10]
    with pytest.raises(ValueError, match="several policies"):
        learn(both)
    with pytest.raises(ValueError, match="needs `policy`"):
        learn(first, policy=None)


def test_logged_rewards_enter_the_score():
    models = [epidemic(distancing_cost=cost) for cost in (0.3, 0.5, 0.7)]
    assert learn(make_log(20, parts=3).fillna("NA"), models=models).survivors == [1]
    with pytest.raises(ValueError, match="`reward` column"):
        learn(make_log(20), models=models)


def with_next_state(log):
    return log.assign(**{"Next state": log.state.shift(-1)})[log.time < 10]


SAVED = {
    "semicolons": lambda log: (
        "\ufeffField study;;;\r\n\r\n" + log.to_csv(sep=";", index=False).replace("\n", "\r\n;;;\r\n")
    ),
    "capitals": lambda log: log.to_csv(sep="\t", index=False).upper(),
    "by time": lambda log: log.sort_values("time", kind="stable")[
        ["action", "state", "time", "episode"]
    ].to_csv(),
    "numbers": lambda log: log.replace(
        {"susceptible": 0, "infected": 1, "go out": 0.0, "keep distance": 1.0}
    ).to_csv(),
    "from one": lambda log: log.assign(time=log.time + 1.0).to_csv(),
    "next state": lambda log: with_next_state(log).to_csv(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_log_as_spreadsheets_save_it_gives_the_same_result(form, tmp_path):
    log = make_log(30)
    (tmp_path / "log.csv").write_bytes(SAVED[form](log).encode())
    np.testing.assert_array_equal(learn(tmp_path / "log.csv").scores, learn(log).scores)


def with_cell(log, column, value):
    log.loc[14, column] = value
    return log


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda log: log.drop(14), "line 16: episode 1 has no row for time 3"),
        (lambda log: log.drop(11), "line 13: episode 1 has no row for time 0"),
        (lambda log: log.drop(21), "line 22: episode 1 has no row for time 10"),
        (lambda log: with_cell(log, "time", 2), "line 16: episode 1 has time 2 twice"),
        (lambda log: with_cell(log, "time", 11), "line 16: the time 11 is past the horizon"),
        (lambda log: with_cell(log, "state", "dead"), "line 16: the state 'dead' is unknown"),
        (lambda log: with_cell(log, "action", None), "line 16: `action` is empty"),
        (lambda log: with_cell(log, "infected", 500), "line 16: the shares sum to"),
        (lambda log: log.drop(columns="infected"), "`share infected` is missing"),
        (lambda log: log.drop(columns="action"), "no column is named `action`"),
        (lambda log: log.assign(**{"next state": "infected"}), "`next state` is not the state"),
        (lambda log: log[log.time == 0], "no move"),
    ],
)
def test_a_fault_in_a_log_is_named_by_place(spoil, message, tmp_path):
    spoil(make_log(3, parts=4)).to_csv(tmp_path / "log.csv", index=False)
    with pytest.raises(px.DataError, match=message):
        learn(tmp_path / "log.csv")
