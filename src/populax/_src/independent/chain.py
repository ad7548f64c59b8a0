"""The exact chain that one player faces: its own state, and where the others are.

Others who share a table are interchangeable unless the channel is global, so each such group is one count
vector. With all tables different this is the joint chain, and with one table it is the count chain.
"""

import dataclasses
import functools
import math
from decimal import Decimal
from typing import Any

import numpy as np

from populax._src.engine.count_space import count_index, count_size, count_vectors
from populax._src.engine.memory import require_memory
from populax._src.finite.best_response import Stage
from populax._src.independent.arena import tabulated
from populax._src.independent.estimators import Estimate, implied
from populax._src.independent.faults import fault_where
from populax._src.independent.setting import Setting

MOST_STATES, _MOST_WORK = 5000, 10**10


@dataclasses.dataclass(frozen=True)
class Chain:
    """Arrays by the player's state and the others' situation, (S, M, ...).

    Attributes:
        stage: the rewards and moves, as `px.nash_gap` holds them.
        seen: what the player observes.
        start: the law at time 0.
        is_reached: whether some deviation of the player leads there.
    """

    stage: Any
    seen: np.ndarray
    start: np.ndarray
    is_reached: np.ndarray


@dataclasses.dataclass
class Chains:
    """The chains of a setting. `tables` is always one joint policy, (N, Y, A)."""

    setting: Setting
    _known: dict[Any, Estimate] = dataclasses.field(default_factory=dict)

    @functools.cached_property
    def _model(self) -> tuple[np.ndarray, np.ndarray]:
        return tabulated(self.setting.arena)

    def name(self, tables: np.ndarray, player: int) -> Any:
        """What is equal for two players who face the same chain with the same table."""
        if self.setting.is_global:
            return player, tables.tobytes()
        return tables[player].tobytes(), frozenset(
            (tables[group[0]].tobytes(), len(group)) for group in peers(self.setting, tables)
        )

    def sizes(self, tables: np.ndarray) -> list[int]:
        """The number of states of each group's chain."""
        states, sizes = self.setting.states, [len(group) for group in peers(self.setting, tables)]
        everybody = math.prod(count_size(size, states) for size in sizes)
        return [states * everybody * size // (size + states - 1) for size in sizes]

    def refusal(self, tables: np.ndarray) -> Exception | None:
        """Why the chains of this joint policy cannot be built, if they cannot. Nothing is allocated."""
        population, name = self.setting.problem.world.populations[0], self.setting.problem.layout.name
        if population.move is None:
            return ValueError(f"{name} is a px.Sampled model, and the exact chain needs its probabilities.")
        if population.reads_joint:
            return ValueError(f"{name} reads `field.joint`, and the exact chain holds the states alone.")
        agents, states = self.setting.agents, self.setting.states
        limit, size = (
            min(MOST_STATES, math.isqrt(_MOST_WORK // agents)),
            states * count_size(agents - 1, states),
        )
        described = "has at least"
        if size <= limit:  # Only then are the players few enough to be sorted at once.
            size, kinds = max(self.sizes(tables)), len({table.tobytes() for table in tables})
            described = f"with {kinds:,} different table{'s' * (kinds > 1)} has"
        if size <= limit:
            return None
        shown = f"{size:,}" if size < 10**7 else f"{Decimal(size):.3g}"
        return MemoryError(
            f"The exact chain of {agents:,} players {described} {shown} states, and the limit is {limit:,}."
        )

    def require_small(self, tables: np.ndarray, cure: str) -> None:
        if refusal := self.refusal(tables):
            raise type(refusal)(f"{refusal} {cure}")

    def beliefs(self, tables: np.ndarray) -> Estimate:
        """The limits of all players' estimates."""
        found: list[Any] = [None] * len(tables)
        for group in peers(self.setting, tables):
            if (name := self.name(tables, group[0])) not in self._known:
                self._known[name] = self._limit(self.build(tables, group[0]), tables[group[0]])
            for player in group:
                found[player] = self._known[name]
        return Estimate(*map(np.stack, zip(*found, strict=True)))

    def build(self, tables: np.ndarray, player: int) -> Chain:
        setting, states = self.setting, self.setting.states
        size, actions = max(self.sizes(tables)), tables.shape[-1]
        needed = 8 * size * (3 * actions * max(size, states**2) + 4 * size)
        require_memory(needed, f"The exact chain, of {size:,} states,", "Use fewer players, states or actions.")
        groups = [
            rest
            for group in peers(self.setting, tables)
            if (rest := [each for each in group if each != player])
        ]
        vectors = [count_vectors(len(group), states) for group in groups]
        places = np.indices((states, *map(len, vectors))).reshape(len(groups) + 1, -1)
        own, vectors = places[0], [each[place] for each, place in zip(vectors, places[1:], strict=True)]
        counts, here = sum(vectors, start=np.eye(states, dtype=int)[own]), np.arange(len(own))
        rewards, moves = (table[count_index(counts, setting.agents)] for table in self._model)
        if setting.is_global:
            everybody = setting.observer(np.insert(places[1:], player, own, axis=0).T, counts)
            seen, theirs = everybody[:, player], [everybody[:, group] for group in groups]
        else:
            by_state = setting.observer.seen(counts)
            seen, theirs = by_state[here, own], [by_state] * len(groups)
        initial = np.asarray(setting.arena.population.initial[0])
        others, start = np.ones((len(own), 1)), initial
        for group, members, rows in zip(groups, vectors, theirs, strict=True):
            law = _next_counts(members, (tables[group[0]][rows][..., None] * moves).sum(axis=2))
            others = (others[:, :, None] * law[:, None]).reshape(len(own), -1)
            start = np.outer(start, _next_counts(members[:1], np.tile(initial, (1, states, 1)))).ravel()
        allowed = setting.allowed[seen]
        is_reached = _reached(start > 0, (allowed[..., None] * moves[here, own]).any(axis=1), others)
        self._require_sound(counts[is_reached], rewards[is_reached])
        shape, paid = (states, others.shape[1]), np.nan_to_num(rewards[here, own])
        parts: Any = tables[player][seen], allowed, paid, moves[here, own], others[:, None]
        parts = np.arange(shape[1]), np.ones(shape), *(part.reshape(*shape, *part.shape[1:]) for part in parts)
        return Chain(Stage(*parts), *(part.reshape(shape) for part in (seen, start, is_reached)))

    def _require_sound(self, counts: np.ndarray, rewards: np.ndarray) -> None:
        allowed = self.setting.allowed[:: self.setting.observer.signals]
        is_faulty = np.where(allowed, np.isnan(rewards), ~allowed.any(axis=1, keepdims=True))
        for place in np.flatnonzero((is_faulty.any(axis=2) & (counts > 0)).any(axis=1))[:1]:
            actions = (2 * is_faulty[place] + allowed).argmax(axis=1)
            raise fault_where(
                self.setting, counts[place, :, None] * np.eye(allowed.shape[1], dtype=int)[actions]
            )

    def _limit(self, chain: Chain, table: np.ndarray) -> Estimate:
        """Weigh the hidden states behind each observation by the stationary law, and solve what results."""
        from scipy import sparse

        stage, (rows, actions), (states, situations) = chain.stage, table.shape, chain.seen.shape
        size, seen = chain.seen.size, chain.seen.ravel()
        own, others = stage.own.reshape(size, actions, states), stage.others.reshape(size, situations)
        mixed = (table[seen][..., None] * own).sum(axis=1)
        law = _stationary_law((mixed[:, :, None] * others[:, None]).reshape(size, size), chain.start.ravel())
        self.setting.require_soft(table)
        weigh = sparse.csr_array((law, (seen, np.arange(size))), (rows, size))
        shows = sparse.csr_array((np.ones(size), (np.arange(size) % situations, seen)), (situations, rows))
        moves = own.repeat(rows // states, axis=2) * (others @ shows)[:, None]
        moves = (weigh @ moves.reshape(size, -1)).reshape(rows, actions, rows) * table[..., None]
        return implied(
            table * (weigh @ stage.rewards.reshape(size, actions)), moves, table, self.setting.discount
        )


def peers(setting: Setting, tables: np.ndarray) -> list[list[int]]:
    """The players, in groups whose members face the same chain."""
    groups: dict[Any, list[int]] = {}
    for player, table in enumerate(tables):
        groups.setdefault(player if setting.is_global else table.tobytes(), []).append(player)
    return list(groups.values())


def _next_counts(counts: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The laws, (H, M), of the next counts, when `counts[h, z]` players each draw from `rows[h, z]`.

    They move one at a time. The count space's Fourier transform is quicker, but its rounding hides which
    counts are impossible, and that decides whether the stationary law is unique.
    """
    agents, states = int(counts[0].sum()), counts.shape[1]
    joined = count_index(count_vectors(agents - 1, states)[:, None] + np.eye(states, dtype=int), agents)
    law, ends = np.ones((1, len(counts))), counts.cumsum(axis=1)
    for agent in range(agents):
        row = rows[np.arange(len(counts)), (agent >= ends).sum(axis=1)]
        law, before = np.zeros((count_size(agent + 1, states), len(counts))), law
        for state in range(states):
            law[joined[: len(before), state]] += before * row[:, state]
    return law.T


def _reached(found: np.ndarray, own: np.ndarray, others: np.ndarray) -> np.ndarray:
    new = found
    while new.any():
        new = (own[new].T @ others[new] > 0).ravel() & ~found
        found = found | new
    return found


def _stationary_law(chain: np.ndarray, start: np.ndarray) -> np.ndarray:
    from scipy import sparse
    from scipy.sparse import csgraph

    from populax._src.engine.chains import long_run_law, reachable

    matrix = sparse.csr_array(chain)
    classes, (source, target) = csgraph.connected_components(matrix, connection="strong")[1], matrix.nonzero()
    leaking = classes[source[classes[source] != classes[target]]]
    closed = np.setdiff1d(classes[reachable(matrix, start)], leaking)
    if len(closed) > 1:
        raise ValueError(
            f"Under these tables the players' chain has {len(closed):,} stationary laws, so what they learn "
            "depends on where they start. Use soft tables, in a game whose states all lead to each other."
        )
    # However rare an observation is, it has beliefs if it recurs.
    return np.where(classes == closed[0], long_run_law(matrix, start).clip(min=1e-200), 0)
