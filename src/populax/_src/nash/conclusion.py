"""Taking a campaign to its end, and certifying what it found."""

from collections.abc import Iterable
from typing import Any

import jax
import numpy as np

from populax._src.engine.budget import Budget
from populax._src.engine.certificate import Certificate, evaluation_fields, overflow
from populax._src.engine.compiler import call
from populax._src.engine.diagnosis import find_fault
from populax._src.engine.driver import Status
from populax._src.engine.long_run import STATIONARITY_TOL
from populax._src.engine.scoring import crowd_of, score
from populax._src.engine.world import World
from populax._src.nash.automatic import PATIENCE, Automatic
from populax._src.nash.campaign import Campaign, Stage
from populax._src.nash.search import Candidate
from populax._src.nash.solver import Solver

_CERTIFICATIONS = 3


def default_tol(returns: Certificate) -> Any:
    """The tolerance for a game with these best and worst returns, which may be those of many games."""
    size = np.maximum(abs(returns.best), abs(returns.worst))
    return np.maximum(1e-6 * np.minimum(1.0, returns.best - returns.worst), 1e-13 * size)


def conclude(
    campaign: Campaign, solver: Solver | Automatic, budget: Budget
) -> tuple[Campaign, dict[str, Any], bool]:
    """The campaign at its end, the certified fields of its best policy, and whether they show convergence."""
    tol, measure = campaign.tol, "regularised_" * bool(campaign.problem.temperature) + "exploitability"
    for _ in range(_CERTIFICATIONS):
        with budget.catching_interrupt():
            campaign.follow(stages_of(solver, campaign, budget), budget)
        fields = _certified_best(campaign)
        converged = fields[measure] <= tol and (fields["stationarity"] or 0) <= STATIONARITY_TOL
        if converged or campaign.status != Status.CONVERGED or campaign.best_error == 0:
            break
        campaign = campaign.resumed(campaign.best_error / 4)  # The solver's own rounding flattered it.
    return campaign, fields, converged


def stages_of(solver: Solver | Automatic, campaign: Campaign, budget: Budget) -> Iterable[Stage]:
    if isinstance(solver, Automatic):
        return solver.stages(campaign, is_limited=budget.is_limited)
    return [Stage("only", lambda: solver, patience=None if budget.is_limited else PATIENCE)]


def why_short(campaign: Campaign, solver: Any, budget: Budget, tol: float) -> str:
    if campaign.best_error <= tol and budget.verdict() is None:
        return "precision"
    if campaign.status == Status.FAULT and not isinstance(solver, Automatic):
        return "diverged"
    return budget.verdict() or "stalled"


def _certified_best(campaign: Campaign) -> dict[str, Any]:
    """Raise the fault that kept the run from converging, if there was one; else certify its best policy."""
    problem = campaign.problem
    if campaign.faulty is not None and campaign.status != Status.CONVERGED:
        policy, law = in_float64(campaign.faulty)
        crowd = None if law is None else crowd_of(problem.world, policy, law)
        is_policy = all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(campaign.faulty))
        fault = find_fault(problem, policy, crowd) if is_policy else None
        if fault or campaign.best is None:
            raise fault or overflow(problem)
    best = in_float64(campaign.best)
    regularised = float(call(_exploitability, problem.world, best)) if problem.temperature else None
    return evaluation_fields(problem, best.policy, campaign.certify(best)) | {
        "regularised_exploitability": regularised
    }


def _exploitability(world: World, candidate: Candidate) -> Any:
    return score(world, *candidate).exploitability


def in_float64(candidate: Candidate) -> Candidate:
    if candidate.policy[0].dtype == np.float64:
        return candidate
    tables: Any = [np.asarray(table, dtype=np.float64) for table in candidate.policy]
    return Candidate(tuple(table / np.maximum(table.sum(axis=-2, keepdims=True), 0.5) for table in tables))
