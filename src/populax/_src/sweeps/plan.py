"""The points of a sweep: whose each axis is, and how they are cut into blocks."""

import collections
import contextlib
import inspect
import math
from collections.abc import Iterator, Mapping
from typing import Any

import equinox as eqx
import jax
import numpy as np

from populax._src.model.game import Game
from populax._src.model.model_class import MOST_MODELS, form_of
from populax._src.model.parameters import ParameterError, parameters_of, require_known, settable
from populax._src.nash.solve import solve
from populax._src.sweeps.job import Block, Job
from populax._src.sweeps.solving import read_settings
from populax._src.sweeps.table import FAILURE

_PROBES = 5


class Plan:
    """A checked grid. Points are numbered in row-major order.

    Attributes:
        axes: each dimension's values, and `labels` the same as coordinates.
        of_game, of_run: for each of their dimensions, the name of the parameter or argument.
    """

    def __init__(self, job: Job, over: Any) -> None:
        if not isinstance(over, Mapping) or not over or not all(isinstance(name, str) for name in over):
            raise ValueError(f'`over` gives some values for each name, as in {{"tax": [0, 1]}}, not {over!r}.')
        for name, values in over.items():
            if name == FAILURE:
                raise ValueError(f'The dataset has a `{name}` of its own. Name that axis "game.{name}".')
            if isinstance(values, str | set) or not np.iterable(values):
                raise ValueError(f"`{name}` needs a list of values, such as [0.1, 0.2], not {values!r}.")
        given = {name: values if hasattr(values, "__len__") else [*values] for name, values in over.items()}
        self.job, self.shape = job, tuple(map(len, given.values()))
        self.size = math.prod(self.shape)
        if not 0 < self.size <= MOST_MODELS:
            raise ValueError(f"The sweep has {self.size:,} points, but needs 1 to {MOST_MODELS:,}.")
        self.axes = {name: [*map(_plain, values)] for name, values in given.items()}
        self.labels = {name: _labels(name, values) for name, values in self.axes.items()}
        self.of_game, self.of_run = self._owners()
        self._require_callable()

    def blocks(self, is_left: np.ndarray, size: int) -> Iterator[Block]:
        """The points that are left. The axes that change no program vary fastest, to fill the batches."""
        order = np.argsort(
            [(name in self.of_game) + self._is_traced(name) for name in self.axes], kind="stable"
        )
        indices = np.arange(self.size).reshape(self.shape).transpose(order)
        for alike in indices.reshape(-1, math.prod(len(self.axes[name]) for name in self.of_game)):
            left = alike[is_left[alike]]
            for part in np.array_split(left, -(-len(left) // size)) if len(left) else ():
                points = zip(part.tolist(), self._values(part, self.of_game), strict=True)
                yield Block(self._values(part[:1], self.of_run)[0], dict(points))

    def probes(self, *names: str) -> list[Any]:
        """A few of the games, on lines through the middle of the grid along these axes; by default all."""
        middle = [size // 2 for size in self.shape]
        indices: dict[Any, None] = {}
        for axis, name in enumerate(self.axes):
            for place in (
                np.linspace(0, self.shape[axis] - 1, _PROBES, dtype=int) if name in (names or [name]) else ()
            ):
                indices[np.ravel_multi_index([*middle[:axis], place, *middle[axis + 1 :]], self.shape)] = None
        games = []
        for values in self._values(np.array([*indices]), self.of_game):
            with contextlib.suppress(Exception):  # The point will fail in its turn.
                games.append(self.job.game(values))
        return games

    def _values(self, indices: np.ndarray, names: dict[str, str]) -> list[dict[str, Any]]:
        places = dict(zip(self.axes, np.unravel_index(indices, self.shape), strict=True))
        columns = {
            name: [self.axes[axis][place] for place in places[axis].tolist()] for axis, name in names.items()
        }
        return [{name: column[row] for name, column in columns.items()} for row in range(len(indices))]

    def _is_traced(self, name: str) -> bool:
        forms = [form_of(*jax.tree.flatten(game)) for game in self.probes(name) if isinstance(game, Game)]
        return name in self.of_game and all(form == forms[0] for form in forms)

    def _owners(self) -> tuple[dict[str, str], dict[str, str]]:
        source = self.job.source
        of_game: dict[str, str] = {}
        of_run: dict[str, str] = {}
        own = settable(source) if isinstance(source, eqx.Module) else []
        own = own or ([*inspect.signature(source).parameters] if callable(source) else [])
        for axis in self.axes:
            owner, _, name = axis.partition(".")
            if axis in own and axis in self.job.arguments:
                raise ValueError(
                    f'The game and `run` both take `{axis}`. Name it "game.{axis}" or "run.{axis}".'
                )
            if owner in ("game", "run") and name and axis not in own:
                (of_game if owner == "game" else of_run)[axis] = name
            else:
                (of_run if axis in self.job.arguments else of_game)[axis] = axis
        if isinstance(source, eqx.Module) or (of_game and not callable(source)):
            if not own:
                raise ValueError(f"Expected a game, its class or a function that returns one, not {source!r}.")
            require_known(of_game.values(), own, "parameter")
        return of_game, of_run

    def _require_callable(self) -> None:
        """Refuse what would fail at every point."""
        job, first = self.job, np.zeros(1, int)
        for name in job.options.keys() & self.of_run.values():
            raise ValueError(f"`{name}` is swept, and so cannot be given a value too.")
        if "checkpoint" in self.of_run.values():
            raise ValueError("`checkpoint` cannot be swept.")
        options = {**job.options, **self._values(first, self.of_run)[0]}
        if all(each.kind is not each.VAR_KEYWORD for each in job.arguments.values()):
            require_known(options, job.arguments, "argument of `run`")
        try:
            inspect.signature(job.run).bind(None, **options)
        except TypeError as error:
            raise ValueError(f"`run` cannot be called with a game and these arguments: {error}.") from None
        if job.run is solve:
            for axis, name in self.of_run.items():
                for value in self.axes[axis]:
                    read_settings(options | {name: value})
            read_settings(options)
        try:
            job.game(self._values(first, self.of_game)[0])
        except Exception as error:
            if isinstance(error, ParameterError) and not self.probes():
                raise


def _plain(value: Any) -> Any:
    return value.item() if eqx.is_array(value) and not value.ndim else value


def _labels(name: str, values: list[Any]) -> np.ndarray:
    """Numbers or flags as they are, and anything else as text."""
    is_numeric = all(isinstance(value, int | float) for value in values)
    labels = np.array(values) if is_numeric else np.array([*map(_text, values)], object)
    if not is_numeric and not all(isinstance(value, str) for value in values) and len({*labels}) < len(labels):
        return np.arange(len(values))  # Such as several functions of one name.
    for label, count in collections.Counter(labels.tolist()).most_common(1):
        if count > 1:
            raise ValueError(f"`{name}` lists {label!r} more than once.")
    return labels


def _text(value: Any) -> str:
    if isinstance(value, eqx.Module) and type(value).__repr__ is eqx.Module.__repr__:
        parts = (f"{name}={_text(part)}" for name, part in parameters_of(value).items())
        return f"{type(value).__name__}({', '.join(parts)})"
    if callable(value) and not isinstance(value, eqx.Module):
        return getattr(value, "__name__", type(value).__name__)
    return str(value.tolist() if eqx.is_array(value) else value)
