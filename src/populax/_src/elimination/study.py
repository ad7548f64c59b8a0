"""What every form of elimination shares: queries under a budget, the certificate, and the result."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from populax._src.elimination.candidates import Candidates, HostPolicy, Reference, read_class
from populax._src.elimination.evidence import Evidence
from populax._src.elimination.fit import surprise_of_starts
from populax._src.elimination.oracles import read_oracle
from populax._src.elimination.region import Region
from populax._src.elimination.results import Elimination
from populax._src.elimination.samples import Samples
from populax._src.engine.arguments import read_amount
from populax._src.engine.budget import Budget, Progress
from populax._src.engine.problem import about, from_engine
from populax._src.engine.progress import Watcher, watching
from populax._src.model.errors import ConvergenceWarning, warn
from populax._src.model.spaces import is_count
from populax._src.nash.registry import read_solver

_LARGEST_BATCH = 2**21
_ADVICE = {
    "conditional": "It is near an equilibrium only if the truth is near the points that fit best. Raise "
    "`max_queries` or `tol`, or vary fewer parameters.",
    "misfit": "No model explains {}, so the certificate is void. Widen the class.",
    "budget": "It needs more trajectories.",
    "stalled": "No query tells the survivors apart. If their rewards differ, the oracle must return rewards.",
    "solver": "No equilibrium of the best model was found. Try another `solver`, or a larger `tol`.",
}


@dataclasses.dataclass(frozen=True)
class Settings:
    """A caller's options, checked."""

    tol: float
    confidence: float
    seed: int
    max_queries: int
    max_seconds: float | None
    solver: Any
    reward_noise: float | None = None

    def __post_init__(self) -> None:
        for name in ("tol", "reward_noise")[: 1 + (self.reward_noise is not None)]:
            if read_amount(name, getattr(self, name), is_finite=True) == 0:
                raise ValueError(f"`{name}` must be above 0.")
        if not 0 < read_amount("confidence", self.confidence) < 1:
            raise ValueError(f"`confidence` must lie between 0 and 1, as 0.999 does, not {self.confidence!r}.")
        for name in ("seed", "max_queries"):
            if not is_count(getattr(self, name), least=0):
                raise ValueError(f"`{name}` must be a whole number, 0 or more, not {getattr(self, name)!r}.")
        read_solver(self.solver)


@contextlib.contextmanager
def studying(models: Any, oracle: Any, settings: Settings, progress: Watcher) -> Iterator["Study"]:
    """A study, with float64, progress and Ctrl-C looked after."""
    budget, is_x64 = Budget(settings.max_queries, settings.max_seconds), bool(jax.config.jax_enable_x64)  # type: ignore[attr-defined]
    models = read_class(models)
    with jax.enable_x64(True), watching(budget, progress, models.layout.name, "certificate"):
        study = Study(Candidates(models), settings, budget)
        study.oracle = None if oracle is None else read_oracle(oracle, study.candidates, settings.seed, is_x64)
        with budget.catching_interrupt():
            yield study


class Study:
    """One run on the host.

    Attributes:
        best: the policy with the smallest certificate so far, which is `bounds`, by population.
        opened_at: the number of queries when the present evidence was begun.
    """

    def __init__(self, candidates: Candidates, settings: Settings, budget: Budget) -> None:
        self.settings, self.budget, self.layout = settings, budget, candidates.layout
        self.oracle: Any = None
        self.logged, self.refinements, self._history = 0, 0, [(0, len(candidates), 0, math.inf)]
        self.bounds = np.full(len(self.layout.parts), math.inf)
        self.best = Reference(candidates.uniform)
        self._starts = [np.zeros(part.states.size) for part in self.layout.parts]
        self.open(candidates)
        budget.spend(1, math.inf, settings.tol)  # A budget counts the start too.

    def open(self, candidates: Candidates) -> None:
        """Begin the evidence on a class. The refinements of a grid share the chance of an error."""
        self.candidates, self.region, self.opened_at = candidates, Region(candidates.models), self.queries
        share = 1 / (self.refinements + 1) / (self.refinements + 2) if self.region.has_ranges else 1
        delta = share * (1 - self.settings.confidence)
        self.evidence = Evidence(candidates, self.region, delta, self.settings.reward_noise)
        self.best, self._eliminated = Reference(self.best.policy), np.full(len(candidates), -1)

    def restart(self, margin: float) -> None:
        """Set the survivors' scores back to 0, and the lead that rules one out."""
        old, self.evidence = self.evidence, Evidence(self.candidates, self.region, self.evidence.delta, None)
        self.evidence.is_alive, self.evidence.is_survivor = old.is_alive, old.is_survivor
        self.evidence.scores = np.where(old.is_survivor, 0, old.scores)
        self.evidence.margin, self.evidence.misfit = margin, old.misfit

    @property
    def queries(self) -> int:
        return self.oracle.queries if self.oracle else 0

    @property
    def certificate(self) -> float:
        return float(self.bounds.max())

    def can_ask(self, queries: int = 2) -> bool:
        """Whether there is an oracle, and the budget for that many queries of each population."""
        is_affordable = self.budget.evaluations_left >= queries * len(self.layout.parts)
        return self.oracle is not None and is_affordable and not (self.budget.verdict() or self.evidence.misfit)

    def ask(
        self, reference: Reference, deviation: HostPolicy, queries: float, *, stepwise: bool = False
    ) -> None:
        """One batch of about that many queries. In each population, half play `reference` and half `deviation`.

        With `stepwise`, one step of each trajectory is kept, and there are as many trajectories for each time.
        """
        parts, horizon, before = self.layout.parts, self.candidates.horizon, self.queries
        repeats = horizon if stepwise else 1
        fitting = _LARGEST_BATCH / max(horizon, self.layout.size, *(part.actions.size for part in parts))
        unit = 2 * repeats * len(parts)
        count = repeats * int(
            min(math.ceil(min(queries, fitting) / unit), self.budget.evaluations_left // unit)
        )
        for index in range(len(parts)):
            own, other = (
                self.oracle.ask(each, reference, index, count) for each in (reference.policy, deviation)
            )
            samples, self.candidates.sees_rewards = own + other, own.reward is not None
            self.test_starts(index, samples.state[::horizon])
            if stepwise:
                samples = samples[samples.time == np.arange(len(samples)) // horizon % horizon]
            self.observe(reference, samples)
        self.budget.spend(self.queries - before, self.certificate, self.settings.tol)

    def test_starts(self, index: int, states: np.ndarray) -> None:
        """Test the states that one population's trajectories began in against its `initial`."""
        initial = self.candidates.problem.design.blueprints[index].initial[0]
        self._starts[index] += np.bincount(states, minlength=len(initial))
        if surprise_of_starts(self._starts[index], np.asarray(initial)) > -math.log(self.evidence.delta):
            self.evidence.misfit = "the states that trajectories start in"

    def observe(self, reference: Reference, samples: Samples) -> None:
        """Score some steps, and record what they rule out."""
        if samples.reward is None and self.candidates.differ_in_reward_alone:
            raise ValueError(
                "These models differ only in their rewards, which moves cannot reveal. Let the oracle return "
                "(states, actions, rewards), or give the log a `reward` column."
            )
        self.evidence.observe(reference, samples)
        self._eliminated[(self._eliminated < 0) & ~self.evidence.is_survivor] = self.queries
        self._history.append(
            (self.queries, self.evidence.is_survivor.sum(), self.refinements, self.certificate)
        )

    def equilibrium(self, member: int) -> Reference:
        """A member's equilibrium, so exact that every population's gap is well within the tolerance."""

        def watch(_: Progress) -> None:
            if self.budget.is_interrupted or self.budget.seconds_left <= 0:
                raise KeyboardInterrupt

        share = min(part.masses[0] for part in self.layout.parts) / (20 if self.region.has_ranges else 2)
        options = {"solver": self.settings.solver, "tol": share * self.settings.tol, "progress": watch}
        return self.candidates.equilibrium(int(member), **options)

    def bounds_of(self, reference: Reference) -> np.ndarray:
        """The policy's largest gap in each population, over all that is not ruled out."""
        corners = self.region.around(self.evidence.is_alive)
        known = np.flatnonzero(self.region.around(corners))  # Their curvature takes one more ring.
        gaps = np.full((len(self.layout.parts), len(self.candidates)), np.nan)
        gaps[:, known] = self.candidates.gaps(reference, known).T
        return np.array([self.region.ceiling(own)[corners].max() for own in gaps])

    def choose(self, references: list[Reference]) -> None:
        """Make the one with the smallest certificate the best."""
        self.best, self.bounds = min(
            ((each, self.bounds_of(each)) for each in references), key=lambda pair: pair[1].max()
        )

    def certify(self, leaders: int = 1) -> None:
        """Find the best policy: among those known, and if none will do, the leading models' equilibria."""
        self.choose([self.best, *self.candidates.equilibria.values()])
        for member in self.evidence.ranking[:leaders]:
            if self.certificate > self.settings.tol:
                self.choose([self.best, self.equilibrium(member)])

    def result(self, status: str) -> Elimination:
        """The result for the best policy. It warns unless that is certified."""
        evidence, models = self.evidence, self.candidates.models
        status = "misfit" if evidence.misfit else status
        if status != "certified":
            warn(
                f"The policy is not certified ({status}): its certificate is {self.certificate:.3g} after "
                f"{self.queries:,} queries, and tol is {self.settings.tol:.3g}. "
                + _ADVICE[status].format(evidence.misfit),
                ConvergenceWarning,
            )
        corners = self.region.around(evidence.is_alive)
        self._history[-1] = (*self._history[-1][:3], self.certificate)
        columns = map(np.array, zip(*self._history, strict=True))
        return Elimination(
            **about(dataclasses.replace(self.candidates.problem, game=models[evidence.ranking[0]])),
            status=status,
            policy=from_engine(self.layout, self.best.policy),
            certificate=self.certificate,
            gaps=self.layout.names and self.layout.named(self.bounds.tolist()),
            tol=float(self.settings.tol),
            confidence=float(self.settings.confidence),
            queries=self.queries,
            logged=self.logged,
            remaining=len(evidence.ranking),
            refinements=self.refinements,
            surprise=float(evidence.surprise),
            seconds=self.budget.seconds,
            survivors=np.flatnonzero(evidence.is_survivor),
            scores=evidence.scores,
            eliminated=self._eliminated,
            candidates=dict(models.parameters),
            ranges={
                name: (values[corners].min().item(), values[corners].max().item())
                for name, values in models.parameters.items()
            },
            history=dict(zip(("queries", "survivors", "refinements", "certificate"), columns, strict=True)),
            _models=models,
        )
