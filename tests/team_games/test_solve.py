"""The grid solver. Reference values are closed forms, or come from an independent implementation."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.optimize

import populax as px
from populax._src.engine.count_space import count_vectors
from populax._src.model.layout import read_layout
from populax._src.team_games.grid import reads_to_choose, usual_resolution
from populax._src.team_games.reachable import Reachable
from tests.team_games.models import field_of, random_contest

RESOLUTION = 100


@pytest.mark.parametrize(
    ("start", "lower", "upper"),
    [
        ((0.96, 0.04), 0.5299246, 0.5385233),
        ((0.5, 0.5), 0.534912, 0.534912),
        ((0, 1), 0.608, 0.608),
        ((1, 1), 0.529271, 0.529271),
        ((1, 0), 0.5324, 0.540795),
    ],
)
def test_two_nodes_has_no_value(start, lower, upper):
    solution = px.solve_team_game(px.games.make("two-nodes", blue=start[0], red=start[1]), RESOLUTION)
    assert solution.lower == pytest.approx(lower, abs=2e-5)
    assert solution.upper == pytest.approx(upper, abs=max(2e-5, solution.grid_error))


def test_the_grids_own_values_policies_and_file(tmp_path):
    contest = px.games.make("two-nodes")
    solution = px.solve_team_game(contest, RESOLUTION)
    assert (solution.lower, solution.upper) == pytest.approx((0.5299325, 0.5385361), abs=1e-7)
    assert solution.grid_error == pytest.approx(0.5391200 - 0.5385361, abs=2e-7)
    assert solution.lower_values[0, [50, 0, 100], [50, 100, 0]] == pytest.approx([0.5325, 0.59, 0.8])
    solution.save(tmp_path / "run.nc")
    loaded = px.load(tmp_path / "run.nc")
    with pytest.raises(ValueError, match="with_model"):
        loaded.blue(0, 0, field_of([1, 0], [0, 1]))
    assert loaded.with_model(contest).blue(0, 0, field_of([1, 0], [0, 1])) == pytest.approx([1, 0])


def test_swapping_the_teams_negates_and_exchanges_the_values():
    contest = px.games.make("two-nodes")

    class Swapped(type(contest.blue)):
        def transition(self, t, state, action, field):
            return super().transition(t, state, action, field_of(field["red"].states, field["blue"].states))

    teams = Swapped("red", 0.04), Swapped("blue", 0.96)
    swapped = px.TeamGame(*teams, lambda t, field: -1.0 * (t == 2) * field["red"].states[1])
    plain, other = (px.solve_team_game(each, RESOLUTION) for each in (contest, swapped))
    assert plain.lower < plain.upper - 1e-4
    assert (other.lower, other.upper) == pytest.approx((-plain.upper, -plain.lower), abs=1e-12)


def test_the_irrational_split_is_approached():
    solution = px.solve_team_game(px.games.make("irrational-split"), RESOLUTION)
    assert (solution.lower, solution.upper) == pytest.approx((-0.400050, -0.400050), abs=1e-6)
    assert solution.grid_error == pytest.approx(0.400303 - 0.400050, abs=2e-6)


def test_constrained_rps_is_worth_minus_a_third():
    solution = px.solve_team_game(px.games.make("constrained-rps"), 6)
    assert (solution.lower, solution.upper, solution.grid_error) == pytest.approx(
        (-1 / 3, -1 / 3, 0), abs=1e-12
    )
    assert solution.red.prescription([1, 0, 0], [0, 1, 0])[1] == pytest.approx([2 / 3, 1 / 3], abs=1e-9)


@pytest.mark.parametrize(("name", "expected"), [("two-nodes", 300), ("constrained-rps", 12), ("team-rps", 24)])
def test_the_default_resolution_follows_from_the_size(name, expected):
    layout = read_layout(px.games.make(name))
    assert usual_resolution(layout, lambda size: reads_to_choose(layout, size, against_all=True)) == expected


def test_unequal_teams_with_masks_match_a_search_over_policies():
    """With one decision the only error is the grid's, and the corners make it small."""
    contest = px.TeamGame(*(_once(team) for team in random_contest(3).games.in_order), random_contest(3).payoff)
    solution, field = px.solve_team_game(contest, 40), field_of(contest.blue.start, contest.red.start)

    def reached(team):
        rows = [[team.transition(0, s, a, field) for a in range(team.actions)] for s in range(team.states)]
        options = [
            count_vectors(12, team.actions - (s == 0)) / 12 @ np.array(rows[s][s == 0 :])
            for s in range(team.states)
        ]
        return np.array([team.start @ each for each in itertools.product(*options)])

    def paid(t, blue, red):
        return 0.9**t * contest.payoff(t, field_of(blue, red))

    with jax.enable_x64(True):
        table = jax.vmap(jax.vmap(paid, (None, None, 0)), (None, 0, None))(
            1, reached(contest.blue), reached(contest.red)
        )
        table = np.array(table + paid(0, contest.blue.start, contest.red.start))
    assert solution.lower == pytest.approx(table.min(axis=1).max(), abs=0.01)
    assert solution.upper == pytest.approx(table.max(axis=0).min(), abs=0.01)
    assert solution.red(0, 0, field)[0] == 0


def _once(team):
    return type(team)(team.kernels, team.start, team.actions, team.states, 1, discount=0.9)


@pytest.mark.parametrize(("states", "actions"), [(2, 3), (3, 3), (4, 2)])
def test_membership_and_steering_agree_with_a_linear_program(states, actions):
    @jax.jit
    def examine(law, rows, points):
        reachable = Reachable(law, rows)
        return reachable.contains(points), jax.vmap(reachable.steer)(points)

    generator = np.random.default_rng(states)
    for trial in range(6):
        rows, law = (
            generator.dirichlet(np.full(states, 0.4), (states, actions)),
            generator.dirichlet(np.ones(states)),
        )
        rows = np.eye(states)[rows.argmax(axis=-1)] if trial % 2 else rows  # Certain moves make flat sets.
        law = np.eye(states)[0] if trial > 3 else law
        within = np.einsum("s,nsa,say->ny", law, generator.dirichlet(np.full(actions, 0.2), (10, states)), rows)
        points = np.concatenate([within, 0.8 * within + 0.2 * generator.dirichlet(np.ones(states), 10)])
        with jax.enable_x64(True):
            inside, shares = map(np.array, examine(law, rows, points))
        equations = np.concatenate([np.repeat(np.eye(states), actions, axis=1), rows.reshape(-1, states).T])
        for point, is_inside, share in zip(points, inside, shares, strict=True):
            wanted = np.append(law, point)
            assert is_inside == (scipy.optimize.nnls(equations, wanted)[1] < 1e-10)
            assert not is_inside or (
                share.min() >= 0 and np.abs(equations @ share.ravel() - wanted).max() < 1e-9
            )


def test_a_grid_that_is_too_large_is_refused_before_any_work(compilations):
    for contest, resolution in ((px.games.make("battlefield"), None), (px.games.make("constrained-rps"), 500)):
        with pytest.raises(ValueError, match=r"too large.*px\.learn\.team_game"):
            px.solve_team_game(contest, resolution)
    with pytest.raises(ValueError, match="`resolution` must be a whole number"):
        px.solve_team_game(contest, 0)
    assert not compilations


def test_a_fault_anywhere_on_the_grid_is_named():
    contest = px.games.make("two-nodes")

    class Reckless(type(contest.blue)):
        def transition(self, t, state, action, field):
            return super().transition(t, state, action, field) + jnp.array([1, -1]) * field.states[1] * t

    with pytest.raises(px.ModelError, match=r"Reckless\['blue'\]\.transition at t=1.*negative.*distributions"):
        px.solve_team_game(px.TeamGame(Reckless("blue", 0.96), contest.red, contest.payoff), 2)
