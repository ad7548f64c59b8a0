"""Each graphon's fast form is its dense matrix."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import sparse

import populax as px
from populax._src.model.given_graphons import Function
from tests.models import Epidemic, variant

BLOCKS = np.array([[0.9, 0.0, 0.2], [0.3, 0.5, 0.0], [0.0, 0.1, 0.7]])
GRAPHONS = [
    *(px.graphons.make(name) for name in px.graphons.names() if name != "power-law"),
    px.graphons.Blocks(BLOCKS, [0.5, 0.3, 0.2]),
    px.graphons.Blocks(sparse.csr_array(BLOCKS), [0.5, 0.3, 0.2]),
]


def matrix_of(graphon, labels, grid="midpoints", masses=None):
    game = px.OnGraphon(Epidemic(), graphon, labels, grid, masses)
    coupling = game.graphon.coupling(game.classes)
    with jax.enable_x64(True):
        return np.array(jax.jit(lambda coupling: coupling(jnp.eye(labels)))(coupling)), game.classes, coupling


@pytest.mark.parametrize("graphon", GRAPHONS, ids=repr)
@pytest.mark.parametrize("labels", [7, 150])
@pytest.mark.parametrize("grid", ["midpoints", "endpoints"])
def test_the_coupling_is_the_graphon_at_the_labels(graphon, labels, grid):
    matrix, classes, coupling = matrix_of(graphon, labels, grid)
    np.testing.assert_allclose(matrix, graphon(classes.labels[:, None], classes.labels), atol=1e-13)
    assert labels < 100 or sum(leaf.size for leaf in jax.tree.leaves(coupling)) < 10 * labels


@pytest.mark.parametrize("graphon", GRAPHONS, ids=repr)
@pytest.mark.parametrize("masses", [None, [0.1, 0.35, 0.15, 0.4]], ids=["equal", "unequal"])
def test_cells_average_the_graphon(graphon, masses):
    matrix, classes, _ = matrix_of(graphon, 4, "cells", masses)
    fine = (classes.edges[:-1, None] + classes.masses[:, None] * (np.arange(280) + 0.5) / 280).ravel()
    means = graphon(fine[:, None], fine).reshape(4, 280, 4, 280).mean(axis=(1, 3))
    np.testing.assert_allclose(matrix, means, atol=2e-3)


def test_cells_keep_the_mean_of_a_power_law():
    matrix, *_ = matrix_of("power-law", 10, "cells")
    assert (matrix[0, 0], matrix.mean()) == pytest.approx((10, 1))
    assert matrix_of("power-law", 10)[0].mean() == pytest.approx(0.818050026)


@pytest.mark.parametrize(
    "function",
    [
        lambda u, v: 1 - max(u, v),
        lambda u, v: 1 - np.max([u, v]),
        lambda u, v: 1 - np.maximum(u, v),
        lambda u, v: 1 - jnp.maximum(u, v),
        lambda u, v: 1 - u if u > v else 1 - v,
    ],
)
def test_a_function_may_be_written_for_numbers_or_for_arrays(function):
    np.testing.assert_allclose(matrix_of(function, 5)[0], matrix_of("uniform-attachment", 5)[0], atol=1e-15)


def test_a_function_gives_the_effect_of_its_second_label_on_its_first():
    matrix, classes, _ = matrix_of(Function(lambda u, v: v**2), 4, "cells")
    np.testing.assert_allclose(matrix, np.tile(np.diff(classes.edges**3) * 4 / 3, (4, 1)))


def test_initial_may_be_a_method_of_the_label_or_a_row_for_each_class():
    by_label = variant(Epidemic, horizon=1, initial=lambda self, label: [label, 1 - label])
    rows = [[0.25, 0.75], [0.75, 0.25]]
    for game in (by_label, variant(Epidemic, horizon=1, initial=rows)):
        np.testing.assert_allclose(px.evaluate(px.OnGraphon(game, np.eye(2)), "uniform").distribution[0], rows)


def on(graphon, *arguments, **keywords):
    return lambda: px.evaluate(px.OnGraphon(Epidemic(horizon=1), graphon, *arguments, **keywords), "uniform")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (on([[1, 0.5], [-0.5, 1]]), r"weight -0.5 in the block \(1, 0\)"),
        (on(sparse.csr_array([[1, np.nan], [0, 1]])), r"weight nan in the block \(0, 1\)"),
        (on(lambda u, v: u - v, 2), r"weight -0.5 at the labels \(0.25, 0.75\)"),
        (on(lambda u: u, 2), "The graphon raised TypeError"),
        (on([[1, 1], [1, 5]]), r"block 1 \(label 0.75\), state 'healthy'.*degree, here 3,"),
        (on([[1, 2]]), "must be square"),
        (on(None), "a name, a function"),
        (on(np.eye(2), 3), "has 2 rows, but `labels` is 3"),
        (on(np.eye(2), masses=[1, 2, 3]), r"needs \(2,\)"),
        (on("erdos"), "Unknown graphon 'erdos'.*erdos-renyi"),
        (on("erdos-renyi:-1"), "0 or more"),
        (on("threshold:1"), "takes no parameters"),
        (on(px.graphons.Threshold), "Call it"),
        (on("power-law", grid="endpoints"), "infinite at the label 0"),
        (on("threshold", 0), "`labels`"),
        (on("threshold", 2.5), "`labels`"),
        (on("threshold", 10**12), "`labels`"),
        (on("threshold", 1, "endpoints"), "from 2 to"),
        (on("threshold", grid="mid"), "Unknown grid"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_function_on_too_many_labels_is_refused_before_its_matrix_is_made():
    with pytest.raises(MemoryError, match="1,000,000 labels"):
        on(lambda u, v: u * v, 10**6)()
