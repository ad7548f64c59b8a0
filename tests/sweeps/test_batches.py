import dataclasses

import numpy as np
import pytest

import populax as px
from populax._src.sweeps import lanes, sweep
from tests.models import Epidemic, Line
from tests.sweeps.common import GRID, assert_same_as_alone, one_by_one

quietly = pytest.mark.filterwarnings("ignore::populax.ConvergenceWarning")


def test_a_batch_gives_each_game_its_own_certificate(monkeypatch, compilations):
    found = assert_same_as_alone(Epidemic(), GRID, monkeypatch)
    alone = px.solve(Epidemic(infection=0.9, recovery=0.3))
    point = found.sel(infection=GRID["infection"][-1], recovery=0.3)
    assert (point.value, point.exploitability) == pytest.approx((alone.value, alone.exploitability))
    assert found.converged.all()
    assert found.iterations.min() < found.iterations.max()
    compilations.clear()
    px.sweep(Epidemic(), {"infection": np.linspace(0, 1, 150)})
    assert not compilations


class Cycle(px.Game):
    """Rock, paper and scissors with a bonus for rock. Descent circles its equilibrium, unless that is pure."""

    bonus: float = 0.0

    horizon, states, actions, initial = 2, 3, 3, (1, 0, 0)

    def transition(self, t, state, action, field):
        return px.Outcomes(action, 1.0)

    def reward(self, t, state, action, field):
        wins, losses = field.states[(state - 1) % 3], field.states[(state + 1) % 3]
        return wins - 2 * losses + 0.3 * field.states[state] + self.bonus * (state == 0)


@quietly
@pytest.mark.parametrize("limit", [None, 260])
def test_hard_games_go_on_through_the_later_stages(limit, monkeypatch):
    found = assert_same_as_alone(Cycle(), {"bonus": np.linspace(0.1, 4, 9)}, monkeypatch, max_iterations=limit)
    assert "newton" in px.solve(Cycle(bonus=0.1)).history.stage
    assert {*found.status.values} == ({"converged", "max_iterations"} if limit else {"converged"})


@quietly
def test_a_named_solver_and_a_temperature_with_masks_and_populations(monkeypatch):
    class Fenced(Line):
        fence: float = 1.0

        def allowed(self, t, state, action):
            return state + action - 1 <= self.fence

    game = px.Populations({"near": Fenced(), "far": Fenced(fence=3)})
    options = {"solver": px.solvers.MirrorDescent(0.5), "temperature": 0.2, "max_iterations": 40}
    found = assert_same_as_alone(game, {"near.fence": np.linspace(1, 3, 8)}, monkeypatch, **options)
    assert {"near.value", "far.gaps", "regularised_exploitability"} <= {*found}
    assert found["near.value"][0] != found["near.value"][-1]


def test_static_axes_and_small_blocks_change_nothing(monkeypatch):
    monkeypatch.setattr(sweep, "_LARGEST_BLOCK", 8)
    over = {"infection": np.linspace(0.3, 0.9, 16), "tol": [1e-3, 1e-7], "name": ["a", "b"]}

    class Named(Epidemic):
        name: str = ""

    with monkeypatch.context() as patch:
        patch.setattr("populax._src.nash.solve.read_problem", None)
        found = px.sweep(Named, over)
    wanted = one_by_one(Epidemic(), {"infection": over["infection"]}, tol=1e-7)
    np.testing.assert_array_equal(found.exploitability.sel(tol=1e-7, name="b"), wanted.exploitability)


def test_side_by_side_no_game_waits_long_for_a_slower_one(monkeypatch):
    """An accelerator's way, on the CPU."""
    monkeypatch.setattr(lanes, "is_side_by_side", lambda: True)
    monkeypatch.setattr(lanes, "_ACCELERATOR_WIDTH", 8)
    steps, plain = [], lanes.call

    def counting(function, shared, members):
        found = plain(function, shared, members)
        if hasattr(members[-1], "length"):
            steps.append(np.max(np.asarray(found.tried) - members[-2].tried))
        return found

    monkeypatch.setattr(lanes, "call", counting)
    infection = np.linspace(0.1, 0.12, 32) + 0.28 * (np.arange(32) % 8 == 0)  # One slow game in each batch.
    over, options = {"infection": infection}, {"solver": "mirror-descent", "tol": 1e-9}
    found, wanted = px.sweep(Epidemic(), over, **options), one_by_one(Epidemic(), over, **options)
    np.testing.assert_allclose(found.value, wanted.value, atol=1e-12)
    assert found.converged.all()
    assert found.iterations.max() > 4 * found.iterations.median()
    assert sum(steps) < 2 * found.iterations.max()  # With no regrouping, it would be 4 times.


def test_a_point_that_fails_is_recorded_and_the_rest_go_on():
    @dataclasses.dataclass
    class Maker:
        def __call__(self, recovery):
            if recovery == 0.2:
                raise ZeroDivisionError("not this one")
            return Epidemic(recovery=recovery)

    values = [0.1, 0.2, 0.3, 1.5, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
    with pytest.warns(px.ConvergenceWarning, match="10 points, 2 failed.* recovery=0.2: ZeroDivisionError"):
        found = px.sweep(Maker(), {"recovery": values})
    assert found.failure.sel(recovery=1.5).item().startswith("ModelError: Epidemic.transition")
    has_failed = np.isin(values, [0.2, 1.5])
    for marks in (np.isnan(found.value), found.status == "failed", ~found.converged, found.failure != ""):
        np.testing.assert_array_equal(marks, has_failed)
