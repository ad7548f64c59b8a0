"""`px.TeamGame`, and the catalogue's contests."""

import pickle

import jax.numpy as jnp
import numpy as np
import pytest

import populax as px
from populax._src.model.parameters import with_parameters


class Drifter(px.Game):
    prize: float = 1.0
    horizon = 2
    states, actions, initial = 2, 2, (1, 0)

    def transition(self, t, state, action, field):
        return px.Outcomes(action, 1.0)

    def payoff(self, t, field):
        return self.prize * (t + 1) * field["blue"].states[1]


def test_the_payoff_is_paid_at_every_time_and_follows_its_teams_parameters():
    blue = Drifter(discount=0.5)
    contest = with_parameters(px.TeamGame(blue, Drifter(discount=0.5), blue.payoff), {"blue.prize": 4})
    played = px.simulate(pickle.loads(pickle.dumps(contest)), ("uniform", "uniform"), agents=None)
    assert played.value == pytest.approx({"blue": 4 * (0.5 * 2 + 0.25 * 3) / 2, "red": -3.5})


def test_the_battlefield_scores_the_reference_values():
    """From an independent implementation of the authors' rules, for the uniform pair."""
    played = px.simulate(px.games.make("battlefield"), "uniform", agents=None)
    assert played.value["blue"] == pytest.approx(18.279467, abs=1e-6)
    assert 100 * played.counts["blue"][0, [2, 3, 5], 0] == pytest.approx([2, 4.4, 8.736912], abs=1e-6)
    large = px.simulate(px.games.make("battlefield", map="8x8"), "uniform", agents=None)
    assert large.value["blue"] == pytest.approx(2.052558, abs=1e-6)


def test_finite_teams_differ_from_the_limit_as_the_reference_does():
    contest = px.games.make("battlefield", early_stop=True)
    start = 100 * contest.blue.initial, 100 * contest.red.initial
    played = px.simulate(contest, "uniform", start=start, runs=500)
    assert played.value["blue"] == pytest.approx(17.73, abs=4 * np.hypot(0.03, played.error["blue"]))


def test_training_starts_lie_on_free_cells():
    contest, generator = px.games.make("battlefield"), np.random.default_rng(0)
    starts = np.array([contest.starts(generator) for _ in range(200)]).reshape(400, 2, 4, 4)
    np.testing.assert_allclose(starts.sum(axis=(1, 2, 3)), 1)
    assert not starts[..., [0, 1], [0, 1]].any()


@pytest.mark.parametrize("drawing", ["T.B/R#.", "\ufeff\r\n  t . b\r\n  r # .\r\n\r\n", ["T.B", "R#."]])
def test_a_map_may_be_drawn_in_several_ways(drawing):
    assert px.games.make("battlefield", map=drawing).blue.map == ("T.B", "R#.")


@pytest.mark.parametrize(
    ("drawing", "message"),
    [
        ("T../..", "ragged: row 2 has 2 cells, but row 1 has 3"),
        ("T../.x.", "Row 2 of the map has the unknown symbol 'X'"),
        ("5x5", "maps with names are 4x4 and 8x8"),
        ("B.R", "needs a target"),
        ("", "needs a target"),
        ("T#", "needs a free cell"),
        (4, "a drawing in text"),
    ],
)
def test_a_bad_map_is_named(drawing, message):
    with pytest.raises(ValueError, match=message):
        px.games.make("battlefield", map=drawing)


@pytest.mark.parametrize(
    ("payoff", "message"),
    [
        (lambda t, field: field["blue"].states, r"The payoff: it returned shape \(2,\)"),
        (lambda t, field: 1.0 if t == 2 else 0.0, r"The payoff uses a traced value"),
        (lambda t, field: field["green"].states[0], "no population 'green'"),
        (lambda t, field: jnp.log(field["red"].states[1]), r"payoff at t=2 is not finite.*\[1\., 0\.\]"),
        (lambda t, field: jnp.ones(2)[t], "payoff at t=2 .* reads past the end"),
    ],
)
def test_a_bad_payoff_is_named(payoff, message):
    teams = px.games.make("irrational-split")
    with pytest.raises(px.ModelError, match=message):
        px.solve_team_game(px.TeamGame(teams.blue, teams.blue, payoff), 2)


def test_what_is_no_contest_is_refused():
    team, payoff = Drifter(), lambda t, field: 0.0
    with pytest.raises(px.ModelError, match="finite horizon"):
        px.TeamGame(team, px.games.make("malware"), payoff)
    with pytest.raises(px.ModelError, match="red team must be a plain"):
        px.TeamGame(team, px.games.make("predator-prey"), payoff)
    with pytest.raises(ValueError, match=r"takes a px\.TeamGame"):
        px.solve_team_game(px.games.make("left-right"))
    with pytest.raises(ValueError, match="solve_team_game"):
        px.solve(px.games.make("two-nodes"))
    with (
        pytest.warns(px.ModelWarning, match="reads the parameter `prize`"),
        pytest.raises(ValueError, match="needs a policy"),
    ):
        px.evaluate(px.TeamGame(team, team, payoff), (None, None))
