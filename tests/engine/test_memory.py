import functools
import gc
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import populax as px
from populax._src.engine import compiler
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


@pytest.mark.skipif(sys.platform != "linux", reason="It counts the process's memory maps.")
def test_programs_that_leave_the_cache_are_freed(monkeypatch):
    """Otherwise a few hundred models of different sizes use up the maps, and the process crashes."""

    def running_sum(numbers):
        return jnp.sin(numbers.cumsum())

    def maps_after(sizes):
        for size in sizes:
            compiler.call(running_sum, np.ones(size, np.float32))
        gc.collect()
        return len(Path("/proc/self/maps").read_text().splitlines())

    monkeypatch.setattr(compiler, "_compile", functools.lru_cache(maxsize=2)(compiler._compile.__wrapped__))
    before = maps_after(range(2, 6))
    assert maps_after(range(6, 36)) - before < 30
