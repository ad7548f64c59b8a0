"""The gap of a pair. Reference values are closed forms, or come from an independent implementation."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats

import populax as px
from populax._src.team_games.arena import read_contest
from populax._src.team_games.linear import is_linear
from populax._src.team_games.players import read_players
from tests.team_games.models import field_of, random_contest

RPS = px.games.make("constrained-rps")


def moving(*chances):
    """A table of 10 steps from each state's chance to move at the first few."""
    moves = np.pad(chances, [(0, 10 - len(chances)), (0, 0)])
    return np.stack([1 - moves, moves], axis=-1)


def test_the_uniform_pair_scores_the_value_and_is_far_from_it(tmp_path):
    px.evaluate(RPS, ("uniform", "uniform")).save(tmp_path / "gap.nc")
    found = px.load(tmp_path / "gap.nc")
    assert (found.value, found.hi, found.lo) == pytest.approx((-0.333333, 0.499023, -0.999023), abs=1e-6)
    assert (found.gap, found.gap_is, found.method) == (pytest.approx(1.498047, abs=1e-6), "exact", "linear")
    assert px.evaluate(RPS, (found.replies["blue"], "uniform")).value == pytest.approx(found.hi)


def test_an_optimal_pair_has_no_gap():
    pair = {"blue": moving([2 / 3, 0, 0], [0, 0.5, 0]), "red": moving([0, 1 / 3, 0], [0, 0.5, 1])}
    found = px.evaluate(RPS, pair)
    assert (found.value, found.gap) == pytest.approx((-1 / 3, 0), abs=1e-9)


def test_a_search_is_labelled_a_lower_bound():
    found = px.evaluate(RPS, "uniform", method="gradient")
    assert 1.498047 - 0.01 < found.gap <= 1.498048
    assert found.gap_is == "lower bound"


def test_teams_too_large_to_count_are_simulated():
    found = px.evaluate(RPS, "uniform", agents=(1000, 10**6), runs=200)
    assert found.gap == pytest.approx(1.498047, abs=4 * found.error)
    assert (found.gap_is, found.agents) == ("lower bound", (1000, 10**6))


@pytest.mark.parametrize(
    ("payoff", "linear"),
    [
        (lambda t, blue, red: jnp.where(t > 0, blue[1:].sum() / (1 + red[0] ** 2) - 3, 0), [True, False]),
        (lambda t, blue, red: blue[0] * blue[1] + red @ blue, [False, True]),
        (lambda t, blue, red: (blue[0] > 0.5) * red[blue.argmax()], [False, True]),
        (lambda t, blue, red: jnp.abs(blue - red).sum(), [False, False]),
    ],
)
def test_linearity_is_read_from_the_code(payoff, linear):
    game = px.TeamGame(RPS.blue, RPS.red, lambda t, field: payoff(t, field["blue"].states, field["red"].states))
    with jax.enable_x64(True):
        contest, players = read_players(read_contest(game, ""), ("uniform", "uniform"))
        assert [is_linear(contest, opponent) for opponent in reversed(players)] == linear


def test_the_frozen_team_goes_on_reacting():
    """Blue goes to what beats Red's last distribution, so Red wins by turning back at every step."""
    contest = px.games.make("team-rps", horizon=3)

    def beats_reds_last(t, state, field):
        return field["red"].states[(state + jnp.arange(3) - 1) % 3]

    found = px.evaluate(contest, (beats_reds_last, np.eye(3)[np.zeros((3, 3), int)]), resolution=3)
    assert (found.value, found.hi, found.lo) == pytest.approx((3, 3, -3), abs=1e-9)
    assert (found.method, found.gap_is, found.error) == ("grid", "estimate", pytest.approx(0, abs=1e-9))
    assert found.replies["red"][np.arange(3), [1, 0, 2], 2] == pytest.approx(1)


@pytest.mark.parametrize(("blue", "best", "secured"), [(3, -0.409812, -0.710556), (30, -0.400303, -0.441406)])
def test_identical_policies_lose_with_finite_teams(blue, best, secured):
    share = 2**-0.5
    pair = np.tile([share, 1 - share], (2, 2, 1)), np.tile([[0, 1], [1, 0]], (2, 1, 1))
    found = px.evaluate(px.games.make("irrational-split"), pair, agents=blue * 8 // 3)
    assert (found.hi, found.lo, found.gap_is) == (
        pytest.approx(best, abs=1e-6),
        pytest.approx(secured, abs=1e-6),
        "exact",
    )
    chances, counts = scipy.stats.binom.pmf(np.arange(blue + 1), blue, share), np.arange(blue + 1)
    assert found.lo == pytest.approx(-0.4 - 0.6 * chances @ np.minimum(1, 10 * (counts / blue - share) ** 2))


def test_the_solvers_blue_secures_more_than_the_limit_value_among_few():
    contest = px.games.make("two-nodes", blue=1, red=0)
    found = px.evaluate(contest, (px.solve_team_game(contest, 100).blue, "uniform"), agents=(6, 4))
    assert found.lo == pytest.approx(0.541143, abs=1e-6)


def test_exact_replies_match_a_search_over_every_agents_action():
    contest, generator = random_contest(1), np.random.default_rng(0)
    teams = contest.blue, contest.red
    tables = [generator.dirichlet(np.ones(team.actions), (2, team.states)) for team in teams]
    for table in tables:
        table[:, 0] = np.eye(table.shape[-1])[1]

    @functools.cache
    def value(t, states, replying):
        laws = [
            np.bincount(own, minlength=team.states) / len(own) for own, team in zip(states, teams, strict=True)
        ]
        field = field_of(*laws)
        paid = 0.9**t * float(contest.payoff(t, field))
        if t == 2:
            return paid
        options = []
        for side, team in enumerate(teams):
            for state in states[side]:
                rows = np.array([team.transition(t, state, action, field) for action in range(team.actions)])
                options.append(rows[state == 0 :] if side == replying else [tables[side][t, state] @ rows])
        ends = itertools.product(range(3), range(3), range(2), range(2), range(2))
        later = [value(t + 1, (tuple(sorted(end[:2])), tuple(sorted(end[2:]))), replying) for end in ends]
        means = [functools.reduce(np.kron, rows) @ later for rows in itertools.product(*options)]
        return paid + (min(means) if replying == 1 else max(means))

    with jax.enable_x64(True):
        expected = [value(0, ((1, 2), (0, 1, 1)), replying) for replying in (None, 0, 1)]
    found = px.evaluate(contest, tables, agents=(2, 3), start=([0, 1, 1], [1, 2]))
    assert [found.value, found.hi, found.lo] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"agents": (0, 5)}, r"agents\['blue'\].* not 0"),
        ({"agents": 1}, "leaves none"),
        ({"agents": (2, 2), "start": ([1, 0, 0], [0, 2, 0])}, r"`start` counts \(1, 2\)"),
        ({"method": "counts"}, "finite teams"),
        ({"method": "counts", "agents": 2000}, "too many counts"),
        ({"method": "simplex"}, "Unknown method"),
        ({"resolution": 600, "method": "grid"}, "too large"),
        ({"policy": np.ones((10, 3, 2)) / 2}, "as a pair"),
        ({"policy": ("uniform", lambda t, state, field: field.states[:2])}, r"policy of Hand\['red'\] at t=\d"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        px.evaluate(RPS, **{"policy": "uniform"} | options)


def test_a_state_that_allows_nothing_is_no_fault_if_nobody_gets_there():
    class Walled(type(RPS.blue)):
        def allowed(self, t, state, action):
            return (state < 2) & (state + action < 2)

    def stays(t, state, field):
        return jnp.array([1.0, 0.0]) + 0 * field.states[0]

    walled = Walled([1, 0, 0], 2, 2)
    found = px.evaluate(px.TeamGame(walled, walled, RPS.payoff), (stays, "uniform"), resolution=2)
    assert (found.value, found.hi, found.lo) == pytest.approx((-1.25, 0.75, -2))
