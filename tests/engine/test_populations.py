"""Several populations, through the public calls."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import populax as px
from populax._src.model.parameters import with_parameters
from tests.engine.test_result_file import assert_same
from tests.models import Epidemic, Line, iterate, variant


class Driver(px.Game):
    """It pays its own population's share of its road, and `rivalry` times that of B."""

    rivalry: float = 0.5
    horizon: int = 1

    states = 1
    actions = ("road 1", "road 2")
    initial = (1,)

    def transition(self, t, state, action, field):
        return [1.0]

    def reward(self, t, state, action, field):
        return -field.joint[state, action] - self.rivalry * field["B"].joint[0, action]


class Parked(Driver):
    def allowed(self, t, state, action):
        return action == 0


class Mingling(Epidemic):
    """It meets both halves of the town alike."""

    def transition(self, t, state, action, field):
        town = px.Field(states=(field["west"].states + field["east"].states) / 2)
        return super().transition(t, state, action, town)


def roads(**parameters):
    return px.Populations({"B": Parked(**parameters), "A": Driver(**parameters)}, masses={"A": 3, "B": 1})


@pytest.mark.parametrize("parameters", [{}, {"horizon": None, "discount": 0.5}], ids=["finite", "stationary"])
def test_a_quarter_of_a_joins_b_on_its_road(parameters):
    solution = px.solve(roads(**parameters), tol=1e-10)
    assert list(solution.policy) == list(solution.gaps) == ["B", "A"]
    np.testing.assert_allclose(solution.policy["A"].ravel(), [0.25, 0.75], atol=1e-8)
    steps = 2 if parameters else 1
    assert solution.value == pytest.approx({"A": -0.75 * steps, "B": -1.5 * steps})
    assert solution.mean_value == pytest.approx(-0.9375 * steps)
    np.testing.assert_allclose(solution.field(0)["A"]["B"].joint, [[1, 0]])
    assert px.evaluate(roads(**parameters), solution).exploitability <= 1e-10


@pytest.mark.parametrize(
    "sizes", [{"horizon": 5}, {"horizon": None, "discount": 0.8}], ids=["finite", "stationary"]
)
def test_one_population_and_two_equal_halves_are_the_plain_game(sizes):
    plain = px.evaluate(Epidemic(**sizes), "uniform")
    halves = px.Populations({"west": Mingling(**sizes), "east": Mingling(**sizes)})
    for game in (px.Populations({"west": Epidemic(**sizes)}), halves):
        found = px.evaluate(game, "uniform")
        assert (found.exploitability, found.value["west"]) == pytest.approx((plain.exploitability, plain.value))
        np.testing.assert_allclose(found.distribution["west"], plain.distribution, atol=1e-10)


def unlike():
    return px.Populations(
        {"z": px.OnGraphon(Epidemic(horizon=3), "threshold", 2), "a": Line()}, masses=[0.4, 0.6]
    )


def test_unlike_populations_that_never_meet_score_as_they_do_alone(tmp_path):
    game, leftwards = unlike(), lambda t, state, field: jnp.array([0.0, 1.0, 0.0])
    together = px.evaluate(game, {"z": "uniform", "a": leftwards})
    first, second = px.evaluate(game["z"], "uniform"), px.evaluate(game["a"], leftwards)
    np.testing.assert_allclose(together.gaps["z"], first.gaps)
    assert together.gaps["a"] == pytest.approx(second.exploitability)
    assert together.exploitability == pytest.approx(0.4 * first.exploitability + 0.6 * second.exploitability)
    np.testing.assert_allclose(together.field(1)["a"]["z"].states, first.distribution[1].mean(axis=0))
    np.testing.assert_array_equal(together.best_response["a"], second.best_response)
    with jax.enable_x64(True):
        assert px.core.exploitability(game, together.policy) == pytest.approx(together.exploitability)
    together.save(tmp_path / "run.nc")
    assert_same(px.load(tmp_path / "run.nc"), together)
    assert together.to_xarray()["z.policy"].dims == ("step", "z.label", "z.state", "z.action")


def test_a_run_on_unlike_populations_continues_exactly():
    whole, begun = iterate(unlike(), "fictitious-play", 6), iterate(unlike(), "fictitious-play", 3)
    np.testing.assert_equal(iterate(unlike(), "fictitious-play", 3, start=begun).policy, whole.policy)


def test_equilibria_of_populations_are_told_apart():
    game = px.Populations(
        {"A": variant(Driver, reward=lambda self, t, s, a, field: self.rivalry * field.joint[s, a])}
    )
    assert sorted(round(each.policy["A"][0, 0, 0], 3) for each in px.equilibria(game, starts=4)) == [0, 0.5, 1]


def test_a_parameter_is_set_in_all_populations_or_in_one():
    game = with_parameters(roads(), {"A.rivalry": 2, "rivalry": 1, "horizon": 4, "masses": (1, 1)})
    assert (game["A"].rivalry, game["B"].rivalry, game.horizon, game.masses) == (2, 1, 4, {"B": 0.5, "A": 0.5})
    assert px.games.make("predator-prey", populations=4, **{"d.congestion": 2})["d"].congestion == 2
    with pytest.raises(ValueError, match=r"Unknown parameter 'C.rivalry'.*A.rivalry"):
        with_parameters(game, {"C.rivalry": 1})


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: px.Populations({}), "a dict of games"),
        (lambda: px.Populations({"a.b": Driver()}), "without"),
        (lambda: px.Populations({"A": Driver}), "Call the class"),
        (lambda: px.Populations({"A": roads()}), "itself several"),
        (lambda: px.Populations({"A": Driver()}, masses=[-1]), "'A' has mass -1"),
        (lambda: px.Populations({"A": Driver(), "B": Parked()}, {"A": 1}), "nothing for the population 'B'"),
        (lambda: px.solve(px.Populations({"A": Driver(), "B": Parked(horizon=2)})), "share a horizon"),
        (lambda: px.solve(px.Populations({"A": Driver(), "B": Parked(discount=0.5)})), "share a discount"),
        (
            lambda: px.solve(px.Populations({"A": Driver()})),
            r"Driver\['A'\].reward: there is no population 'B'",
        ),
        (lambda: px.solve(Driver()), "Use px.Populations"),
        (lambda: px.evaluate(roads(), np.ones((1, 1, 2)) / 2), "a dict by name: B, A"),
        (lambda: px.evaluate(roads(), (np.full((1, 1, 2), 0.5),) * 2), r"Parked\['B'\].*forbids"),
        (lambda: px.solve(with_parameters(roads(), {"A.rivalry": np.inf})), r"Driver\['A'\].reward at t=0"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
