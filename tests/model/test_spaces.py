import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import populax as px
from tests.models import variant


@given(st.lists(st.integers(1, 5), min_size=1, max_size=4))
def test_a_grid_is_numbered_row_major(sizes):
    grid, cells = px.Grid(*sizes), np.arange(np.prod(sizes))
    np.testing.assert_array_equal(grid.coordinates(cells), np.unravel_index(cells, sizes))
    np.testing.assert_array_equal(grid.index(*grid.coordinates(cells)), cells)
    np.testing.assert_array_equal(grid.index(grid.coordinates(cells)), cells)


@pytest.mark.parametrize(
    ("cell", "clipped", "wrapped"), [((0, 4), 3, 0), ((1, -1), 4, 7), ((-1, 2), 2, 10), ((3, 0), 8, 0)]
)
def test_off_the_grid_is_never_the_next_row(cell, clipped, wrapped):
    grid = px.Grid(3, 4)
    assert [grid.index(*cell, edge=edge) for edge in (None, "clip", "wrap")] == [12, clipped, wrapped]
    assert px.Grid(3, 4, edge="wrap").index(*cell) == wrapped


@pytest.mark.parametrize(
    "make",
    [
        px.Grid,
        lambda: px.Grid(0, 2),
        lambda: px.Grid(2.5),
        lambda: px.Grid(2, names="xy"),
        lambda: px.Grid(2, edge="x"),
    ],
)
def test_a_bad_grid_is_refused(make):
    with pytest.raises(px.ModelError):
        make()


@pytest.mark.parametrize("states", [0, 2.5, "abc", {"a", "b", "c"}, (), ("a", "b", "a"), True])
def test_bad_states_are_refused(states):
    with pytest.raises(px.ModelError, match="`states`"):
        px.evaluate(variant(states=states), "uniform")


def test_a_field_made_by_hand_has_both_laws():
    field = px.Field([[0.1, 0.2], [0.3, 0.4]])
    np.testing.assert_allclose(field.states, [0.3, 0.7])
    assert (field.joint[1, 0], field.label) == (0.3, 0.5)


def test_narrow_integers_do_not_overflow():
    assert px.Grid(20, 20).index(np.array([15, 3], np.uint8)) == 303
