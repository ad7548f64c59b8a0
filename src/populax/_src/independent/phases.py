"""The learners' loop: play a phase with all tables frozen, then let the unsatisfied revise."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from populax._src.engine.budget import Budget
from populax._src.engine.checkpoints import Checkpoint
from populax._src.engine.host_driver import HostRun, drive_on_host
from populax._src.independent.chain import Chains
from populax._src.independent.estimators import Estimate
from populax._src.independent.playing import Trials
from populax._src.independent.policies import Policies, best_known
from populax._src.independent.subjective import limits

_REVISION = 1


class Course(NamedTuple):
    """The trials so far.

    Attributes:
        tables, gaps: those of each phase. Before a phase is played, it has tables and no gaps.
        states: the players' states, in the groups of `Trials`.
        estimate: that of the last phase to be played.
    """

    tables: tuple[np.ndarray, ...]
    gaps: tuple[np.ndarray, ...]
    states: list[Any]
    estimate: Any = None

    def arrays(self) -> dict[str, Any]:
        """What a checkpoint holds."""
        played = {"tables": self.tables[: len(self.gaps)], "gaps": self.gaps, "states": self.states}
        return played | self.estimate._asdict()

    @classmethod
    def of(cls, saved: Mapping[str, Any]) -> "Course":
        estimate = Estimate(*(saved[name] for name in Estimate._fields))
        return cls(tuple(saved["tables"]), tuple(saved["gaps"]), list(saved["states"]), estimate)


@dataclasses.dataclass(frozen=True)
class Phases:
    """A task whose iteration is a phase of all trials, and whose error is the share of unsatisfied players.

    Attributes:
        source: where the players' beliefs come from: their own play, or the exact chains.
    """

    source: Trials | Chains
    lengths: list[int]
    policies: Policies
    threshold: np.ndarray
    redraw: np.ndarray
    is_greedy: bool
    seed: int
    budget: Budget
    checkpoint: Checkpoint | None

    def run(self, first: np.ndarray) -> Course:
        """Learn from these tables, (trials, N, Y, A), or from the checkpoint, until the budget is spent."""
        if self.checkpoint and self.checkpoint.saved:
            course = Course.of(self.checkpoint.saved)
            run = HostRun(course, -math.inf, course, errors=list(map(self._error, course.gaps)))
            self.budget.evaluations = len(course.gaps)
        else:
            states = self.source.start() if isinstance(self.source, Trials) else []
            run = HostRun(Course((first,), (), states), -math.inf)
        drive_on_host(self, run, self.budget)
        course = run.findings or run.state._replace(tables=run.state.tables[:-1])
        if self.checkpoint:
            self.checkpoint.write(course.arrays())
        return course

    def assess(self, state: Course) -> tuple[float, Course | None]:
        tables, phase = state.tables[-1], len(state.gaps)
        if isinstance(self.source, Chains):
            estimate, states = limits(self.source, tables), state.states
        elif ended := self.source.play(tables, state.states, phase, self.lengths[phase], self.budget.verdict):
            estimate, states = ended
        else:
            return 1.0, None  # The budget ran out within the phase, so there will be no other.
        course = Course(state.tables, (*state.gaps, estimate.gaps), states, estimate)
        if self.checkpoint:
            self.checkpoint.write_if_due(course.arrays)
        return self._error(course.gaps[-1]), course

    def improve(self, state: Course, findings: Course) -> Course:
        generator, tables = generator_of(self.seed, len(findings.gaps)), findings.tables[-1].copy()
        revises = findings.gaps[-1] > self.threshold
        redraws = revises & (generator.random(revises.shape) < self.redraw)
        tables[redraws] = self.policies.draw(generator, int(redraws.sum()))
        if self.is_greedy:
            rest = revises & ~redraws
            tables[rest] = self.policies.greedy(best_known(findings.estimate.q[rest], tables[rest]))
        return findings._replace(tables=(*findings.tables, tables))

    def _error(self, gaps: np.ndarray) -> float:
        return float((gaps > self.threshold).mean())


def generator_of(seed: int, phase: int) -> np.random.Generator:
    """The random numbers that choose the tables of a phase."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(_REVISION, phase)))
