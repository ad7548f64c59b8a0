"""OpenSpiel 2.0.2's crowds as its exact solvers compute them, defects included.

Those solvers cache values by time and cell, so the first path to reach a cell fixes the charge for
moving that every visitor pays. In two dimensions the reward at t = 0 also sees a uniform crowd.
"""

import functools

import jax.numpy as jnp
import numpy as np

import populax as px


@functools.cache
def first_path_moved(horizon, starts, neighbours, stay):
    """Whether the first path to each (time, cell) ended in a move. `neighbours` has None for a wall."""
    moved, cells = np.zeros((horizon, len(neighbours))), starts
    for t in range(1, horizon):
        found = {}
        for cell in cells:
            for action, reached in enumerate(neighbours[cell]):
                for final in () if reached is None else neighbours[reached]:
                    if final is not None:
                        found.setdefault(final, action != stay)
        cells = list(found)
        moved[t, cells] = list(found.values())
    return moved


def with_uniform_start(t, field):
    return px.Field(states=jnp.where(t == 0, 1 / len(field.states), field.states))


class CrowdModelling(px.games.CrowdModelling):
    def is_charged(self, t, state, action):
        neighbours = tuple(tuple((cell + move) % self.size for move in (-1, 0, 1)) for cell in range(self.size))
        return jnp.asarray(first_path_moved(self.horizon, range(self.size), neighbours, 1))[t, state]


class CrowdModelling2D(px.games.CrowdModelling2D):
    start_cells: tuple[int, ...] | None = None

    def is_charged(self, t, state, action):
        walls, cells = self.wall_map.ravel(), range(self.states.size)
        neighbours = tuple(
            tuple(None if walls[to] else int(to) for to in self.neighbours(cell)) for cell in cells
        )
        return jnp.asarray(first_path_moved(self.horizon, self.start_cells or cells, neighbours, 2))[t, state]

    def reward(self, t, state, action, field):
        return super().reward(t, state, action, with_uniform_start(t, field))


class FourRooms(px.games.FourRooms):
    def reward(self, t, state, action, field):
        return super().reward(t, state, action, with_uniform_start(t, field))


class Maze(px.games.Maze):
    def reward(self, t, state, action, field):
        return super().reward(t, state, action, with_uniform_start(t, field))
