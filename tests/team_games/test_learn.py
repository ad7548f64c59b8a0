"""The learners. Each is judged by its gap, since an untrained pair already scores the value."""

import dataclasses

import jax
import numpy as np
import pytest

import populax as px
from populax._src.model.layout import read_layout
from populax._src.team_games.learning.mappo import MAPPO
from populax._src.team_games.networks import Actor
from populax._src.team_games.results import NetworkPolicy
from tests.team_games.models import field_of

RPS = px.games.make("constrained-rps")


def test_the_default_closes_the_gap_and_keeps_its_best_pair(tmp_path, monkeypatch):
    monkeypatch.setattr("populax._src.team_games.replies._resolution", lambda *given: None)  # To save time.
    reports = []
    learned = px.learn.team_game(
        RPS, iterations=2000, options={"width": 64, "episodes": 8}, progress=reports.append
    )
    assert learned.gap < 0.2
    assert learned.lo <= -1 / 3 <= learned.hi
    assert learned.training_gaps[0] == pytest.approx(1.5, abs=0.05)
    assert reports[-1].exploitability == learned.training_gaps[learned.checks == learned.best_iteration]
    learned.save(tmp_path / "pair.nc")
    loaded, field = px.load(tmp_path / "pair.nc"), field_of([1, 0, 0], [0, 1, 0])
    assert loaded.evaluation.gap == learned.gap
    np.testing.assert_array_equal(loaded.red(0, 1, field), learned.red(0, 1, field))
    assert loaded.red(0, 1, field) == pytest.approx([2 / 3, 1 / 3], abs=0.1)


@pytest.fixture
def quickly_judged(monkeypatch):
    """Only the payoff is asked of these, and the gap takes longer to compile than they take to train."""
    monkeypatch.setattr("populax._src.team_games.replies._climbed", lambda *given: given[4][0])
    monkeypatch.setattr("populax._src.team_games.replies._resolution", lambda *given: None)


@pytest.mark.usefixtures("quickly_judged")
def test_mf_mappo_beats_a_frozen_team():
    """The best possible is -0.999."""
    learned = px.learn.team_game(RPS, "mf-mappo", blue="uniform", iterations=200)
    assert learned.value <= -0.85
    assert (learned.blue, learned.policy["blue"], learned.agents) == (None, "uniform", (100, 100))


@pytest.mark.usefixtures("quickly_judged")
def test_ddpg_beats_a_frozen_team_and_goes_on_from_a_checkpoint(tmp_path):
    """The best possible is 0.499."""

    def learn(**options):
        return px.learn.team_game(RPS, "ddpg", red="uniform", iterations=400, **options)

    with pytest.warns(px.ConvergenceWarning, match="max_seconds"):
        learn(checkpoint=tmp_path / "run", max_seconds=0)
    whole, resumed = learn(), learn(checkpoint=tmp_path / "run")
    assert whole.value >= 0.3
    np.testing.assert_array_equal(resumed.blue.weights, whole.blue.weights)


def test_a_convolutional_policy_obeys_its_mask_and_survives_its_record():
    layout, generator = read_layout(px.games.make("battlefield", map="T.B/R..")), np.random.default_rng(0)
    network = MAPPO(network="convolutional").new_actor(generator, layout, 1)
    actor = Actor(network, np.arange(60).reshape(1, 5, 12) > 0, 1)
    laws = tuple(generator.dirichlet(np.ones(12), 2))
    policy = NetworkPolicy.of(actor, layout)
    rows = policy.prescription(*laws, t=3)
    np.testing.assert_allclose(rows.T, jax.jit(Actor.choices)(actor, 3, laws), atol=1e-6)
    assert rows[0, 0] == 0
    assert len(np.unique(rows[:, 1])) == 12
    with pytest.raises(ValueError, match=r"for teams of \(3, 12\) states"):
        dataclasses.replace(policy, sizes=(3, 12)).prescription(*laws)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "mappo"}, "Did you mean 'mf-mappo'"),
        ({"options": {"rate": 1}}, "Unknown option of gradient"),
        ({"options": {"pull": -1}}, "`pull` must be a number that is not negative"),
        ({"options": {"network": "convolutional"}}, r"px\.Grid"),
        ({"blue": "uniform", "red": "uniform"}, "nobody learns"),
        ({"agents": 100}, "is for method"),
        ({"method": "mf-mappo", "agents": (100, 0)}, r"agents\['red'\].* not 0"),
        ({"starts": lambda generator: ([1, 0, 0], [1, 1, 0])}, "`starts` .* sum to 2"),
        ({"starts": 3}, "`starts` is a function"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        px.learn.team_game(RPS, **arguments)
