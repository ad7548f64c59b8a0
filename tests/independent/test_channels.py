from fractions import Fraction

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import populax as px
from populax._src.engine.count_space import count_vectors
from populax._src.independent.channels import read_channel
from populax._src.model.spaces import Space
from tests.independent.models import HEALTH, SENSIBLE

STATES = Space(3, ("bad", "medium", "good"))


def signals(observe, agents=20):
    counts = count_vectors(agents, 3)
    with jax.enable_x64(True):
        return counts, read_channel(observe, HEALTH).observer(STATES, agents).seen(counts)[:, 0]


@pytest.mark.parametrize(
    "observe",
    [
        None,
        "Compressed",
        " bad >= 7/20",
        "0>=0.35",
        px.channels.Threshold(0, np.float32(0.35)),
        lambda mu: mu[0] >= 0.35,
        lambda mu: 1 - mu[1] - mu[2] >= 0.35,
        lambda mu: jnp.where(jnp.sum(mu[1:]) > 0.65, 0, 1),
        lambda mu: 5 if 1 - mu[1:].sum() >= 0.35 else 2,
        lambda mu: "calm" if sum(mu[1:]) > 0.65 else "epidemic",
        lambda mu: int(np.dot(mu, [0, 1, 1]) <= 0.65),
        lambda mu: min(int(mu[0] / 0.05), 7) // 7,
    ],
)
def test_seven_of_twenty_reach_35_percent_however_it_is_written(observe):
    counts, found = signals(observe)
    np.testing.assert_array_equal(found, counts[:, 0] >= 7)


def test_a_threshold_is_exact_at_every_size():
    for agents in range(1, 61):
        for share in (0.07, 0.28, 0.35, 0.55, 1 / 3, 5 / 6):
            counts, found = signals(px.channels.Threshold("good", share), agents)
            exact = Fraction(share).limit_denominator(100)
            np.testing.assert_array_equal(found, counts[:, 2] * exact.denominator >= exact.numerator * agents)


@pytest.mark.parametrize(
    "tenths", [lambda mu: (10 * (1 - mu[0])).astype(int), lambda mu: int((1 - mu[0]) // 0.1)]
)
def test_bins_are_exact(tenths):
    counts, found = signals(tenths)
    np.testing.assert_array_equal(found, (20 - counts[:, 0]) // 2)


def test_a_tuple_of_flags_is_one_signal():
    counts, found = signals(lambda mu: (mu[0] >= 0.25, mu[1] >= 0.25))
    np.testing.assert_array_equal(found, 2 * (counts[:, 0] >= 5) + (counts[:, 1] >= 5))


@pytest.mark.parametrize(
    ("observe", "agents", "size"),
    [
        ("global", 20, r"3.49e\+9 observations"),
        ("mean field", 10**6, r"1.50e\+12"),
        (np.argmax, 10**4, r"5.00e\+7"),
    ],
)
def test_a_channel_too_large_is_refused_with_its_size(observe, agents, size, compilations):
    with pytest.raises(MemoryError, match=size):
        px.learn.independent(HEALTH, agents, observe)
    assert not compilations


@pytest.mark.parametrize(
    ("observe", "message"),
    [
        ("everything", "`observe` is"),
        ("ill>=0.3", "bad, medium, good"),
        ("bad>=35", "from 0 to 1"),
        (lambda mu: None, "`return`"),
        (lambda mu: float(mu[3]), "IndexError"),
        (lambda mu: mu[3] > 0, "IndexError"),
    ],
)
def test_a_bad_channel_is_named(observe, message):
    with pytest.raises(ValueError, match=message):
        px.players.beliefs(HEALTH, SENSIBLE, 20, observe)


@pytest.mark.filterwarnings("ignore:.*(Observation|observation|render).*:UserWarning")
def test_the_pettingzoo_environment_shows_the_channel():
    tests = pytest.importorskip("pettingzoo.test")
    env = px.interop.ParallelEnv(HEALTH, agents=20, steps=5, observe="compressed")
    assert env.observation_space("agent_0").n == 6
    for counts, seen in (((7, 12, 1), [1] * 7 + [3] * 12 + [5]), ((6, 13, 1), [0] * 6 + [2] * 13 + [4])):
        assert list(env.reset(options={"start": counts})[0].values()) == seen
    tests.parallel_api_test(env, num_cycles=6)
