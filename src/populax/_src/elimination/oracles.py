"""Where trajectories come from: a game that plays the truth, or the user's own function."""

import abc
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

from populax._src.elimination.candidates import Candidates, HostPolicy, Reference
from populax._src.elimination.samples import TOTAL_SLACK, Samples, indices_in, unknown
from populax._src.engine.problem import from_engine
from populax._src.model.errors import DataError
from populax._src.model.game import Game
from populax._src.model.model_class import ModelClass, require_shape

_PARTS = ("states", "actions", "rewards", "distributions")


class Oracle(abc.ABC):
    """Draws trajectories of one agent, who deviates while the population plays a reference policy.

    Attributes:
        queries: how many it has drawn.
    """

    def __init__(self, candidates: Candidates, seed: int) -> None:
        self.layout, self.horizon, self.queries = candidates.layout, candidates.horizon, 0
        self._random = np.random.default_rng(seed)

    def ask(self, deviation: HostPolicy, reference: Reference, population: int, count: int) -> Samples:
        """The steps of `count` trajectories, one trajectory after another."""
        states, actions, rewards, laws = self._draw(deviation, reference, population, count)
        self.queries += count
        reference.queries += count
        steps = np.tile(np.arange(self.horizon), count), states[:, :-1], actions, states[:, 1:], rewards
        flat: Any = [None if column is None else column.ravel() for column in steps]
        return Samples(population, *flat, laws and tuple(law.reshape(-1, law.shape[-1]) for law in laws))  # type: ignore[call-arg]

    @abc.abstractmethod
    def _draw(
        self, deviation: HostPolicy, reference: Reference, population: int, count: int
    ) -> tuple[Any, ...]:
        """States (count, T + 1), actions (count, T), and any rewards and populations' laws that are seen."""


class Sampler(Oracle):
    """A game that is sampled in its mean-field limit. It shows its rewards unless all models have the same."""

    def __init__(self, truth: Game, candidates: Candidates, seed: int) -> None:
        super().__init__(candidates, seed)
        require_shape(self.layout, truth, "The oracle", "model 0")
        discount = float(candidates.problem.design.discount)
        if truth.discount != discount and not any("discount" in name for name in candidates.models.parameters):
            raise ValueError(  # No trajectory shows it, so the test of fit could not.
                f"The oracle's discount is {truth.discount}, but the models' is {discount}. Make them agree."
            )
        self._pair = Candidates(
            ModelClass([candidates.models[0], truth]), ("Model 0", "The oracle").__getitem__
        )
        self._shows_rewards = candidates.differ_in_reward or self._pair.differ_in_reward
        self._frozen: tuple[Reference | None, Any] = None, None

    def _draw(
        self, deviation: HostPolicy, reference: Reference, population: int, count: int
    ) -> tuple[Any, ...]:
        if self._frozen[0] is not reference:
            tables = jax.tree.map(np.asarray, self._pair.tables(reference, 1))
            self._pair.require_sound(reference, np.array([1]), jax.tree.leaves(tables))
            self._frozen = reference, tables
        design, (kernel, reward, terminal) = self._pair.stack.design(1), self._frozen[1][population]
        start = np.asarray(design.blueprints[population].initial).T
        states, actions = [self._pick(np.broadcast_to(start, (len(start), count)))], []
        for t in range(self.horizon):
            actions.append(self._pick(deviation[population][t, 0].take(states[t], axis=1)))
            rows = kernel[t].reshape(len(start), -1)
            states.append(self._pick(rows.take(actions[t] * len(start) + states[t], axis=1)))
        visited, taken, rewards = np.transpose(states), np.transpose(actions), None
        if self._shows_rewards:
            rewards = reward[np.arange(self.horizon), taken, visited[:, :-1]]
            rewards[:, -1] += float(design.discount) * terminal[visited[:, -1]]
        return visited, taken, rewards, None

    def _pick(self, weights: np.ndarray) -> np.ndarray:
        """One draw from each column. What has the weight 0 is never drawn, whatever the rounding."""
        totals = weights.cumsum(axis=0)
        return (totals[:-1] <= self._random.random(totals.shape[1]) * totals[-1]).sum(axis=0)


class BlackBox(Oracle):
    """The user's function, whose every answer is checked."""

    def __init__(self, function: Callable[..., Any], candidates: Candidates, seed: int, is_x64: bool) -> None:
        super().__init__(candidates, seed)
        self._function, self._is_x64, self._parts = function, is_x64, None
        self._allowed = [table[:, 0] > 0 for table in candidates.uniform]
        try:
            inspect.signature(function).bind(*range(4), **self._whose(0))
        except TypeError as error:
            more = ", population" * (self.layout.names is not None)
            raise ValueError(
                f"The oracle must take (deviation, reference, count, key{more}): {error}."
            ) from None

    def _whose(self, population: int) -> dict[str, str]:
        return {} if self.layout.names is None else {"population": self.layout.names[population]}

    def _draw(
        self, deviation: HostPolicy, reference: Reference, population: int, count: int
    ) -> tuple[Any, ...]:
        policies = [from_engine(self.layout, policy) for policy in (deviation, reference.policy)]
        key = self._random.integers(2**32, size=2, dtype=np.uint32)
        with jax.enable_x64(self._is_x64):
            answer = self._function(*policies, count, key, **self._whose(population))
        given, part, steps = self._by_name(answer), self.layout.parts[population], self.horizon
        states = self._indices(part.states, "state", self._array(given, "states", (count, steps + 1)))
        actions = self._indices(part.actions, "action", self._array(given, "actions", (count, steps)))
        for row, t in np.argwhere(~self._allowed[population][np.arange(steps), actions, states[:, :-1]])[:1]:
            place = part.place(None, states[row, t], actions[row, t])
            raise self._error(row, t, f"the models forbid this: {place}.")
        rewards = None if "rewards" not in given else self._numbers(given, "rewards", (count, steps))
        laws = None if "distributions" not in given else self._laws(given["distributions"], count)
        return states, actions, rewards, laws

    def _by_name(self, answer: Any) -> dict[str, Any]:
        if isinstance(answer, tuple | list) and len(answer) <= len(_PARTS):
            answer = dict(zip(_PARTS, answer, strict=False))
        named = answer if isinstance(answer, Mapping) else {}
        given = {name: part for name, part in named.items() if part is not None}
        if not {"states", "actions"} <= given.keys() <= {*_PARTS}:
            found = ", ".join(map(str, given)) or f"a {type(answer).__name__}"
            raise DataError(
                "The oracle must return states and actions, and may add rewards and distributions, as a tuple "
                f"or a dict. It returned {found}."
            )
        if self._parts not in (None, given.keys()):
            raise DataError(
                f"The oracle returned {', '.join(given)} after query {self.queries}, unlike before."
            )
        self._parts = given.keys()  # type: ignore[assignment]
        return given

    def _array(self, given: Mapping[str, Any], name: str, *shapes: tuple[int, ...]) -> np.ndarray:
        try:
            array = np.asarray(given[name])
        except ValueError:
            array = None
        if array is None or array.shape not in shapes:
            found = "rows of unequal length" if array is None else f"shape {array.shape}"
            raise DataError(
                f"The oracle's {name} have {found}, but need {shapes[0]}: after query {self.queries}, "
                f"{shapes[0][0]} trajectories of {self.horizon} steps were asked for."
            )
        return array

    def _indices(self, space: Any, what: str, given: np.ndarray) -> np.ndarray:
        indices = indices_in(space, given)
        for row, t in np.argwhere(indices < 0)[:1]:
            raise self._error(row, t, unknown(space, what, given[row, t]))
        return indices

    def _numbers(self, given: Mapping[str, Any], name: str, *shapes: tuple[int, ...]) -> np.ndarray:
        array = self._array(given, name, *shapes)
        if array.dtype.kind not in "biuf":
            raise DataError(f"The oracle's {name} must be numbers, not {array.dtype}.")
        for row, t, *_ in np.argwhere(~np.isfinite(array))[:1]:
            raise self._error(row, t, f"the {name} must be finite.")
        return array.astype(float)

    def _laws(self, given: Any, count: int) -> tuple[np.ndarray, ...]:
        laws = []
        for part, own in zip(self.layout.parts, self.layout.split(given, "`distributions`"), strict=True):
            shapes = [(count, self.horizon + more, part.states.size) for more in (1, 0)]
            law = self._numbers({"distributions": own}, "distributions", *shapes)[:, : self.horizon]
            for row, t in np.argwhere((law < 0).any(axis=-1) | (abs(law.sum(axis=-1) - 1) > TOTAL_SLACK))[:1]:
                raise self._error(row, t, f"the distribution {law[row, t]} must be shares that sum to 1.")
            laws.append(law / law.sum(axis=-1, keepdims=True))
        return tuple(laws)

    def _error(self, row: int, t: int, cause: str) -> DataError:
        return DataError(f"The oracle's trajectory {row} after query {self.queries}, at t={t}: {cause}")


def read_oracle(given: Any, candidates: Candidates, seed: int, is_x64: bool) -> Oracle:
    """`is_x64` is the caller's own precision, in which their function runs."""
    if isinstance(given, Game):
        return Sampler(given, candidates, seed)
    if isinstance(given, type) or not callable(given):
        raise ValueError(
            f"`oracle` must be a game, or a function (deviation, reference, count, key), not {given!r}."
        )
    return BlackBox(given, candidates, seed, is_x64)
