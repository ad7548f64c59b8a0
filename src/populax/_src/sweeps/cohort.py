"""Many games of one program on their way through a solver's stages: a `Campaign` for each, held in arrays.

A stage runs in rounds, and after each round the games that go on are regrouped into full batches. At the first
stage that needs a game to itself, a Newton path, each game that is left goes on alone from where it stands.
"""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np

from populax._src.engine.budget import Budget
from populax._src.engine.certificate import Certificate, certificate_of
from populax._src.engine.driver import NEVER, Limits, Loop, Run, Status, advance, first_loop
from populax._src.engine.policies import each_population, normalise
from populax._src.engine.problem import Problem
from populax._src.engine.scoring import score
from populax._src.engine.world import Design, World, build_world
from populax._src.nash.automatic import Automatic
from populax._src.nash.campaign import Campaign, Stage
from populax._src.nash.conclusion import default_tol, stages_of
from populax._src.nash.search import Candidate, Search
from populax._src.nash.solver import Solver
from populax._src.sweeps.lanes import Lanes, take

# Rounds double in length, so that side by side a game idles for at most about as long as it worked.
_FIRST_ROUND, _LONGEST_ROUND = 32, 256


class Settings(NamedTuple):
    """The arguments of `px.solve` that a cohort takes."""

    solver: Solver | Automatic
    tol: float | None
    max_iterations: int | None
    temperature: float


class Cohort:
    """Every array here has the members first.

    Attributes:
        problem: the first member's, which has the sizes of all.
        status: as the driver last left each member. One that met a fault goes no further.
    """

    def __init__(self, lanes: Lanes, size: int, problem: Problem, settings: Settings) -> None:
        self.lanes, self.problem, self.settings = lanes, problem, settings
        self.members, self.position = np.arange(size), 0
        self.heat = np.full(size, settings.temperature) if settings.temperature else None
        self.start = self._for_all(_uniform)
        self.best, self.best_error = jax.tree.map(np.copy, self.start), np.full(size, np.inf)
        self.uniform: Certificate = self.certify()[0]
        self.tol = default_tol(self.uniform) if settings.tol is None else np.full(size, settings.tol)
        self.status = np.where(np.isfinite(self.uniform.exploitability), Status.RUNNING, Status.FAULT)
        self.evaluations = np.zeros(size, int)
        self.limit = NEVER if settings.max_iterations is None else settings.max_iterations + 1
        self.runs: dict[str, tuple[Solver, Loop]] = {}

    @property
    def is_open(self) -> np.ndarray:
        """Which members have more to try, and the budget for it."""
        return (
            (self.status != Status.CONVERGED) & (self.status != Status.FAULT) & (self.evaluations < self.limit)
        )

    def follow(self) -> Iterator[None]:
        """Run the stages that a batch can, with a pause after each round."""
        budget = Budget(self.settings.max_iterations)
        for stage in stages_of(self.settings.solver, cast(Campaign, self), budget):
            if stage.start or stage.is_precise or not self.is_open.any():
                return
            yield from self._drive(stage)
            self.position += 1

    def certify(self) -> tuple[Certificate, np.ndarray | None]:
        """The numbers of each best policy's certificate, and any regularised exploitability."""
        return self._for_all(_certify, self.heat, self.best)

    def campaign(self, member: int, problem: Problem) -> tuple[Campaign, Budget]:
        """What `px.solve` would hold at this point for an open member, except for the history."""

        def own(tree: Any) -> Any:
            return jax.device_put(jax.tree.map(lambda leaf: np.array(leaf[member]), tree))

        tol, runs = float(self.tol[member]), {}
        for key, (solver, loop) in self.runs.items():
            if loop.status[member] != Status.RUNNING:
                loop = loop._replace(state=None, candidate=None)
            runs[key] = Run(Search(problem.world, own(solver)), own(loop), tol, key=key)
        campaign = Campaign(problem, problem, None, tol, runs, position=self.position)
        campaign.best, campaign.best_error = own(self.best), float(self.best_error[member])
        return campaign, Budget(self.settings.max_iterations, evaluations=int(self.evaluations[member]))

    def _drive(self, stage: Stage) -> Iterator[None]:
        is_live = self.is_open
        if stage.only_continues:
            is_live &= self.runs[stage.key][1].status == Status.RUNNING
        if not is_live.any():
            return
        solver, loop = self._open(stage)
        live, patience = np.flatnonzero(is_live), np.full(len(is_live), stage.patience or NEVER)
        allowed, before = (
            np.minimum(self.limit - self.evaluations, int(min(stage.most, NEVER))),
            loop.tried.copy(),
        )
        length = _FIRST_ROUND
        while len(live):
            limits = Limits(self.tol, patience, np.minimum(length, allowed - (loop.tried - before)))
            for batch, later in self.lanes.map(_advance, live, self.heat, solver, loop, limits):
                _put(loop, batch, later)
            live = np.flatnonzero(is_live & (loop.status == Status.RUNNING) & (loop.tried - before < allowed))
            length = min(2 * length, _LONGEST_ROUND)
            yield
        self.evaluations += loop.tried - before
        self.status[is_live] = loop.status[is_live]
        is_better = is_live & (loop.best_error < self.best_error)
        _put((self.best, self.best_error), is_better, take((loop.best, loop.best_error), is_better))

    def _open(self, stage: Stage) -> tuple[Solver, Loop]:
        """The stage's runs: as for one game, an old one goes on unless it has ended."""
        solver = stage.solver()
        solver.require_suited(self.problem.world)
        has_members = isinstance(self.settings.solver, Automatic)  # Its stages read the members' scales.
        solver = jax.tree.map(
            lambda leaf: np.broadcast_to(leaf, (len(self.members), *leaf.shape[has_members:])), solver
        )
        loop = self._for_all(_begin, self.heat, solver, self.start)
        if stage.key in self.runs and not stage.is_new:
            goes_on = self.runs[stage.key][1].status == Status.RUNNING
            _put(loop, goes_on, take(self.runs[stage.key][1], goes_on))
            loop.best_error[:] = np.inf
        self.runs[stage.key] = solver, loop
        return solver, loop

    def _for_all(self, function: Callable[..., Any], *each: Any) -> Any:
        batches = [found for _, found in self.lanes.map(function, self.members, *each)]
        return jax.tree.map(lambda *leaves: np.concatenate(leaves), *batches)


def _put(tree: Any, rows: Any, parts: Any) -> None:
    for leaf, part in zip(jax.tree.leaves(tree), jax.tree.leaves(parts), strict=True):
        leaf[rows] = part


def _world(design: Design, heat: Any) -> World:
    return dataclasses.replace(build_world(design), temperature=heat)


def _uniform(design: Design, _: Any) -> Candidate:
    def table(mask: Any, blueprint: Any) -> Any:
        shape = (design.horizon, len(blueprint.mass), *blueprint.rules["reward"].shape)
        return normalise(jnp.broadcast_to(True if mask is None else mask, shape).astype(design.dtype))

    return Candidate(each_population(build_world(design), table, design.blueprints))


def _begin(design: Design, _: Any, heat: Any, solver: Solver, start: Candidate) -> Loop:
    return first_loop(Search(_world(design, heat), solver), start)


def _advance(design: Design, is_real: Any, heat: Any, solver: Solver, loop: Loop, limits: Limits) -> Loop:
    return advance(Search(_world(design, heat), solver), loop, limits._replace(length=limits.length * is_real))


def _certify(design: Design, _: Any, heat: Any, best: Candidate) -> tuple[Certificate, Any]:
    found = certificate_of(build_world(design), best.policy)
    regularised = None if heat is None else score(_world(design, heat), *best).exploitability
    return found._replace(distribution=None, neighbourhood=None, values=None, best_actions=None), regularised
