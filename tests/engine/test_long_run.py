import jax
import numpy as np
import pytest
from scipy import sparse

from populax._src.engine.chains import long_run_law
from populax._src.engine.compiler import call
from populax._src.engine.kernels import Dense
from populax._src.engine.long_run import _by_squaring


@pytest.mark.parametrize("slowest", [0, -12, -100])
def test_squaring_finds_the_limit_of_periodic_reducible_and_slow_chains(slowest):
    random = np.random.default_rng(0)
    for _ in range(40):
        rates = np.eye(8)[random.integers(8, size=8)]  # One certain move each: cycles, with trees on them.
        rates += (random.random((8, 8)) < 0.05) * 10.0 ** random.uniform(slowest, 0, (8, 8))
        chain, start = rates / rates.sum(axis=1, keepdims=True), random.dirichlet(np.ones(8))
        with jax.enable_x64(True):
            found = call(_by_squaring, Dense(chain.T[:, None]), np.ones((1, 8)), start)
        np.testing.assert_allclose(found, long_run_law(sparse.csr_array(chain), start), atol=1e-9)
