"""A model that can only be sampled."""

from collections.abc import Callable
from typing import Any

import equinox as eqx

from populax._src.model.errors import ModelError
from populax._src.model.game import Game


class _Method(eqx.Module):
    """A user's function, whose arrays are leaves if it is itself a module."""

    function: Any

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)

    def __repr__(self) -> str:
        return getattr(self.function, "__qualname__", type(self.function).__name__)


class Sampled(Game):
    """A simulator of one agent, for a model whose probabilities cannot be written down.

    `px.simulate` and the learners take it, and label their results estimates. The exact solvers refuse it.

    Args:
        step: `step(key, t, state, action, field) -> (next_state, reward)`, written in JAX. It draws its
            randomness from `key`, with `jax.random`.
        states, actions, initial, horizon, discount: as in a `Game`.
        terminal, allowed: optional functions `(state, field)` and `(t, state, action)`, as in a `Game`.
    """

    step: _Method
    states: Any
    actions: Any
    initial: Any
    horizon: int | None
    terminal: _Method | None  # type: ignore[assignment]
    allowed: _Method | None  # type: ignore[assignment]

    def __init__(
        self,
        step: Callable[..., Any],
        states: Any,
        actions: Any,
        initial: Any,
        horizon: int | None,
        discount: float = 1.0,
        *,
        terminal: Callable[..., Any] | None = None,
        allowed: Callable[..., Any] | None = None,
    ) -> None:
        self.states, self.actions, self.initial = states, actions, initial
        self.horizon, self.discount = horizon, discount
        for name, function in {"step": step, "terminal": terminal, "allowed": allowed}.items():
            if not callable(function) and (function is not None or name == "step"):
                raise ModelError(f"The `{name}` of a Sampled model must be a function, not {function!r}.")
            setattr(self, name, function if isinstance(function, _Method | None) else _Method(function))
