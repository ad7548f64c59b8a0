"""The way in: from a user's game to a checked world on the device."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from populax._src.engine.compiler import call
from populax._src.engine.memory import require_memory
from populax._src.engine.records import record
from populax._src.engine.world import Design, Policy, World, build_world
from populax._src.model.blueprint import read_blueprints
from populax._src.model.errors import ModelError
from populax._src.model.game import Game
from populax._src.model.layout import Layout, agent_of, members_of, read_discount, read_layout
from populax._src.model.lint import lint
from populax._src.model.on_graphon import OnGraphon
from populax._src.model.parameters import parameters_of
from populax._src.model.sampled import Sampled
from populax._src.model.view import View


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
        return dataclasses.replace(self, design=design, world=built(design)).with_temperature(self.temperature)


def read_design(game: Game, layout: Layout) -> Design:
    """Trace a game afresh. This runs no model, so it works under the caller's own transformations."""
    discount = read_discount(game, layout)
    for member, part in zip(members_of(game), layout.parts, strict=True):
        if isinstance(member, OnGraphon) and member.graphon.is_dense:
            cure = "Use fewer labels, a sparse matrix, or one of px.graphons."
            require_memory(8 * part.classes**2, f"A graphon function on {part.classes:,} labels", cure)
    return Design(read_blueprints(game, layout), discount, layout.horizon, jnp.result_type(float))


def require_known_model(game: Game, layout: Layout) -> None:
    """Refuse a model that can only be sampled."""
    for member, part in zip(members_of(game), layout.parts, strict=True):
        if isinstance(agent_of(member), Sampled):
            raise ModelError(
                f"{part.name} is a px.Sampled model, but this call is exact, and needs its probabilities. "
                "Use px.simulate or px.learn, or write the model as a px.Game."
            )


def read_problem(game: Game, tables: float, *, sampled: bool = False) -> Problem:
    """Trace, check and build a game, for a job that holds `tables` float64 arrays of a policy's size.

    A job that needs only samples says `sampled`. A `Sampled` model's population has no `reward` or `move`.
    """
    layout = read_layout(game)
    if not sampled:
        require_known_model(game, layout)
    steps, actions = layout.horizon or 1, max(part.actions.size for part in layout.parts)
    counted = "" if layout.is_plain else " in all its classes"
    what = f"{layout.name}, with {layout.size:,} states{counted}, {actions:,} actions and {steps:,} steps,"
    needed = (
        8
        * steps
        * sum(part.classes * part.states.size * (tables * part.actions.size + 4) for part in layout.parts)
    )
    require_memory(needed, what, "Use fewer states, actions or steps.")
    design = read_design(game, layout)
    for blueprint in design.blueprints:
        for hook in blueprint.rules.keys() & {"transition", "noise"}:
            rule = blueprint.rules[hook]
            copies = len(blueprint.mass) if rule.reads_field else 1
            needed += 12 * math.prod((copies, *rule.program.types[rule.program.outputs[0]].shape, *rule.shape))
    require_memory(needed, what, "Return short px.Outcomes lists, and move what all actions share to `noise`.")
    for member, blueprint in zip(members_of(game), design.blueprints, strict=True):
        if "step" not in blueprint.rules:
            lint(agent_of(member), blueprint)
    return Problem(game, layout, design, built(design))


def built(design: Design, build: Callable[[Design], World] = build_world) -> World:
    """The world of a design. The views go round the compiled call, which would copy a graphon's matrix."""
    bare = tuple(dataclasses.replace(blueprint, view=View(0)) for blueprint in design.blueprints)
    world = call(build, dataclasses.replace(design, blueprints=bare))
    pairs = zip(world.populations, design.blueprints, strict=True)
    populations = tuple(dataclasses.replace(one, view=jax.device_put(given.view)) for one, given in pairs)
    return dataclasses.replace(world, populations=populations)


def about(problem: Problem) -> dict[str, Any]:
    """The fields of a `GameResult`. Only the problem's `game` and `layout` are read."""
    layout = problem.layout
    labels = [None if part.labels is None else np.array(part.labels) for part in layout.parts]
    return {
        "game": layout.name,
        "parameters": record(parameters_of(problem.game)),
        "states": layout.named(part.states for part in layout.parts),
        "actions": layout.named(part.actions for part in layout.parts),
        "horizon": layout.horizon,
        "labels": if_any(layout, labels),
        "masses": by_part(layout, [part.masses for part in layout.parts]),
    }


def if_any(layout: Layout, parts: Sequence[Any]) -> Any:
    """`layout.named`, or None if no population has anything."""
    return None if all(part is None for part in parts) else layout.named(parts)


def by_part(layout: Layout, numbers: Sequence[Any]) -> Any:
    """A number for each class, as users see it: arrays on a graphon, else floats; None for a plain game."""
    pairs = zip(layout.parts, numbers, strict=True)
    shown = [float(each[0]) if part.labels is None else np.array(each) for part, each in pairs]
    return None if layout.is_plain else layout.named(shown)


def to_engine(layout: Layout, policy: Any, dtype: Any = np.float64) -> Policy:
    """A policy as results have it, taken on trust, as the engine holds it."""
    pairs = zip(layout.parts, layout.split(policy, "the policy"), strict=True)
    return on_device([np.reshape(table, (-1, part.classes, *table.shape[-2:])) for part, table in pairs], dtype)


def on_device(tables: Sequence[Any], dtype: Any = np.float64) -> Policy:
    """The engine's policy from tables of shape (T, C, S, A)."""
    return tuple(jax.device_put(np.ascontiguousarray(table.mT, dtype=dtype)) for table in tables)


def on_host(policy: Policy) -> list[np.ndarray]:
    """The inverse of `on_device`, as float64 NumPy arrays of the caller's own."""
    return [np.array(np.asarray(table).mT, dtype=np.float64, order="C") for table in policy]


def from_engine(layout: Layout, policy: Policy) -> Any:
    """The inverse of `to_engine`."""
    return layout.shown([table if layout.horizon else table[0] for table in on_host(policy)], axis=-3)
