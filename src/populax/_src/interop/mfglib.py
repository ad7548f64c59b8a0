"""MFGLib's environments as games."""

import contextlib
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from populax._src.model.errors import ModelError
from populax._src.model.field import Field
from populax._src.model.spaces import Grid
from populax._src.model.tabular import TabularGame
from populax._src.model.user_code import blaming

_MEMBERS = ("T", "S", "A", "mu0", "reward", "prob")


def from_mfglib(env: Any) -> TabularGame:
    """An `mfglib.env.Environment` as a game, which calls the environment's own PyTorch code at every step.

    Its horizon is T + 1, since MFGLib also decides at the time T. States and actions are numbered in row-major
    order, so `policy.reshape(-1, *env.S, *env.A)` is a policy of MFGLib's. The environment's tensors are
    widened to float64 as it runs. If that fails or changes its tables, it keeps its own precision, and the
    certificate is no more exact than that.
    """
    if missing := [name for name in _MEMBERS if not hasattr(env, name)]:
        raise ValueError(f"Expected an mfglib.env.Environment, but {env!r} has no `{missing[0]}`.")
    tables, initial = _Tables(env), np.asarray(env.mu0.tolist(), float).ravel()
    weights = np.random.default_rng(0).uniform(1, 2, (tables.states, tables.actions))
    plain = tables.at_all_times(joint := weights / weights.sum())  # An exception says more here than later.
    with contextlib.suppress(ImportError, ModelError):
        wide = _Tables(env, _widening())
        if np.allclose(wide.at_all_times(joint), plain, rtol=1e-4, atol=1e-5 * np.abs(plain).max()):
            tables = wide
    states, actions = (Grid(*sizes) if len(sizes) > 1 else sizes[0] for sizes in (env.S, env.A))
    return TabularGame(tables.transition, tables.reward, initial, env.T + 1, actions, states=states)


class _Tables:
    """An environment's tables on the host, and the traced functions that fetch them."""

    def __init__(self, env: Any, precision: Callable[[], Any] = contextlib.nullcontext) -> None:
        self.env, self.precision, self.states, self.actions = env, precision, math.prod(env.S), math.prod(env.A)

    def at_all_times(self, joint: np.ndarray) -> np.ndarray:
        """A few sums of the tables, by which to compare them."""
        tables = (table(t, joint) for t in range(self.env.T + 1) for table in (self.rewards, self.kernel))
        return np.concatenate([table @ np.linspace(1, 2, table.shape[-1]) for table in tables], axis=None)

    def reward(self, t: Any, field: Field) -> Any:
        return self._fetch(self.rewards, (self.states, self.actions), t, field)

    def transition(self, t: Any, field: Field) -> Any:
        return self._fetch(self.kernel, (self.states, self.actions, self.states), t, field)

    def rewards(self, t: Any, joint: Any) -> np.ndarray:
        return self._ask("reward", (*self.env.S, *self.env.A), t, joint).reshape(self.states, self.actions)

    def kernel(self, t: Any, joint: Any) -> np.ndarray:
        if t == self.env.T:  # MFGLib never asks for this move, and nothing is paid after it.
            return np.eye(self.states)[:, None].repeat(self.actions, axis=1)
        table = self._ask("prob", (*self.env.S, *self.env.S, *self.env.A), t, joint)
        return np.moveaxis(table.reshape(self.states, self.states, self.actions), 0, -1)

    def _fetch(self, function: Any, shape: tuple[int, ...], t: Any, field: Field) -> Any:
        kind = jax.ShapeDtypeStruct(shape, jnp.result_type(float))
        return jax.pure_callback(function, kind, t, field.joint, vmap_method="sequential")

    def _ask(self, method: str, shape: tuple[int, ...], t: Any, joint: Any) -> np.ndarray:
        env = self.env
        with blaming(f"The environment's `{method}` at t={t}"), self.precision():
            table = getattr(env, method)(int(t), env.mu0.new_tensor(np.array(joint).reshape(*env.S, *env.A)))
            if tuple(table.shape) != shape:
                raise ModelError(f"it returned shape {tuple(table.shape)}, but must return {shape}.")
            return np.asarray(table.detach().cpu().numpy(), float)


def _widening() -> Callable[[], Any]:
    """A context in which PyTorch computes in float64, in this thread only. Newton's method needs the digits."""
    import torch

    def wide(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(wide, value))
        return value.double() if isinstance(value, torch.Tensor) and value.dtype == torch.float32 else value

    def call(mode: Any, function: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        return wide(function(*wide(arguments), **keywords or {}))

    return type("Widening", (torch.overrides.TorchFunctionMode,), {"__torch_function__": call})
