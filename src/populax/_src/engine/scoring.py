"""One evaluation of a policy: a forward and a backward pass, with or without a horizon."""

from typing import NamedTuple

from jax import Array

from populax._src.engine.flow import Flow, PerPopulation, flow
from populax._src.engine.long_run import settle
from populax._src.engine.stationary_values import stationary_values
from populax._src.engine.values import Values, values
from populax._src.engine.world import Policy, World


class Score(NamedTuple):
    """A policy's flow and values. With a temperature, values and exploitability are the regularised ones."""

    flow: Flow
    values: tuple[Values, ...]
    exploitability: Array


def crowd_of(world: World, policy: Policy, law: PerPopulation | None = None) -> Flow:
    """The flow of a policy. Without a horizon it stays at `law`, by default the long-run law from `initial`."""
    if world.horizon is not None:
        return flow(world, policy)
    law = settle(world, lambda _: tuple(table[0] for table in policy)) if law is None else law
    return Flow(tuple(states[None] for states in law), law)


def score(world: World, policy: Policy, law: PerPopulation | None = None) -> Score:
    """Evaluate a policy against its own flow."""
    crowd, backward = crowd_of(world, policy, law), stationary_values if world.horizon is None else values
    parts = tuple(backward(world, index, policy, crowd) for index in range(len(policy)))
    return Score(crowd, parts, world.mean(part.gap for part in parts))
