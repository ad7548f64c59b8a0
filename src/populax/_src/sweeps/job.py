"""What is done at each point, here or on a worker."""

import dataclasses
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from populax._src.model.parameters import with_parameters
from populax._src.nash.solve import solve
from populax._src.sweeps.solving import read_settings, solve_together
from populax._src.sweeps.table import Row, failed, row_of


class Block(NamedTuple):
    """Points that give `run` the same arguments. Each is an index, and the game's parameters there."""

    arguments: dict[str, Any]
    points: dict[int, dict[str, Any]]


@dataclasses.dataclass(frozen=True)
class Job:
    """`run(game, **options)`, for the games that `source` makes."""

    source: Any
    run: Callable[..., Any]
    options: Mapping[str, Any]

    @property
    def arguments(self) -> Mapping[str, inspect.Parameter]:
        """Those of `run` that follow the game."""
        return dict([*inspect.signature(self.run).parameters.items()][1:])

    def game(self, values: dict[str, Any]) -> Any:
        """A source that makes no games, such as a road network, goes to `run` as it is."""
        return with_parameters(self.source, values) if values or callable(self.source) else self.source

    def rows(self, block: Block, threads: int = 1) -> Iterator[dict[int, Row]]:
        """The block's rows by index, a few at a time. There may be none in a step."""
        games, quiet = {}, {"progress": False} if "progress" in self.arguments else {}
        options = {**quiet, **self.options, **block.arguments}
        for index, values in block.points.items():
            try:
                games[index] = self.game(values)
            except Exception as error:
                yield {index: failed(error)}
        if self.run is solve and (settings := read_settings(options)):
            for rows in solve_together(dict(games), settings, threads):
                yield rows
                for index in rows:
                    del games[index]
        for index, game in games.items():
            try:
                row = row_of(self.run(game, **options))
            except Exception as error:
                row = failed(error)
            yield {index: row}
