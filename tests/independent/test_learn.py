import dataclasses
import functools

import jax.numpy as jnp
import numpy as np
import pytest

import populax as px
from populax._src.engine import checkpoints
from populax._src.independent import arena, playing
from tests.engine.test_checkpoints import through_kills
from tests.independent.models import FOUR, HEALTH, SAMPLED_PAIR, SENSIBLE, UNEQUAL, Ledge, Pair


def errors(found, exact):
    """The largest errors in the values and in Q, where those exist."""
    is_known = exact.visits > 0
    return np.nanmax(np.abs(found.values - exact.values)), np.abs(
        found.q[..., is_known] - exact.q[is_known]
    ).max()


@pytest.mark.parametrize(
    ("game", "observe", "method"),
    [
        (Pair(), "global", "naive"),
        (Pair(), "mean-field", "plug-in"),
        (Pair(), lambda mu: mu[1] >= 0.5, "naive"),
        (SAMPLED_PAIR, "local", "naive"),
    ],
)
def test_estimates_approach_the_exact_limits(game, observe, method):
    found = px.players.beliefs(game, UNEQUAL, observe=observe, method=method, steps=100_000)
    values, q = errors(found, px.players.beliefs(Pair(), UNEQUAL, observe=observe))
    assert values < 0.1
    assert q < 0.2
    assert (found.visits.sum(axis=(1, 2)) == 100_000).all()


class Clock(px.Game):
    horizon, discount = None, 0.5
    states, actions, initial = 2, 1, (1, 0)

    def transition(self, t, state, action, field):
        return px.Outcomes(1 - state, 1.0)

    def reward(self, t, state, action, field):
        return 2.0 + 4 * state * field.joint[1, 0]


def test_the_naive_steps_by_hand():
    found = px.players.beliefs(Clock(), "uniform", 1, method="naive", steps=3)
    assert found.values.tolist() == found.q[..., 0].tolist() == [[(2 + 2 + 7 / 2) / 2, 6 + 2 / 2]]
    with pytest.raises(ValueError, match=r"reads `field\.joint`"):
        px.players.beliefs(Clock(), "uniform", 1)


@pytest.mark.parametrize("entries", [0, 1000], ids=["one by one", "tabulated at each step"])
def test_masks_and_outcomes_without_the_tabulated_model(entries, monkeypatch):
    exact = px.players.beliefs(Ledge(), "uniform", 3)
    monkeypatch.setattr(arena, "_MOST_TABULATED", 0)
    monkeypatch.setattr(arena, "_ENTRIES_A_PLAYER", entries)
    found = px.players.beliefs(Ledge(), "uniform", 3, method="plug-in", steps=30_000 + entries)
    assert max(errors(found, exact)) < 0.04
    np.testing.assert_array_equal(found.visits > 0, exact.visits > 0)


def test_the_plug_in_estimate_has_none_of_the_naive_bias():
    tables = np.broadcast_to(SENSIBLE, (20, 20, 6, 3))
    naive, plug_in = (
        px.players.beliefs(HEALTH, tables, method=each, steps=25_000) for each in ("naive", "plug-in")
    )
    assert naive.gaps.mean() == pytest.approx(3.31, abs=0.2)
    assert plug_in.gaps.mean() == pytest.approx(0.996, abs=0.03)


def test_the_papers_experiment_in_20_trials():
    """Yongacoglu, Arslan and Yüksel (2024), Table 1 and Figures 2 and 3, within four standard errors."""
    learned = px.learn.independent(HEALTH, trials=20)
    assert learned.frequencies[:2].tolist() == [0, 0]
    assert learned.frequencies[15:].mean() >= 0.62
    assert learned.satisfied_players >= 19.4
    assert np.isclose(learned.final, SENSIBLE).all(axis=(2, 3)).sum(axis=1).mean() == pytest.approx(
        15.33, abs=2
    )
    kept = learned.satisfied[:, :-1]
    np.testing.assert_array_equal(learned.tables[:, 1:][kept], learned.tables[:, :-1][kept])
    assert learned.nash_gap > 4 * learned.nash_gap_error
    assert learned.objective.upper is None
    assert " states" in learned.objective.why_not


def test_without_the_greedy_fallback_hardly_anybody_is_satisfied():
    learned = px.learn.independent(HEALTH, trials=20, fallback="keep")
    assert not learned.frequencies.any()
    assert learned.satisfied_players < 1


def test_the_plug_in_learner_needs_a_fifth_of_the_steps():
    learned = px.learn.independent(HEALTH, trials=20, steps=5000, estimator="plug-in")
    gaps = px.players.beliefs(HEALTH, learned, method="plug-in", steps=100_000, seed=1).gaps
    assert (gaps.max(axis=1) <= 5).mean() >= 0.84


@pytest.mark.parametrize(("estimator", "tolerance"), [("exact", 0), ("naive", 0.08)])
def test_learners_follow_the_oracle(estimator, tolerance):
    rule = {"epsilon": 0.2, "redraw": 0.5}
    oracle = px.players.oracle(Pair(), FOUR, 2, rounds=10, **rule)
    rule |= {"tolerance": tolerance, "estimator": estimator, "fallback": "keep", "policies": FOUR}
    learned = px.learn.independent(Pair(), 2, trials=100, phases=11, steps=50_000, **rule)
    gaps = px.players.beliefs(Pair(), learned.tables.reshape(-1, 2, 2, 2)).gaps.reshape(100, 11, 2)
    chance = oracle.frequencies
    assert (
        np.abs((gaps <= 0.2).all(axis=2).mean(axis=0) - chance) < 0.4 * np.sqrt(chance - chance**2) + 0.01
    ).all()
    assert learned.objective.exact_trials == 100
    assert abs(learned.nash_gap - learned.objective.lower) < 0.02


def test_thresholds_and_redraws_may_differ_by_player():
    rule = {"epsilon": [100, 0, 0], "tolerance": 0, "redraw": [1, 1, 0], "fallback": "keep"}
    learned = px.learn.independent(Ledge(), 3, trials=4, phases=2, steps=[50, 70], **rule)
    assert ((learned.tables[:, 1] != learned.tables[:, 0]).any(axis=(2, 3)) == [False, True, False]).all()
    assert (learned.visits.sum(axis=(2, 3)) == 70).all()
    assert (learned.tables[..., 2:, :] == [[1, 0], [0, 0]]).all()


def test_the_quantised_set_is_drawn_uniformly():
    grid = px.players.Quantised().grid_tables(np.random.default_rng(0), 20_000, np.ones((6, 3), bool))
    soft = px.players.Quantised().soften(grid)
    assert (soft == grid).all(axis=(1, 2)).mean() == pytest.approx((4278 / 5151) ** 6, abs=0.015)
    assert soft.min() >= 0.025
    np.testing.assert_allclose(SENSIBLE[0], [1 / 30, 1 / 30, 14 / 15])


def test_tables_under_the_global_channel_ignore_who_is_who():
    learned = px.learn.independent(Pair(), 3, "global", 2, phases=2, steps=100, epsilon=0, tolerance=0)
    np.testing.assert_array_equal(learned.tables[..., [1, 5], :], learned.tables[..., [2, 6], :])


def test_thresholds_that_every_table_passes_get_a_warning():
    with pytest.warns(px.ModelWarning, match="`epsilon \\+ tolerance` is 6.5"):
        learned = px.learn.independent(Pair(), 3, "global", 2, phases=2, steps=100)
    assert learned.equilibrium_frequency == 1


def test_the_result_depends_on_neither_cores_nor_chunks(monkeypatch):
    first = px.learn.independent(HEALTH, trials=20, phases=2, steps=300)
    monkeypatch.setattr(playing, "cores", lambda: 1)
    monkeypatch.setattr(playing, "_CHUNK_PLAYER_STEPS", 20_000)
    second = px.learn.independent(HEALTH, trials=20, phases=2, steps=300)
    np.testing.assert_array_equal(first.q, second.q)
    assert first.nash_gap == second.nash_gap


def test_saved_tables_are_simulated_under_their_own_channel(tmp_path):
    learned = px.learn.independent(
        Pair(), 2, lambda mu: mu[1] >= 0.5, 1, phases=2, steps=100, epsilon=0, tolerance=0
    )
    learned.save(tmp_path / "learned.nc")
    loaded = px.load(tmp_path / "learned.nc")
    np.testing.assert_array_equal(loaded.satisfied, learned.satisfied)
    runs = px.players.simulate(Pair(), loaded, steps=20, runs=2000)
    assert abs(runs.value - loaded.objective.values.mean()) < 4 * runs.error
    assert (runs.counts.sum(axis=2) == 2).all()
    np.testing.assert_allclose(runs.rewards @ 0.5 ** np.arange(20), runs.returns)


def test_a_killed_run_goes_on_from_its_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "_LEAST_PAUSE", 0)
    monkeypatch.setattr(checkpoints, "_PAUSE_FACTOR", 0)
    learn = functools.partial(px.learn.independent, HEALTH, trials=20, phases=4, steps=300)
    resumed, kills = through_kills(lambda watch: learn(checkpoint=tmp_path / "run", progress=watch), 0)
    assert kills
    np.testing.assert_array_equal(resumed.gaps, learn().gaps)
    with pytest.raises(px.DataError, match="another `epsilon`"):
        learn(checkpoint=tmp_path / "run", epsilon=4)


def test_a_stopped_run_keeps_the_phases_that_ended():
    def interrupt(progress):
        if progress.iterations == 1:
            raise KeyboardInterrupt

    for stop, status, phases in (
        ({"max_seconds": 0}, "max_seconds", 1),
        ({"progress": interrupt}, "interrupted", 2),
    ):
        with pytest.warns(px.ConvergenceWarning, match=f"{phases} of 20 phases"):
            learned = px.learn.independent(HEALTH, trials=20, steps=10, **stop)
        assert (learned.status, learned.tables.shape[1]) == (status, phases)


@pytest.mark.parametrize(
    ("game", "message"),
    [
        (Ledge(crowd=1), r"(?s)Ledge\.reward at state 'low'.*counts by state were \[3, 0, 0, 0\]"),
        (Ledge(reach=3), "state 'wall': there is no allowed action"),
        (
            px.Sampled(
                lambda key, t, state, action, field: (state + 1, jnp.zeros(())), 4, 2, (1, 0, 0, 0), None, 0.5
            ),
            "step at state 3.*next state 4 is out of range",
        ),
    ],
)
def test_a_fault_in_the_model_is_named(game, message):
    with pytest.raises(px.ModelError, match=message):
        px.learn.independent(game, 3, trials=4, phases=1, steps=100)


@pytest.mark.parametrize(
    "bad",
    [
        {"agents": 0},
        {"steps": [10, 10]},
        {"epsilon": -1},
        {"epsilon": [1, 2]},
        {"redraw": 1.5},
        {"fallback": "best"},
        {"estimator": "mean"},
        {"policies": SENSIBLE},
        {"start": np.ones((6, 3))},
        {"start": np.eye(3)},
        {"start": SENSIBLE[:5]},
    ],
)
def test_a_bad_argument_is_named(bad):
    with pytest.raises(ValueError, match=f"`{next(iter(bad))}`"):
        px.learn.independent(HEALTH, trials=20, **bad)


def test_a_horizon_and_too_many_records_are_refused():
    with pytest.raises(ValueError, match="horizon=None"):
        px.learn.independent(dataclasses.replace(HEALTH, horizon=5))
    with pytest.raises(MemoryError, match="GiB"):
        px.learn.independent(HEALTH, trials=10**9)
