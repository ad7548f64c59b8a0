"""The reference values come from an independent float64 NumPy implementation.

The code of Huang, He and Krause (Heuristic_MEBP), given the same arrays, returns the same gaps and distances.
"""

import itertools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import populax as px
from benchmarks.plain_elimination import Plain
from populax._src.elimination.candidates import Candidates, Reference
from populax._src.elimination.eluder import longest_sequence
from tests.elimination.common import Ferry, epidemic, example, gap


def near(expected):
    return pytest.approx(expected, abs=1e-8)


def gamble(share):
    policy = np.full((3, 2, 2), 0.5)
    policy[0, 0] = 1 - share, share
    return policy


def test_the_linear_style_class_has_its_reference_values():
    models = example("linear-style")
    first, second = (px.evaluate(models[index], "uniform") for index in (0, 1))
    drawn = models[0].phi[0, 0, 0, 0], models[0].initial[0], models[1].psi[0, 0, 0]
    assert drawn == near((1.7640523460, 0.015625, 1.0358143758))
    assert first.distribution[2, :3] == near([0.0541291487, 0.0606967815, 0.0229369620])
    assert (first.value, second.value) == near((84.6702644704, 84.6733858105))
    assert (first.exploitability, second.exploitability) == near((0.1510275500, 0.1464981032))
    with jax.enable_x64(True):
        row = models[0].transition(0, 0, 0, px.Field(states=models[0].initial))
        assert np.array(row[:3]) == near([0.0794252603, 0.0066740273, 0.0490537609])
    directed = px.learn.compare(models).directed
    assert (directed[0, 1], directed[1, 0], directed[3, 19]) == near((0.2474797933, 0.2473616361, 0.7236844612))
    assert directed.max() == directed[3, 19]


def test_the_baselines_damped_best_response_has_its_reference_values():
    policy, updates, found = Plain(example("linear-style")).equilibrium(0, tol=5e-4)
    assert (updates, found) == (230, near(4.56464e-4))
    assert px.evaluate(example("linear-style")[0], policy).exploitability == near(found)


def test_the_infection_class_has_its_reference_values():
    directed = px.learn.compare(example("infection")).directed
    assert px.evaluate(epidemic(), "uniform").exploitability == near(1.49171634)
    assert (directed[10, 7], directed[7, 10]) == near((0.58870135, 0.64325490))


@pytest.mark.parametrize("share", [0.125, 0.3, 0.5])
def test_the_bump_class_has_its_closed_form_distances(share):
    comparison = px.learn.compare(example("bump"), gamble(share))
    chances = 0.2 * np.maximum(0, 1 - abs(share - np.arange(1, 8) / 8) / 0.1)
    np.testing.assert_allclose(comparison.distances, 2 * abs(chances - chances[:, None]), atol=1e-12)
    assert chances[comparison.central(1e-4)] == 0
    assert comparison.neighbours(1e-4).max() >= 5
    assert not comparison.scatters(1e-4)
    assert comparison.adversary(int(chances.argmax()), 6)[0, 0].tolist() == [0, 1]


def test_the_bump_and_shift_classes_have_their_equilibria():
    gaps = [px.evaluate(model, gamble(0.5)).exploitability for model in example("bump")]
    assert gaps == near([0, 0, 0, 1 / 30, 0, 0, 0])
    known = [(example("bump")[index], share) for index, share in ((3, 15 / 26), (4, 15 / 28), (4, 35 / 52))]
    for model, share in [*known, *zip(example("shift"), 0.5 + np.arange(-3, 4) / 15, strict=True)]:
        assert px.evaluate(model, gamble(share)).exploitability == near(0)


def test_the_adversary_collects_the_most_of_any_allowed_policy():
    models = px.ModelClass([Ferry(slip=0.1), Ferry(slip=0.6)])
    with jax.enable_x64(True):
        candidates = Candidates(models)
        own, other = (np.array(candidates.tables(Reference(candidates.uniform), k)[0].kernel) for k in (0, 1))

    def collected(actions):
        law, total = np.array(Ferry.initial), 0
        for t, choice in enumerate(actions):
            total += law @ abs(own - other)[t].sum(axis=0)[choice, range(3)]
            law = own[t][:, choice, range(3)] @ law
        return total

    comparison = px.learn.compare(models)
    best = max(map(collected, itertools.product([(a, b, 0) for a in (0, 1) for b in (0, 1)], repeat=3)))
    assert comparison.directed[0, 1] == near(best) == collected(comparison.adversary(0, 1).argmax(axis=-1))
    assert not comparison.adversary(0, 1)[:, 2, 1].any()


def test_a_large_kernel_is_made_only_where_a_policy_goes_and_a_pure_policy_thins_the_class(monkeypatch):
    monkeypatch.setattr("populax._src.elimination.rounds._AFFORDABLE", 2**15)
    models = px.games.model_class("linear-style", models=12, states=20, actions=15)
    with jax.enable_x64(True):
        candidates = Candidates(models)
        for reference in (candidates.response_to_uniform(), Reference(candidates.uniform)):
            (flow,) = candidates.flows(reference, np.array([5]))
            expected = px.evaluate(models[5], reference.policy[0][:, 0].mT).distribution
            np.testing.assert_allclose(flow[0, :-1], expected[:-1], atol=1e-14)
    result = px.learn.eliminate(models, models[5])
    assert 5 in result.survivors
    assert gap(models[5], result) <= result.certificate + 1e-12 <= 1e-3


@pytest.mark.parametrize(
    ("accuracy", "steps"), [(0.01, [2, 2, 2]), (0.05, [5, 5, 4]), (0.1, [4, 4, 4]), (0.2, [1, 1, 4])]
)
def test_the_eluder_dimension_has_its_reference_values(accuracy, steps):
    models = px.games.model_class("linear-style", models=6, states=4, actions=3)
    found = px.learn.eluder_dimension(models, accuracy)
    assert found.steps.T.tolist() == [steps, steps]
    assert found[:3] == (max(steps), max(steps), 12)


def test_the_bump_class_has_dimension_one():
    assert px.learn.eluder_dimension(example("bump"), 0.1, *map(gamble, np.arange(9) / 8))[:2] == (1, 1)


def test_a_large_dimension_is_bracketed():
    found = px.learn.eluder_dimension(example("linear-style"), 0.1)
    assert 1 < found.lower < found.upper <= found.ceiling == 190


@given(st.integers(0, 10**6))
def test_the_longest_sequence_is_that_of_brute_force(seed):
    differences = np.random.default_rng(seed).choice([0, 0.3, 0.8, 1.5], size=(6, 5), p=[0.4, 0.2, 0.2, 0.2])

    def longest(earlier):
        is_free = (differences[:, earlier] ** 2).sum(axis=1) <= 1
        points = np.flatnonzero((differences[is_free] > 1).any(axis=0))
        return max((longest([*earlier, point]) for point in points), default=len(earlier))

    assert longest_sequence(differences, 1) == (longest([]), longest([]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("populax._src.elimination.eluder._MOST_EXACT", 0)
        lower, upper = longest_sequence(differences, 1)
    assert lower <= longest([]) <= upper
