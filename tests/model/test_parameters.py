import dataclasses

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import numpy.typing as npt
import pandas as pd
import pytest
from jaxtyping import Float

import populax as px
from tests.models import Epidemic, Line, iterate


class Priced(Line):
    prices: np.ndarray = np.array([1.0, 2.0, 3.0], dtype=np.float32)
    zones: jax.Array = (0, 1, 1)
    closed: npt.NDArray[np.bool_] = (False, False, True)

    def reward(self, t, state, action, field):
        return self.prices[t] * self.zones[state] * ~self.closed[action]


def test_the_annotation_decides_what_is_traced():
    class Annotated(Line):
        weight: float = 1
        maybe: float | None = 2
        shaped: Float[jax.Array, "1"] = (3.0,)
        count: int = 4
        names: tuple[float, ...] = (5.0,)
        words: list = ["a", ["b"]]  # noqa: RUF012

    game = Annotated()
    assert [np.asarray(leaf).tolist() for leaf in jax.tree.leaves(game)] == [1.0, 1.0, 2.0, [3.0]]
    assert isinstance(game.weight, float)
    assert game.words == ("a", ("b",))
    assert Annotated(maybe=None).maybe is None


def test_postponed_annotations_change_nothing():
    namespace = {"Line": Line, "__name__": "not_importable"}
    source = (
        "from __future__ import annotations\nclass G(Line): a: float = 1; b: np.ndarray = [2.0]; c: int = 3"
    )
    exec(source, namespace)
    assert [np.asarray(leaf).tolist() for leaf in jax.tree.leaves(namespace["G"]())] == [1.0, 1.0, [2.0]]


def test_arrays_are_converted_copied_and_indexable():
    given = np.array([1.0, 2.0, 3.0])
    game = Priced(prices=given)
    given[:] = 0
    assert [Priced().prices.dtype, game.zones.dtype.kind, game.closed.dtype] == [np.float64, "i", bool]
    for prices in ([1, 2, 3.0], pd.Series([1.0, 2.0, 3.0]), jnp.array([1.0, 2.0, 3.0])):
        assert px.evaluate(Priced(prices=prices), "uniform").value == px.evaluate(game, "uniform").value > 0


def test_assigning_an_inherited_parameter_changes_its_default():
    class Longer(Epidemic):
        horizon = 50
        infection = 1
        discount = 0.9

    assert (Longer().horizon, Longer().infection, Longer().discount) == (50, 1.0, 0.9)
    assert Longer(horizon=7).horizon == 7
    assert Longer(0.5).infection == 0.5
    assert len(jax.tree.leaves(Longer())) == 3


def test_defaults_follow_the_method_resolution_order():
    class Longer(Epidemic):
        horizon = 7

    class Other(Epidemic):
        toll: float = 1.0

    class Mixin:
        horizon = 9

    class Both(Other, Longer): ...

    class Mixed(Mixin, Epidemic): ...

    assert (Both().horizon, Mixed().horizon, Mixed(horizon=2).horizon) == (7, 9, 2)


def test_a_parameter_may_not_be_named_like_a_method():
    with pytest.raises(px.ModelError, match="parameter `noise`"):
        type("Noisy", (Line,), {"__annotations__": {"noise": float}, "noise": 0.1})


def test_a_property_may_replace_an_inherited_parameter():
    class Tied(Epidemic):
        @property
        def recovery(self):
            return self.infection / 2

    assert px.evaluate(Tied(infection=0.6), "uniform").value == px.evaluate(Epidemic(0.6, 0.3), "uniform").value


def test_a_required_parameter_may_follow_optional_ones():
    class Tolled(Epidemic):
        toll: float

    assert Tolled(toll=2).toll == 2.0


def test_games_are_immutable():
    with pytest.raises(dataclasses.FrozenInstanceError):
        Epidemic().infection = 0.1


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"infection": "high"}, "`infection` must be a number"),
        ({"infection": [0.1, 0.2]}, "`infection` must be a number"),
        ({"infection": None}, "`infection` must be a number"),
        ({"horizon": 2.5}, "`horizon` must be a whole number"),
    ],
)
def test_a_bad_value_is_named(values, message):
    with pytest.raises(ValueError, match=message):
        Epidemic(**values)


def test_changing_a_traced_parameter_never_recompiles(compilations):
    def run(infection, prices, step):
        iterate(Epidemic(infection=infection, discount=step), px.solvers.MirrorDescent(step), 3)
        return px.evaluate(Priced(prices=prices), "uniform").value

    first = run(0.5, [1.0, 2.0, 3.0], 0.5)
    compilations.clear()
    assert run(1, [2.0, 4.0, 6.0], 1) == pytest.approx(2 * first)
    assert not compilations


def test_a_stack_of_games_is_one_vmap():
    rates, policy = np.array([0.2, 0.5, 0.9]), np.full((5, 2, 2), 0.5)
    with jax.enable_x64(True):
        stack = eqx.filter_vmap(lambda rate: Epidemic(infection=rate))(jnp.asarray(rates))
        gaps = np.array(jax.vmap(lambda game: px.core.exploitability(game, policy))(stack))
    np.testing.assert_allclose(
        gaps, [px.evaluate(Epidemic(rate), policy).exploitability for rate in rates], rtol=1e-12
    )


@pytest.mark.parametrize("array", [tuple, np.array, jnp.array])
def test_initial_may_depend_on_a_parameter(array):
    class Seeded(Epidemic):
        seeded: float = 0.1

        @property
        def initial(self):
            return array([1 - self.seeded, self.seeded])

    np.testing.assert_allclose(
        px.evaluate(Seeded(seeded=0.3), "uniform").distribution[0], [0.7, 0.3], atol=1e-15
    )
