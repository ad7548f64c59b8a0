"""Reference values are from float64 linear solves and policy iteration by a separate program, as costs."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import populax as px
from tests.independent.joint_chain import first_players_view
from tests.independent.models import FOUR, HEALTH, SAMPLED_PAIR, SENSIBLE, UNEQUAL, Ledge, Pair, by_state

# For each observation that occurs: the first player's V and two Q values, then the second's.
FULL = [
    (0.57655487, 0.38851370, 0.88851370, 0.92280743, 0.38295533, 0.88295533),
    (1.21974582, 1.14346344, 1.13124753, 1.21354422, 1.00517755, 1.02951890),
    (3.49304910, 3.34895037, 3.43340416, 3.62186015, 3.43083620, 3.49005727),
    (6.19487555, 6.53813705, 5.91134909, 6.29544431, 6.12877434, 5.64756014),
]
COMPRESSED = [
    (0.63793674, 0.45637251, 0.95637251, 0.96944693, 0.42895944, 0.92895944),
    (1.11590317, 1.05410991, 1.09758797, 1.17469523, 0.96348833, 1.01916119),
    (4.58713434, 4.63912223, 4.48213393, 4.47919281, 4.34123699, 4.23747782),
]
LOCAL = [
    (0.76268246, 0.61278656, 0.99740971, 1.00999820, 0.53517391, 0.95081102),
    (4.55635692, 4.61663296, 4.43311505, 4.47231131, 4.31784686, 4.19965526),
]


def close(found, expected, tolerance=1e-6):
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)


def softened(*actions):
    return px.players.Quantised().soften(np.eye(3)[list(actions)])


@pytest.mark.parametrize(
    ("observe", "costs", "gaps"),
    [
        ("global", FULL, (0.28352645, 0.64788417)),
        ("mean-field", FULL, (0.28352645, 0.64788417)),
        ("1>=0.5", COMPRESSED, (0.18156423, 0.54048750)),
        ("local", LOCAL, (0.14989590, 0.47482429)),
    ],
)
def test_the_limits_of_two_players(observe, costs, gaps):
    found = px.players.beliefs(Pair(), UNEQUAL, observe=observe)
    rows = np.hstack(np.concatenate([found.values[..., None], found.q], axis=-1))
    close(-rows[found.visits[0].sum(axis=1) > 0], costs, 1e-7)
    close(found.gaps, gaps, 1e-7)
    if observe == "global":
        close(found.visits[0].sum(axis=1), [0.58290104, 0.18569834, 0.13159104, 0.09980957], 1e-7)


def test_the_objective_gaps_of_two_players():
    found = px.players.nash_gap(Pair(), UNEQUAL, observe="local")
    close(found.informed, [0.17604116, 0.39678173], 1e-7)
    close(found.informed_anywhere, [0.28352645, 0.64788417], 1e-7)
    close(found.memoryless, [0.13694458, 0.37210375], 1e-7)
    assert (found.deviator, found.deviation.tolist()) == (1, [0, 1])
    assert abs(found.gap - 0.37210375) < 4 * found.error < 0.04


def test_the_sensible_policy_among_twenty():
    found = px.players.beliefs(HEALTH, SENSIBLE, 20)
    close(found.visits[0].sum(axis=1), [0.138630, 0.112842, 0.461182, 0.117262, 0.129740, 0.040344])
    close(-found.values[0], [14.261766, 14.099716, -1.975082, -1.385189, -6.560264, -5.257193])
    costs = [
        (15.546020, 20.546020, 13.285875),
        (15.620680, 20.620680, 13.103783),
        (-2.668945, -2.008286, -1.720508),
        (3.006963, -2.126707, -1.991206),
        (-7.461218, -5.609462, -2.609462),
        (-5.989296, -5.945444, -2.945444),
    ]
    close(-found.q[0], costs)
    close(found.visits[0].sum(axis=1) @ found.values[0], -1.431609)


@pytest.mark.parametrize(
    ("agents", "table", "subjective", "cost", "memoryless", "informed", "anywhere"),
    [
        (20, SENSIBLE, 0.995932, 2.401125, 0.846201, 1.789071, 3.859908),
        (20, softened(2, 2, 0, 2, 0, 0), 1.020803, 2.436293, None, 1.951213, 3.957124),
        (20, softened(2, 2, 0, 0, 0, 0), 12.205012, 10.700347, None, 7.799514, 13.586362),
        (20, "uniform", 12.216174, 12.331926, None, 10.474812, 14.969106),
        (5, SENSIBLE, 1.221007, -0.212621, 1.085209, 1.085209, 1.250320),
        (3, SENSIBLE, 1.696997, 2.333860, 0.907696, 4.414372, 7.757269),
        (2, SENSIBLE, 1.512439, -2.997326, 1.408079, 1.408079, 1.513355),
    ],
)
def test_the_gaps_of_shared_tables(agents, table, subjective, cost, memoryless, informed, anywhere):
    close(px.players.beliefs(HEALTH, table, agents).gaps, subjective)
    found = px.players.nash_gap(HEALTH, table, agents)
    close([-found.values[0], found.upper, found.informed_anywhere[0]], [cost, informed, anywhere])
    assert found.is_exhaustive
    assert found.gap - 4 * found.error < found.lower <= found.upper
    if memoryless:
        close(found.lower, memoryless)
    if table is SENSIBLE and agents == 20:
        assert abs(found.gap - memoryless) < 4 * found.error < 0.2


def test_the_mean_field_channel_has_the_gap_of_px_nash_gap():
    table = SENSIBLE[::2]
    found = px.players.nash_gap(HEALTH, table, 5, "mean-field", runs=2)
    close([found.lower, found.upper], px.nash_gap(HEALTH, table, 5).gap, 1e-9)


VIEWS = {
    "local": (2, lambda states, player: states[player]),
    "1>=0.5": (4, lambda states, player: 2 * states[player] + (sum(states) >= 2)),
    "mean-field": (8, lambda states, player: 3 * states[player] + sum(states)),
    "global": (16, lambda s, player: int("".join(map(str, (s[player], *s[:player], *s[player + 1 :]))), 2)),
}


@settings(max_examples=12)
@given(st.sampled_from(list(VIEWS)), st.lists(st.integers(0, 2), min_size=4, max_size=4), st.integers(0, 99))
def test_groups_of_equal_tables_give_what_the_joint_chain_does(observe, kinds, seed):
    rows, view = VIEWS[observe]
    tables = np.random.default_rng(seed).dirichlet([1, 1], (3, rows))[kinds]
    values, q, _, _ = first_players_view(Pair(), tables, view)
    found = px.players.beliefs(Pair(), tables, observe=observe)
    close(found.values[0], values, 1e-9)
    close(found.q[0], q, 1e-9)
    assert (found.q.max(axis=-1) >= found.values - 1e-12).all()


def test_branch_and_bound_finds_the_best_of_all_tables():
    tables = np.random.default_rng(1).dirichlet([1, 1, 1], (2, 6))[[0, 1, 1]]
    _, _, value, best = first_players_view(HEALTH, tables, lambda s, player: 2 * s[player] + (s.count(0) >= 2))
    found = px.players.nash_gap(HEALTH, tables, runs=2)
    close([found.values[0], found.memoryless[0]], [value, best - value], 1e-9)


@pytest.mark.parametrize(
    ("epsilon", "equilibria", "frequencies"),
    [
        (0.05, [], [0] * 5),
        (0.1, [[1, 1]], [0.0625, 0.116211, 0.362789, 0.620831, 0.885074]),
        (0.2, [[0, 1], [1, 0], [1, 1]], [0.1875, 0.301758, 0.657876, 0.872090, 0.983717]),
    ],
)
def test_the_revision_table(epsilon, equilibria, frequencies):
    found = px.players.oracle(Pair(), FOUR, 2, epsilon=epsilon, redraw=0.5)
    gaps = [
        (0.533238, 0.166466, 0.345602, 0.082167),
        (0.070750, 0.078821, 0.074856, 0.081236),
        (0.647103, 0.714100, 0.680992, 0.733689),
        (0.636093, 0.715845, 0.675421, 0.744097),
    ]
    close(found.gaps[:, 0].reshape(4, 4), gaps)
    assert found.profiles[found.is_equilibrium].tolist() == equilibria
    close(found.frequencies[[0, 1, 5, 10, 20]], frequencies)


@settings(max_examples=10)
@given(st.lists(st.integers(0, 3), min_size=4, max_size=4))
def test_no_satisfied_player_moves_on_a_satisficing_path(kinds):
    path = px.players.satisficing_path(Pair(), FOUR[kinds], by_state(0.01, 0.01), epsilon=0.28)
    is_satisfied = px.players.beliefs(Pair(), path).gaps <= 0.28
    close(path[0], FOUR[kinds])
    assert len(path) <= 5
    assert is_satisfied[-1].all()
    np.testing.assert_array_equal(path[1:][is_satisfied[:-1]], path[:-1][is_satisfied[:-1]])


def test_what_has_no_exact_limit_is_refused():
    with pytest.raises(ValueError, match="630 stationary laws"):
        px.players.beliefs(HEALTH, np.eye(3)[[1, 1, 1]], 20)
    with pytest.raises(ValueError, match="must be soft"):
        px.players.beliefs(HEALTH, np.eye(3)[[2, 0, 0]], 3)
    with pytest.raises(MemoryError, match=r"20 different tables has 3.49e\+9 states.*plug-in"):
        px.players.beliefs(HEALTH, np.random.default_rng(0).dirichlet([1, 1, 1], (20, 6)))
    with pytest.raises(MemoryError, match="1,501,500 states"):
        px.players.nash_gap(HEALTH, SENSIBLE, 1000, exact=True)
    with pytest.raises(MemoryError, match=r"4\^20 joint policies"):
        px.players.oracle(Pair(), FOUR, 20, epsilon=0.1)
    with pytest.raises(ValueError, match="Sampled"):
        px.players.beliefs(SAMPLED_PAIR, UNEQUAL)
    with pytest.raises(ValueError, match="above `epsilon`"):
        px.players.satisficing_path(Pair(), UNEQUAL, FOUR[3], epsilon=0.2)


def test_the_exact_chain_names_a_fault_that_can_be_reached():
    with pytest.raises(px.ModelError, match=r"(?s)Ledge\.reward at state 'low'.*\[3, 0, 0, 0\]"):
        px.players.beliefs(Ledge(crowd=1), "uniform", 3)
    with pytest.raises(px.ModelError, match="state 'wall': there is no allowed action"):
        px.players.beliefs(Ledge(reach=3), "uniform", 3)
