"""A stack of ordinary games of one shape: a list of them, or a grid over some parameters."""

import functools
import math
import numbers
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np

from populax._src.model.errors import ModelError
from populax._src.model.game import Game
from populax._src.model.layout import Layout, read_layout
from populax._src.model.parameters import parameters_of, with_parameters

MOST_MODELS = 10**7


class Family(NamedTuple):
    """Members that differ in traced numbers alone. Member `members[k]` is `make` of entry k of each value."""

    members: np.ndarray
    make: Callable[[list[Any]], Game]
    values: list[np.ndarray]


class ModelClass(Sequence[Game]):
    """Candidate models with the same states, actions and horizon. It is a sequence of games.

    `ModelClass(games)` asserts that the truth is one of the games, and `ModelClass.grid` only that it lies
    within the grid's ranges. An array that is the same in all members is held once.

    Attributes:
        axes: the values of each parameter of a grid; None for a list.
        ranged: the names of the axes that span a range.
    """

    axes: dict[str, tuple[Any, ...]] | None = None
    ranged: tuple[str, ...] = ()

    def __init__(self, games: Iterable[Game]) -> None:
        if not isinstance(games, Iterable) or isinstance(games, str):
            raise ValueError(f"A ModelClass is made from a list of games, not {games!r}.")
        self._games: list[Game] = []
        firsts: dict[Any, list[Any]] = {}
        for index, game in enumerate(games):
            if index == 0:
                self.layout = read_layout(game)
            require_shape(self.layout, game, f"Model {index}", "model 0")
            leaves, structure = jax.tree.flatten(game)
            first = firsts.setdefault(form_of(leaves, structure), leaves)
            self._games.append(jax.tree.unflatten(structure, share_equal(first, leaves)))
        if not self._games:
            raise ValueError("A ModelClass needs at least one game.")

    @staticmethod
    def grid(game: Any, /, **axes: Iterable[Any]) -> "ModelClass":
        """Every combination of the given values, in row-major order: the last parameter changes fastest.

        Args:
            game: a game, its class, or a function of the parameters that returns a game.
            **axes: the values of each parameter. One that may be any number spans a range; any other
                takes the listed values only.
        """
        return ParameterGrid(game, axes)

    def __len__(self) -> int:
        return len(self._games)

    def __getitem__(self, index: Any) -> Any:
        """One game; or for a slice or an array of indices, the class that lists those games."""
        if isinstance(index, numbers.Integral):
            if not -len(self) <= operator.index(index) < len(self):
                raise IndexError(f"There is no model {index}: the class has {len(self):,}.")
            return self._member(int(index) % len(self))
        return ModelClass(map(self._member, np.arange(len(self))[index]))

    def __iter__(self) -> Iterator[Game]:
        return map(self._member, range(len(self)))

    def __repr__(self) -> str:
        varied = ", ".join(self.parameters)
        return f"ModelClass({len(self):,} models of {self.layout.name}{varied and ', varying ' + varied})"

    def _member(self, index: int) -> Game:
        return self._games[index]

    @functools.cached_property
    def parameters(self) -> dict[str, np.ndarray]:
        """Each member's value of every parameter that is one number and differs between members."""
        settings = [parameters_of(game) for game in self]
        columns = {name: [each.get(name) for each in settings] for name in settings[0]}
        return {name: np.array(column) for name, column in columns.items() if _vary_as_numbers(column)}

    def families(self) -> list[Family]:
        """The members, grouped so that one trace can serve each group."""
        groups: dict[Any, dict[int, list[Any]]] = {}
        for index, game in enumerate(self):
            leaves, structure = jax.tree.flatten(game)
            groups.setdefault(form_of(leaves, structure), {})[index] = leaves
        return [
            Family(np.array([*group]), *split_shared(form[0], [*group.values()]))
            for form, group in groups.items()
        ]


class ParameterGrid(ModelClass):
    """A class whose members are made when they are asked for.

    Attributes:
        source: the game, class or function that makes them.
    """

    axes: dict[str, tuple[Any, ...]]

    def __init__(self, source: Any, axes: dict[str, Iterable[Any]]) -> None:
        if not axes:
            raise ValueError("A grid needs the values of a parameter, as in grid(game, infection=[0.5, 0.6]).")
        if not (isinstance(source, eqx.Module) or callable(source)):
            raise ValueError(f"A grid is made from a game, or a function that returns one, not {source!r}.")
        self.source, self.axes = source, {name: _read_axis(name, values) for name, values in axes.items()}
        self.shape = tuple(map(len, self.axes.values()))
        if math.prod(self.shape) > MOST_MODELS:
            raise ValueError(
                f"The grid has {math.prod(self.shape):,} points, and the limit is {MOST_MODELS:,}."
            )
        corner = {name: values[0] for name, values in self.axes.items()}
        self.layout = read_layout(with_parameters(source, corner))
        self.ranged = tuple(name for name in axes if self._spans_range(corner, name))
        for name, values in self.axes.items():
            for value in (min(values), max(values)) if name in self.ranged else values:
                game = with_parameters(source, corner | {name: value})
                require_shape(self.layout, game, f"The model with {name}={value!r}", "the first")

    def _spans_range(self, corner: dict[str, Any], name: str) -> bool:
        """Whether a number between two of the axis gives a model too."""
        if not _vary_as_numbers(self.axes[name]):
            return False
        low, high = sorted(self.axes[name])[:2]
        try:
            with_parameters(self.source, corner | {name: low + (high - low) / math.pi})
        except (ValueError, TypeError, LookupError):  # It must be a whole number.
            return False
        return True

    def __len__(self) -> int:
        return math.prod(self.shape)

    def point(self, index: int) -> dict[str, Any]:
        """One member's value on each axis."""
        places = np.unravel_index(index, self.shape)
        return {name: values[place] for (name, values), place in zip(self.axes.items(), places, strict=True)}

    def _member(self, index: int) -> Game:
        return with_parameters(self.source, self.point(index))

    @functools.cached_property
    def parameters(self) -> dict[str, np.ndarray]:
        places = zip(self.axes.items(), np.unravel_index(np.arange(len(self)), self.shape), strict=True)
        return {name: np.array(values)[place] for (name, values), place in places if _are_numbers(values)}

    def families(self) -> list[Family]:
        def family(members: np.ndarray) -> Family:
            def make(values: list[Any]) -> Game:
                point = self.point(members[0]) | dict(zip(self.ranged, values, strict=True))
                return with_parameters(self.source, point)

            return Family(members, make, [self.parameters[name][members].astype(float) for name in self.ranged])

        order = np.argsort([name in self.ranged for name in self.axes], kind="stable")
        size = math.prod(len(self.axes[name]) for name in self.ranged)
        return list(map(family, np.arange(len(self)).reshape(self.shape).transpose(order).reshape(-1, size)))


def share_equal(first: list[Any], leaves: list[Any]) -> list[Any]:
    """`leaves`, with the one in `first` in place of each that is equal to it."""
    return [old if _are_equal(old, new) else new for old, new in zip(first, leaves, strict=True)]


def split_shared(
    structure: Any, members: list[list[Any]]
) -> tuple[Callable[[list[Any]], Any], list[np.ndarray]]:
    """From the leaves of some pytrees: a function that makes one from those that differ, and those stacked."""
    first, columns = members[0], list(zip(*members, strict=True))
    varied = [k for k, column in enumerate(columns) if not all(_are_equal(first[k], leaf) for leaf in column)]

    def make(values: list[Any]) -> Any:
        own = dict(zip(varied, values, strict=True))
        return jax.tree.unflatten(structure, [own.get(k, leaf) for k, leaf in enumerate(first)])

    return make, [np.stack(columns[k]) for k in varied]


def form_of(leaves: list[Any], structure: Any) -> tuple[Any, ...]:
    """What pytrees must share to be stacked."""
    return structure, *((leaf.shape, leaf.dtype) if eqx.is_array(leaf) else leaf for leaf in leaves)


def _are_equal(first: Any, second: Any) -> bool:
    return first is second or bool(np.array_equal(first, second))


def _vary_as_numbers(values: Sequence[Any]) -> bool:
    return _are_numbers(values) and len(set(values)) > 1


def _are_numbers(values: Sequence[Any]) -> bool:
    return all(isinstance(value, numbers.Real) and not isinstance(value, bool) for value in values)


def _read_axis(name: str, given: Any) -> tuple[Any, ...]:
    if isinstance(given, str) or not np.iterable(given) or not (values := tuple(given)):
        raise ValueError(f"`{name}` needs a list of values, such as [0.1, 0.2], not {given!r}.")
    values = tuple(value.item() if eqx.is_array(value) and not value.ndim else value for value in values)
    if all(isinstance(value, numbers.Real) for value in values):
        if not np.isfinite(values).all():
            raise ValueError(f"The values of `{name}` must be finite, not {list(values)}.")
        if len(set(values)) < len(values):
            raise ValueError(f"`{name}` lists {max(values, key=values.count)!r} more than once.")
    return values


def require_shape(first: Layout, game: Game, who: str, other: str) -> None:
    """Refuse a game whose sizes or names are not those of `first`. The last two are what to call them."""
    try:
        layout = read_layout(game)
    except ValueError as error:
        raise type(error)(f"{who}: {error}") from error
    sizes: list[Any] = [("populations", layout.names, first.names), ("horizon", layout.horizon, first.horizon)]
    for part, model, name in zip(layout.parts, first.parts, first.names or [""], strict=False):
        whose = name and f"in {name!r} the "
        sizes += [(whose + what, getattr(part, what), getattr(model, what)) for what in ("states", "actions")]
        sizes.append((whose + "number of labels", part.labels and part.classes, model.labels and model.classes))
    for what, own, wanted in sizes:
        if own != wanted:
            raise ModelError(
                f"{who} has {what} {_spell(own)}, but {other} has {_spell(wanted)}. "
                "The members of a class must have the same states, actions and horizon."
            )


def _spell(size: Any) -> str:
    return str(getattr(size, "names", None) or getattr(size, "grid", None) or getattr(size, "size", size))
