"""The way in: from a user's game to a checked world on the device."""

import dataclasses
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from populax._src.engine.compiler import call
from populax._src.engine.memory import require_memory
from populax._src.engine.records import record
from populax._src.engine.world import Design, World, build_world
from populax._src.model.blueprint import Layout, read_blueprint, read_discount, read_layout
from populax._src.model.game import Game
from populax._src.model.lint import lint
from populax._src.model.parameters import parameters_of


@dataclasses.dataclass(frozen=True)
class Problem:
    """A game, its traced form, and its tables."""

    game: Game
    layout: Layout
    design: Design
    world: World

    @property
    def temperature(self) -> float:
        return float(self.world.temperature or 0)

    def with_temperature(self, temperature: float) -> "Problem":
        """The entropy-regularised problem; at temperature 0, the plain one."""
        heat = np.asarray(temperature, self.design.dtype) if temperature else None
        world = dataclasses.replace(self.world, temperature=heat)
        return dataclasses.replace(self, world=world)

    def with_dtype(self, dtype: Any) -> "Problem":
        """The same problem with the engine's tables in another precision."""
        if dtype == self.design.dtype:
            return self
        design = dataclasses.replace(self.design, dtype=dtype)
        return dataclasses.replace(self, design=design, world=call(build_world, design)).with_temperature(
            self.temperature
        )


def read_design(game: Game, layout: Layout) -> Design:
    """Trace a game afresh. This computes nothing, so it works under the caller's own transformations."""
    discount = read_discount(game, layout)
    return Design((read_blueprint(game, layout),), discount, layout.horizon, jnp.result_type(float))


def read_problem(game: Game, tables: float) -> Problem:
    """Trace, check and build a game, for a job that holds `tables` float64 arrays of a policy's size."""
    layout = read_layout(game)
    states, actions, steps = layout.states.size, layout.actions.size, layout.horizon or 1
    what = f"{layout.name}, with {states:,} states, {actions:,} actions and {steps:,} steps,"
    needed = 8 * steps * states * (tables * actions + 4)
    require_memory(needed, what, "Use fewer states, actions or steps.")
    design = read_design(game, layout)
    (blueprint,) = design.blueprints
    for hook in blueprint.rules.keys() & {"transition", "noise"}:
        rule = blueprint.rules[hook]
        needed += 12 * math.prod((*rule.program.types[rule.program.outputs[0]].shape, *rule.shape))
    require_memory(needed, what, "Return short px.Outcomes lists, and move what all actions share to `noise`.")
    lint(game, blueprint)
    return Problem(game, layout, design, call(build_world, design))


def about(problem: Problem) -> dict[str, Any]:
    """The fields of a `GameResult`."""
    layout = problem.layout
    return {
        "game": layout.name,
        "parameters": record(parameters_of(problem.game)),
        "states": layout.states,
        "actions": layout.actions,
        "horizon": layout.horizon,
    }


def to_engine(table: Any, dtype: Any = np.float64) -> tuple[jax.Array]:
    """A plain game's policy, (T, S, A), as the engine holds it."""
    return (jax.device_put(np.ascontiguousarray(table.mT[:, None], dtype=dtype)),)


def from_engine(policy: tuple[Any, ...]) -> np.ndarray:
    """The inverse of `to_engine`, as a float64 NumPy array of the caller's own."""
    return np.array(np.asarray(policy[0])[:, 0].mT, dtype=np.float64, order="C")
