"""The float64 certificate of a finite-horizon policy, which `evaluate` and `solve` share."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from populax._src.engine.compiler import call
from populax._src.engine.diagnosis import find_fault
from populax._src.engine.problem import Problem, about, from_engine
from populax._src.engine.scoring import score
from populax._src.engine.values import maximum
from populax._src.engine.world import Policy, World, keep
from populax._src.model.errors import ModelError


class Certificate(NamedTuple):
    """A policy's worth, with the best and the worst return that an agent can have against its flow."""

    distribution: Any
    values: Any
    best_actions: Any
    value: Any
    exploitability: Any
    best: Any
    worst: Any
    stationarity: Any = None
    stakes: Any = None
    """The mean, over times and states, of the best minus the worst action's Q*: a natural unit of reward."""


def certify(problem: Problem, policy: Policy) -> Certificate:
    """Evaluate a policy, or raise the `ModelError` that it meets."""
    certificate = jax.tree.map(np.array, call(certificate_of, problem.world, policy))
    if not np.isfinite([certificate.exploitability, certificate.value]).all():
        raise find_fault(problem, policy) or overflow(problem)
    return certificate


def overflow(problem: Problem) -> ModelError:
    """The error for values that are not finite although every reward is."""
    return ModelError(f"The returns of {problem.layout.name} overflow. Use a larger unit of reward.")


def certificate_of(world: World, policy: Policy) -> Certificate:
    """The pure part of `certify`."""
    crowd, parts, exploitability = score(world, policy)
    (part,), mask = parts, world.populations[0].mask
    best_actions = keep(mask, part.best_q[:, 0], -jnp.inf).argmax(axis=-2).astype(jnp.int32)
    return Certificate(
        distribution=crowd.whole(0)[:, 0],
        values=jnp.concatenate([part.v[:, 0], part.terminal]),
        best_actions=keep(None if mask is None else mask.any(axis=-2), best_actions, -1),
        value=world.mean([part.own]),
        exploitability=exploitability,
        best=world.mean([part.best]),
        worst=world.mean([part.worst]),
        stakes=(part.best_v[:, 0] + maximum(-part.best_q[:, 0], mask)).mean(),
    )


def evaluation_fields(problem: Problem, policy: Policy, certificate: Certificate) -> dict[str, Any]:
    """The fields of an `Evaluation`."""
    layout, table = problem.layout, from_engine(policy)
    return about(problem) | {
        "policy": table[0] if layout.horizon is None else table,
        "distribution": certificate.distribution,
        "values": certificate.values,
        "best_actions": certificate.best_actions,
        "value": float(certificate.value),
        "exploitability": float(certificate.exploitability),
        "stationarity": certificate.stationarity,
    }
