"""What `populax games` prints."""

import inspect
import textwrap
from typing import Any

import populax as px
from populax._src.cli.output import print_json
from populax._src.engine.records import record
from populax._src.engine.summary import brief, printable
from populax._src.model.parameters import Nested, parameters_of
from populax._src.model.user_code import blaming


def describe_games(games: dict[str, Any]) -> dict[str, tuple[str, dict[str, Any]]]:
    """Each game's description, and its parameters with their defaults."""
    with blaming("Making the game"):
        return {name: (inspect.getdoc(game) or "", record(_defaults(game))) for name, game in games.items()}


def print_games(described: dict[str, tuple[str, dict[str, Any]]], *, as_json: bool, in_full: bool) -> None:
    """Of a description, only the first line unless `in_full`."""
    if as_json:
        print_json(
            {name: {"description": text, "parameters": values} for name, (text, values) in described.items()}
        )
        return
    for name, (text, values) in described.items():
        lines = [*text.splitlines()[: None if in_full else 1], *textwrap.wrap(brief(values), 100)]
        print(printable(name + "\n" + textwrap.indent("\n".join(lines), "    ")))


def _defaults(game: Any) -> dict[str, Any]:
    if isinstance(game, px.Game):
        return parameters_of(game)
    accepted = inspect.signature(game).parameters.values()
    own = {each.name: "(required)" if each.default is each.empty else each.default for each in accepted}
    if any(parameter.default is parameter.empty for parameter in accepted):
        return own
    made = game()
    if isinstance(game, type):
        return parameters_of(made)
    return own | (parameters_of(made) if isinstance(made, Nested) else {})
