"""A team's coordinator as a Gymnasium environment."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.compiler import call, compiled
from populax._src.teams.learning.environment import Environment, as_key, fault_in_step, read_environment

try:
    import gymnasium
except ModuleNotFoundError as error:
    raise ImportError(
        "px.interop.CoordinatorEnv needs Gymnasium. Install it with: pip install 'populax[gymnasium]'"
    ) from error

# An action of 1 is this logit, so one action can be e^10 times as likely as another.
_SHARPNESS = 5.0


class CoordinatorEnv(gymnasium.Env):
    """The single-agent problem of a team's coordinator, for any library that speaks Gymnasium.

    An observation is the share of the agents in each state; with a finite horizon, t / horizon follows.
    An action is S A numbers from -1 to 1, state by state. Each agent draws its own action from the softmax of
    5 times its state's numbers, over the allowed actions. The reward is the agents' mean, not discounted.

    A finite horizon terminates, and its last reward includes `discount` times `terminal`. A game with none is
    truncated.

    Args:
        game: a plain game, or a `px.Sampled` one.
        agents: their number; None for the infinite population.
        steps: where an episode with no horizon is truncated. By default 3 / (1 - discount), at most 1000.

    Attributes:
        discount: the game's, to pass to the learner.
    """

    def __init__(self, game: Any, agents: int | None = 100, steps: int | None = None) -> None:
        with jax.enable_x64(True):
            self._problem, environment = read_environment(game, agents, steps, "CoordinatorEnv")
            self._environment = jax.device_put(environment)
        self._shape = environment.shape[::-1]
        self.discount = float(environment.discount)
        self.observation_space = gymnasium.spaces.Box(0, 1, (self._shape[0] + environment.ends,), np.float32)
        self.action_space = gymnasium.spaces.Box(-1, 1, (self._shape[0] * self._shape[1],), np.float32)
        self._t: int | None = None
        self._state: Any = None
        self._step: Any = None

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        with jax.enable_x64(True):
            self._state, law = call(_reset, self._environment, self._key())
        self._t = 0
        return self._observation(np.asarray(law)), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if self._t is None or (self._environment.ends and self._t == self._environment.length):
            raise gymnasium.error.ResetNeeded("No episode is under way. Call `reset` first.")
        situation = np.int64(self._t), self._state, self._logits(action), self._key()
        with jax.enable_x64(True):
            self._step = self._step or compiled(_step, self._environment, *situation)
            later, outcome = self._step(self._environment, *situation)
            outcome = np.asarray(outcome)
            if not math.isfinite(outcome[0]):
                raise fault_in_step(self._problem, self._environment, self._t, *situation[1:])
        self._t, self._state = self._t + 1, later
        is_over, ends = self._t >= self._environment.length, self._environment.ends
        return self._observation(outcome[1:]), float(outcome[0]), is_over and ends, is_over and not ends, {}

    def _key(self) -> np.ndarray:
        return self.np_random.integers(2**32, size=2, dtype=np.uint32)

    def _logits(self, action: Any) -> np.ndarray:
        numbers = np.asarray(action, dtype=np.float64)
        if numbers.shape not in (self.action_space.shape, self._shape) or not np.isfinite(numbers).all():
            raise ValueError(
                f"An action is {self._shape[0]} x {self._shape[1]} finite numbers, one for each state and "
                f"action, not {action!r}."
            )
        return _SHARPNESS * numbers.reshape(self._shape).T.ravel()

    def _observation(self, law: np.ndarray) -> np.ndarray:
        time = [self._t / self._environment.length] if self._environment.ends else []
        return np.concatenate([law, time], dtype=np.float32)


def _reset(environment: Environment, key: Array) -> tuple[Any, Array]:
    state = environment.simulator.reset(as_key(key))
    return state, environment.law(state)


def _step(environment: Environment, t: Array, state: Any, logits: Array, key: Array) -> tuple[Any, Array]:
    """The next state; and the reward and the next law in one array, which is one transfer."""
    state, reward = environment.step(t, state, logits, as_key(key))
    if environment.ends:
        reward += jnp.where(t == environment.length - 1, environment.farewell(state), 0)
    return state, jnp.append(reward, environment.law(state))
