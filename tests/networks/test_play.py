import warnings

import networkx as nx
import numpy as np
import pytest

import populax as px
from populax._src.networks import walk

PATH = px.graphons.fit(nx.path_graph(3), 3, scale="nodes")


class Mimic(px.Game):
    """Earns the weight of the neighbours who do as it does, and at the end of those who are where it is."""

    horizon: int | None = 2
    states, actions = 2, 3
    initial = (1.0, 0.0)

    def transition(self, t, state, action, field):
        return px.Outcomes(action, 1.0)

    def reward(self, t, state, action, field):
        return field.joint[:, action].sum()

    def terminal(self, state, field):
        return 10 * field.states[state]

    def allowed(self, t, state, action):
        return action < 2


@pytest.mark.parametrize(
    ("blocks", "on_blocks", "on_nodes"),
    [
        ("club", (-11.721401996, 3.954910558), (-12.449575747, 3.977292232)),
        (3, (-11.886733872, 3.971343834), (-12.175956707, 3.980840493)),
        (34, (-11.931737842, 3.985732128), (-11.931737842, 3.985732128)),
    ],
)
def test_the_karate_clubs_epidemic_has_the_values_of_a_numpy_fixed_point_iteration(blocks, on_blocks, on_nodes):
    graphon, members = px.graphons.fit(nx.karate_club_graph(), blocks, method="degree", scale="nodes")
    game = px.OnGraphon(px.games.SIS(), graphon)
    with warnings.catch_warnings(action="ignore", category=px.ConvergenceWarning):  # It runs on to rounding.
        solution = px.solve(game, "fixed-point", tol=0, max_iterations=40, temperature=0.3)
    whole = px.OnGraphon(px.games.SIS(), px.graphons.fit(nx.karate_club_graph(), 34, scale="nodes"))
    evaluation = px.evaluate(whole, solution.policy[:, members])
    assert (solution.value, solution.exploitability) == pytest.approx(on_blocks, abs=1e-8)
    assert (evaluation.value, evaluation.exploitability) == pytest.approx(on_nodes, abs=1e-8)


def test_three_nodes_in_a_row_earn_the_returns_of_their_joint_chain():
    played = px.graphons.play(px.games.SIS(), "uniform", PATH, runs=40_000)
    assert (np.abs(played.returns - [-21.371567031, -23.037032290, -21.371567031]) < 4 * played.errors).all()
    assert played.errors.max() < 0.1
    assert played.errors.mean() / 3**0.5 < played.error < played.errors.mean()


def test_the_gaps_fall_as_the_sampled_graph_grows():
    game = px.games.make("sis-graphon", labels=50)
    solution = px.solve(game, temperature=0.3, tol=1e-10)
    plays = [px.graphons.play(game, solution, nodes, runs=1000) for nodes in (10, 50, 200)]
    gaps = np.array([(each.return_gap, each.excess_gain, each.distribution_gap) for each in plays])
    assert (np.diff(gaps, axis=0) < 0).all()
    assert (gaps[-1] < [1.2, 0.4, 0.012]).all()
    limit = plays[0].graphon_value, plays[0].graphon_exploitability
    assert limit == pytest.approx((-20.094011247, 3.550493116), abs=1e-4)


def test_a_certain_game_with_weights_is_played_as_by_hand(tmp_path):
    graph = nx.Graph([("a", "b", {"weight": 1.0}), ("b", "c", {"weight": 3.0})])
    fit = px.graphons.fit(graph, [0, 0, 1], weights=True, scale=2)
    policy = np.broadcast_to(np.eye(3)[:2, None], (2, 2, 2, 3))  # Block k always takes the action k.
    px.graphons.play(Mimic(), policy, fit, runs=2).save(tmp_path / "played.nc")
    played = px.load(tmp_path / "played.nc")
    assert played.nodes.tolist() == ["a", "b", "c"]
    np.testing.assert_allclose(played.returns, [6, 6, 0])
    np.testing.assert_allclose(played.gains, [0, 12, 18])
    np.testing.assert_allclose(played.distribution[:, 1], [0, 1 / 3, 1 / 3])


def test_a_game_without_a_horizon_is_cut_and_discounted(monkeypatch):
    monkeypatch.setattr(walk, "_NUMBERS_AT_ONCE", 18)  # Five runs go as three and two.
    game = px.games.SIS(horizon=None, discount=0.5, recovery=0, initial=[0, 1])
    played = px.graphons.play(game, [[1, 0], [0, 1]], PATH, steps=3, runs=5)
    np.testing.assert_allclose(played.returns, -2.5 * 1.75)
    np.testing.assert_allclose(played.gains, 0.5 * 1.75)
    np.testing.assert_allclose(played.distribution[:, 1], 1)
    with pytest.raises(ValueError, match="needs `steps`"):
        px.graphons.play(game, "uniform", PATH)


def test_a_hub_that_pushes_a_probability_past_one_is_named():
    fit = px.graphons.fit(nx.relabel_nodes(nx.star_graph(9), {0: "hub"}), 1)
    with pytest.raises(
        px.ModelError, match=r"node 'hub', which has 9 neighbours: SIS.transition at t=0.*saturate"
    ):
        px.graphons.play(px.games.SIS(), "uniform", fit)
    first, again = (px.graphons.play(px.games.SIS(saturating=True), "uniform", fit) for _ in range(2))
    assert first.returns.argmin() == 0
    np.testing.assert_array_equal(first.returns, again.returns)


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        (nx.path_graph(3), {}, "Fit a graph of your own first"),
        (10, {}, "must be a px.OnGraphon"),
        (PATH, {"runs": 0}, "`runs`"),
        (PATH, {"steps": 3}, "ends after 50"),
    ],
)
def test_bad_input_is_named(graph, options, message):
    with pytest.raises(ValueError, match=message):
        px.graphons.play(px.games.SIS(), "uniform", graph, **options)
