import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import populax as px
from tests.networks.graphs import planted

KARATE = nx.karate_club_graph()


def links(fit):
    """The summed weights between blocks."""
    sizes = np.bincount(fit.blocks)
    return fit.matrix * np.outer(sizes, sizes) * fit.divisor / len(fit.nodes)


def purity(fit, communities):
    """The share of nodes that are in their block's commonest community."""
    counts = np.zeros((len(fit.masses), communities))
    np.add.at(counts, (fit.blocks, fit.nodes % communities), 1)
    return counts.max(axis=1).sum() / len(fit.nodes)


@pytest.mark.parametrize(
    ("blocks", "sizes", "expected"),
    [
        ("club", [17, 17], [[70, 11], [11, 64]]),
        (3, [12, 11, 11], [[50, 29, 20], [29, 6, 1], [20, 1, 0]]),
        (34, [1] * 34, nx.to_numpy_array(KARATE, weight=None)),
    ],
)
def test_the_karate_club_gives_its_counts_of_edges(blocks, sizes, expected):
    fit = px.graphons.fit(KARATE, blocks, method="degree", scale="nodes")
    np.testing.assert_allclose(fit.masses * 34, sizes)
    np.testing.assert_allclose(fit.matrix, expected / np.outer(sizes, sizes))
    assert fit.masses @ fit.matrix @ fit.masses == pytest.approx(156 / 1156)


@pytest.mark.parametrize("weights", [False, True])
def test_every_form_of_a_graph_gives_the_same_fit(weights, tmp_path):
    matrix = nx.to_scipy_sparse_array(KARATE)
    nx.write_weighted_edgelist(KARATE, tmp_path / "edges.txt")
    scipy.io.mmwrite(tmp_path / "graph.mtx", matrix)
    expected = px.graphons.fit(KARATE, 4, weights=weights)
    assert links(expected).sum() == pytest.approx(462 if weights else 156)
    forms = [matrix, scipy.sparse.triu(matrix), matrix.toarray(), nx.to_pandas_edgelist(KARATE), expected]
    forms += [KARATE.to_directed(), nx.MultiGraph(KARATE), tmp_path / "edges.txt", str(tmp_path / "graph.mtx")]
    for graph in [*forms, nx.to_pandas_adjacency(KARATE)]:
        graphon, blocks = px.graphons.fit(graph, 4, weights=weights)
        np.testing.assert_array_equal(blocks, expected.blocks)
        np.testing.assert_allclose(graphon.matrix, expected.matrix)
        np.testing.assert_allclose(graphon.masses, expected.masses)


@given(
    st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)), max_size=40),
    st.integers(1, 12),
    st.sampled_from(["auto", "degree", "spectral"]),
)
def test_a_block_sees_the_mean_of_what_its_nodes_see(edges, count, method):
    graph = nx.Graph([(0, 1), *edges])
    fit = px.graphons.fit(graph, count, method=method, nodes=12)
    graph.remove_edges_from(list(nx.selfloop_edges(graph)))
    degrees = np.array([graph.degree[node] if node in graph else 0 for node in range(12)])
    means = [degrees[fit.blocks == block].mean() / degrees.mean() for block in range(count)]
    np.testing.assert_allclose(fit.matrix @ fit.masses, means)
    assert fit.masses @ fit.matrix @ fit.masses == pytest.approx(1)


@pytest.mark.parametrize("method", ["auto", "spectral"])
def test_communities_of_equal_degree_are_found(method):
    graph = planted(2000, 16000, 4)
    assert purity(px.graphons.fit(graph, 4, method=method), 4) > 0.99
    assert purity(px.graphons.fit(graph, 4, method="degree"), 4) < 0.4


@pytest.mark.parametrize(
    "graph", [nx.disjoint_union_all([nx.complete_graph(8)] * 3), nx.complete_multipartite_graph(8, 8, 8)]
)
def test_equal_cliques_and_their_complement_are_told_apart(graph):
    np.testing.assert_array_equal(px.graphons.fit(graph, 3).blocks, np.arange(24) // 8)


def test_the_default_sees_both_hubs_and_communities():
    fit = px.graphons.fit(planted(3000, 30000, 3, tail=2), 12)
    degrees = fit.adjacency.sum(axis=1) / fit.divisor
    assert purity(fit, 3) > 0.98
    assert np.var(np.log((1e-9 + degrees) / (fit.matrix @ fit.masses)[fit.blocks])) < 0.3 * np.var(
        np.log(degrees)
    )
    assert (fit.matrix @ fit.masses)[0] > 8


def test_given_blocks_may_be_a_list_a_dict_or_a_series():
    clubs = dict(KARATE.nodes(data="club"))
    for blocks in (list(clubs.values()), clubs, pd.Series(clubs)[::-1]):
        fit = px.graphons.fit(KARATE, blocks)
        assert fit.block_names.tolist() == ["Mr. Hi", "Officer"]
        np.testing.assert_allclose(links(fit), [[70, 11], [11, 64]])


def test_given_blocks_may_be_sets_of_nodes_or_whole_floats():
    for blocks in ([{1}, {0, 2}], [10.0, 2.0, 10.0]):
        assert px.graphons.fit(nx.path_graph(3), blocks).blocks.tolist() == [1, 0, 1]


def test_a_fit_survives_its_file(tmp_path):
    fit = px.graphons.fit(nx.Graph([("ann", "bo"), ("bo", "cy")]), ["x", "y", "x"], scale=2.5)
    fit.save(tmp_path / "fit.nc")
    loaded = px.load(tmp_path / "fit.nc")
    assert repr(loaded) == "Fit(nodes=3, edges=2, divisor=2.5, method='given', blocks=2)"
    for name in ("nodes", "edges", "matrix", "blocks", "block_names"):
        np.testing.assert_array_equal(getattr(loaded, name), getattr(fit, name))


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        (KARATE, {"blocks": 35}, "from 1 to the number of nodes, 34"),
        (KARATE, {"blocks": 2.0}, "`blocks` must be"),
        (KARATE, {"blocks": [0, 1]}, "one block for each of the 34"),
        (KARATE, {"blocks": {0: "a"}}, "gives the node 1 no block"),
        (KARATE, {"blocks": "spectral"}, "Write method='spectral'"),
        (KARATE, {"method": "louvain"}, "`method`"),
        (KARATE, {"scale": 0}, "`scale`"),
        (KARATE, {"scale": "edges"}, "`scale`"),
        (KARATE, {"nodes": 30}, "node '30', which is not among"),
        (KARATE, {"weights": "length"}, "attribute 'length'"),
        (nx.Graph([("a", "b", {"weight": -1})]), {}, r"edge \('a', 'b'\): the weight is negative"),
        (np.array([[0, np.nan], [1, 0]]), {}, r"entry \[0, 1\]: the weight is not a finite"),
        (np.array([[0, 2], [1, 0]]), {"weights": True}, "one weight"),
        (np.ones((5, 2)), {}, "is square"),
        (nx.empty_graph(3), {}, "no edge"),
        ([(0, 1)], {}, "not list"),
    ],
)
def test_bad_input_is_named(graph, options, message):
    with pytest.raises(ValueError, match=message):
        px.graphons.fit(graph, **options)


@pytest.mark.parametrize("graph", [KARATE, "contacts.csv"])
def test_a_graph_in_place_of_a_graphon_is_sent_to_be_fitted(graph):
    with pytest.raises(ValueError, match=r"Pass px\.graphons\.fit"):
        px.OnGraphon(px.games.SIS(), graph)
