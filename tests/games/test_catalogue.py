import jax
import numpy as np
import pytest

import populax as px
from populax._src.games.catalogue import game_class
from populax._src.nash.registry import SOLVERS
from tests.models import iterate

# The full sizes are solved in benchmarks/.
SMALLER = {"aiyagari": {"points": 20, "shares": 20}, "garnet": {"size": 12}, "maze": {"horizon": 12}}
SMALLER |= {name: {"labels": 3, "horizon": 6} for name in px.games.names() if name.endswith("-graphon")}
SMALLER["predator-prey"] = {"size": 2, "horizon": 3}


def make(name):
    return px.games.make(name, **SMALLER.get(name, {}))


# Contests are for px.solve_team_game.
SELFISH = [name for name in px.games.names() if not isinstance(px.games.make(name), px.TeamGame)]


NAMED = [name for name in SOLVERS if name != "automatic"]
# Each pair takes a compilation. So one game of each kind meets every solver, and the others take turns.
KINDS = ("conservative-treasure-hunting", "four-rooms", "lasry-lions-chain", "predator-prey", "sis-graphon")
PAIRS = [
    (name, solver)
    for number, name in enumerate(SELFISH)
    for solver in (NAMED if name in KINDS else [NAMED[number % len(NAMED)]])
]


@pytest.mark.parametrize(("name", "solver"), PAIRS)
def test_every_solver_runs_on_every_kind_of_game(name, solver):
    is_plain = not isinstance(make(name), px.Populations | px.OnGraphon)
    if solver == "mf-omo" and not (make(name).horizon and is_plain):
        with pytest.raises(ValueError, match="one population, a finite horizon"):
            px.solve(make(name), solver)
        return
    solution = iterate(make(name), solver, 6)
    assert 0 <= solution.exploitability <= solution.history.exploitability[0] + 1e-9
    for policy, distribution in zip(
        *map(jax.tree.leaves, (solution.policy, solution.distribution)), strict=True
    ):
        assert set(policy.sum(axis=-1).round(12).flat) <= {0, 1}
        np.testing.assert_allclose(distribution.sum(axis=-1), 1, atol=1e-12)


@pytest.mark.parametrize("name", px.games.names())
def test_each_class_is_public(name):
    source = game_class(name)
    assert getattr(px.games, source.__name__) is source


@pytest.mark.parametrize("name", SELFISH)
def test_the_default_solves_every_game(name):
    solution = px.solve(make(name))
    assert solution.converged
    assert px.evaluate(make(name), solution).exploitability <= 1e-6


def test_unknown_names_list_the_known_ones():
    with pytest.raises(ValueError, match=r"Did you mean 'beach-bar'.*maze"):
        px.games.make("beach_bar")
    with pytest.raises(ValueError, match=r"Unknown parameter 'n'.*size, bar, horizon"):
        px.games.make("beach-bar", n=5)


def test_the_default_bar_path_is_mfglibs():
    assert px.games.make("crowd-motion").random_path().tolist() == [[10, 10], [10, 10], [9, 11], [9, 11]]
