"""What is done at each point, here or on a worker."""

import dataclasses
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import jax

from populax._src.model.parameters import with_parameters
from populax._src.nash.solve import solve
from populax._src.sweeps.solving import read_settings, solve_together
from populax._src.sweeps.table import FAILURE, INTERRUPTED, Row, failed, row_of

_HELD_BYTES = 2**27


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
        quiet = {"progress": False} if "progress" in self.arguments else {}
        options = {**quiet, **self.options, **block.arguments}
        settings = read_settings(options) if self.run is solve else None
        points = iter(block.points.items())
        while made := self._games(points, _HELD_BYTES if settings else 0):
            games = {index: game for index, game in made.items() if not isinstance(game, Exception)}
            for rows in solve_together(games, settings, threads) if settings else ():
                yield rows
                for index in rows:
                    del made[index]
            for index, game in made.items():
                yield {index: self._row(game, options) if index in games else failed(game)}

    def _games(self, points: Iterator[tuple[int, dict[str, Any]]], room: int) -> dict[int, Any]:
        """The next points' games, until they fill that many bytes. An error stands for one that is not made."""
        games = {}
        for index, values in points:
            try:
                games[index] = self.game(values)
            except Exception as error:
                games[index] = error
            room -= sum(getattr(leaf, "nbytes", 0) for leaf in jax.tree.leaves(games[index]))
            if room <= 0:
                break
        return games

    def _row(self, game: Any, options: dict[str, Any]) -> Row:
        try:
            row = row_of(self.run(game, **options))
        except Exception as error:
            return failed(error)
        # Ctrl-C reaches a pool's workers too, and what it cuts short must not be kept as done.
        return {FAILURE: INTERRUPTED} if row.get("status") == "interrupted" else row
