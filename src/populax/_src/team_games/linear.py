"""The exact reply where it is one agent's: no move depends on the teams, and the payoff is linear."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.policies import greedy
from populax._src.engine.values import maximum
from populax._src.model.program import Operation, Program
from populax._src.model.team_game import SIGNS, payoff_at
from populax._src.team_games.arena import SIDES, Arena, Contest, Pair, ordered
from populax._src.team_games.players import Given

_LINEAR = frozenset(
    {"add", "sub", "neg", "reduce_sum", "cumsum", "copy", "squeeze", "reshape", "broadcast_in_dim", "transpose"}
    | {"slice", "dynamic_slice", "gather", "rev", "concatenate", "stack", "split", "pad", "select_n"}
)
_NONLINEAR = 2


def is_linear(contest: Contest, opponent: Given) -> bool:
    """Whether the model's and the opponent's code show that the reply to it is one agent's best response."""
    if opponent.reads_field or any(team.moves_with_field for team in contest.arena.world.populations):
        return False
    payoff = contest.problem.game.payoff  # type: ignore[attr-defined]
    laws = tuple(np.zeros(size) for size in contest.sizes)
    traced = jax.make_jaxpr(lambda t, *laws: payoff_at(jax.tree.map(jnp.asarray, payoff), t, *laws))
    program = Program(traced(np.int64(0), *laws))
    degrees = {program.inputs[-1 - opponent.side]: 1}
    for operation in program.operations:
        degrees |= dict.fromkeys(
            operation.outputs, _degree(operation, [degrees.get(v, 0) for v in operation.inputs])
        )
    return degrees.get(program.outputs[0], 0) < _NONLINEAR


def _degree(operation: Operation, degrees: list[int]) -> int:
    """A bound on an operation's degree as a polynomial. No index or condition can have degree 1."""
    name = operation.equation.primitive.name
    is_float = operation.equation.params.get("new_dtype") == np.float64
    if not any(degrees) or name in _LINEAR or is_float or (name == "div" and not degrees[1]):
        return max(degrees, default=0)
    return sum(degrees) if name in ("mul", "dot_general") else _NONLINEAR


def best_responses(arena: Arena, laws: Pair) -> Pair:
    """Each side's choices, (T, A, S), by backward induction against the other's flow in `laws`."""
    times = jnp.arange(arena.horizon + 1)

    def respond(side: int) -> Array:
        def paid(own: Array) -> Array:
            return SIGNS[side] * jax.vmap(arena.pay)(times, ordered(side, own, laws[1 - side])).sum()

        def back(later: Array, now: Any) -> tuple[Array, Array]:
            t, reward = now
            q, allowed = arena.world.populations[side].kernel(t, None).expect(later), arena.allowed(side, t)
            return reward + maximum(q, allowed), greedy(allowed, q, split=False)

        rewards = jax.grad(paid)(laws[side])
        return jax.lax.scan(back, rewards[-1], (times[:-1], rewards[:-1]), reverse=True)[1]

    return tuple(map(respond, SIDES))
