"""One game, copied over the classes of a graphon."""

from typing import Any

from populax._src.model.errors import ModelError
from populax._src.model.game import Composite, Game, require_game
from populax._src.model.given_graphons import Blocks, as_graphon
from populax._src.model.graphons import Graphon
from populax._src.model.labels import GRIDS, Classes, read_masses
from populax._src.model.parameters import parameters_of, require_known, settable, with_parameters
from populax._src.model.spaces import is_count

_USUAL_LABELS, _MOST_LABELS = 101, 10**6
_OWN = ("graphon", "labels", "grid", "masses")


class OnGraphon(Composite):
    """A game on a network. Each agent keeps a label u from 0 to 1, and feels the others through a graphon W.

    In the model, `field.label` is u, and `field.states` is the neighbourhood measure: the integral over v of
    W(u, v) times the distribution at the label v. Its mass is the degree of u, and not 1. `initial` may be a
    method of the label, or have a row for each class. Results gain a label axis after time.

    Args:
        game: one agent's model. If it is on a graphon already, it is moved to this one.
        graphon: one of `px.graphons`, its name, a function `(u, v)` giving the effect of v on u, a square
            matrix (dense or sparse) with a row for each class, or what `px.graphons.fit` returns.
        labels: the number of classes, at most a million: by default 101, or one for each block.
        grid: where W is read: at the classes' "midpoints", at evenly spaced "endpoints" that include 0 and 1,
            or averaged over "cells", which suits a W with jumps or poles.
        masses: each class's share of the agents; by default they are equal, or the blocks' own.
    """

    game: Game
    graphon: Graphon
    classes: Classes

    def __init__(
        self, game: Game, graphon: Any, labels: int | None = None, grid: str = "midpoints", masses: Any = None
    ) -> None:
        require_game(game)
        self.game = game.game if isinstance(game, OnGraphon) else game
        if isinstance(self.game, Composite):
            raise ModelError("OnGraphon takes one agent's model. Put each population on a graphon of its own.")
        self.graphon = as_graphon(graphon, masses)
        self.classes = _read_classes(self.graphon, labels, grid, masses)
        is_matrix = isinstance(self.graphon, Blocks) and not hasattr(graphon, "masses")
        if is_matrix and len(self.classes) != (size := len(self.graphon.masses)):  # type: ignore[attr-defined]
            raise ModelError(
                f"The graphon's matrix has {size} rows, but `labels` is {labels}. Leave `labels` out, or pass "
                "px.graphons.Blocks(matrix) to cut each block into several classes."
            )

    @property
    def members(self) -> dict[str | None, Game]:
        return {None: self.game}

    @property
    def states(self) -> Any:
        return self.game.states

    @property
    def actions(self) -> Any:
        return self.game.actions

    @property
    def initial(self) -> Any:
        return self.game.initial

    @property
    def labels(self) -> Any:
        """Each class's label."""
        return self.classes.labels

    @property
    def masses(self) -> Any:
        """Each class's share of the agents."""
        return self.classes.masses

    def parameters(self) -> dict[str, Any]:
        own = {"graphon": repr(self.graphon), "labels": len(self.classes), "grid": self.classes.grid}
        return parameters_of(self.game) | own

    def settable(self) -> list[str]:
        return [*settable(self.game), *_OWN]

    def changed(self, values: dict[str, Any]) -> "OnGraphon":
        require_known(values, self.settable(), "parameter")
        game = with_parameters(self.game, {name: value for name, value in values.items() if name not in _OWN})
        kept: dict[str, Any] = {"graphon": self.graphon, "grid": self.classes.grid}
        has_blocks = "graphon" in values and isinstance(as_graphon(values["graphon"]), Blocks)
        if not (has_blocks or "labels" in values or "masses" in values):
            kept["masses"] = self.masses
        return OnGraphon(game, **kept | {name: values[name] for name in _OWN if name in values})


def _read_classes(graphon: Graphon, labels: Any, grid: Any, masses: Any) -> Classes:
    require_known([str(grid)], GRIDS, "grid")
    if masses is None and isinstance(graphon, Blocks) and labels in (None, len(graphon.masses)):
        masses = graphon.masses
    if labels is None:
        labels = len(masses) if hasattr(masses, "__len__") else _USUAL_LABELS
    least = 2 if grid == "endpoints" else 1
    if not is_count(labels, least) or labels > _MOST_LABELS:
        raise ValueError(
            f"`labels` is the number of classes, from {least} to {_MOST_LABELS:,}, not {labels!r}."
        )
    classes = Classes(read_masses(masses, range(labels), "class"), grid)
    if grid == "endpoints" and not classes.are_equal:
        raise ValueError('grid="endpoints" needs classes of equal mass. Use "midpoints" or "cells".')
    return classes
