"""Running solvers one after another, under one budget, with one history and one best policy."""

import copy
import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import jax
import numpy as np

from populax._src.engine.budget import Budget
from populax._src.engine.certificate import Certificate, certify
from populax._src.engine.driver import Run, Status, begin, drive
from populax._src.engine.given_policy import read_policy
from populax._src.engine.problem import Problem
from populax._src.engine.result import History
from populax._src.nash.derivatives import has_derivatives
from populax._src.nash.search import Candidate, Search
from populax._src.nash.solver import Solver


class Stage(NamedTuple):
    """One stretch of one solver.

    Attributes:
        key: a later stage with the same key goes on with this one's run, unless that has ended.
        solver: makes the solver, when a new run is needed.
        start: likewise its start; by default the caller's.
        patience, most: as for `driver.drive`.
        is_precise: whether it needs float64, whatever the caller chose.
        is_new: whether to begin a new run in any case.
        only_continues: whether to skip this stage if its run has ended.
    """

    key: str
    solver: Callable[[], Solver]
    start: Callable[[], Candidate] | None = None
    patience: int | None = None
    most: float = math.inf
    is_precise: bool = False
    is_new: bool = False
    only_continues: bool = False


class _Record(NamedTuple):
    errors: np.ndarray
    seconds: np.ndarray
    name: str


@dataclasses.dataclass
class Campaign:
    """The state of one `solve` between its stages. A copy of it goes on exactly as it would have."""

    problem: Problem
    working: Problem
    """The problem in the caller's precision."""
    given_start: Any
    tol: float = 0.0
    runs: dict[str, Run] = dataclasses.field(default_factory=dict)
    attempts: dict[str, int] = dataclasses.field(default_factory=dict)
    """How many runs have been begun under each key."""
    best: Any = None
    best_error: float = math.inf
    faulty: Candidate | None = None
    status: Status = Status.RUNNING
    records: list[_Record] = dataclasses.field(default_factory=list)
    has_stuck_path: bool = False
    """Whether a path could not take even its first step, as when a derivative is not finite."""
    position: int = 0
    spent: int = 0
    """The evaluations done in the stage at `position`."""
    _settled: dict[str, Candidate] = dataclasses.field(default_factory=dict)

    def _candidate(self, policy: Any) -> Candidate:
        """The start or the uniform policy, with its long-run law if the game is stationary."""
        if self.problem.layout.horizon is not None:
            return Candidate(read_policy(self.problem, policy))
        from populax._src.engine import stationary  # SciPy is slow to import.

        key = policy if isinstance(policy, str) else "start"
        if key not in self._settled:  # Finding the law may take as long as several iterations.
            self._settled[key] = Candidate(*jax.device_put(stationary.read_stationary(self.problem, policy)))
        return self._settled[key]

    def start(self) -> Candidate:
        """Made anew for each stage, since on a large game it is too big to keep."""
        return self._candidate("uniform" if self.given_start is None else self.given_start)

    def certify(self, candidate: Candidate, *, with_range: bool = False) -> Certificate:
        """The certificate without any temperature."""
        plain = self.problem.with_temperature(0)
        if candidate.law is None:
            return certify(plain, candidate.policy)
        from populax._src.engine import stationary

        return stationary.certify_stationary(
            plain, candidate.policy, tuple(map(np.array, candidate.law)), with_range=with_range
        )

    @functools.cached_property
    def uniform(self) -> Certificate:
        """The uniform policy's scalars, which give a game its scale."""
        found = self.certify(self._candidate("uniform"), with_range=True)
        return found._replace(distribution=None, neighbourhood=None, values=None, best_actions=None)

    @property
    def can_differentiate(self) -> bool:
        return not self.has_stuck_path and has_derivatives(self.problem.world)

    @property
    def history(self) -> History:
        names = np.array([record.name for record in self.records], dtype=object)
        errors, seconds = (np.concatenate([record[column] for record in self.records]) for column in (0, 1))
        return History(errors, seconds, names.repeat([len(record.errors) for record in self.records]))

    def follow(self, stages: Iterable[Stage], budget: Budget) -> None:
        """Run the stages until one converges, the budget is spent, or none is left."""
        for stage in itertools.islice(stages, self.position, None):
            if budget.verdict() is not None or self.status == Status.CONVERGED:
                return
            if stage.only_continues and self.runs[stage.key].loop.state is None:
                self.position += 1
                continue
            run = self.runs[stage.key] if self.spent else self._open(stage)
            run.tol = self.tol
            drive([run], budget, stage.patience, stage.most - self.spent)
            self._collect(run)
            if self.best is None:  # The start itself has a fault.
                return
            if self.status in (Status.STALLED, Status.FAULT) or self.spent >= stage.most:
                self.position, self.spent = self.position + 1, 0
                if self.status != Status.RUNNING:  # It cannot go on, so only its best is worth the memory.
                    run.loop = run.loop._replace(state=None, candidate=None)

    def _open(self, stage: Stage) -> Run:
        run = self.runs.pop(stage.key, None)
        if run is not None and run.loop.state is not None and not stage.is_new:
            run.forget_best()
        else:
            world, solver = (self.problem if stage.is_precise else self.working).world, stage.solver()
            solver.require_suited(world)
            run = begin(Search(world, solver), (stage.start or self.start)(), self.tol)
            self.attempts[stage.key] = self.attempts.get(stage.key, 0) + 1
        self.runs[stage.key], run.key = run, stage.key
        return run

    def _collect(self, run: Run) -> None:
        self.status, self.faulty = run.status, self.faulty or run.faulty
        self.has_stuck_path |= run.status == Status.STALLED and int(run.loop.tried) == 1
        if run.errors:
            name = run.task.solver.name  # type: ignore[attr-defined]
            self.records.append(_Record(np.concatenate(run.errors), np.concatenate(run.seconds), name))
            self.spent += len(self.records[-1].errors)
            run.errors, run.seconds = [], []
        if float(run.loop.best_error) < self.best_error:
            self.best, self.best_error = run.loop.best, float(run.loop.best_error)

    def resumed(self, tol: float) -> "Campaign":
        """A copy to go on with. The driver overwrites the arrays that it is given, so they are copied too."""
        runs = {
            key: dataclasses.replace(run, loop=jax.tree.map(copy.copy, run.loop), errors=[], seconds=[])
            for key, run in self.runs.items()
        }
        status = (
            Status.CONVERGED if self.status == Status.CONVERGED and self.best_error <= tol else Status.RUNNING
        )
        return dataclasses.replace(
            self, tol=tol, runs=runs, attempts={**self.attempts}, records=[*self.records], status=status
        )
