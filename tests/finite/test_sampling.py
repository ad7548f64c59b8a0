import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from populax._src.engine.compiler import call
from populax._src.engine.sampling import branch, multinomial, uniform

DRAWS = 100_000


def _draw(seed, counts, weights):
    return multinomial(branch(jax.random.key(0), seed), counts, weights)


def draw(trials, weights, seed=0):
    with jax.enable_x64(True):
        return np.array(call(_draw, np.int64(seed), np.full(DRAWS, trials), np.array(weights, float)[:, None]))


def fit(draws, law):
    """The p-value of a chi-squared test on up to 200 cells of about equal chance."""
    edges = np.unique(np.floor(law.mean() + law.std() * stats.norm.ppf(np.linspace(0.001, 0.999, 200))))
    edges = edges[(law.cdf(edges) > 1e-4) & (law.sf(edges) > 1e-4)]
    expected = np.diff([0, *law.cdf(edges), 1]) * len(draws)
    return stats.chisquare(np.bincount(np.searchsorted(edges, draws), minlength=len(expected)), expected).pvalue


@pytest.mark.parametrize(
    ("trials", "chance"),
    [(1, 0.3), (7, 0.9), (19, 0.5), (20, 0.5), (100, 0.099), (100, 0.1), (100, 0.8), (10**6, 0.3),
     (10**9, 2e-8), (10**12, 3e-12), (10**12, 0.4), (10**15, 0.5)],
)  # fmt: skip
def test_each_count_is_binomial(trials, chance):
    drawn = draw(trials, [chance, 0, 1 - chance], seed=trials)
    assert (drawn.sum(axis=0) == trials).all()
    assert not drawn[1].any()
    assert fit(drawn[0], stats.binom(trials, chance)) > 1e-3


def test_counts_have_the_multinomial_covariance_and_neighbours_are_independent():
    law = np.array([0.2, 0.5, 0.3])
    drawn = draw(60, 4 * law)
    np.testing.assert_allclose(np.cov(drawn), 60 * (np.diag(law) - np.outer(law, law)), rtol=0.03)
    assert abs(np.corrcoef(drawn[0, 1:], drawn[0, :-1])[0, 1]) < 4 / DRAWS**0.5


@pytest.mark.parametrize("weights", [[0, 0, 0], [0.5, np.nan, 0.5], [np.nan] * 3])
def test_faulty_weights_draw_nobody(weights):
    assert not draw(10**6, weights).any()


def test_a_batch_draws_what_its_members_draw_alone():
    def one(seed):
        return _draw(seed, jnp.array([5, 10**7]), jnp.array([[0.4], [0.6]]))

    with jax.enable_x64(True):
        batch, alone = call(lambda seeds: (jax.vmap(one)(seeds), jax.lax.map(one, seeds)), np.arange(3))
    np.testing.assert_array_equal(batch, alone)


def test_skipping_empty_rows_changes_no_draw():
    counts, weights = np.arange(DRAWS) % 3 * 500, np.array([[0.2], [0.5], [0.3]])
    with jax.enable_x64(True):
        many, few = (np.array(call(_draw, np.int64(0), part, weights)) for part in (counts, counts[:200]))
    np.testing.assert_array_equal(many[:, :200], few)
    np.testing.assert_array_equal(many.sum(axis=0), counts)


def test_uniform_numbers_from_neighbouring_keys():
    with jax.enable_x64(True):
        numbers = jax.jit(jax.vmap(lambda seed: uniform(jax.random.key(seed), (2,))))(np.arange(DRAWS))
    first, second = np.array(numbers).T
    assert stats.kstest(first, "uniform").pvalue > 1e-3
    assert max(abs(np.corrcoef(first[1:], other[:-1])[0, 1]) for other in (first, second)) < 4 / DRAWS**0.5
