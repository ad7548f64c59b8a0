import jax.numpy as jnp
import numpy as np
import pytest

import populax as px
from tests.inverse.games import Crowd, TolledBraess, TwoRoads, before_tolls, near_share


def test_tolls_cure_the_paradox_of_braess():
    found = px.design(TolledBraess(), before_tolls, ["toll"], {"toll": (0, None)})
    assert (found.baseline, found.objective) == pytest.approx((-92, -83), abs=1e-5)
    assert found.converged
    assert found.game.toll.min() >= 0
    assert found.solution.temperature == 0
    assert px.evaluate(found.game, found.solution.policy).exploitability <= 1e-6


def test_free_tolls_bring_a_crowd_to_the_teams_optimum():
    # px.solve_team(Crowd()) proves this optimum to 2e-10. The benchmarks compare the two on a larger ring.
    assert px.design(Crowd(), before_tolls, "toll", starts=1).objective == pytest.approx(0.195555, abs=1e-5)


@pytest.mark.parametrize("start", [0.0, 5.0, -5.0])
def test_the_best_toll_is_the_externality_even_from_where_nobody_responds(start, tmp_path):
    found = px.design(TwoRoads(toll=start), before_tolls, ["toll"])  # 2 x^2 + 1 - x is least at x = 1/4.
    assert (found.game.toll, found.objective) == pytest.approx((0.5, -0.875), abs=1e-4)
    assert (found.equilibria, found.member) == (1, None)
    found.save(tmp_path / "design.nc")
    assert px.load(tmp_path / "design.nc").scalars() == found.scalars()


@pytest.mark.parametrize("unit", [1e-5, 1e5])
def test_the_unit_of_reward_does_not_matter(unit):
    found = px.design(TwoRoads(slope=2 * unit, far=unit), before_tolls, ["toll"])
    assert found.objective == pytest.approx(-0.875 * unit, rel=1e-5)


def test_a_subsidy_that_nobody_pays_for_needs_a_bound():
    def value(game, solution):
        return solution.value

    assert px.design(TwoRoads(), value, "toll", {"toll": (-3, None)}).objective == pytest.approx(1, abs=1e-5)
    with pytest.raises(ValueError, match="grows without limit in `toll`"):
        px.design(TwoRoads(), value, "toll")


def test_a_bound_holds_and_a_temperature_is_kept():
    found = px.design(TwoRoads(), before_tolls, ["toll"], {"toll": (-1, 0.2)}, temperature=0.1)
    assert (found.parameters, found.solution.temperature) == ({"toll": 0.2}, 0.1)


def test_a_class_is_designed_against_its_worst_member():
    def on_target(game, solution):
        return -((near_share(game, solution) - 0.3) ** 2)

    # The shares are (1 - toll) / slope. The two ends miss the target by as much at a toll of 0.52.
    found = px.design(px.ModelClass.grid(TwoRoads(), slope=[2.0, 1.0, 4.0]), on_target, ["toll"], starts=1)
    assert found.parameters["toll"] == pytest.approx(0.52, abs=1e-4)
    assert found.objectives == pytest.approx([-(0.06**2), -(0.18**2), -(0.18**2)], abs=1e-4)
    assert (found.objective, found.game.slope) == (found.objectives.min(), [2, 1, 4][found.member])


def test_the_worst_of_several_equilibria_is_given():
    with pytest.warns(px.ModelWarning, match=r"equilibria or more, with objectives from \S+ to 1\. "):
        found = px.design(TwoRoads(toll=1.5, slope=-2), near_share, ["toll"], {"toll": (1.2, 2)})
    assert found.equilibria > 1
    assert (found.objective, found.best_objective) == pytest.approx((0, 1), abs=1e-5)
    assert near_share(found.game, found.solution) == found.objective


def test_an_optimum_at_a_cliff_is_returned_on_its_safe_side():
    def revenue(game, solution):
        return game.toll * near_share(game, solution)

    found = px.design(TwoRoads(slope=0), revenue, ["toll"], {"toll": (0, 3)})  # All leave past a toll of 1.
    assert 0.999 < found.objective <= 1


def test_a_setting_that_the_model_refuses_turns_the_search_back():
    class Capped(TwoRoads):
        def __check_init__(self):
            if self.toll > 0.3:
                raise ValueError("The law allows no more.")

    assert px.design(Capped(), before_tolls, ["toll"]).game.toll == pytest.approx(0.3, abs=1e-2)


def test_a_search_that_is_cut_short_says_so_and_is_certified():
    with pytest.warns(px.ConvergenceWarning, match=r"cut short \(max_iterations\)"):
        found = px.design(TwoRoads(), before_tolls, ["toll"], max_iterations=2)
    assert (found.converged, found.iterations, found.solution.converged) == (False, 2, True)
    assert found.objective >= found.baseline - 1e-6


@pytest.mark.parametrize(
    ("game", "options", "message"),
    [
        (TwoRoads(), {"bounds": {"toll": (2, 1)}}, "bounds of `toll` are crossed: low is 2, and high is 1"),
        (Crowd(), {"bounds": {"toll": ([0, 0, 2], 1)}}, r"bounds of `toll\[0, 0, 2\]` are crossed"),
        (TwoRoads(), {"bounds": {"toll": (np.nan, 1)}}, "bounds of `toll` hold no number"),
        (TwoRoads(), {"bounds": {"toll": 3}}, r"bounds of `toll` must be a pair \(low, high\)"),
        (TwoRoads(), {"bounds": {"far": (0, 1)}}, "Unknown parameter in `bounds`.*'far'"),
        (TwoRoads(), {"bounds": (0, 1)}, "`bounds` is a dict"),
        (TwoRoads(), {"starts": 0}, "`starts` must be"),
        (TwoRoads(), {"objective": "value"}, "`objective` is a function"),
        (
            TwoRoads(),
            {"objective": lambda game, solution: jnp.log(solution.value)},
            "is nan at the equilibrium",
        ),
        (TwoRoads, {}, "Call the class"),
    ],
)
def test_bad_arguments_are_named(game, options, message):
    with pytest.raises(ValueError, match=message):
        px.design(game, **{"objective": before_tolls, "over": ["toll"]} | options)
