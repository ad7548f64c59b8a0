"""A policy as finitely many agents play it: a table, or a function of the field that they happen to make."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.compiler import call
from populax._src.engine.flow import PerPopulation
from populax._src.engine.given_policy import check_choices, choices_of, masks_of, prepared, read_chooser
from populax._src.engine.policies import normalise
from populax._src.engine.problem import Problem
from populax._src.engine.world import keep
from populax._src.finite.simulator import Simulator
from populax._src.model.blueprint import PROBABILITY_SLACK
from populax._src.model.rules import Rule, Tabulator


class Play(eqx.Module):
    """For each population, a checked table (T, C, A, S), or a function that is checked whenever it is asked."""

    parts: tuple[Array | Tabulator, ...]

    def __call__(self, simulator: Simulator, t: Any, state: Any) -> PerPopulation:
        """The choices, (C, A, S). Where a function gives no law they are NaN, or 0 if nobody is there."""
        counts = simulator.counts(state)
        rows = zip(self.parts, self._raw(simulator, t, counts), simulator.allowed(t), counts, strict=True)
        return tuple(
            _checked(raw, allowed, here) if isinstance(part, Tabulator) else raw
            for part, raw, allowed, here in rows
        )

    def check(self, problem: Problem, simulator: Simulator, t: int | None, counts: PerPopulation) -> None:
        """Raise a `ValueError` if the policy gives some agent no law at that time, among these counts."""
        if t is not None:
            check_choices(problem, t, call(Play._where_used, self, simulator, np.int64(t), counts))

    def _raw(self, simulator: Simulator, t: Any, counts: PerPopulation) -> PerPopulation:
        return choices_of(simulator.world, self.parts, t, simulator.shares(counts))

    def _where_used(self, simulator: Simulator, t: Array, counts: PerPopulation) -> PerPopulation:
        """The raw choices, with the uniform ones wherever there is nobody."""
        rows = zip(self._raw(simulator, t, counts), simulator.allowed(t), counts, strict=True)
        return tuple(
            jnp.where(here[:, None] > 0, choice, normalise(keep(allowed, jnp.ones_like(choice))))
            for choice, allowed, here in rows
        )


def read_play(problem: Problem, policy: Any) -> Play:
    """A table, "uniform", a function `(t, state, field) -> (A,)`, a result that has one, or a dict of them."""
    chooser = read_chooser(problem.layout, masks_of(problem.world), policy)
    return Play(call(prepared, chooser) if any(isinstance(part, Rule) for part in chooser) else chooser)


def _checked(choice: Array, allowed: Array | None, counts: Array) -> Array:
    is_valid = (choice >= -PROBABILITY_SLACK) & (choice - keep(allowed, choice) <= PROBABILITY_SLACK)
    choice = jnp.where(is_valid, keep(allowed, choice.clip(min=0)), jnp.nan)
    total = choice.sum(axis=1, keepdims=True)
    otherwise = jnp.where(counts[:, None] > 0, jnp.nan, 0)
    return jnp.where(jnp.abs(total - 1) <= PROBABILITY_SLACK, choice / total, otherwise)
