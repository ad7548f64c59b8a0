"""What the programs over counts refuse, and the place and cause of a fault that they met."""

import math
import numbers
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from populax._src.engine.certificate import overflow
from populax._src.engine.compiler import call
from populax._src.engine.count_space import CountSpace, count_size
from populax._src.engine.diagnosis import dead_end, find_fault
from populax._src.engine.flow import Flow
from populax._src.engine.given_policy import read_policy
from populax._src.engine.problem import Problem
from populax._src.engine.world import World
from populax._src.model.errors import ModelError
from populax._src.teams.coordinator import Coordinator

MOST_VECTORS = 12_000
"""Time grows with the square of the number of count vectors, or faster."""


def read_agents(agents: Any) -> int | None:
    """A number of agents, or None for an infinite population."""
    is_number = isinstance(agents, numbers.Real) and not isinstance(agents, bool)
    if agents is None or (is_number and agents == math.inf):
        return None
    if not (is_number and agents >= 1 and agents % 1 == 0):
        raise ValueError(f"`agents` must be a positive whole number, or None for the limit, not {agents!r}.")
    return int(agents)


def require_counts(problem: Problem, total: int, what: str, alternatives: str) -> None:
    """Refuse a model that counts do not describe, or one with too many vectors of that total."""
    name, states = problem.layout.name, problem.layout.states.size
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
    if problem.world.populations[0].mask is not None:
        for t, state in np.argwhere(np.asarray(call(_trapped, problem.world))[:, 0])[:1]:
            raise dead_end(problem, int(t), int(state))
    return Coordinator(problem.world, jax.device_put(space))


def _trapped(world: World) -> Any:
    (population,) = world.populations
    states = population.initial.shape[-1]
    (field,) = world.fields((jnp.full((1, states), 1 / states),), None)
    return population.trapped(world.horizon or states, lambda t: field)


def model_fault(problem: Problem, coordinator: Coordinator) -> ModelError:
    """Why values over the counts came back not finite."""
    world, space = problem.world, coordinator.space
    is_faulty = np.asarray(call(_faulty_vectors, coordinator))
    law = np.asarray(space.vectors)[is_faulty.argmax()] / space.agents
    # A trace of mass in the empty states hides their own log(0), which no agent meets.
    for seen in (law + 1e-300, law):
        crowd = Flow((np.tile(seen, (world.steps, 1, 1)),), (seen[None],))  # type: ignore[arg-type]
        if fault := find_fault(problem, read_policy(problem, "uniform"), crowd):
            return ModelError(f"{fault} There `field.states` is {np.array2string(law, precision=4)}.")
    return overflow(problem)


def _faulty_vectors(coordinator: Coordinator) -> Any:
    def is_faulty(counts: Any) -> Any:
        def at(t: Any) -> Any:
            stage = coordinator.stage(t, counts)
            return ~jnp.isfinite(stage.rewards.sum() + stage.moves.sum())

        return jax.lax.map(at, jnp.arange(coordinator.world.steps)).any()

    return coordinator.each(is_faulty) | ~jnp.isfinite(coordinator.terminal_values())
