"""Choosing among the settings that a design tried, by solves that owe nothing to the search."""

import dataclasses
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from populax._src.engine.game_result import Solution
from populax._src.inverse.climb import Trial
from populax._src.inverse.levers import Levers
from populax._src.inverse.wiring import Outcome, measure
from populax._src.model.game import Game
from populax._src.nash.equilibria import equilibria
from populax._src.nash.solve import solve

# Distances between settings, as shares of a large change: how far back from a cliff to look, and how far
# from a setting with a bad second equilibrium.
_RETREATS, _ELSEWHERE = (0, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1), 0.02
_MOST_INSPECTED = 6
# Objectives agree if they differ by this share of their size.
_SAME = 1e-4


class Played(NamedTuple):
    """One equilibrium of one model."""

    objective: float
    game: Game
    solution: Solution


class Verdict(NamedTuple):
    """A setting, and for each member the equilibria that were found there, the worst first."""

    setting: np.ndarray
    members: list[list[Played]]

    @property
    def objectives(self) -> np.ndarray:
        return np.array([found[0].objective for found in self.members])

    @property
    def is_solved(self) -> bool:
        return all(found[0].solution.converged for found in self.members)

    def rank(self) -> tuple[bool, float]:
        return self.is_solved, float(self.objectives.min())


@dataclasses.dataclass(frozen=True)
class Judge:
    """`rivals` are the members that have been the worst. Only they and the present worst get `starts`."""

    games: list[Game]
    levers: Levers
    objective: Outcome
    temperature: float
    starts: int
    rivals: Collection[int]

    def best_of(self, trials: list[Trial]) -> Verdict:
        """If the best trial has a worse equilibrium too, the runners-up that might beat that are inspected."""
        ranked = sorted(trials, key=lambda trial: -trial.objective)
        slack = _SAME * max(abs(ranked[0].objective), abs(trials[0].objective))
        verdicts = [self._inspected(self._confirmed(ranked, slack))]
        for trial in (trial for trial in ranked if trial.is_fresh):
            if (
                trial.objective <= max(map(Verdict.rank, verdicts))[1] + slack
                or len(verdicts) == _MOST_INSPECTED
            ):
                break
            if all(self._distance(trial.setting, other.setting) > _ELSEWHERE for other in verdicts):
                verdicts.append(self._inspected(self._afresh(trial.setting)))
        return max(verdicts, key=Verdict.rank)

    def _confirmed(self, ranked: list[Trial], slack: float) -> Verdict:
        """A climb can end at a cliff, where agents are indifferent and a fresh solve falls on the other side.

        Then trials that are ever further from it are solved too, and last the best that was fresh already.
        """
        distances = np.array([self._distance(trial.setting, ranked[0].setting) for trial in ranked])
        places = dict.fromkeys(int(np.argmax(distances >= retreat)) for retreat in _RETREATS)
        safe, verdicts = next(trial for trial in ranked if trial.is_fresh), []
        for trial in [*(ranked[place] for place in places if ranked[place].objective > safe.objective), safe]:
            verdicts.append(self._afresh(trial.setting))
            if verdicts[-1].rank() >= (True, trial.objective - slack):
                break
        return max(verdicts, key=Verdict.rank)

    def _afresh(self, setting: np.ndarray) -> Verdict:
        games = [self.levers.game_at(game, setting) for game in self.games]
        solutions = (solve(game, temperature=self.temperature, progress=False) for game in games)
        return Verdict(setting, [[played] for played in map(self._scored, games, solutions)])

    def _inspected(self, verdict: Verdict) -> Verdict:
        members = list(verdict.members)
        for index in {*self.rivals, int(verdict.objectives.argmin())} if self.starts > 1 else ():
            _, game, solution = members[index][0]
            found = equilibria(game, self.starts, temperature=self.temperature, progress=False)
            if len(found) > solution.converged:
                members[index] = sorted((self._scored(game, each) for each in found), key=lambda each: each[0])
        return Verdict(verdict.setting, members)

    def _scored(self, game: Game, solution: Solution) -> Played:
        return Played(measure(self.objective, "objective", game, solution), game, solution)

    def _distance(self, first: np.ndarray, second: np.ndarray) -> float:
        return float(np.abs((first - second) / self.levers.scales).max())
