"""The parameters that a call may move, as one vector, and their bounds."""

import dataclasses
import functools
import math
from collections.abc import Iterable, Mapping
from typing import Any

import equinox as eqx
import jax
import numpy as np

from populax._src.model.game import Game
from populax._src.model.layout import agent_of, members_of, read_layout
from populax._src.model.parameters import parameters_of, require_known, settable, with_parameters
from populax._src.model.populations import Populations


@dataclasses.dataclass(frozen=True)
class Levers:
    """Some parameters, end to end in a vector that is called a setting.

    Attributes:
        start: the game's own setting, moved inside the bounds `low` and `high`.
    """

    shapes: dict[str, tuple[int, ...]]
    start: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @functools.cached_property
    def scales(self) -> np.ndarray:
        """A large change of each entry: the width of its bounds, else its parameter's size, else 1."""
        sizes = [np.full(np.size(part), np.abs(part).max() or 1) for part in self.named(self.start).values()]
        widths = self.high - self.low
        return np.where(np.isfinite(widths) & (widths > 0), widths, np.concatenate(sizes))

    def inside(self, setting: np.ndarray) -> np.ndarray:
        """Within the bounds, and exactly on one that it misses by rounding alone."""
        slack = 1e-12 * self.scales
        return np.where(
            setting < self.low + slack, self.low, np.where(setting > self.high - slack, self.high, setting)
        )

    def named(self, vector: Any) -> dict[str, Any]:
        """A vector's part for each parameter, in that parameter's shape."""
        parts, begin = {}, 0
        for name, shape in self.shapes.items():
            parts[name] = vector[begin : (begin := begin + math.prod(shape))].reshape(shape)
        return parts

    def shown(self, vector: np.ndarray) -> dict[str, Any]:
        """`named`, for a result: floats, and arrays of its own."""
        return {name: part.copy() if part.ndim else float(part) for name, part in self.named(vector).items()}

    def names_where(self, marks: np.ndarray) -> tuple[str, ...]:
        """The parameters that have a marked entry."""
        return tuple(name for name, part in self.named(marks).items() if part.any())

    def game_at(self, game: Game, setting: Any) -> Game:
        """The game at a setting, which may be traced."""
        values = self.named(setting)
        if not isinstance(setting, jax.core.Tracer):
            return with_parameters(game, values)
        changed = [
            _with_traced(agent, {own: values[name] for own, name in _names_in(game, index, values).items()})
            for index, agent in enumerate(agents_of(game))
        ]
        return eqx.tree_at(agents_of, game, changed) if agents_of(game)[0] is not game else changed[0]


def quoted(names: Iterable[str]) -> str:
    """Names of parameters, for a message."""
    return ", ".join(f"`{name}`" for name in names)


def agents_of(game: Game) -> list[Game]:
    """The model of one agent in each population."""
    return [agent_of(member) for member in members_of(game)]


def values_of(game: Game, name: str) -> list[Any]:
    """A parameter's value in each population that the name covers."""
    return [
        _as_array(getattr(agent, own, None))
        for index, agent in enumerate(agents_of(game))
        for own in _names_in(game, index, [name])
    ]


def real_parameters(game: Game) -> list[str]:
    """The names of all the parameters that can be moved."""
    names = [name for name in parameters_of(game) if name.rpartition(".")[2] != "discount"] + ["discount"]
    return [name for name in names if _objection(name, values_of(game, name)) is None]


def read_levers(game: Game, over: Any, bounds: Any = None) -> Levers:
    """Check a caller's `over` and `bounds`."""
    read_layout(game)
    names = [over] if isinstance(over, str) else list(over) if isinstance(over, Iterable) else []
    if not names or not all(isinstance(name, str) for name in names):
        raise ValueError(f'`over` is a list of the names of parameters, such as ["toll"], not {over!r}.')
    require_known(names, settable(game), "parameter in `over`:")
    for place, name in enumerate(names):
        if name in names[:place] or ("." in name and name.rpartition(".")[2] in names):
            raise ValueError(f"`over` names the parameter `{name}` twice.")
        if objection := _objection(name, values_of(game, name)):
            raise ValueError(f"`{name}` in `over` {objection}")
    if not isinstance(bounds, Mapping | None):
        raise ValueError(f'`bounds` is a dict of pairs, such as {{"{names[0]}": (0, 1)}}, not {bounds!r}.')
    require_known(map(str, bounds or {}), names, "parameter in `bounds`, which may name those in `over`:")
    values = {name: np.asarray(values_of(game, name)[0], dtype=float) for name in names}
    pairs = [_read_bounds(name, (bounds or {}).get(name, (None, None)), values[name].shape) for name in names]
    low, high = np.concatenate(pairs, axis=1)
    start = np.concatenate([value.ravel() for value in values.values()]).clip(low, high)
    return Levers({name: value.shape for name, value in values.items()}, start, low, high)


def _names_in(game: Game, population: int, names: Iterable[str]) -> dict[str, str]:
    """Which of the names mean a parameter of that population, by its own name for it."""
    prefix = f"{game.names[population]}." if isinstance(game, Populations) else ""
    own = settable(agents_of(game)[population])
    return {short: name for name in names if (short := name.removeprefix(prefix)) in own}


def _as_array(value: Any) -> Any:
    """A `TabularGame` holds each table in a module."""
    return getattr(value, "array", value) if isinstance(value, eqx.Module) else value


def _with_traced(agent: Game, values: dict[str, Any]) -> Game:
    """A model's own checks cannot read traced values. They are made on each setting that is tried."""
    derives = hasattr(agent, "__post_init__") or not type(agent).__dataclass_params__.init  # type: ignore[attr-defined]
    if values and hasattr(agent, "__check_init__") and not derives:
        return eqx.tree_at(lambda old: [getattr(old, name) for name in values], agent, list(values.values()))
    return with_parameters(agent, values)


def _objection(name: str, values: list[Any]) -> str | None:
    if not values:
        return "describes the populations or their network. Only a parameter of an agent's model can be moved."
    if name.endswith(".discount"):
        return "is shared by all populations. Name it `discount`."
    for value in values:
        if not eqx.is_array(value):
            kind = "is a whole number" if type(value) is int else f"is {value!r:.60}"
            return f"{kind}, which has no derivative. Only parameters annotated `float` or as arrays have one."
        if value.dtype.kind != "f":
            return "is an array of whole numbers, which has no derivative. Give it floats, as in [0.0, 1.0]."
        if not (value.size and np.isfinite(value).all()):
            return "must start from finite numbers."
        if value.shape != values[0].shape:
            return "has another shape in each population. Name each population's own."
    return None


def _read_bounds(name: str, pair: Any, shape: tuple[int, ...]) -> np.ndarray:
    try:
        ends = zip(pair, (-np.inf, np.inf), strict=True)
        low, high = (np.broadcast_to(np.array(far if end is None else end, float), shape) for end, far in ends)
    except (TypeError, ValueError):
        fit = f", or an array that fits the shape {shape}" if shape else ""
        raise ValueError(
            f"The bounds of `{name}` must be a pair (low, high), each None or a number{fit}, not {pair!r}."
        ) from None
    for entry in np.argwhere(~((low <= high) & (low < np.inf) & (high > -np.inf)))[:1]:
        place, least, most = f"{name}{entry.tolist() or ''}", low[*entry], high[*entry]
        fault = "are crossed" if least > most else "hold no number"
        raise ValueError(f"The bounds of `{place}` {fault}: low is {least:g}, and high is {most:g}.")
    return np.stack([low.ravel(), high.ravel()])
