import numpy as np
import pytest

import populax as px


def test_each_pair_is_joined_with_its_own_probability():
    labels, graphon = (np.arange(6) + 0.5) / 6, px.graphons.UniformAttachment()
    shares = np.mean(
        [px.graphons.sample(graphon, 6, seed=seed).adjacency.toarray() for seed in range(600)], axis=0
    )
    np.testing.assert_allclose(shares, graphon(labels[:, None], labels) * (1 - np.eye(6)), atol=0.07)


@pytest.mark.parametrize("labels", ["midpoints", "random"])
def test_a_fit_recovers_the_blocks_that_were_sampled(labels):
    blocks = px.graphons.Blocks([[1.0, 0.05], [0.05, 0.3]], [0.3, 0.7])
    graph = px.graphons.sample(blocks, 600, labels=labels)
    fit = px.graphons.fit(graph, 2)
    np.testing.assert_array_equal(fit.blocks, graph.node_labels > 0.3)
    np.testing.assert_allclose(fit.matrix, blocks.matrix, atol=0.01)


def test_a_sparse_graph_has_the_degrees_of_its_graphon():
    graph = px.graphons.sample("uniform-attachment", 50_000, degree=8)
    degrees = graph.adjacency.sum(axis=1)
    assert degrees.mean() == pytest.approx(8, rel=0.01)
    expected = (1 - graph.node_labels**2) / 2
    np.testing.assert_allclose(
        *(each.reshape(10, -1).mean(axis=1) for each in (degrees / graph.divisor, expected)), atol=0.01
    )
    assert (graph.edges[:, 0] < graph.edges[:, 1]).all()
    assert len(np.unique(graph.edges @ [50_000, 1])) == len(graph.edges)


def test_a_seed_fixes_the_graph():
    first, again, other = (
        px.graphons.sample("erdos-renyi", 30, seed=seed).edges.tolist() for seed in (1, 1, 2)
    )
    assert first == again != other


def test_probabilities_cut_at_one_are_reported():
    with pytest.warns(UserWarning, match="50% of the edges are lost"):
        assert len(px.graphons.sample("erdos-renyi:2", 10).edges) == 45


@pytest.mark.parametrize(
    ("graphon", "options", "message"),
    [
        (lambda u, v: u, {}, "not symmetric"),
        (lambda u, v: u + v - 1, {}, r"-0.9 at the labels \(0.05, 0.05\)"),
        ("threshold", {"degree": 10}, "`degree`"),
        ("threshold", {"labels": "sorted"}, "`labels`"),
    ],
)
def test_bad_input_is_named(graphon, options, message):
    with pytest.raises(ValueError, match=message):
        px.graphons.sample(graphon, 10, **options)


def test_a_graph_too_dense_to_hold_is_refused():
    with pytest.raises(MemoryError, match="mean `degree`"):
        px.graphons.sample([[0.5]], 10**6)
