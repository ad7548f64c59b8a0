"""Several populations, each with its own model."""

from collections.abc import Mapping
from typing import Any

import equinox as eqx

from populax._src.model.errors import ModelError
from populax._src.model.game import Composite, Game, require_game
from populax._src.model.labels import read_masses
from populax._src.model.parameters import parameters_of, require_known, settable, with_parameters


class _Games(eqx.Module):
    """As a tuple, since JAX would sort a dict."""

    in_order: tuple[Game, ...]


class Populations(Composite):
    """Populations that share a horizon and a discount, each with its own states, actions and model.

    In a model, `field.states` is the agent's own population's distribution and `field["hare"].states` that
    of the hares; each sums to 1. Policies, distributions and values are dicts by name, in the order given.
    Where parameters are named, `tax` means that of every population that has one, and `old.tax` that of one.

    Args:
        games: each population's model, by name. A name has no "." or "/". A model may be on a graphon.
        masses: each population's share of all agents, by name or in order; by default they are equal.
            They weight the mean exploitability and a team's value, and split a number of agents.
    """

    names: tuple[str, ...]
    shares: tuple[float, ...]
    games: _Games

    def __init__(self, games: Mapping[str, Game], masses: Any = None) -> None:
        if not isinstance(games, Mapping) or not games:
            raise ValueError(
                f'Populations takes a dict of games by name, as in {{"fox": Fox()}}, not {games!r}.'
            )
        for name, game in games.items():
            if not (isinstance(name, str) and name.strip() and name.isprintable()) or {*name} & {*"./"}:
                raise ValueError(f'A population\'s name is text without "." or "/", not {name!r}.')
            require_game(game)
            if isinstance(game, Populations):
                raise ModelError(
                    f"The population {name!r} is itself several. List them all in one Populations."
                )
        self.names, self.games = tuple(games), _Games(tuple(games.values()))
        if isinstance(masses, Mapping):
            masses = in_order(masses, self.names, "`masses`")
        self.shares = tuple(read_masses(masses, self.names, "population").tolist())

    def __getitem__(self, name: str) -> Game:
        require_known([name], self.names, "population")
        return self.members[name]

    @property
    def members(self) -> dict[str | None, Game]:
        return dict(zip(self.names, self.games.in_order, strict=True))

    @property
    def masses(self) -> dict[str, float]:
        """Each population's share of all agents."""
        return dict(zip(self.names, self.shares, strict=True))

    def parameters(self) -> dict[str, Any]:
        return {
            f"{population}.{name}": value
            for population, game in self.members.items()
            for name, value in parameters_of(game).items()
        }

    def settable(self) -> list[str]:
        pairs = [(population, name) for population, game in self.members.items() for name in settable(game)]
        shared = dict.fromkeys([*(name for _, name in pairs), "masses"])
        return [*shared, *(f"{population}.{name}" for population, name in pairs)]

    def changed(self, values: dict[str, Any]) -> "Populations":
        require_known(values, self.settable(), "parameter")
        shared = {name: value for name, value in values.items() if name != "masses"}

        def own(population: str, game: Game) -> dict[str, Any]:
            prefixes = ("", f"{population}.")  # The more particular name comes last, and wins.
            return {
                name: shared[key] for at in prefixes for name in settable(game) if (key := at + name) in shared
            }

        games = {name: with_parameters(self[name], own(name, self[name])) for name in self.names}
        return Populations(games, values.get("masses", self.shares))


def in_order(given: Mapping[str, Any], names: tuple[str, ...], what: str) -> tuple[Any, ...]:
    """The entries of a dict that must have one for each population, and no other."""
    require_known(map(str, given), names, f"population in {what}:")
    for name in names:
        if name not in given:
            raise ValueError(f"There is nothing for the population {name!r} in {what}.")
    return tuple(given[name] for name in names)
