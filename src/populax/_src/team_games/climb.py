"""A reply to a fixed policy, by gradient ascent through the flow of infinite teams. It need not be the best."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from populax._src.engine.budget import Budget
from populax._src.engine.compiler import call
from populax._src.engine.driver import Task, begin, drive
from populax._src.engine.trees import choose
from populax._src.model.layout import Layout
from populax._src.team_games.arena import SIDES, Arena, Contest, Pair, Spot
from populax._src.team_games.players import Path, Schedule, deviating, play_out

# With so small an epsilon, the unit of the payoff does not matter.
_ADAM = optax.scale_by_adam(b2=0.99, eps=1e-30)
_RATE, _DEVIATION, _LEAST_CHANCE = 0.2, 2.0, 1e-3
# The best reply is often a deterministic one, which logits only approach. The last step multiplies them.
_SHARPENING = 8.0


class _State(NamedTuple):
    logits: Pair
    memory: Any
    gain: Array
    choices: Pair
    """Those of the best try so far, which had that `gain`."""


class Climb(Task):
    """Several tries at once. A candidate is both teams' logits, (tries, T, A, S); only `side`'s are used."""

    arena: Arena
    players: Pair
    start: Pair
    side: Any
    steps: Any

    def init(self, start: Pair) -> tuple[_State, Pair]:
        return _State(
            start, _ADAM.init(start), jnp.float64(-jnp.inf), tuple(logits[0] for logits in start)
        ), start

    def propose(self, state: _State) -> Pair:
        factor = jnp.where(state.memory.count == self.steps, _SHARPENING, 1.0)
        return tuple(factor * logits for logits in state.logits)

    def step(self, state: _State, candidate: Pair, tol: Any = None) -> tuple[_State, Array, Any]:
        def gain(logits: Pair) -> tuple[Array, Pair]:
            path = self.path(logits)
            return (1 - 2 * self.side) * path.value, path.choices

        (gains, choices), slopes = jax.vmap(jax.value_and_grad(gain, has_aux=True))(candidate)
        # A model may have no derivative at an empty state.
        slopes = jax.tree.map(lambda slope: jnp.where(jnp.isfinite(slope), slope, 0), slopes)
        change, memory = _ADAM.update(slopes, state.memory)
        leader = gains.max(), tuple(own[gains.argmax()] for own in choices)
        best = choose(leader[0] > state.gain, leader, (state.gain, state.choices))
        return (
            _State(jax.tree.map(lambda x, dx: x + _RATE * dx, candidate, change), memory, *best),
            -leader[0],
            0,
        )

    def path(self, logits: Pair) -> Path:
        replies = tuple(Schedule(logits[side], self.arena, side) for side in SIDES)
        return play_out(self.arena, deviating(self.side, replies, self.players), self.start)

    def spot(self, logits: Pair) -> Spot:
        return jax.vmap(self.path)(logits).spot()


def logits_near(choices: Any) -> Any:
    """A try that starts from known choices, with room for any action to grow."""
    return jnp.log(choices + _LEAST_CHANCE) if isinstance(choices, Array) else np.log(choices + _LEAST_CHANCE)


def first_tries(layout: Layout, generator: np.random.Generator, tries: int) -> Pair:
    """The uniform policy's logits, then random ones."""
    scales = _DEVIATION * (np.arange(tries) > 0)[:, None, None, None]
    shapes = ((tries, layout.horizon or 1, part.actions.size, part.states.size) for part in layout.parts)
    return tuple(scales * generator.normal(size=shape) for shape in shapes)


def climb(contest: Contest, task: Climb, tries: Pair) -> tuple[float, np.ndarray]:
    """The payoff of the best reply that is found, and its choices, (T, A, S)."""
    run = begin(task, tries, -np.inf)
    drive([run], Budget(int(task.steps)))
    if run.faulty is not None:
        raise contest.fault(call(Climb.spot, task, run.faulty))
    return float(run.loop.state.gain) * (1 - 2 * int(task.side)), np.asarray(run.loop.state.choices[task.side])
