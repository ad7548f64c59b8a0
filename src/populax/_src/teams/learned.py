"""What `px.learn.team` returns."""

import dataclasses
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from populax._src.engine.game_result import GameResult
from populax._src.engine.result import Record, table
from populax._src.model.field import Field
from populax._src.rl.networks import Dense
from populax._src.teams.learning.codes import clock, observe, prescribe

# Shares that are typed by hand may miss a sum of 1 by this much.
_ROUNDING = 0.02


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NetworkPolicy(Record):
    """A policy `(t, state, field) -> (A,)`. It reads shares, never counts, and so serves any number of agents.

    Attributes:
        weights, layers: a tanh perceptron, whose outputs are logits for every action and state.
        allowed: the game's mask, (T, S, A) or (1, S, A). A forbidden action gets exactly 0.
        horizon: the game's. A policy with none ignores `t`.
    """

    kind: ClassVar[str] = "teams.network-policy"

    weights: np.ndarray = table("weight")
    layers: tuple[int, ...]
    allowed: np.ndarray
    horizon: int | None

    def __call__(self, t: Any, state: Any, field: Field) -> Any:
        rows = self.prescription(field.states, t)
        return (jnp.asarray(rows) if _is_traced(state) else rows)[state]

    def prescription(self, states: Any, t: Any = 0) -> Any:
        """Every state's probabilities, (S, A), when the agents' shares are `states`. NumPy, unless traced."""
        if np.shape(states) != ((size := self.allowed.shape[1]),):
            raise ValueError(
                f"This policy was learned for {size} states, and is shown shape {np.shape(states)}."
            )
        if _is_traced(t) or _is_traced(states):
            return self._compute(t, states)
        law = np.asarray(states, dtype=np.float64)
        if not (law.min() >= 0 and abs(law.sum() - 1) <= _ROUNDING):
            raise ValueError(f"This policy reads each state's share of the agents. {law} is no distribution.")
        if self.horizon and not 0 <= t < self.horizon:
            raise ValueError(f"The time {t} is outside this policy's 0 to {self.horizon - 1}.")
        with jax.enable_x64(True), jax.ensure_compile_time_eval():
            return np.array(self._compute(t, law))

    def _compute(self, t: Any, states: Any) -> jax.Array:
        # A table of the times, so that a game with a longer horizon is caught reading past its end.
        time = jnp.asarray(clock(self.horizon)[: self.horizon], float)[t if self.horizon else 0]
        allowed = jnp.asarray(self.allowed.mT, bool)[t if len(self.allowed) > 1 else 0]
        network = Dense(jnp.asarray(self.weights, float), self.layers)
        return prescribe(network(observe(time, jnp.asarray(states, float))), allowed, len(states)).T


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LearnedTeam(GameResult):
    """A team's learned policy, what it is worth, and the record of its training. No optimality is claimed.

    Attributes:
        policy: the last actor, without its exploration noise.
        value: an agent's expected total reward under `policy` among `agents`, measured after the training.
        error: the standard error of `value`; 0 if it is exact.
        evaluation: "exact", or "estimate" if `value` comes from a simulation.
        status: "finished", or why the training ended early: "max_seconds", "interrupted" or "diverged".
        iterations: the number of updates, each from one batch of episodes.
        samples: the coordinator's steps in all batches.
        seconds: the time of the whole call.
        returns: entry k is the mean return of the batch played after k updates, with exploration noise.
        elapsed: the seconds from the start of the call to the end of each batch, compilation included.
    """

    kind: ClassVar[str] = "teams.learned"

    policy: NetworkPolicy
    agents: int | None
    value: float
    error: float
    evaluation: str
    method: str
    status: str
    iterations: int
    samples: int
    seconds: float
    seed: int
    settings: dict[str, Any]
    returns: np.ndarray = table("iteration")
    elapsed: np.ndarray = table("iteration")


def _is_traced(value: Any) -> bool:
    return isinstance(value, jax.core.Tracer)
