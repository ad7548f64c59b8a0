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
        return self._for_caller(lambda: self._prescription(t, field.states)[state], t, state, field)

    def prescription(self, states: Any, t: Any = 0) -> Any:
        """Every state's probabilities, (S, A), when the agents' distribution is `states`."""
        return self._for_caller(lambda: self._prescription(t, states), t, states)

    def _prescription(self, t: Any, states: Any) -> jax.Array:
        law, size = jnp.asarray(states, float), self.allowed.shape[1]
        if law.shape != (size,):
            raise ValueError(f"This policy was learned for {size} states, and is shown shape {law.shape}.")
        if self.horizon and not isinstance(t, jax.core.Tracer) and not 0 <= t < self.horizon:
            raise ValueError(f"The time {t} is outside this policy's 0 to {self.horizon - 1}.")
        time = jnp.asarray(clock(self.horizon)[: self.horizon], float)[t if self.horizon else 0]
        allowed = jnp.asarray(self.allowed.mT, bool)[t if len(self.allowed) > 1 else 0]
        logits = Dense(jnp.asarray(self.weights, float), self.layers)(observe(time, law))
        return prescribe(logits, allowed, size).T

    @staticmethod
    def _for_caller(compute: Any, *given: Any) -> Any:
        """Traced if the arguments are, and otherwise float64 NumPy."""
        if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(given)):
            return compute()
        with jax.enable_x64(True), jax.ensure_compile_time_eval():
            return np.array(compute())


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
