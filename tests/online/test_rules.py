import numpy as np
import pytest

from populax._src.online import rules

# At this temperature the softmax of the first two values is 1/4 and 3/4. The third action is forbidden.
Q, TEMPERATURE = np.array([1.0, 3.0, -np.inf]), 2 / np.log(3)


@pytest.mark.parametrize(
    ("name", "expected"), [("soft", 1 + TEMPERATURE * np.log(4)), ("expected", 2.5), ("sarsa", 1), ("max", 3)]
)
def test_each_backup_is_its_formula(name, expected):
    assert rules.backup(name, Q, Q, 0, TEMPERATURE) == pytest.approx(expected)


def test_exploration_spreads_over_the_allowed_actions():
    np.testing.assert_allclose(rules.behaviour(Q, TEMPERATURE, 0.5), [3 / 8, 5 / 8, 0], rtol=1e-6)
    np.testing.assert_array_equal(rules.behaviour(Q - np.inf, TEMPERATURE, 0.5), 0)
