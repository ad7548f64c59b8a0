"""The planners' policies: functions `(t, state, field) -> (A,)` that a result file can hold.

They read the distribution and never the counts, so each serves unchanged for any number of agents.
"""

import dataclasses
from typing import Any, ClassVar

import jax.numpy as jnp
from jax import Array

from populax._src.engine.result import Record, table
from populax._src.engine.simplex import interpolate, nearest
from populax._src.model.field import Field


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GridPolicy(Record):
    """A prescription for each count vector of one total.

    Attributes:
        prescriptions: (T, M, S, A), or (M, S, A) without a horizon.
        total: the number of agents that it was planned for, or the resolution of a simplex grid.
        interpolates: whether it blends the vectors around the distribution, or takes the nearest.
    """

    kind: ClassVar[str] = "teams.grid-policy"

    prescriptions: Any = table("step", "vector", "state", "action")
    total: int
    interpolates: bool

    def __call__(self, t: Any, state: Any, field: Field) -> Array:
        return self.prescription(t, field.states)[state]

    def prescription(self, t: Any, distribution: Any) -> Array:
        """Every state's law of the action, (S, A)."""
        _require_states(self.prescriptions, distribution)
        prescriptions = jnp.asarray(self.prescriptions, dtype=float)
        now = prescriptions[t] if prescriptions.ndim == 4 else prescriptions
        return (
            interpolate(now, distribution, self.total)
            if self.interpolates
            else now[nearest(distribution, self.total)]
        )


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PlanPolicy(Record):
    """The infinite population's plan. On a graphon its arrays have a label axis after the first.

    Attributes:
        plan: the prescription of each step, (T, S, A).
        path: the `field.states` that each was planned for, (T, S).
        follows: how the step is chosen: by "time"; by time "up to the last"; or as the one whose path is
            nearest to the "field", which makes the policy stationary.
        feedback: a grid's policy. Off the path, the plan changes by as much as this one does.
    """

    kind: ClassVar[str] = "teams.plan-policy"

    plan: Any = table("step", "label", "state", "action")
    path: Any = table("step", "label", "state")
    follows: str
    labels: Any = table("label", default=None)
    feedback: GridPolicy | None = None

    def __call__(self, t: Any, state: Any, field: Field) -> Array:
        _require_states(self.plan, field.states)
        plan, path = (jnp.asarray(part, dtype=float) for part in (self.plan, self.path))
        if self.labels is not None:
            own = abs(jnp.asarray(self.labels, dtype=float) - field.label).argmin()
            plan, path = plan[:, own], path[:, own]
        if self.follows == "field":
            step = ((path - field.states) ** 2).sum(axis=-1).argmin()
        else:
            step = t if self.follows == "time" else jnp.minimum(t, len(plan) - 1)
        if self.feedback is None:
            return plan[step, state]
        change = self.feedback.prescription(t, field.states) - self.feedback.prescription(t, path[step])
        weights = (plan[step] + change)[state].clip(min=0)
        return weights / weights.sum().clip(min=0.5)  # A state that allows no action keeps its zeros.


def _require_states(prescriptions: Any, distribution: Any) -> None:
    if (planned := prescriptions.shape[-2]) != len(distribution):
        raise ValueError(f"This policy was planned for {planned} states, not {len(distribution)}.")
