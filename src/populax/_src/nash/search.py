"""A solver at work on a world, as a task for the driver."""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from populax._src.engine.driver import Task
from populax._src.engine.flow import PerPopulation, advance
from populax._src.engine.long_run import STATIONARITY_TOL, distance, frozen_limit
from populax._src.engine.scoring import crowd_of, score
from populax._src.engine.world import Policy, World
from populax._src.nash.solver import Solver

_LEAST_ALLOWANCE = 1e-10


class Candidate(NamedTuple):
    """A policy, and for a stationary game the law that goes with it."""

    policy: Policy
    law: PerPopulation | None = None


class Search(Task):
    """Each iteration scores the solver's proposal, and hands it the score."""

    loop: ClassVar[str] = "passes"

    world: World
    solver: Solver

    def init(self, start: Candidate) -> tuple[Any, Candidate]:
        start = self._cast(start)
        return self._cast(self.solver).init(self.world, start.policy), start

    def propose(self, state: Any) -> Candidate:
        solver = self._cast(self.solver)
        policy = solver.propose(self.world, state)
        if self.world.horizon is not None:
            return Candidate(policy)
        return Candidate(policy, crowd_of(self.world, policy, solver.propose_law(self.world, state)).final)

    def step(self, state: Any, candidate: Candidate, tol: Array) -> tuple[Any, Array, Any]:
        scored = score(self.world, *candidate)
        state = self._cast(self.solver).update(self.world, state, candidate.policy, scored)
        if candidate.law is None:
            return state, scored.exploitability, 0.0
        law, choices = candidate.law, tuple(table[0] for table in candidate.policy)
        # One step's change is cheap but proves nothing, so the true distance decides where it matters.
        later = jax.lax.cond(
            scored.exploitability <= tol,
            lambda: frozen_limit(self.world, law, choices),
            lambda: advance(self.world, 0, law, choices)[0],
        )
        # A very small `tol` asks for a more exact law too, since the law's error is the policy's.
        size = jnp.stack([jnp.abs(part.v).max() for part in scored.values]).max()
        allowance = jnp.where(size > 0, jnp.sqrt(tol / size), 1).clip(_LEAST_ALLOWANCE, STATIONARITY_TOL)
        excess, unit = distance(law, later) / allowance, jnp.maximum(scored.exploitability, tol)
        # The certificate cannot see states that the population has left for good. A policy that throws
        # everybody into an absorbing state would pass it, so the gain from `initial` must be small too.
        parts = zip(self.world.populations, scored.values, strict=True)
        at_start = self.world.mean(
            (one.initial * (part.best_v - part.v)[0]).sum(axis=-1) for one, part in parts
        )
        penalty = jnp.where(excess <= 0.99, 0.0, excess * jnp.maximum(unit, 1e-300))
        return state, scored.exploitability, penalty + jnp.where(at_start <= 100 * tol, 0.0, at_start)

    def is_exhausted(self, state: Any) -> Any:
        return self.solver.is_exhausted(state)

    @property
    def backtracks(self) -> bool:
        return self.solver.backtracks

    def _cast(self, tree: Any) -> Any:
        dtype = self.world.discount.dtype
        return jax.tree.map(lambda leaf: leaf.astype(dtype) if leaf.dtype.kind == "f" else leaf, tree)
