"""Every call sees the model as it is now."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import populax as px
from tests.models import variant

SCALE = 1.0
TABLE = np.ones(3)


def helper(state):
    return SCALE * jnp.asarray(TABLE)[state]


jitted = jax.jit(helper)


def body(index, total):
    return helper(index)


READERS = {
    "in a helper under jit": jitted,
    "in a helper under cond": lambda state: jax.lax.cond(state > 0, helper, helper, state),
    "in a helper under a loop": lambda state: jax.lax.fori_loop(0, state + 1, body, 0.0),
    "plainly": lambda state: SCALE * jnp.asarray(TABLE)[state],
    "in a branch": lambda state: jax.lax.cond(
        state >= 0, lambda: SCALE * jnp.asarray(TABLE)[state], lambda: 0.0
    ),
    "in a loop": lambda state: jax.lax.fori_loop(0, 1, lambda _, x: x * SCALE * jnp.asarray(TABLE)[state], 1.0),
    "in a jit": lambda state: jax.jit(lambda s: SCALE * jnp.asarray(TABLE)[s])(state),
    "in a callback": lambda state: jax.pure_callback(
        lambda s: SCALE * TABLE[s], jax.ShapeDtypeStruct((), float), state, vmap_method="broadcast_all"
    ),
}


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
def test_a_changed_global_changes_the_answer(read, monkeypatch):
    monkeypatch.setitem(globals(), "TABLE", np.ones(3))
    game = variant(reward=lambda self, t, state, action, field: read(state))
    assert px.solve(game).value == pytest.approx(3)
    monkeypatch.setitem(globals(), "SCALE", 2.0)
    assert px.solve(game).value == pytest.approx(6)
    TABLE[:] = 5
    assert px.solve(game).value == pytest.approx(30)


def test_the_same_program_is_not_compiled_again(compilations):
    def run(table):
        game = variant(reward=lambda self, t, state, action, field: jax.nn.relu(jnp.take(table, state)))
        return px.evaluate(game, "uniform").value

    assert run(np.ones(3)) == pytest.approx(3)
    compilations.clear()
    assert run(np.full(3, 2.0)) == pytest.approx(6)
    assert not compilations


def test_an_array_that_a_float32_program_holds_keeps_its_digits():
    table = np.full(3, 0.1)
    theirs = jax.jit(lambda x: x * table)
    theirs(1.0)
    game = variant(reward=lambda self, t, state, action, field: jnp.asarray(table, dtype=float)[state])
    assert px.evaluate(game, "uniform").value == pytest.approx(0.3, abs=1e-15)


def test_no_global_setting_changes():
    before = dict(jax.config.values)
    px.solve(variant())
    assert dict(jax.config.values) == before
    assert jnp.zeros(1).dtype == np.float32
