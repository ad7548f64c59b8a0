import itertools

import jax
import numpy as np
import pytest
from scipy import stats

from populax._src.engine.compiler import call
from populax._src.engine.count_space import count_index, count_size, count_space, count_vectors


def move(space, values, counts, rows):
    return space.law(counts, rows), *jax.value_and_grad(space.expect, argnums=2)(values, counts, rows)


def enumerated_law(counts, rows):
    """The law of the next counts, from every list of the agents' next states."""
    own, states = np.repeat(rows, counts, axis=0), rows.shape[1]
    law = np.zeros(count_size(len(own), states))
    for ends in itertools.product(range(states), repeat=len(own)):
        law[count_index(np.bincount(ends, minlength=states), len(own))] += own[range(len(own)), ends].prod()
    return law


@pytest.mark.parametrize(("agents", "states"), [(0, 3), (5, 1), (7, 2), (6, 4), (2, 30)])
def test_each_vector_is_listed_once_at_its_index(agents, states):
    vectors = count_vectors(agents, states)
    assert len(np.unique(vectors, axis=0)) == len(vectors) == count_size(agents, states)
    assert (vectors >= 0).all()
    assert (vectors.sum(axis=1) == agents).all()
    assert count_index(vectors, agents).tolist() == list(range(len(vectors)))
    assert count_index(vectors, agents + 3).tolist() == list(range(len(vectors)))


@pytest.mark.parametrize(("counts", "states"), [((3, 0, 2), 2), ((1, 0, 3), 3), ((2, 0, 1, 1), 5)])
def test_the_law_is_that_of_independent_agents(counts, states):
    random, counts = np.random.default_rng(0), np.array(counts)
    rows, space = random.dirichlet(np.ones(states), len(counts)), count_space(int(counts.sum()), states)
    values, turn = random.normal(size=space.size), 1e-6 * random.normal(size=rows.shape)
    rows[1] = np.nan
    with jax.enable_x64(True):
        law, mean, slope = jax.device_get(call(move, space, values, counts, rows))
    np.testing.assert_allclose(law, enumerated_law(counts, rows), atol=1e-15)
    assert mean == pytest.approx(law @ values, abs=1e-14)
    change = (enumerated_law(counts, rows + turn) - enumerated_law(counts, rows - turn)) @ values / 2
    assert (slope * turn).sum() == pytest.approx(change, rel=1e-7)


def test_a_thousand_agents_keep_their_digits():
    with jax.enable_x64(True):
        space = count_space(1000, 2)
        law = np.array(call(type(space).multinomial, space, np.array([0.7, 0.3])))
    np.testing.assert_allclose(law, stats.binom.pmf(space.vectors[:, 0], 1000, 0.7), atol=1e-13)
