"""The graphon games and predator-prey against their references.

The exploitabilities of the uniform policy at 101 endpoints stand in the code of Cui and Koeppl
(github.com/tudkcui/gmfg-learning). Those of predator-prey are OpenSpiel 2.0.2's. The others come from
a separate NumPy implementation.
"""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import populax as px
from populax._src.engine.compiler import call
from populax._src.engine.problem import from_engine, read_problem
from populax._src.engine.scoring import score
from tests.models import iterate

UA, RA, ER, TH = "uniform-attachment", "ranked-attachment", "erdos-renyi", "threshold"
STATIONARY = {"horizon": None, "discount": 0.9}


def scores(result):
    return result.value, result.exploitability


def on_matrix(name, graphon, labels=10, grid="midpoints", **parameters):
    """As a matrix, so that all graphons share one compilation."""
    points = px.OnGraphon(game := px.games.make(f"{name}-graphon", **parameters), graphon, labels, grid).labels
    return px.OnGraphon(game, px.graphons.make(graphon)(points[:, None], points))


@pytest.mark.parametrize(
    ("name", "graphon", "expected"),
    [
        ("sis", UA, (-23.636027622014, 8.818052870102)),
        ("sis", RA, (-48.984154188585, 20.819854740698)),
        ("sis", ER, (-30.287206535989, 6.656195045762)),
        ("investment", UA, (-18.165747585454, 31.942477062622)),
        ("investment", RA, (-34.365015834768, 36.195005916915)),
        ("investment", ER, (-29.195145369750, 33.726102257574)),
    ],
)
def test_the_uniform_policy_at_101_endpoints(name, graphon, expected):
    found = px.evaluate(on_matrix(name, graphon, 101, "endpoints"), "uniform")
    assert scores(found) == pytest.approx(expected, abs=1e-10)
    assert found.policy.shape[:2] == (50, 101)


def test_many_labels_approach_the_limit():
    found = px.evaluate(px.games.make("sis-graphon", labels=1000), np.full((50, 2, 2), 0.5))
    assert found.exploitability == pytest.approx(8.799850925, abs=1e-8)


@pytest.mark.parametrize(
    ("name", "graphon", "temperature", "expected"),
    [
        ("sis", UA, 0.3, (-20.144766247, 3.545958567)),
        ("sis", RA, 0.3, (-29.590700505, 2.374361679)),
        ("sis", ER, 0.3, (-26.174344859, 2.545392574)),
        ("sis", TH, 0.3, (-24.257331550, 2.864374338)),
        ("sis", RA, 0.1, (-26.989614334, 0.827547026)),
        ("investment", UA, 0.3, (13.899033497, 1.757935985)),
        ("investment", RA, 0.3, (3.112159679, 1.619080481)),
        ("investment", ER, 0.3, (5.343557516, 1.690440689)),
        ("investment", TH, 0.3, (15.289716789, 1.679650097)),
        ("flocking", UA, 0.02, (-0.356289923, 0.060285348)),
        ("flocking", RA, 0.02, (-0.272388426, 0.065439209)),
        ("flocking", ER, 0.02, (-0.335547642, 0.061539889)),
        ("flocking", TH, 0.02, (-0.324345302, 0.062700841)),
    ],
)
def test_the_soft_equilibria_at_10_midpoints(name, graphon, temperature, expected):
    solution = px.solve(on_matrix(name, graphon), temperature=temperature, tol=1e-19)
    assert scores(solution) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(
    ("game", "expected"),
    [
        (lambda: px.games.make("sis-graphon", labels=10, **STATIONARY), (-3.215599509, 0.799813760)),
        (
            lambda: px.games.make("investment-graphon", labels=10, renewal=0.05, **STATIONARY),
            (1.04962266, 0.43033263),
        ),
    ],
    ids=["sis", "investment"],
)
def test_the_soft_stationary_equilibria(game, expected):
    solution = px.solve(game(), temperature=0.3, tol=1e-19)
    assert scores(solution) == pytest.approx(expected, abs=1e-8)


def respond_to(world, logits, backup, temperature):
    """A quarter of the way to the softmax of the best Q ("max"), or of the policy's own ("expected")."""
    (part,) = score(world, (jax.nn.softmax(logits, axis=-2),)).values
    return (3 * logits + jnp.where(backup, part.q, part.best_q) / temperature) / 4


@pytest.mark.parametrize(
    ("game", "backup", "temperature", "expected"),
    [
        (lambda: on_matrix("sis", UA, grid="endpoints"), "max", 0.3, (-19.792436820543, 3.508298990143)),
        (lambda: on_matrix("sis", UA), "max", 0.3, (-20.386352823, 3.492342490)),
        (lambda: on_matrix("sis", UA), "expected", 0.3, (-20.307429287, 3.500344745)),
        (lambda: on_matrix("sis", UA, 101, "endpoints"), "max", 0.101, (-19.985572293, 0.784233682)),
        (lambda: on_matrix("sis", RA, 101, "endpoints"), "max", 0.3, (-30.002532184, 2.601695575)),
        (lambda: on_matrix("sis", ER, 101, "endpoints"), "max", 0.101, (-26.540282672, 0.676890251)),
        (lambda: on_matrix("sis", UA, **STATIONARY), "expected", 0.3, (-3.244043385, 0.790832399)),
        (lambda: on_matrix("sis", RA, **STATIONARY), "expected", 0.3, (-6.384529051, 0.464845874)),
        (lambda: on_matrix("sis", ER, **STATIONARY), "expected", 0.3, (-5.253000485, 0.574397203)),
    ],
)
def test_the_fixed_points_of_the_other_backups(game, backup, temperature, expected):
    with jax.enable_x64(True):
        problem = read_problem(game(), tables=1)
        logits = np.zeros((problem.world.steps, problem.layout.parts[0].classes, 2, 2))
        for _ in range(200):
            logits = call(
                respond_to, problem.world, logits, np.bool_(backup == "expected"), np.float64(temperature)
            )
        policy = from_engine(problem.layout, (jax.nn.softmax(logits, axis=-2),))
    assert scores(px.evaluate(game(), policy)) == pytest.approx(expected, abs=1e-8)


def test_the_fixed_point_solver_makes_the_published_iterates():
    boltzmann = iterate(on_matrix("sis", UA, 101, "endpoints"), px.solvers.FixedPoint(temperature=0.3), 1)
    assert scores(boltzmann) == pytest.approx((-19.455718994928, 3.446522418867), abs=1e-10)
    greedy = iterate(on_matrix("investment", UA, grid="endpoints"), px.solvers.FixedPoint(ties="first"), 3)
    assert scores(greedy) == pytest.approx((19.347060274935, 0.033871311675), abs=1e-10)


def test_blocks_of_unequal_mass_are_classes_of_equal_mass():
    matrix, masses = [[0.9, 0.3], [0.3, 0.9]], [0.7, 0.3]
    two = px.evaluate(px.OnGraphon(px.games.SIS(), matrix, masses=masses), "uniform")
    ten = px.evaluate(px.OnGraphon(px.games.SIS(), px.graphons.Blocks(matrix, masses), 10), "uniform")
    for found in (two, ten):
        assert scores(found) == pytest.approx((-41.668353230, 13.779450533), abs=1e-8)
    np.testing.assert_allclose(ten.class_values[[0, 6, 7]], two.class_values[[0, 0, 1]])
    np.testing.assert_allclose(two.field(0).states.sum(axis=1), [0.72, 0.48])
    assert two.gaps @ masses == pytest.approx(two.exploitability)


def test_the_constant_graphon_1_is_the_plain_game():
    plain = px.evaluate(px.games.SIS(), "uniform")
    assert scores(plain) == pytest.approx((-62.5, 34.250049062))
    assert scores(px.evaluate(on_matrix("sis", "erdos-renyi:1"), "uniform")) == pytest.approx(scores(plain))


def test_a_saturating_infection_takes_any_degree():
    assert px.evaluate(on_matrix("sis", "erdos-renyi:40", saturating=True), "uniform").distribution.min() > 0
    with pytest.raises(px.ModelError, match=r"block 0 .*saturate"):
        px.evaluate(on_matrix("sis", "erdos-renyi:40"), "uniform")


@pytest.mark.parametrize("graphon", [UA, RA, ER])
def test_the_default_needs_no_temperature(graphon):
    assert px.solve(on_matrix("sis", graphon)).exploitability <= 1e-6


@pytest.mark.parametrize(
    ("populations", "total", "values"),
    [
        (3, 36.968383925225865, [23.53635433944508, 23.661727113697467, 23.410981565192692]),
        (4, 67.89876237335486, None),
    ],
)
def test_predator_prey_has_openspiels_exploitability(populations, total, values):
    found = px.evaluate(px.games.make("predator-prey", populations=populations), "uniform")
    assert sum(found.gaps.values()) == pytest.approx(total) == populations * found.exploitability
    assert [*found.value.values()] == pytest.approx(values or [55.4569014515864] * 4, abs=1e-9)


def test_predator_prey_has_openspiels_iterates():
    game = px.games.make("predator-prey")
    for solver, total in (
        (px.solvers.MirrorDescent(0.01), 27.790508550354218),
        ("fictitious-play", 3.09382840368602),
    ):
        assert 3 * iterate(game, solver, 10).history.exploitability[10] == pytest.approx(total, abs=1e-9)


def test_predator_prey_as_openspiel_computes_it():
    """At t = 0 it reads the three densities as if they were interleaved."""

    class AsComputed(px.games.Animal):
        def reward(self, t, state, action, field):
            densities = jnp.concatenate([field[name].states for name in "abc"]).reshape(5, 5, 3)
            mixed = {name: px.Field(states=densities[..., "abc".index(name)].T.ravel()) for name in "abc"}
            (own,) = {*"abc"} - {self.prey, self.predator}
            first = super().reward(t, state, action, px.Field(states=mixed[own].states, populations=mixed))
            return jnp.where(t == 0, first, super().reward(t, state, action, field))

    animals = px.games.make("predator-prey").members.items()
    game = px.Populations({name: AsComputed(each.prey, each.predator, each.corner) for name, each in animals})
    expected = [23.53635433944508, 81.22635443854861, 80.97560889004383]
    assert [*px.evaluate(game, "uniform").value.values()] == pytest.approx(expected, abs=1e-9)
