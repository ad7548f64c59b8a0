"""From the words on a command line to a game."""

import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import populax as px
from populax._src.cli.values import read_assignments
from populax._src.games.catalogue import game_class
from populax._src.model.parameters import ParameterError, with_parameters
from populax._src.model.user_code import blaming, explain


def read_game(
    source: str,
    parameters: list[str] | None,
    graphon: str | None = None,
    network: Path | None = None,
    labels: int | None = None,
) -> px.Game:
    """The game that a command's arguments describe."""
    values = read_assignments(parameters)
    if graphon is None and network is None:
        if labels is not None and not isinstance(make_game(source, values), px.OnGraphon):
            raise ValueError("--labels is for a game on a graphon. Add --graphon or --network.")
        return make_game(source, values | ({} if labels is None else {"labels": labels}))
    if graphon is not None and network is not None:
        raise ValueError("Give --graphon or --network, not both.")
    placing = {name: values.pop(name) for name in ("labels", "grid", "masses") if name in values}
    placing |= {} if labels is None else {"labels": labels}
    game = make_game(source, values)
    if network is None:
        return px.OnGraphon(game, graphon, **placing)
    blocks = {"blocks": placing.pop("labels")} if "labels" in placing else {}
    return px.OnGraphon(game, px.graphons.fit(network, **blocks), **placing)


def make_game(source: str, parameters: dict[str, Any]) -> px.Game:
    """The game that `source` names, with some parameters changed."""
    found = find_game(source)
    if isinstance(found, px.ModelClass | list):
        raise px.ModelError(f"{source} is several games, but this command takes one.")
    try:
        game = with_parameters(found, parameters)
    except Exception as error:
        is_usage = isinstance(error, ParameterError) and (not error.name or error.name in parameters)
        if is_usage or source in px.games.names():
            raise
        raise explain(error, f"Making {source}") from error
    if not isinstance(game, px.Game):
        raise px.ModelError(f"{source} gave {game!r}, which is not a px.Game.")
    return game


def find_game(source: str) -> Any:
    """A catalogue game's class; or what FILE.py:NAME is: a class, a game, or a function that returns one."""
    file, _, name = (source, "", "") if source.endswith(".py") else source.rpartition(":")
    if not file:
        return game_class(source)
    module = import_file(Path(file).expanduser())
    games = [key for key, value in vars(module).items() if _is_own_game(value, module)]
    name = name or (games[0] if len(games) == 1 else "")
    found = getattr(module, name, None)
    if not (isinstance(found, px.Game | px.ModelClass | list) or callable(found)):
        fault = f"has no game named {name!r}" if name else f"needs a name, as in {file}:NAME"
        raise px.ModelError(f"{file} {fault}. Its games: {', '.join(games) or 'none'}.")
    return found


def _is_own_game(value: Any, module: ModuleType) -> bool:
    is_class = isinstance(value, type) and issubclass(value, px.Game) and value.__module__ == module.__name__
    return is_class or isinstance(value, px.Game)


def import_file(path: Path) -> ModuleType:
    """Import a file as a module, with its folder first on the path, so that it finds its neighbours."""
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    name = f"{path.stem}_model" if path.stem in sys.modules else path.stem
    spec = importlib.util.spec_from_file_location(name, path.resolve())
    if spec is None:
        raise ValueError(f"{path} is not a Python file: its name must end in .py.")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(path.resolve().parent))
    with blaming(f"Importing {path}"):
        # From the source: cached bytecode misses an edit that keeps the size, made within the same second.
        exec(compile(path.read_bytes(), path.resolve(), "exec"), vars(module))
    return module
