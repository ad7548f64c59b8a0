import jax
import jax.numpy as jnp
import numpy as np
import pytest

import populax as px
from populax._src.engine.inflow import Inflow
from populax._src.engine.kernels import Dense, Factored, Lists
from populax._src.engine.problem import read_problem
from tests.models import Epidemic, Line, variant


def kernels():
    random = np.random.default_rng(0)
    move = Lists(
        jnp.asarray(random.integers(4, size=(2, 3, 4))),
        jnp.asarray(random.dirichlet([1, 1], (3, 4))).transpose(2, 0, 1),
    )
    noise = Dense(jnp.asarray(random.dirichlet(np.ones(4), 4).T))
    certain = Lists(move.successors[:1], None)
    return [
        move,
        certain,
        Dense(jnp.asarray(random.dirichlet(np.ones(4), (3, 4))).transpose(2, 0, 1)),
        Factored(move, noise),
    ]


@pytest.mark.parametrize("index", range(4))
def test_samples_keep_every_agent_and_follow_push(index):
    with jax.enable_x64(True):
        kernel, counts = kernels()[index], jnp.arange(12).reshape(3, 4) * 10**10 + 1
        drawn = np.array(jax.jit(type(kernel).sample)(kernel, counts, jax.random.key(0)))
        expected = np.array(kernel.push(counts.astype(float)))
    assert drawn.dtype == np.int64
    assert drawn.sum() == 66 * 10**10 + 12
    assert (np.abs(drawn - expected) <= 5 * np.sqrt(expected)).all()


@pytest.mark.parametrize(("moved", "load"), [(0, 0), (12, 1), (200, 2)])
def test_gathering_equals_scattering(moved, load):
    random = np.random.default_rng(moved)
    successors = np.array([np.roll(np.arange(80), shift) for shift in (-1, 0, 1)], dtype=np.int32)
    successors.flat[random.choice(240, moved, replace=False)] = 7
    probabilities, law = random.dirichlet(np.ones(3), 80).T, random.random(80)
    with jax.enable_x64(True):
        kernel = Lists(jnp.asarray(successors), jnp.asarray(probabilities), Inflow.of(jnp.asarray(successors)))
        assert kernel.inflow.load == load
        for form in (kernel, kernel.finished()):
            expected = np.bincount(successors.ravel(), (probabilities * law).ravel(), 80)
            np.testing.assert_allclose(form.push(jnp.asarray(law)), expected, rtol=1e-14)


def test_states_that_lead_to_one_state_add_their_mass():
    game = variant(
        transition=lambda self, t, state, action, field: px.Outcomes([jnp.minimum(state, 1)] * 2, [0.25, 0.75])
    )
    np.testing.assert_allclose(px.evaluate(game, "uniform").distribution[1], [0.5, 0.5, 0], atol=1e-15)


def test_what_a_method_reads_is_recorded_and_constants_are_built_once():
    dead_code = variant(
        reward=lambda self, t, state, action, field: (field.joint * t, jnp.where(t > 0, 1.0, 2.0))[1]
    )
    with jax.enable_x64(True):
        line, epidemic, timed = (read_problem(game, tables=1) for game in (Line(), Epidemic(), dead_code))
    assert line.design.blueprints[0].rules["reward"].reads == {"state", "action", "states"}
    assert timed.design.blueprints[0].rules["reward"].reads == {"t"}
    assert isinstance(line.world.populations[0].move, Dense)
    assert not isinstance(epidemic.world.populations[0].move, Dense)
