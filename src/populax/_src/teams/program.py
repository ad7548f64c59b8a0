"""The coordinator's dynamic program: backward induction, or policy iteration where there is no horizon."""

import functools
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.budget import Budget
from populax._src.engine.count_space import count_index, count_size, count_vectors
from populax._src.engine.driver import Task, begin, drive
from populax._src.engine.memory import require_memory
from populax._src.engine.problem import Problem
from populax._src.engine.simplex import SimplexGrid
from populax._src.engine.status import Status
from populax._src.teams.backup import ascend, best_of_lattice
from populax._src.teams.checks import model_fault
from populax._src.teams.coordinator import Coordinator
from populax._src.teams.policies import GridPolicy
from populax._src.teams.tolerance import Tolerance

_FINEST_START = 10
# The numbers that one pass over all vectors and all of a lattice may look at: by default, and at most.
_USUAL_WORK, _MOST_WORK = 2e7, 2e11
_PATIENCE = 5


class _State(NamedTuple):
    table: Array
    """The prescriptions, (T, M, K, A)."""
    states: Array
    """The state of each row, (M, K)."""
    values: Array
    value: Array
    gap: Array
    sweeps: Array


class _Program(Task):
    """A sweep improves every vector's prescription. The error is the steps left, or what more may be gained."""

    coordinator: Coordinator
    lattice: Any
    ascends: bool = eqx.field(static=True)

    def init(self, start: None) -> tuple[_State, tuple[()]]:
        coordinator = self.coordinator
        first = coordinator.each(lambda counts: coordinator.stage(0, counts)._replace(moves=None))  # type: ignore[arg-type]
        table = jnp.broadcast_to(
            first.allowed / first.allowed.sum(axis=-1, keepdims=True),
            (coordinator.world.steps, *first.allowed.shape),
        )
        unknown = jnp.float64(jnp.inf)
        return _State(table, first.states, coordinator.terminal_values(), -unknown, unknown, jnp.int64(0)), ()

    def propose(self, state: _State) -> tuple[()]:
        return ()

    def step(self, state: _State, candidate: tuple[()], tol: Array) -> tuple[_State, Array, float]:
        coordinator, world = self.coordinator, self.coordinator.world
        t = 0 if world.horizon is None else world.horizon - 1 - state.sweeps
        improve = functools.partial(self._improve, t, state.values)
        table, backed_up = coordinator.each(
            improve, state.table[t], moves=len(self.lattice) ** coordinator.groups
        )
        if world.horizon is None:
            values = coordinator.stationary_values(lambda stage, counts, prescription: prescription, table)
            # The optimal values exceed one backup by at most the discounted sum of its largest rise.
            rise = (backed_up - state.values).max() * world.discount / (1 - world.discount)
            error = gap = (backed_up + rise - values).max().clip(min=0)
        else:
            values, gap = backed_up, jnp.float64(0)
            error = jnp.where(jnp.isfinite(values).all(), t, jnp.nan)
        value = coordinator.at_start(values)
        later = _State(state.table.at[t].set(table), state.states, values, value, gap, state.sweeps + 1)
        return later, error, 0.0

    def _improve(self, t: Any, values: Array, counts: Array, old: Array) -> tuple[Array, Array]:
        stage = self.coordinator.stage(t, counts)
        worth = functools.partial(self.coordinator.worth, stage, values)
        best = best_of_lattice(self.coordinator, stage, values, self.lattice)
        if not self.ascends:
            return best, worth(best)
        if self.coordinator.world.horizon is None:
            both = jnp.stack([best, old])
            best = both[jax.vmap(worth)(both).argmax()]
        return ascend(worth, stage, best)


class Planned(NamedTuple):
    """The outcome of the program."""

    policy: GridPolicy
    values: np.ndarray
    value: float
    gap: float | None
    """The most that a policy of the lattice, or a nearby one, can add. None if early steps are unplanned."""


def plan(
    problem: Problem, coordinator: Coordinator, lattice: int | None, tolerance: Tolerance, budget: Budget
) -> Planned:
    """Solve the program over prescriptions in multiples of 1 / `lattice`, or over all if that is None."""
    space, (actions, states) = coordinator.space, coordinator.population.reward.shape
    fineness, is_stationary = lattice or _starting_lattice(coordinator), problem.layout.horizon is None
    _require_small(problem, coordinator, fineness)
    run = begin(_Program(coordinator, count_vectors(fineness, actions) / fineness, lattice is None), None, 0.0)
    drive([run], budget, most=1)
    if run.status == Status.RUNNING:
        tolerance.size = float(np.abs(run.loop.state.values).max())
        run.tol = tolerance.aim if is_stationary else 0.0
        drive([run], budget, _PATIENCE if is_stationary else None)
    if run.status == Status.FAULT:
        raise model_fault(problem, coordinator)
    state = jax.device_get(run.loop.state)
    tolerance.size = float(np.abs(state.values).max())
    table = np.zeros((*state.table.shape[:2], states, actions))
    table[:, np.arange(space.size)[:, None], state.states] = state.table
    table = _filled(table, np.asarray(space.vectors), coordinator.population.mask)
    policy = GridPolicy(
        prescriptions=table[0] if is_stationary else table,
        total=space.agents,
        interpolates=lattice is None and isinstance(space, SimplexGrid),
    )
    gap = float(state.gap) if is_stationary or run.status == Status.CONVERGED else None
    return Planned(policy, state.values, float(state.value), gap)


def _work(coordinator: Coordinator, lattice: int) -> int:
    rows = count_size(lattice, coordinator.population.reward.shape[0])
    return coordinator.space.size * coordinator.space.cost * rows**coordinator.groups


def _starting_lattice(coordinator: Coordinator) -> int:
    """The finest lattice that costs little beside the ascent."""
    usual = _USUAL_WORK / max(1, coordinator.world.steps / _FINEST_START)
    return max(each for each in range(1, _FINEST_START + 1) if each == 1 or _work(coordinator, each) <= usual)


def _require_small(problem: Problem, coordinator: Coordinator, lattice: int) -> None:
    size, (actions, states) = coordinator.space.size, coordinator.population.reward.shape
    cure = 'Use fewer agents or a coarser lattice, `agents=None` with method="adjoint", or `px.learn.team`.'
    if _work(coordinator, lattice) > _MOST_WORK:
        raise ValueError(
            f"Planning for {problem.layout.name} is too large: each of its {size:,} count vectors has "
            f"{count_size(lattice, actions):,}^{coordinator.groups} prescriptions to compare. {cure}"
        )
    needed = (
        8 * size * (4 * coordinator.world.steps * states * actions + 3 * size * (not problem.layout.horizon))
    )
    require_memory(needed, f"The plan for {problem.layout.name}, over {size:,} count vectors,", cure)


def _filled(table: np.ndarray, vectors: np.ndarray, mask: Any) -> np.ndarray:
    """Give each empty state the row that it has once an agent of the fullest state has moved there.

    The program leaves that row arbitrary, but a larger team that is rounded to this vector may use it.
    """
    empty, state = np.nonzero(vectors == 0)
    moved = vectors[empty]
    moved[np.arange(len(empty)), moved.argmax(axis=-1)] -= 1
    moved[np.arange(len(empty)), state] += 1
    table[:, empty, state] = table[:, count_index(moved, vectors[0].sum()), state]
    if mask is None:
        return table
    allowed = np.asarray(mask).mT[:, None]
    table = np.where(((table > 0) & ~allowed).any(axis=-1, keepdims=True), allowed, table)  # An unplanned step.
    return table / table.sum(axis=-1, keepdims=True).clip(min=0.5)
