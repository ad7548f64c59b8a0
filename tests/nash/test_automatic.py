"""The default solver, on games that no single method solves."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import populax as px
from benchmarks import random_games
from tests import oracle
from tests.models import iterate

HANDS = np.array([26, 20, 31]) / 77


def stages_of(solution):
    return [name for name, _ in itertools.groupby(solution.history.stage)]


def test_the_epidemic_has_a_pure_equilibrium_that_a_sweep_finds():
    solution = px.solve(px.games.make("susceptible-infected"), tol=1e-9)
    assert solution.value == pytest.approx(-22.994425562575, abs=1e-11)
    assert (stages_of(solution), solution.exploitability) == (["chebyshev", "sweep"], 0)


def test_rock_paper_scissors_has_a_mixed_one_that_a_path_finds():
    solution = px.solve(px.games.make("rock-paper-scissors"), tol=1e-9)
    np.testing.assert_allclose(solution.policy[0, 0], HANDS, atol=1e-8)
    assert (stages_of(solution)[-1], solution.value) == ("newton", pytest.approx(6 / 11, abs=1e-8))


class Hands(px.games.RockPaperScissors):
    """The same game in other guises, each of which mirror descent circles."""

    unit: float = 1.0
    guise: str = "plain"

    def allowed(self, t, state, action):
        return (t == 0) | (action == 0) | (self.guise != "masked")

    def terminal(self, state, field):
        return self.unit * super().reward(0, state, 0, field) if self.guise == "terminal" else 0.0

    def reward(self, t, state, action, field):
        law = field.states
        if self.guise == "joint":
            return (
                self.unit
                * (t == 0)
                * super().reward(t, action + 1, 0, px.Field(states=jnp.append(0, field.joint[0])))
            )
        if self.guise == "callback":
            law = jax.pure_callback(
                np.array, jax.ShapeDtypeStruct(law.shape, law.dtype), law, vmap_method="sequential"
            )
        elif self.guise == "square root":
            law = jnp.sqrt(law) ** 2 + 0 * jax.scipy.special.xlogy(law, law)
        elif self.guise == "no finite derivative":
            law = law + jnp.sqrt(law[1] - jax.lax.stop_gradient(law[1]))
        return self.unit * (self.guise != "terminal") * super().reward(t, state, action, px.Field(states=law))


@pytest.mark.parametrize(
    "guise", ["masked", "terminal", "joint", "callback", "square root", "no finite derivative"]
)
def test_a_path_takes_any_model(guise):
    solution = px.solve(Hands(guise=guise, horizon=1 if guise == "terminal" else 2, discount=0.9))
    assert solution.history.stage[-1] == "newton"
    np.testing.assert_allclose(solution.policy[0, 0], HANDS, atol=1e-5)


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_the_work_does_not_depend_on_the_unit_of_reward(unit):
    plain, scaled = px.solve(Hands(), tol=1e-8), px.solve(Hands(unit=unit), tol=1e-8 * unit)
    assert scaled.iterations == pytest.approx(plain.iterations, rel=0.1)


def test_a_run_cut_in_any_stage_goes_on_exactly():
    game = px.games.make("rock-paper-scissors")
    whole = px.solve(game, tol=1e-9)
    starts = np.flatnonzero(whole.history.stage[1:] != whole.history.stage[:-1])
    for cut in (starts[0], starts[0] + 5, starts[1] + 5):
        second = px.solve(game, tol=1e-9, start=iterate(game, None, int(cut)))
        np.testing.assert_array_equal(second.history.exploitability, whole.history.exploitability)


@pytest.mark.parametrize("family", random_games.FAMILIES)
def test_random_games_by_an_independent_check(family):
    game = random_games.FAMILIES[family](np.random.default_rng(0), states=4, actions=3, horizon=6)
    solution, mask = px.solve(game), getattr(game, "is_open", None)
    checked = oracle.evaluate(*oracle.tables_of(game), np.ravel(game.initial), solution.policy, allowed=mask)
    assert checked.exploitability <= 1e-6


def test_a_game_with_no_equilibrium_ends_and_says_so():
    def whichever_is_emptier(t, field):
        return jnp.array([[field.joint[0, 0] < 0.5, field.joint[0, 0] >= 0.5]])

    with pytest.warns(px.ConvergenceWarning, match="stalled"):
        solution = px.solve(px.TabularGame(np.ones((1, 2, 1)), whichever_is_emptier, [1], 1))
    assert solution.exploitability == pytest.approx(0.5, abs=0.01)


def test_float32_hands_over_to_a_float64_path():
    solution = px.solve(px.games.make("rock-paper-scissors"), dtype="float32", tol=1e-9)
    np.testing.assert_allclose(solution.policy[0, 0], HANDS, atol=1e-8)
