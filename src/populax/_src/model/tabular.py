"""A game given as whole tables."""

from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from populax._src.model.errors import ModelError
from populax._src.model.field import Field
from populax._src.model.game import Game
from populax._src.model.parameters import as_numbers
from populax._src.model.spaces import Grid, read_space

TableFunction = Callable[[Any, Field], Any]

_AXES = {"transition": "state, action, next state", "reward": "state, action"}


class TabularGame(Game):
    """A game whose transitions and rewards are arrays, or functions that return whole arrays.

    Args:
        transition: probabilities of shape (S, A, S), indexed by state, action and next state; or
            (T, S, A, S); or a function of `(t, field)` that returns (S, A, S).
        reward: shape (S, A) or (T, S, A), or a function of `(t, field)` that returns (S, A).
        initial: the distribution at time 0, shape (S,).
        horizon: the number of decisions T, or None.
        actions: a count, names or a `Grid`. Needed only when both tables are functions.
        discount: the weight of the next step's rewards.
        states: names or a `Grid`, to label results.
    """

    transition_table: np.ndarray | None
    reward_table: np.ndarray | None
    transition_function: TableFunction | None
    reward_function: TableFunction | None
    initial: np.ndarray
    horizon: int | None
    states: Any
    actions: Any

    def __init__(
        self,
        transition: Any,
        reward: Any,
        initial: Any,
        horizon: int | None,
        actions: int | Sequence[str] | Grid | None = None,
        discount: float = 1.0,
        *,
        states: Sequence[str] | Grid | None = None,
    ) -> None:
        self.transition_function, self.transition_table = _function_or_table(transition)
        self.reward_function, self.reward_table = _function_or_table(reward)
        self.initial, self.horizon, self.discount = as_numbers(initial), horizon, discount
        self.states = self.initial.size if states is None else states
        self.actions = self._count_actions() if actions is None else actions

    def _count_actions(self) -> int:
        if self.transition_table is not None and self.transition_table.ndim >= 2:
            return self.transition_table.shape[-2]
        if self.reward_table is not None and self.reward_table.ndim >= 2:
            return self.reward_table.shape[-1]
        raise ModelError(
            "TabularGame cannot tell the number of actions, since neither `transition` nor `reward` is an "
            "array with (state, action) axes. Pass `actions=`: a count, or names."
        )

    def __check_init__(self) -> None:
        for name, table in (("transition", self.transition_table), ("reward", self.reward_table)):
            if table is not None and table.shape != (self.horizon, *self._shape(name)):
                self._require_shape(name, table)

    def _shape(self, name: str) -> tuple[int, ...]:
        states, actions = read_space(self.states, "states").size, read_space(self.actions, "actions").size
        return (states, actions, states) if name == "transition" else (states, actions)

    def _require_shape(self, name: str, table: Any) -> None:
        if table.shape != self._shape(name):
            raise ModelError(
                f"The `{name}` table has shape {table.shape}, but needs {self._shape(name)}: "
                f"its axes are ({_AXES[name]}). An array may have the time before them."
            )

    def _table(self, name: str, function: TableFunction | None, table: Any, t: Any, field: Field) -> Any:
        if function is None:
            return table[t] if table.ndim > len(self._shape(name)) else table
        table = jnp.asarray(function(t, field))
        self._require_shape(name, table)
        return table

    def transition(self, t: Any, state: Any, action: Any, field: Field) -> Any:
        return self._table("transition", self.transition_function, self.transition_table, t, field)[
            state, action
        ]

    def reward(self, t: Any, state: Any, action: Any, field: Field) -> Any:
        return self._table("reward", self.reward_function, self.reward_table, t, field)[state, action]


def _function_or_table(given: Any) -> tuple[TableFunction | None, Any]:
    return (given, None) if callable(given) else (None, as_numbers(given))
