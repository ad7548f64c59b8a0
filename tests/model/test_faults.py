"""Each fault in a model is named, with its place and its cure."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import populax as px
from tests.models import Epidemic, Line, iterate, variant

SHORT = np.array([1.0, 2.0])


def rewarding(function, **members):
    return variant(reward=lambda self, t, s, a, f: function(t, s, a, f), **members)


def moving(function, **members):
    return variant(transition=lambda self, t, s, a, f: function(t, s, a, f), **members)


def stay(state):
    return jax.nn.one_hot(state, 3)


FAULTS = {
    "rows short of 1": (
        moving(lambda t, s, a, f: 0.9 * stay(s)),
        r"t=0, state 'west', action 'left'.* sum to 0\.9,",
    ),
    "rows short later": (
        moving(lambda t, s, a, f: stay(s) * jnp.where((t == 2) & (s == 1), 0.5, 1)),
        "t=2, state 'middle'",
    ),
    "negative": (
        moving(lambda t, s, a, f: jnp.array([1.5, -0.5, 0])),
        "'middle' has the negative probability -0.5",
    ),
    "NaN probability": (
        moving(lambda t, s, a, f: stay(s) / (s - 1.0) * (s - 1.0)),
        "state 'middle'.* probability NaN",
    ),
    "successor S": (
        moving(lambda t, s, a, f: px.Outcomes(s + 1, 1.0)),
        "state 'east'.* successor 3 is out of range",
    ),
    "successor -1": (
        moving(lambda t, s, a, f: px.Outcomes(s - 1, 1.0)),
        "state 'west'.* successor -1 is out of range",
    ),
    "successor 2^32": (moving(lambda t, s, a, f: px.Outcomes(2**32, 1.0)), "successor 4294967296"),
    "a certain move at 0.5": (moving(lambda t, s, a, f: px.Outcomes(s, 0.5)), r"sum to 0\.5,"),
    "float successor": (moving(lambda t, s, a, f: px.Outcomes(s / 1, 1.0)), r"astype\(int\)"),
    "unequal lists": (moving(lambda t, s, a, f: px.Outcomes([s, s], [1.0])), "two lists of one length"),
    "short law": (moving(lambda t, s, a, f: [0.5, 0.5]), r"shape \(2,\), but must return \(3,\)"),
    "bad noise": (
        variant(noise=lambda self, t, s, f: px.Outcomes([s, s], [0.5, 0.6])),
        r"noise at t=0, state 'west': .*1\.1",
    ),
    "log of 0": (
        rewarding(lambda t, s, a, f: -jnp.log(f.states[s]), initial=(1, 0, 0)),
        r"t=0, state 'middle', action 'left': the reward is infinite.*log\(x \+ 1e-12\)",
    ),
    "minus infinity": (
        rewarding(lambda t, s, a, f: jnp.where(a == 2, -jnp.inf, 0)),
        "action 'right'.*`allowed`",
    ),
    "NaN reward": (rewarding(lambda t, s, a, f: jnp.sqrt(1.0 - t)), "t=2.* NaN"),
    "NaN terminal": (
        variant(terminal=lambda self, s, f: jnp.sqrt(1.0 - s)),
        "terminal at state 'east': .* NaN",
    ),
    "a vector of rewards": (
        rewarding(lambda t, s, a, f: -f.states),
        r"shape \(3,\), but must return one number",
    ),
    "no return": (rewarding(lambda t, s, a, f: None), "`return`"),
    "joint at the end": (variant(terminal=lambda self, s, f: f.joint[s, 0]), "`field.joint` does not exist"),
    "dead end": (
        variant(allowed=lambda self, t, s, a: s < 2, initial=(1, 0, 0)),
        "t=2, state 'east': there is no allowed action",
    ),
    "dead end that the field opens": (
        variant(Epidemic, allowed=lambda self, t, s, a: (s == 0) | (t == 0)),
        "t=1, state 'ill': there is no allowed action",
    ),
    "short series": (
        rewarding(lambda t, s, a, f: jnp.asarray(SHORT)[t]),
        r"(?s)t=2.*past the end.*\(2,\).*test_faults.py",
    ),
    "short series, compared": (rewarding(lambda t, s, a, f: jnp.asarray(SHORT)[t] > 1), "t=2.*past the end"),
    "short series, gathered": (
        rewarding(lambda t, s, a, f: jnp.asarray(SHORT)[jnp.array([0, s])].sum()),
        "'east'.*past the end",
    ),
    "short series, taken": (rewarding(lambda t, s, a, f: jnp.take(SHORT, t)), "t=2.*past the end"),
    "short series in a branch": (
        rewarding(lambda t, s, a, f: jax.lax.cond(a == 1, lambda: jnp.asarray(SHORT)[t], lambda: 0.0)),
        "t=2, state 'west', action 'stay'.*past the end",
    ),
    "short series in a loop": (
        rewarding(lambda t, s, a, f: jax.lax.fori_loop(0, t + 1, lambda i, x: x + jnp.asarray(SHORT)[i], 0.0)),
        "t=2.*past the end",
    ),
    "short series in a mask": (
        variant(allowed=lambda self, t, s, a: jnp.asarray(SHORT)[t] > 0),
        "allowed at t=2.*past the end",
    ),
    "short table of moves": (
        moving(lambda t, s, a, f: px.Outcomes(jnp.array([0, 1])[a], 1.0)),
        "'right'.*past the end",
    ),
    "field past its end": (rewarding(lambda t, s, a, f: f.states[s + 1]), "'east'.*past the end"),
    "field past its end, by a number": (
        rewarding(lambda t, s, a, f: f.states[3]),
        "past the end|out of bounds",
    ),
    "short integers, taken": (
        rewarding(lambda t, s, a, f: jnp.take(np.array([1, 2]), t)),
        "(?s)t=2.*past the end.*jnp.take",
    ),
    "short flags, taken": (variant(allowed=lambda self, t, s, a: jnp.take(SHORT > 0, t)), "t=2.*past the end"),
    "past the end under vmap": (
        rewarding(lambda t, s, a, f: jax.vmap(lambda i: f.states[i])(s + jnp.arange(2)).sum()),
        "'east'.*past the end",
    ),
    "past the end in a scan": (
        rewarding(lambda t, s, a, f: jax.lax.fori_loop(0, 2, lambda i, x: x + f.states[s + i], 0.0)),
        "'east'.*past the end",
    ),
    "a computed state by name": (
        rewarding(lambda t, s, a, f: (s + a) % 3 == "east"),
        r"states\.index\('east'\)",
    ),
    "state by name": (rewarding(lambda t, s, a, f: s == "west"), r"self\.states\.index\('west'\)"),
    "action by name": (rewarding(lambda t, s, a, f: a != "left"), r"self\.actions\.index\('left'\)"),
    "name in a tuple": (rewarding(lambda t, s, a, f: s in ("west", "east")), r"self\.states\.index"),
    "if": (
        rewarding(lambda t, s, a, f: 1.0 if s else 0.0),
        r"(?s)jnp\.where.*test_faults.py, line \d+: .*1\.0 if s",
    ),
    "max": (rewarding(lambda t, s, a, f: max(s, a)), r"(?s)jnp\.maximum.*max\(s, a\)"),
    "math": (rewarding(lambda t, s, a, f: math.log(f.states[s])), r"(?s)in place of `math`.*math\.log"),
    "NumPy": (rewarding(lambda t, s, a, f: np.log(f.states[s])), r"(?s)in place of NumPy.*np\.log"),
    "list": (rewarding(lambda t, s, a, f: [1, 2, 3][s]), r"(?s)jnp\.asarray\(values\).*\[1, 2, 3\]"),
    "NumPy index": (rewarding(lambda t, s, a, f: SHORT[s]), r"jnp\.asarray\(values\)"),
    "dict": (rewarding(lambda t, s, a, f: {0: 1}[s]), r"jnp\.asarray\(values\)"),
    "any exception": (rewarding(lambda t, s, a, f: 1 / 0), r"(?s)reward raised ZeroDivisionError.*1 / 0"),
    "negative start": (variant(initial=(1.5, -0.5, 0)), "initial: state 'middle' has probability -0.5"),
    "NaN start": (variant(initial=(math.nan, 1, 0)), "state 'west' has probability nan"),
    "start of 2": (variant(initial=(1, 1, 0)), "sum to 2"),
    "short start": (variant(initial=(1, 0)), r"needs \(3,\)"),
    "start as a method": (variant(initial=lambda self: (1, 0, 0)), "@property"),
    "no steps": (Line(horizon=0), "`horizon` is the number of decisions"),
    "discount above 1": (Line(discount=1.1), "from 0 to 1"),
    "endless and undiscounted": (Line(horizon=None), "needs a discount below 1"),
    "nothing declared": (
        px.Game(),
        "does not define `states`, `actions`, `initial`, `horizon`, `transition`",
    ),
    "overflow": (rewarding(lambda t, s, a, f: 1e308), "overflow"),
}


@pytest.mark.parametrize(("game", "message"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_named(game, message):
    with pytest.raises(px.ModelError, match=message):
        px.evaluate(game, "uniform")


@pytest.mark.parametrize("solver", [None, "mirror-descent", "fictitious-play"])
def test_solvers_name_a_fault_at_the_start(solver):
    with pytest.raises(px.ModelError, match=r"sum to 0\.9,"):
        px.solve(FAULTS["rows short of 1"][0], solver, tol=1e-3)


def test_off_the_grid_suggests_an_edge():
    grid = px.Grid(1, 3, names=("row", "column"))
    game = moving(lambda t, s, a, f: px.Outcomes(grid.index(0, s + 1), 1.0), states=grid)
    with pytest.raises(px.ModelError, match=r'state \(row=0, column=2\).*edge="clip"'):
        px.evaluate(game, "uniform")


SOUND = {
    "a guarded read": rewarding(lambda t, s, a, f: jnp.where(t < 2, jnp.asarray(SHORT)[t], 0.0)),
    "guarded reads of an array": rewarding(
        lambda t, s, a, f: jnp.where(s + jnp.arange(2) < 3, f.states[s + jnp.arange(2)], 0).sum()
    ),
    "a read guarded by and": rewarding(lambda t, s, a, f: (t < 2) & (jnp.asarray(SHORT)[t] > 0)),
    "a read guarded by a product": rewarding(lambda t, s, a, f: (t < 2) * jnp.asarray(SHORT)[t]),
    "a guarded read in a loop": rewarding(
        lambda t, s, a, f: jax.lax.fori_loop(
            0, 2, lambda i, x: x + jnp.where(s + i < 3, f.states[s + i], 0), 0.0
        )
    ),
    "a loop as long as the state": rewarding(
        lambda t, s, a, f: jax.lax.fori_loop(0, s, lambda i, x: x + f.states[i], 0.0)
    ),
    "a read that clips": rewarding(lambda t, s, a, f: jnp.take(SHORT, t, mode="clip")),
    "a read that fills": rewarding(lambda t, s, a, f: jnp.asarray(SHORT).at[t].get(mode="fill", fill_value=0)),
    "a negative index": rewarding(lambda t, s, a, f: f.states[s - 1]),
    "out of range with probability 0": moving(lambda t, s, a, f: px.Outcomes([s, 7, -1], [1.0, 0.0, 0.0])),
    "rounded probabilities": moving(lambda t, s, a, f: [0.3333333] * 3),
    "faults at forbidden actions": variant(
        allowed=lambda self, t, s, a: (s + a >= 1) & (s + a <= 3),
        transition=lambda self, t, s, a, f: px.Outcomes(s + a - 1, 1.0),
        reward=lambda self, t, s, a, f: jnp.sqrt(s + a - 1.0) + f.states[s + a - 1],
    ),
    "faults inside a wall": variant(
        allowed=lambda self, t, s, a: (s < 2) & (s + a <= 2),
        noise=lambda self, t, s, f: px.Outcomes(s, (2.0 - s) / (2.0 - s)),
        reward=lambda self, t, s, a, f: -jnp.log(f.states[s]),
        initial=(0.5, 0.5, 0),
    ),
}


@pytest.mark.parametrize("game", SOUND.values(), ids=SOUND)
def test_what_is_never_used_is_no_fault(game):
    found = px.evaluate(game, "uniform")
    np.testing.assert_allclose(found.distribution.sum(axis=1), 1, atol=1e-14)
    assert np.isfinite(found.values).all()


def test_a_state_that_allows_nothing_and_is_never_reached_gets_zeros():
    solution = px.solve(SOUND["faults inside a wall"])
    assert solution.converged
    assert not solution.policy[:, 2].any()
    assert not solution.best_response[:, 2].any()
    assert px.evaluate(SOUND["faults inside a wall"], solution.policy).value == pytest.approx(solution.value)


class Capacity(px.Game):
    """Two roads, of which the first is undefined beyond a load. The equilibrium load is 0.7."""

    limit: float = 0.6

    states, actions, initial, horizon = 1, ("first", "second"), (1.0,), 1

    def transition(self, t, state, action, field):
        return [1.0]

    def reward(self, t, state, action, field):
        load = field.joint[0, 0]
        return jnp.where(action == 0, jnp.where(load <= self.limit, 7 - 10 * load, jnp.nan), 0)


@pytest.mark.parametrize("solver", [None, "mirror-descent", "fictitious-play"])
def test_a_fault_that_bars_the_way_is_raised(solver):
    assert px.evaluate(Capacity(), "uniform").exploitability == pytest.approx(1)
    with pytest.raises(px.ModelError, match="action 'first': the reward is NaN"):
        iterate(Capacity(), solver, 300)


def test_a_fault_on_a_trial_step_only_shortens_it():
    solution = px.solve(Capacity(limit=0.7001), px.solvers.Chebyshev(), start=[[[0.01, 0.99]]])
    assert np.isinf(solution.history.exploitability).any()
    assert solution.converged
    assert solution.policy[0, 0, 0] == pytest.approx(0.7, abs=1e-5)
