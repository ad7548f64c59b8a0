import jax
import numpy as np
import pytest

import populax as px
from tests.models import variant


def test_a_game_too_large_is_refused_with_its_size():
    with pytest.raises(MemoryError, match=r"1,000,000,000,000 states.* needs about [\d,.]+ GiB"):
        px.solve(px.games.make("beach-bar", size=10**12))
    with pytest.raises(MemoryError, match="1,000,000,000,000 states"):
        px.evaluate(px.games.make("crowd-modelling-2d", size=10**6), "uniform")


def test_a_dense_kernel_too_large_suggests_lists():
    size = 10**6
    game = variant(
        states=size,
        initial=np.full(size, 1 / size),
        transition=lambda self, t, s, a, f: jax.nn.one_hot(s, size),
    )
    with pytest.raises(MemoryError, match=r"px\.Outcomes"):
        px.solve(game)
