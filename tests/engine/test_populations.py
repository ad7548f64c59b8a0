"""The engine and its solvers take a tuple of populations, each with a class axis."""

import dataclasses

import equinox as eqx
import jax
import numpy as np
import pytest

import populax as px
from populax._src.engine.budget import Budget
from populax._src.engine.compiler import call
from populax._src.engine.driver import Status, begin, drive
from populax._src.engine.problem import read_problem
from populax._src.engine.scoring import score
from populax._src.engine.world import build_world
from populax._src.model.view import View
from populax._src.nash.finite_path import FinitePath
from populax._src.nash.search import Candidate, Search
from tests.models import Epidemic, Line, variant


def world_of(*parts):
    """A world from (game, changes to its blueprint) pairs."""
    designs = [read_problem(game, tables=1).design for game, _ in parts]
    blueprints = [
        dataclasses.replace(design.blueprints[0], **part[1])
        for design, part in zip(designs, parts, strict=True)
    ]
    return call(build_world, dataclasses.replace(designs[0], blueprints=tuple(blueprints)))


def test_independent_populations_and_classes_score_as_they_do_alone():
    starts = np.array([[0.4, 0.6], [0.9, 0.1]])
    with jax.enable_x64(True):
        world = world_of(
            (
                Epidemic(horizon=3),
                {"initial": starts, "mass": np.array([0.1, 0.3]), "label": np.array([0.25, 0.75])},
            ),
            (Line(), {"mass": np.array([0.6]), "view": View(1)}),
        )
        scored = jax.device_get(
            call(score, world, (np.full((3, 2, 2, 2), 1 / 2), np.full((3, 1, 3, 3), 1 / 3)))
        )
    games = [*(variant(Epidemic, horizon=3, initial=start) for start in starts), Line()]
    gaps = [px.evaluate(game, "uniform").exploitability for game in games]
    np.testing.assert_allclose([*scored.values[0].gap, *scored.values[1].gap], gaps, rtol=1e-12)
    assert scored.exploitability == pytest.approx(np.dot([0.1, 0.3, 0.6], gaps))


class AlsoHalfOfSecond(eqx.Module):
    def __call__(self, everybody):
        return jax.tree.map(lambda own, other: own + other / 2, *everybody)


PATH = FinitePath(np.float64(1), np.float64(np.inf), True, np.float64(0), np.float64(1), np.int32(0))


@pytest.mark.parametrize("solver", [px.solvers.Chebyshev(), PATH], ids=lambda solver: solver.name)
def test_a_solver_needs_no_change_for_coupled_populations(solver):
    """B sits on road 0. A pays its own share plus half of B's, so a quarter of A joins B."""
    members = {"states": 1, "actions": 2, "initial": (1,), "horizon": 1}
    chooser = variant(
        **members, transition=lambda *_: [1.0], reward=lambda self, t, s, a, field: -field.joint[s, a]
    )
    sitter = variant(type(chooser), allowed=lambda self, t, s, a: a == 0)
    with jax.enable_x64(True):
        world = world_of((chooser, {"view": AlsoHalfOfSecond()}), (sitter, {"view": View(1)}))
        start = tuple(np.reshape(row, (1, 1, 2, 1)) for row in ([0.5, 0.5], [1.0, 0.0]))
        run = begin(Search(world, solver), Candidate(start), tol=1e-10)
        drive([run], Budget(max_iterations=1000))
    assert run.status == Status.CONVERGED
    np.testing.assert_allclose(np.ravel(run.loop.best.policy[0]), [0.25, 0.75], atol=1e-8)


def test_a_path_solves_populations_of_unequal_shapes_and_several_classes():
    starts = np.array([[0.4, 0.6], [0.9, 0.1]])
    with jax.enable_x64(True):
        world = world_of(
            (
                Epidemic(horizon=3),
                {"initial": starts, "mass": np.full(2, 0.25), "label": np.array([0.25, 0.75])},
            ),
            (Line(), {"mass": np.array([0.5]), "view": View(1)}),
        )
        uniform = Candidate((np.full((3, 2, 2, 2), 1 / 2), np.full((3, 1, 3, 3), 1 / 3)))
        run = begin(Search(world, PATH), uniform, tol=1e-9)
        drive([run], Budget(max_iterations=200))
    assert px.evaluate(Line(), np.array(run.loop.best.policy[1])[:, 0].mT).exploitability <= 2e-9
