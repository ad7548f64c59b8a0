"""The library's algorithm: in each round choose a reference policy and an adversary, sample, and certify."""

import contextlib
import math

import numpy as np

from populax._src.elimination.candidates import Candidates, HostPolicy, Reference
from populax._src.elimination.comparison import Comparison, compare_members
from populax._src.elimination.study import Study
from populax._src.engine.evaluate import evaluate
from populax._src.model.model_class import ParameterGrid
from populax._src.model.parameters import with_parameters

# The queries in the shortest round. As many go to the test of fit under a policy before it is certified,
# and while that test leans against the class, up to the second number.
_ROUND, _SUSPICIOUS_ROUND = 100, 1000
# Work is counted in kernel entries, and never in seconds, so that the path is the same on any machine.
_AFFORDABLE, _MOST_COMPARED, _MOST_POINTS = 2**23, 64, 2**16
_SAME = 1e-12
_LEADERS_AT_THE_END = 8


class Rounds:
    """The algorithm for a list. A round returns the reason to stop, or None to go on."""

    def __init__(self, study: Study) -> None:
        self._study, self._tol = study, study.settings.tol
        self._radius, self._accuracy = self._tol / 10, self._tol / 60
        self._comparisons: dict[tuple[int, bool], tuple[np.ndarray, Comparison]] = {}

    def run(self) -> str:
        """The status that the run ends with."""
        study, status = self._study, None
        self._thin_out()
        while status is None:
            study.certify()
            status = self._round()
        if status not in ("certified", "misfit"):
            study.certify(_LEADERS_AT_THE_END)
        return "certified" if study.oracle is None and study.certificate <= self._tol else status

    def _round(self) -> str | None:
        study = self._study
        is_certified = study.certificate <= self._tol
        if study.evidence.misfit:
            return "misfit"
        if is_certified and study.best.queries >= (_SUSPICIOUS_ROUND if self._is_suspicious() else _ROUND):
            return "certified"
        if not study.can_ask():
            return "budget"
        if not is_certified:
            return self._narrow()
        self._sample(study.best, study.candidates.uniform, _ROUND - study.best.queries % _ROUND)
        return None

    def _is_suspicious(self) -> bool:
        return self._study.evidence.surprise > 0

    def _narrow(self) -> str | None:
        ranking = self._study.evidence.ranking
        if len(ranking) == 1:
            return "solver"
        if len(ranking) <= _MOST_COMPARED and len(ranking) ** 2 * self._study.candidates.entries <= _AFFORDABLE:
            return self._small_round()
        return self._aimed_round(ranking, self._length)

    @property
    def _length(self) -> int:
        return max(_ROUND, self._study.queries // 8)

    def _sample(self, reference: Reference, deviation: HostPolicy, queries: float) -> None:
        """In batches that grow with the evidence, so that the test of fit learns as it goes."""
        study, until = self._study, self._study.queries + queries
        while study.queries < until and study.can_ask():
            batch = max(_ROUND / 4, (study.queries - study.opened_at) / 2)
            study.ask(reference, deviation, min(batch, until - study.queries))

    def _thin_out(self) -> None:
        """While certificates are costly, sample under a pure policy, whose flows need few rows of a kernel."""
        study, reference, before = self._study, None, math.inf
        few = max(1, _AFFORDABLE / study.candidates.entries)
        while study.can_ask() and few < len(ranking := study.evidence.ranking) < before:
            reference, before = reference or study.candidates.response_to_uniform(), len(ranking)
            found = study.candidates.contrasts(reference, ranking[:1], ranking[1])
            adversary = study.candidates.pure([part.actions[0] for part in found])
            for _ in range(2):  # One short round may well rule out nothing.
                if len(study.evidence.ranking) == before and study.can_ask():
                    study.ask(reference, adversary, self._length)

    def _small_round(self) -> str | None:
        """Under an equilibrium that scatters the survivors, or else is central, tell the farthest two apart."""
        study, before = self._study, self._study.queries
        ranking, until = study.evidence.ranking, before + self._length

        def own_neighbours(member: int) -> int:
            return self._compared(member).neighbours(self._radius)[np.count_nonzero(ranking < member)]

        scattering = next((member for member in ranking if self._compared(member).scatters(self._radius)), None)
        owners = sorted(ranking, key=own_neighbours, reverse=True) if scattering is None else [scattering]
        # If the survivors agree under the most central equilibrium, they may yet differ under another.
        for owner in owners if self._accuracy < _SAME else owners[:1]:
            while study.queries < until and study.can_ask():
                adversary = self._compared(owner).adversary_of_farthest(self._accuracy)
                if adversary is None:
                    break
                study.ask(study.equilibrium(owner), adversary, max(8, study.queries / 16))
        if study.queries > before or not study.can_ask():
            return None
        if self._accuracy < _SAME:
            return "stalled" if self._is_solved() else "solver"
        self._accuracy /= 10
        return None

    def _compared(self, owner: int) -> Comparison:
        """The survivors, in rising order, under one member's equilibrium."""
        study, survivors = self._study, np.flatnonzero(self._study.evidence.is_survivor)
        if (key := (owner, study.candidates.sees_rewards)) not in self._comparisons:
            comparison = compare_members(study.candidates, study.equilibrium(owner), survivors)
            self._comparisons[key] = survivors, comparison
        members, comparison = self._comparisons[key]
        return comparison.among(np.searchsorted(members, survivors))

    def _aimed_round(self, rivals: np.ndarray, queries: float) -> str | None:
        """Under the best policy, tell the leader from the rival in which that policy is worst."""
        study, leader = self._study, self._study.evidence.ranking[0]
        rivals = rivals[np.argsort(-study.candidates.gaps(study.best, rivals).max(axis=1), kind="stable")]
        for reference in (study.best, study.equilibrium(leader), Reference(study.candidates.uniform)):
            for some in (rivals[:1], rivals):
                found = study.candidates.contrasts(reference, some, leader)
                for rival in np.flatnonzero(np.max([part.distance for part in found], axis=0) > _SAME)[:1]:
                    self._sample(
                        reference, study.candidates.pure([own.actions[rival] for own in found]), queries
                    )
                    return None
        return "stalled" if self._is_solved() else "solver"

    def _is_solved(self) -> bool:
        leader = self._study.evidence.ranking[:1]
        return self._study.candidates.gaps(self._study.equilibrium(leader[0]), leader).max() <= self._tol


class GridRounds(Rounds):
    """The algorithm for a grid, which is refined until the certificate holds between its points."""

    def __init__(self, study: Study, grid: ParameterGrid) -> None:
        super().__init__(study)
        self._given = self._grid = grid

    def run(self) -> str:
        status = super().run()
        self._test_edges()
        is_conditional = status == "budget" and (self._study.refinements or self._holds_at_points())
        return "conditional" if is_conditional else status

    def _thin_out(self) -> None:
        """Every point of a grid stays in use."""

    def _narrow(self) -> str | None:
        study, spent = self._study, self._study.queries - self._study.opened_at
        excess = study.certificate / self._tol
        if spent >= 2 * _ROUND:
            if not self._is_solved():
                return "solver"
            axes = study.region.finer(study.evidence.is_alive, excess, study.candidates.entries)
            if axes and math.prod(map(len, axes.values())) > max(_MOST_POINTS, len(self._given)):
                if self._holds_at_points():
                    return "conditional"
            elif axes and study.can_ask(spent):  # Fresh samples must be able to make up for the old.
                if self._test_edges():
                    return "misfit"
                self._grid, study.refinements = ParameterGrid(self._given.source, axes), study.refinements + 1
                study.open(Candidates(self._grid))
                return None
        # The region's width falls as the square root of the samples.
        queries = max(_ROUND, spent * np.clip((excess / 1.2) ** 2 - 1, 0.15, 2))
        return self._aimed_round(np.flatnonzero(study.region.around(study.evidence.is_alive)), queries)

    def _holds_at_points(self) -> bool:
        return self._study.candidates.gaps(self._study.best, self._study.evidence.ranking).max() <= self._tol

    def _is_suspicious(self) -> bool:
        return super()._is_suspicious() or self._overshot(1) is not None

    def _test_edges(self) -> str | None:
        """Test the fit once more, when a grid's samples are all in."""
        evidence = self._study.evidence
        if name := self._overshot(-math.log(evidence.delta)):
            evidence.misfit = f"the samples, which point beyond the range of `{name}`"
        return evidence.misfit

    def _overshot(self, gain: float) -> str | None:
        """A parameter beyond whose given range there are valid models, which would score that much higher."""
        evidence, leader = self._study.evidence, self._study.evidence.ranking[0]
        for name, value in evidence.region.overshoots(evidence.scores, leader, gain):
            if not min(self._given.axes[name]) <= value <= max(self._given.axes[name]):
                with contextlib.suppress(ValueError):  # A natural limit, such as the probability 1.
                    evaluate(
                        with_parameters(self._grid.source, self._grid.point(leader) | {name: value}), "uniform"
                    )
                    return name
        return None
