import jax.numpy as jnp
import pytest

import populax as px
from tests.models import Line, variant


def test_an_unread_parameter_gets_a_warning():
    class Forgetful(Line):
        toll: float = 1.0

    with pytest.warns(px.ModelWarning, match="reads the parameter `toll`") as caught:
        px.evaluate(Forgetful(), "uniform")
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("name", "hook"), [("terminal_reward", "terminal"), ("is_allowed", "allowed"), ("nosie", "noise")]
)
def test_a_misnamed_hook_gets_a_warning(name, hook):
    with pytest.warns(px.ModelWarning, match=f"{name} is never called. Did you mean `{hook}`"):
        px.evaluate(variant(**{name: lambda self: 0}), "uniform")


def test_a_helper_that_is_called_gets_none():
    game = variant(
        noise_level=lambda self: 2.0, reward=lambda self, t, state, action, field: self.noise_level()
    )
    assert px.evaluate(game, "uniform").value == pytest.approx(6)


def test_a_float32_constant_gets_a_warning():
    table = jnp.array([0.1, 0.2, 0.7])
    with pytest.warns(px.ModelWarning, match="float32"):
        found = px.evaluate(variant(transition=lambda self, t, state, action, field: table), "uniform")
    assert found.distribution[-1].sum() == pytest.approx(1, abs=1e-15)


def test_a_size_may_not_depend_on_a_traced_parameter():
    class Stretched(Line):
        days: float = 3.0

        @property
        def horizon(self):
            return int(self.days)

    with pytest.raises(px.ModelError, match=r"horizon depends on .* static parameters only"):
        px.evaluate(Stretched(), "uniform")


def test_a_parameter_that_another_is_derived_from_gets_none():
    class Derived(Line):
        rate: float = 1.0
        doubled: float = 0.0

        def __post_init__(self):
            self.doubled = 2 * self.rate

        def reward(self, t, state, action, field):
            return self.doubled

    assert px.evaluate(Derived(rate=2), "uniform").value == pytest.approx(12)
