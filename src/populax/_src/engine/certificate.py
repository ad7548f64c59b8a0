"""The float64 certificate of a finite-horizon policy, which `evaluate` and `solve` share."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from populax._src.engine.compiler import call
from populax._src.engine.diagnosis import find_fault
from populax._src.engine.flow import PerPopulation
from populax._src.engine.policies import each_population
from populax._src.engine.problem import Problem, about, by_part, from_engine, if_any
from populax._src.engine.scoring import score
from populax._src.engine.values import maximum
from populax._src.engine.world import Policy, World, keep
from populax._src.model.errors import ModelError


class Certificate(NamedTuple):
    """A policy's worth, with the best and the worst return that an agent can have against its flow.

    Its first six fields have an array for each population, with a class axis.
    """

    distribution: Any
    neighbourhood: Any
    values: Any
    best_actions: Any
    returns: Any
    gaps: Any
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
    laws = tuple(map(crowd.whole, range(len(parts))))
    masks = each_population(world, lambda mask: mask)
    stakes = [
        (part.best_v + maximum(-part.best_q, mask)).mean(axis=(0, 2))
        for part, mask in zip(parts, masks, strict=True)
    ]
    return Certificate(
        distribution=laws,
        neighbourhood=jax.vmap(functools.partial(neighbourhoods, world))(laws),
        values=tuple(jnp.concatenate([part.v, part.terminal[None]]) for part in parts),
        best_actions=each_population(world, _best_actions, [part.best_q for part in parts]),
        returns=tuple(part.own for part in parts),
        gaps=tuple(part.gap for part in parts),
        value=world.mean(part.own for part in parts),
        exploitability=exploitability,
        best=world.mean(part.best for part in parts),
        worst=world.mean(part.worst for part in parts),
        stakes=world.mean(stakes),
    )


def neighbourhoods(world: World, states: PerPopulation) -> tuple[Any, ...]:
    """What each population that is on a graphon sees of the states; None for the others."""
    pairs = zip(world.populations, world.fields(states, None), strict=True)
    return tuple(field.states if one.is_on_graphon else None for one, field in pairs)


def _best_actions(mask: Any, best_q: Any) -> Any:
    actions = keep(mask, best_q, -jnp.inf).argmax(axis=-2).astype(jnp.int32)
    return keep(None if mask is None else mask.any(axis=-2), actions, -1)


def evaluation_fields(problem: Problem, policy: Policy, certificate: Certificate) -> dict[str, Any]:
    """The fields of an `Evaluation`."""
    layout = problem.layout
    returns = zip(layout.parts, certificate.returns, strict=True)
    return about(problem) | {
        "policy": from_engine(layout, policy),
        "distribution": layout.shown(certificate.distribution, axis=-2),
        "neighbourhood": if_any(layout, certificate.neighbourhood),
        "values": layout.shown(certificate.values, axis=-2),
        "best_actions": layout.shown(certificate.best_actions, axis=-2),
        "value": layout.named(float(part.shares @ each) for part, each in returns),
        "gaps": by_part(layout, certificate.gaps),
        "exploitability": float(certificate.exploitability),
        "stationarity": certificate.stationarity,
    }
