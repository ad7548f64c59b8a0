"""Logged trajectories: a table with a row for each episode and time."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from populax._src.elimination.candidates import Candidates, Reference
from populax._src.elimination.samples import TOTAL_SLACK, Samples, indices_in, unknown
from populax._src.model.layout import Layout
from populax._src.model.parameters import require_known
from populax._src.model.spaces import Space
from populax._src.readers.tables import Table, read_table

_REQUIRED = {
    "episode": ["trajectory", "episode id", "run"],
    "time": ["t", "step", "time step", "period"],
    "state": [],
    "action": [],
}
_OPTIONAL = {"reward": [], "next state": [], "population": ["type"], "policy": []}
_FIRST_BATCH = 64


class Log:
    """A checked log.

    Attributes:
        episodes: their number.
    """

    def __init__(self, source: Any, candidates: Candidates, policy: Any) -> None:
        self._layout, shares = candidates.layout, _share_columns(candidates.layout)
        aliases = {column: others for own in shares for column, others in own.items()}
        self._table = table = read_table(source, _REQUIRED, _OPTIONAL | aliases)
        self._population = self._read_populations()
        rows, episode, time = _in_order(table, self._population, candidates.horizon)
        self.episodes, goes_on = int(episode[-1]) + 1, np.append(np.diff(episode) == 0, False)
        is_step = (time < candidates.horizon) & (goes_on | ("next state" in table))
        self._step_rows = steps = rows[is_step]
        if not len(steps):
            raise table.error(0, "no episode has two times, so there is no move to learn from.")
        state, action = self._read("state", rows), self._read("action", steps)
        later = np.roll(state, -1)[is_step]
        following = self._read("next state", steps) if "next state" in table else later
        for row in steps[goes_on[is_step] & (following != later)][:1]:
            raise table.error(row, "`next state` is not the state in this episode's next row.")
        rewards = self._numbers("reward", steps) if "reward" in table else None
        laws = tuple(self._read_law(own, steps) for own in shares) if aliases.keys() & table.cells else None
        self._steps = Samples(0, time[is_step], state[is_step], action, following, rewards, laws)
        self._require_allowed(candidates)
        self._references, self._reference = self._read_policies(candidates, policy)

    def starts(self) -> list[np.ndarray]:
        """For each population, the states that its episodes began in."""
        population, is_first = self._population[self._step_rows], self._steps.time == 0
        return [self._steps.state[is_first & (population == own)] for own in range(len(self._layout.parts))]

    def batches(self) -> Iterator[tuple[Reference, Samples]]:
        """The steps in batches that grow, so that the test of fit learns as it goes."""
        population = self._population[self._step_rows]
        for index, whose in np.unique([self._reference, population], axis=1).T:
            left = np.flatnonzero((self._reference == index) & (population == whose))
            done = 0
            while done < len(left):
                rows = left[done : done + max(_FIRST_BATCH, done // 2)]
                done += len(rows)
                yield self._references[index], dataclasses.replace(self._steps[rows], population=int(whose))

    def _read_populations(self) -> np.ndarray:
        if self._layout.names is None:
            return np.zeros(len(self._table), int)
        if "population" not in self._table:
            raise self._table.error(
                0, "with several populations, a column `population` must say whose step it is."
            )
        names = Space(len(self._layout.names), self._layout.names)
        return _members(self._table, "population", "population", names, np.arange(len(self._table)))

    def _read(self, column: str, rows: np.ndarray) -> np.ndarray:
        found, what = np.empty(len(rows), int), column.split()[-1]
        for index, part in enumerate(self._layout.parts):
            is_own = self._population[rows] == index
            if is_own.any():
                found[is_own] = _members(self._table, column, what, getattr(part, f"{what}s"), rows[is_own])
        return found

    def _numbers(self, column: str, rows: np.ndarray, least: float = -np.inf) -> np.ndarray:
        """Other rows, such as an episode's last, may hold anything there: NA, for one."""
        cells = np.full(len(self._table), "", object)
        cells[rows] = np.array(self._table.cells.get(column, cells), object)[rows]
        table = dataclasses.replace(self._table, cells=self._table.cells | {column: cells.tolist()})
        values = table.numbers(column, default=np.nan, least=least)[rows]
        for row in rows[np.isnan(values)][:1]:
            raise self._table.error(row, f"`{column}` is {'empty' if column in self._table else 'missing'}.")
        return values

    def _read_law(self, columns: Mapping[str, Any], rows: np.ndarray) -> np.ndarray:
        """Shares, percentages or counts, as long as every row has the same total."""
        law = np.column_stack([self._numbers(column, rows, least=0) for column in columns])
        totals = law.sum(axis=1)
        usual = np.median(totals)
        for step in np.flatnonzero((abs(totals - usual) > TOTAL_SLACK * usual) | (totals == 0))[:1]:
            raise self._table.error(
                rows[step], f"the shares sum to {totals[step]:g}, and in most rows to {usual:g}."
            )
        return law / totals[:, None]

    def _require_allowed(self, candidates: Candidates) -> None:
        for index, (part, uniform) in enumerate(zip(self._layout.parts, candidates.uniform, strict=True)):
            rows = np.flatnonzero(self._population[self._step_rows] == index)
            own = self._steps[rows]
            for step in np.flatnonzero(uniform[own.time, 0, own.action, own.state] == 0)[:1]:
                place = part.place(own.time[step], own.state[step], own.action[step])
                raise self._table.error(self._step_rows[rows[step]], f"the models forbid this: {place}.")

    def _read_policies(self, candidates: Candidates, policy: Any) -> tuple[list[Reference], np.ndarray]:
        """What the population played, and which of those at each step."""
        if policy is None:
            populations = candidates.problem.world.populations
            needs_final = self._steps.reward is not None and candidates.has_terminal
            if self._steps.laws is None or needs_final or any(one.reads_joint for one in populations):
                raise ValueError(
                    'A log needs `policy`, what the population played, such as "uniform". A column with the '
                    "observed share of each state will do instead, unless the models read `field.joint`, or "
                    "the log has rewards and the models a terminal one."
                )
            policy = "uniform"  # The observed laws take the place of its flow.
        elif "policy" in self._table:
            names, which = np.unique(
                np.array(self._table.cells["policy"])[self._step_rows], return_inverse=True
            )
            if isinstance(policy, Mapping) and tuple(policy) != self._layout.names:
                known = {str(name): table for name, table in policy.items()}
                require_known(names.tolist(), known, "policy in the log:")
                return [candidates.reference(known[name]) for name in names], which
            if len(names) > 1:
                raise ValueError(
                    f"The log has several policies, so `policy` is a dict by name: {', '.join(names)}."
                )
        return [candidates.reference(policy)], np.zeros(len(self._steps), int)


def _share_columns(layout: Layout) -> list[dict[str, list[str]]]:
    """For each population, the column of each state's share, which may be headed by the state's name alone."""
    columns = []
    for part, name in zip(layout.parts, layout.names or [""], strict=True):
        states = [f"{name} {state}".strip() for state in part.states.names or range(len(part.states))]
        columns.append({f"share {state}": [state] for state in states})
    return columns


def _members(table: Table, column: str, what: str, space: Any, rows: np.ndarray) -> np.ndarray:
    cells = np.array(table.cells[column])[rows]
    found = indices_in(space, cells)
    for place in np.flatnonzero(found < 0)[:1]:
        raise table.error(
            rows[place], unknown(space, what, cells[place]) if cells[place] else f"`{column}` is empty."
        )
    return found


def _in_order(table: Table, population: np.ndarray, horizon: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows by episode and time, with each one's episode number and time. All must have the same times."""
    names, time = table.text("episode"), table.integers("time", least=0)
    numbers: dict[Any, int] = {}
    episode = np.array([numbers.setdefault(key, len(numbers)) for key in zip(names, population, strict=True)])
    first = int((time.min(), time.max()) == (1, horizon + 1))  # Only then is it sure that they count from 1.
    for row in np.flatnonzero(time > horizon + first)[:1]:
        raise table.error(row, f"the time {time[row]} is past the horizon. Times run from 0 to {horizon}.")
    rows = np.lexsort((time, episode))
    episode, time = episode[rows], time[rows] - first
    due = np.arange(len(rows)) - np.searchsorted(episode, episode)
    is_cut = np.append(np.diff(episode) != 0, True) & (time < time.max())
    for place in np.flatnonzero((time != due) | is_cut)[:1]:
        name, now, wanted = names[rows[place]], time[place] + first, due[place] + first
        if now < wanted:
            raise table.error(rows[place], f"episode {name} has time {now} twice.")
        hint = " Times count from 0." if wanted == 0 else ""
        raise table.error(rows[place], f"episode {name} has no row for time {wanted + (now == wanted)}.{hint}")
    return rows, episode, time
