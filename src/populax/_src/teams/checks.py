"""What the planners refuse, and the place and cause of a fault that a program over counts met."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from populax._src.engine.certificate import overflow
from populax._src.engine.compiler import call
from populax._src.engine.count_space import CountSpace, count_size
from populax._src.engine.diagnosis import fault_at
from populax._src.engine.problem import Problem, read_problem
from populax._src.finite.faults import require_no_dead_end
from populax._src.model.errors import ModelError
from populax._src.model.game import Game
from populax._src.model.team_game import TeamGame
from populax._src.teams.coordinator import Coordinator

MOST_VECTORS = 12_000
"""Time grows with the square of the number of count vectors, or faster."""


def read_team(game: Game, tables: float) -> Problem:
    """`read_problem`, for a game whose agents are all on one side."""
    if isinstance(game, TeamGame):
        raise ValueError("A px.TeamGame has two opposed teams, not one. Use px.solve_team_game.")
    return read_problem(game, tables)


def require_counts(problem: Problem, total: int, what: str, alternatives: str) -> None:
    """Refuse a model that counts do not describe, or one with too many vectors of that total."""
    name, states = problem.layout.name, problem.layout.size
    if not problem.layout.is_plain:
        raise ValueError(f"{what} needs identical agents, not several populations or a graphon. {alternatives}")
    if problem.world.populations[0].reads_joint:
        raise ValueError(
            f"{what} needs agents who interact through `field.states` alone, but {name} reads `field.joint`. "
            + alternatives
        )
    if (size := count_size(total, states)) > MOST_VECTORS:
        digits = math.floor(math.log10(size))
        spelt = f"{size / 10**digits:.1f}e{digits}"
        spelt = f"about {spelt}" if digits > 15 else f"{size:,}" + f" ({spelt})" * (digits > 5)
        raise ValueError(
            f"{what} is too large: the {states:,} states of {name} have {spelt} count vectors of total "
            f"{total:,}, and the limit is {MOST_VECTORS:,}. {alternatives}"
        )


def read_coordinator(problem: Problem, space: CountSpace) -> Coordinator:
    """The coordinator of a game in which no agent can reach a state that allows no action."""
    require_no_dead_end(problem)
    return Coordinator(problem.world, jax.device_put(space))


def model_fault(problem: Problem, coordinator: Coordinator) -> ModelError:
    """Why values over the counts came back not finite."""
    t, counts = jax.device_get(call(_first_model_fault, coordinator))
    fields = problem.world.fields(coordinator.law(counts), None)
    used = (np.broadcast_to(counts > 0, (1, *coordinator.population.reward.shape)),)
    fault = fault_at(problem, None if t == problem.world.steps else int(t), fields, used)
    law = np.array2string(counts / counts.sum(), precision=4)
    return ModelError(f"{fault} There `field.states` is {law}.") if fault else overflow(problem)


def first_fault(coordinator: Coordinator, steps: int, numbers: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    """The first time, and a count vector, at which `numbers(t, counts)` are not all finite."""

    def at(t: Any) -> Any:
        return coordinator.each(lambda counts: ~jnp.isfinite(numbers(t, counts)).all())

    t, index = jnp.divmod(jax.lax.map(at, jnp.arange(steps)).argmax(), coordinator.space.size)
    return t, coordinator.space.vectors[index]


def _first_model_fault(coordinator: Coordinator) -> tuple[Any, Any]:
    steps = coordinator.world.steps

    def total(t: Any, counts: Any) -> Any:
        stage = coordinator.stage(t, counts)
        return jnp.where(t < steps, stage.rewards.sum() + stage.moves.sum(), coordinator.terminal_value(counts))

    return first_fault(coordinator, steps + 1, total)
