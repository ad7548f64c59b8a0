import jax
import jax.numpy as jnp
import numpy as np
import pytest

import populax as px
from populax._src.engine.scoring import score
from populax._src.engine.stack import Stack
from populax._src.engine.world import build_world
from tests.models import Epidemic, Line

UNIFORM = (np.full((5, 1, 2, 2), 0.5),)


class Seasonal(Epidemic):
    seasons: np.ndarray = np.linspace(0, 1, 5)
    ill_at_first: float = 0.6
    doubled: int = 0

    @property
    def initial(self):
        return 1 - self.ill_at_first, self.ill_at_first

    def reward(self, t, state, action, field):
        return super().reward(t, state, action, field) * (1 + self.doubled) + self.seasons[t] * action


def tabular(stay):
    def transition(t, field):
        return jnp.broadcast_to(jnp.array([[stay, 1 - stay], field.states]), (2, 2, 2))

    return px.TabularGame(transition, np.eye(2) * [1, 2], (0.4, 0.6), horizon=5)


def gap(design, policy):
    return score(build_world(design), policy).exploitability


def test_a_grid_is_in_row_major_order():
    models = px.ModelClass.grid(Epidemic(), infection=[0.5, 0.6, 0.7], recovery=np.array([0.2, 0.3]))
    assert len(models) == 6
    assert (models[3].infection, models[3].recovery, models[-1].infection) == (0.6, 0.3, 0.7)
    assert models.parameters["recovery"].tolist() == [0.2, 0.3] * 3
    assert repr(models) == "ModelClass(6 models of Epidemic, varying infection, recovery)"
    assert models[[1, 3]].axes is None
    assert models[[1, 3]].parameters.keys() == {"infection"}


def test_only_a_float_spans_a_range():
    assert px.ModelClass.grid(Seasonal, doubled=[0, 2], infection=[0, 1], recovery=[0.3]).ranged == (
        "infection",
    )


def test_an_array_that_all_share_is_held_once():
    first, second = px.ModelClass(Seasonal(infection=infection) for infection in (0.5, 0.6))
    assert first.seasons is second.seasons


@pytest.mark.parametrize(
    "models",
    [
        lambda: px.ModelClass.grid(Seasonal(), infection=[0.2, 0.9], doubled=[0, 1], recovery=[0.1, 0.4]),
        lambda: px.ModelClass.grid(Seasonal(), ill_at_first=[0.1, 0.5], discount=[0.9, 1]),
        lambda: px.ModelClass([Seasonal(), Epidemic(), Seasonal(infection=0.1), Seasonal(doubled=1)]),
        lambda: px.ModelClass.grid(tabular, stay=[0.2, 0.5, 0.7]),
    ],
    ids=["static axis", "start and discount", "several classes", "closure"],
)
def test_a_stack_computes_what_each_game_does(models):
    models = models()
    members = [*reversed(range(len(models))), 1]
    with jax.enable_x64(True):
        gaps = Stack(models).map(gap, UNIFORM, members=members)
    expected = [px.evaluate(models[member], "uniform").exploitability for member in members]
    np.testing.assert_allclose(gaps, expected, atol=1e-12)


def test_the_number_of_models_recompiles_nothing(compilations):
    with jax.enable_x64(True):
        Stack(px.ModelClass.grid(Epidemic(), infection=[0.1, 0.2])).map(gap, UNIFORM)
        compilations.clear()
        gaps = Stack(px.ModelClass.grid(Epidemic(), infection=np.linspace(0, 0.81, 1000))).map(gap, UNIFORM)
    assert not compilations
    assert gaps[-1] == pytest.approx(px.evaluate(Epidemic(), "uniform").exploitability)


def test_every_members_start_is_checked():
    with jax.enable_x64(True), pytest.raises(px.ModelError, match="initial"):
        Stack(px.ModelClass.grid(Seasonal(), ill_at_first=[0.5, 1.5]))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda: px.ModelClass([Epidemic(), Epidemic(), Epidemic(horizon=6)]),
            "Model 2 has horizon 6.* 0 has 5",
        ),
        (lambda: px.ModelClass([Epidemic(horizon=3), Line()]), r"Model 1 has states \('west'"),
        (lambda: px.ModelClass([Epidemic(), Epidemic]), "Model 1: Expected a game"),
        (lambda: px.ModelClass([]), "at least one"),
        (lambda: px.ModelClass(Epidemic()), "list of games"),
        (lambda: px.ModelClass.grid(Epidemic(), horizon=[5, 6]), "model with horizon=6"),
        (lambda: px.ModelClass.grid(Epidemic(), infecton=[0.1]), "Did you mean 'infection'"),
        (lambda: px.ModelClass.grid(Epidemic(), infection=0.1), "`infection` needs a list"),
        (lambda: px.ModelClass.grid(Epidemic(), infection=[0.1, 0.1]), "0.1 more than once"),
        (lambda: px.ModelClass.grid(Epidemic(), infection=[0.1, np.nan]), "finite"),
        (lambda: px.ModelClass.grid(Epidemic(), infection=range(9999), recovery=range(9999)), "limit"),
    ],
)
def test_a_bad_class_is_refused_by_place(make, message):
    with pytest.raises(ValueError, match=message):
        make()
