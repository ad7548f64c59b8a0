"""OpenSpiel's populations that chase one another, in their intended form."""

from typing import Any

import jax.numpy as jnp
import numpy as np

import populax as px

_MOVES = {"stay": (0, 0), "right": (0, 1), "down": (1, 0), "up": (-1, 0), "left": (0, -1)}


class Animal(px.Game):
    """One animal on a square, which seeks the population `prey`, and flees `predator` and its own kind."""

    prey: str
    predator: str
    corner: tuple[int, int]
    size: int = 5
    horizon: int = 10
    stumble: float = 0.8
    congestion: float = 1.0
    torus: bool = False

    actions = tuple(_MOVES)

    @property
    def states(self) -> px.Grid:
        return px.Grid(self.size, self.size, names=("row", "column"), edge="wrap" if self.torus else "clip")

    @property
    def initial(self) -> Any:
        start = np.zeros((self.size, self.size))
        start[self.corner] = 1
        return start

    def neighbours(self, state: Any) -> Any:
        return self.states.index(*(jnp.array(self.states.coordinates(state)) + np.array([*_MOVES.values()])).T)

    def transition(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        return px.Outcomes(self.neighbours(state)[action], 1.0)

    def noise(self, t: Any, state: Any, field: px.Field) -> Any:
        return px.Outcomes(self.neighbours(state), [1 - self.stumble, *[self.stumble / 4] * 4])

    def reward(self, t: Any, state: Any, action: Any, field: px.Field) -> Any:
        chase = field[self.prey].states[state] - field[self.predator].states[state]
        return chase - self.congestion * jnp.log(field.states[state] + 1e-25)


def predator_prey(populations: int = 3) -> px.Populations:
    """Three or four populations on a square, each chasing one of the others and fleeing another.

    From Perolat et al. (arXiv 2103.00623), with OpenSpiel's parameters. Each population starts in a corner.
    Four have a horizon of 20.
    """
    if populations not in (3, 4):
        raise ValueError(f"`populations` is 3 or 4, not {populations!r}.")
    if populations == 3:
        names, corners, ahead, horizon = "abc", [(0, 0), (0, -1), (-1, 0)], -1, 10
    else:
        names, corners, ahead, horizon = "abcd", [(0, 0), (-1, 0), (-1, -1), (0, -1)], 1, 20
    prey, predators = (np.roll([*names], shift).tolist() for shift in (-ahead, ahead))
    roles = zip(names, prey, predators, corners, strict=True)
    return px.Populations({name: Animal(*role, horizon=horizon) for name, *role in roles})  # type: ignore[arg-type, misc]
