"""MFGLib's environments as games."""

import math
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
    order, so `policy.reshape(-1, *env.S, *env.A)` is a policy of MFGLib's. The environment computes in the
    precision of its `mu0`, usually float32, and a certificate is no more exact than that.
    """
    if missing := [name for name in _MEMBERS if not hasattr(env, name)]:
        raise ValueError(f"Expected an mfglib.env.Environment, but {env!r} has no `{missing[0]}`.")
    tables, initial = _Tables(env), np.asarray(env.mu0.tolist(), float).ravel()
    uniform = np.outer(initial, np.full(tables.actions, 1 / tables.actions))
    for t in range(env.T + 1):  # An exception says more here than from inside compiled code.
        tables.rewards(t, uniform)
        tables.kernel(t, uniform)
    states, actions = (Grid(*sizes) if len(sizes) > 1 else sizes[0] for sizes in (env.S, env.A))
    return TabularGame(tables.transition, tables.reward, initial, env.T + 1, actions, states=states)


class _Tables:
    """An environment's tables on the host, and the traced functions that fetch them."""

    def __init__(self, env: Any) -> None:
        self.env, self.states, self.actions = env, math.prod(env.S), math.prod(env.A)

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
        with blaming(f"The environment's `{method}` at t={t}"):
            table = getattr(env, method)(int(t), env.mu0.new_tensor(np.array(joint).reshape(*env.S, *env.A)))
            if tuple(table.shape) != shape:
                raise ModelError(f"it returned shape {tuple(table.shape)}, but must return {shape}.")
            return np.asarray(table.detach().cpu().numpy(), float)
