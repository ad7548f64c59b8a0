import jax
import numpy as np
import pytest

from populax._src.engine.count_space import count_vectors
from populax._src.engine.simplex import barycentric, nearest


def run(function, laws, resolution):
    with jax.enable_x64(True):
        return jax.device_get(jax.jit(function, static_argnums=1)(np.array(laws), resolution))


def test_the_weights_by_hand():
    indices, weights = run(barycentric, [0.3, 0.3, 0.4], 4)
    assert count_vectors(4, 3)[indices].tolist() == [[2, 1, 1], [1, 2, 1], [1, 1, 2]]
    np.testing.assert_allclose(weights, [0.2, 0.2, 0.6])


@pytest.mark.parametrize("states", [1, 2, 4])
def test_the_corners_average_to_the_point_even_on_the_boundary(states):
    points = count_vectors(6, states) / 6
    laws = np.concatenate([np.random.default_rng(0).dirichlet(np.full(states, 0.3), 200), points])
    indices, weights = run(barycentric, laws, 6)
    assert weights.min() >= 0
    np.testing.assert_allclose((weights[..., None] * points[indices]).sum(axis=1), laws, atol=1e-14)
    distances = np.linalg.norm(laws[:, None] - points, axis=-1)
    assert (run(nearest, laws, 6) == distances.argmin(axis=1)).all()


def test_halves_round_towards_the_first_state():
    counts = count_vectors(200, 2)
    assert (count_vectors(100, 2)[run(nearest, counts / 200, 100), 0] == (counts[:, 0] + 1) // 2).all()
