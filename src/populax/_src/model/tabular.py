"""A game given as whole tables."""

from collections.abc import Callable, Sequence
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np

from populax._src.model.errors import ModelError
from populax._src.model.field import Field
from populax._src.model.game import Game
from populax._src.model.parameters import as_numbers
from populax._src.model.spaces import Grid, read_space

_AXES = {"transition": "state, action, next state", "reward": "state, action"}


class _Table(eqx.Module):
    """A method of the model that looks one agent up in a whole table."""

    array: Any
    function: Callable[[Any, Field], Any] | None = eqx.field(static=True)
    name: str = eqx.field(static=True)
    shape: tuple[int, ...] = eqx.field(static=True)

    def __call__(self, t: Any, state: Any, action: Any, field: Field) -> Any:
        if self.function is None:
            return (self.array[t] if self.array.ndim > len(self.shape) else self.array)[state, action]
        return self.checked(jnp.asarray(self.function(t, field)))[state, action]

    def checked(self, table: Any) -> Any:
        if table.shape != self.shape:
            raise ModelError(
                f"The `{self.name}` table has shape {table.shape}, but needs {self.shape}: "
                f"its axes are ({_AXES[self.name]}). An array may have the time before them."
            )
        return table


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

    transition: _Table
    reward: _Table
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
        given = {"transition": _unwrapped(transition), "reward": _unwrapped(reward)}
        self.initial, self.horizon, self.discount = as_numbers(initial), horizon, discount
        self.states = self.initial.size if states is None else states
        self.actions = _count_actions(**given) if actions is None else actions
        size, choices = read_space(self.states, "states").size, read_space(self.actions, "actions").size
        for name, shape in (("transition", (size, choices, size)), ("reward", (size, choices))):
            source = given[name]
            table = _Table(None, source, name, shape) if callable(source) else _Table(source, None, name, shape)
            if not callable(source) and source.shape != (horizon, *shape):
                table.checked(source)
            setattr(self, name, table)


def _unwrapped(given: Any) -> Any:
    if isinstance(given, _Table):  # From `dataclasses.replace`.
        return given.function or given.array
    return given if callable(given) else as_numbers(given)


def _count_actions(transition: Any, reward: Any) -> int:
    for table, axis in ((transition, -2), (reward, -1)):
        if not callable(table) and table.ndim >= 2:
            return table.shape[axis]
    raise ModelError(
        "TabularGame cannot tell the number of actions, since neither `transition` nor `reward` is an "
        "array with (state, action) axes. Pass `actions=`: a count, or names."
    )
