"""A game's populations, their names and their sizes, which are known before any memory is taken."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from populax._src.model.errors import ModelError
from populax._src.model.game import Game, defines, require_game
from populax._src.model.on_graphon import OnGraphon
from populax._src.model.parameters import as_numbers
from populax._src.model.populations import Populations, in_order
from populax._src.model.sampled import Sampled
from populax._src.model.spaces import Space, is_count, read_space
from populax._src.model.user_code import blaming


@dataclasses.dataclass(frozen=True)
class Part:
    """One population.

    Attributes:
        name: what messages call its model.
        labels: each class's label, on a graphon.
        masses: each class's share of all the game's agents.
    """

    name: str
    states: Space
    actions: Space
    horizon: int | None
    labels: tuple[float, ...] | None = None
    masses: tuple[float, ...] = (1.0,)

    @property
    def classes(self) -> int:
        return len(self.masses)

    @property
    def shares(self) -> np.ndarray:
        """Each class's share of this population."""
        return np.array(self.masses) / sum(self.masses)

    def place(self, t: int | None, state: int, action: int | None = None, *, group: int = 0) -> str:
        """An entry of a table in words, such as "t=3, state 'ill', action 'go out'". `group` is its class."""
        parts = [] if t is None or self.horizon is None else [f"t={t}"]
        parts += [] if self.labels is None else [f"block {group} (label {self.labels[group]:.4g})"]
        parts.append(f"state {self.states.mention(state)}")
        return ", ".join(parts if action is None else [*parts, f"action {self.actions.mention(action)}"])

    def shown(self, array: Any, axis: int) -> Any:
        """An array as users see it: off a graphon, without its class axis."""
        return array.squeeze(axis) if self.labels is None else array


@dataclasses.dataclass(frozen=True)
class Layout:
    """A whole game. `names` are its populations' names, if it is a `Populations`."""

    name: str
    horizon: int | None
    parts: tuple[Part, ...]
    names: tuple[str, ...] | None = None

    @property
    def is_plain(self) -> bool:
        return self.names is None and self.parts[0].labels is None

    @property
    def states(self) -> Space:
        """Of a game with one population; likewise `actions` and `place`."""
        return self._only.states

    @property
    def actions(self) -> Space:
        return self._only.actions

    def place(self, t: int | None, state: int, action: int | None = None, *, group: int = 0) -> str:
        return self._only.place(t, state, action, group=group)

    @property
    def _only(self) -> Part:
        if len(self.parts) > 1:
            raise ValueError(f"This call takes one population, but the game has {len(self.parts)}.")
        return self.parts[0]

    @property
    def size(self) -> int:
        """The number of states, counting each class's."""
        return sum(part.classes * part.states.size for part in self.parts)

    def plain(self, what: str) -> Part:
        """The one population of a game that `what` needs to be plain."""
        if len(self.parts) > 1 or self.parts[0].labels is not None:
            kind = "several populations" if len(self.parts) > 1 else "a game on a graphon"
            raise ValueError(f"{what} takes one population of identical agents, not {kind}.")
        return self.parts[0]

    def named(self, parts: Iterable[Any]) -> Any:
        """One thing for each population, as users see it: a dict by name, or the only one."""
        return next(iter(parts)) if self.names is None else dict(zip(self.names, parts, strict=True))

    def split(self, given: Any, what: str) -> tuple[Any, ...]:
        """The inverse of `named`, for what a caller gives. A tuple in the populations' order serves too."""
        if self.names is None:
            return (given,)
        if isinstance(given, tuple) and len(given) == len(self.names):
            return given
        if not isinstance(given, Mapping):
            raise ValueError(f"With several populations, {what} is a dict by name: {', '.join(self.names)}.")
        return in_order(given, self.names, what)

    def shown(self, arrays: Iterable[Any], axis: int) -> Any:
        """Each population's array, which has a class axis, as users see them."""
        return self.named(part.shown(array, axis) for part, array in zip(self.parts, arrays, strict=True))


def members_of(game: Game) -> list[Game]:
    """Each population's game, which may be on a graphon."""
    return list(game.members.values()) if isinstance(game, Populations) else [game]


def agent_of(member: Game) -> Game:
    """The model of one agent in a population."""
    return member.game if isinstance(member, OnGraphon) else member


def read_layout(game: Game) -> Layout:
    """Check that a game declares all that it must, and read its sizes."""
    require_game(game)
    if not isinstance(game, Populations):
        part = _read_part(game, type(agent_of(game)).__name__, 1.0)
        return Layout(part.name, part.horizon, (part,))
    parts = tuple(
        _read_part(game[name], f"{type(agent_of(game[name])).__name__}[{name!r}]", mass)
        for name, mass in game.masses.items()
    )
    _require_shared("horizon", parts, [part.horizon for part in parts])
    return Layout(type(game).__name__, parts[0].horizon, parts, game.names)


def read_discount(game: Game, layout: Layout) -> Any:
    """The discount, checked unless the caller is tracing it."""
    discounts = []
    for member, part in zip(members_of(game), layout.parts, strict=True):
        with blaming(f"{part.name}.discount"):
            discounts.append(discount := as_numbers(member.discount).astype(float))
            if isinstance(discount, np.ndarray) and not (discount.ndim == 0 and 0 <= discount <= 1):
                raise ModelError(f"it must be a number from 0 to 1, not {discount}.")
            if isinstance(discount, np.ndarray) and layout.horizon is None and discount == 1:
                raise ModelError("an infinite horizon (`horizon = None`) needs a discount below 1.")
    if all(isinstance(discount, np.ndarray) for discount in discounts):
        _require_shared("discount", layout.parts, discounts)
    return discounts[0]


def _require_shared(what: str, parts: tuple[Part, ...], values: list[Any]) -> None:
    for part, value in zip(parts, values, strict=True):
        if value != values[0]:
            raise ModelError(
                f"Populations share a {what}, but {parts[0].name} has {values[0]} and {part.name} has {value}."
            )


def _read_part(member: Game, name: str, mass: float) -> Part:
    game = agent_of(member)
    declared = {*dir(type(game)), *vars(game)}
    missing = [part for part in ("states", "actions", "initial", "horizon") if part not in declared]
    if not isinstance(game, Sampled):
        missing += [hook for hook in ("transition", "reward") if not defines(game, hook)]
    if missing:
        raise ModelError(f"{name} does not define `{'`, `'.join(missing)}`. Add each to the class.")
    with blaming(name):
        horizon = game.horizon
        if horizon is not None and not is_count(horizon):
            raise ModelError(
                f"`horizon` is the number of decisions: a positive whole number or None, not {horizon!r}. "
                "A parameter that sets it must be annotated `int`."
            )
        states, actions = read_space(game.states, "states"), read_space(game.actions, "actions")
    sizes = name, states, actions, None if horizon is None else int(horizon)
    if not isinstance(member, OnGraphon):
        return Part(*sizes, None, (mass,))
    return Part(*sizes, tuple(member.labels.tolist()), tuple((mass * member.masses).tolist()))
