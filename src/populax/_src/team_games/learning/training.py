"""Training as a task of the driver. Every so often it measures the gap, and the driver keeps the best pair."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.budget import Budget
from populax._src.engine.driver import Run, Task, begin, drive
from populax._src.engine.memory import require_memory
from populax._src.engine.sampling import branch
from populax._src.engine.trees import choose
from populax._src.model.errors import ModelError
from populax._src.model.team_game import SIGNS
from populax._src.team_games.arena import SIDES, Contest, Pair, Spot, ordered
from populax._src.team_games.climb import Climb, first_tries, logits_near
from populax._src.team_games.learning.mappo import MAPPO
from populax._src.team_games.learning.method import USUAL_AGENTS, Lesson, Match, Method, new_match
from populax._src.team_games.networks import Network
from populax._src.team_games.players import play_out
from populax._src.team_games.results import NetworkPolicy

# How often the gap is measured; each side's climbs, and their length; and the most starts that share them.
_CHECKS, _CLIMBS, _CLIMBING_STEPS, _MOST_JUDGED = 10, 8, 80, 8
_LONGEST_PERIOD, _REPLY_ITERATIONS = 500, 400
_BYTES_A_NUMBER = 16


class _State(NamedTuple):
    method: Any
    updates: Array
    judged: dict[int, Network]
    gap: Array
    spot: Spot


class Training(Task):
    """The candidate is the networks that were last judged, and its error is their gap.

    That is what the sides that learn would gain by a short climb, on average over the first few starts.
    """

    match: Match
    method: Method
    tries: Pair
    key: Any
    iterations: Any
    period: Any

    def init(self, start: dict[int, Any]) -> tuple[_State, Any]:
        method, teams = self.method.init(start, self.match), self.match.arena.world.populations
        laws, choices = (
            tuple(law[0] for law in self.match.starts),
            tuple(jnp.zeros(t.reward.shape) for t in teams),
        )
        spot, networks = Spot(jnp.array(0), laws, choices, jnp.array(False)), self.method.actors(method)
        return _State(method, jnp.array(0), networks, jnp.zeros(()), spot), networks

    def propose(self, state: _State) -> dict[int, Network]:
        return choose(self._is_due(state), self.method.actors(state.method), state.judged)

    def step(self, state: _State, candidate: dict[int, Network], tol: Array) -> tuple[_State, Array, Any]:
        gap = jax.lax.cond(self._is_due(state), lambda: self._gap(candidate), lambda: state.gap)
        key = branch(jax.random.wrap_key_data(self.key), state.updates)
        method, paths = self.method.update(
            state.method, Lesson(self.match, 1 - state.updates / self.iterations, key)
        )
        spot = paths.spot()
        return (
            _State(method, state.updates + 1, candidate, gap, spot),
            jnp.where(spot.is_faulty, jnp.nan, gap),
            0,
        )

    def _is_due(self, state: _State) -> Array:
        return (state.updates % self.period == 0) | (state.updates == self.iterations)

    def _gap(self, networks: dict[int, Network]) -> Array:
        """A climb that meets a fault is left out: `px.evaluate` names it after the training."""
        arena, players, sides = self.match.arena, self.match.players(networks), self.match.learning

        def gains(start: Pair) -> Array:
            path = play_out(arena, players, start)
            tries = jax.tree.map(
                lambda own, more: jnp.vstack([logits_near(own)[None], more]), path.choices, self.tries
            )

            def best(side: Array) -> Array:
                climb = Climb(arena, players, start, side, _CLIMBING_STEPS)

                def step(state: Any, _: None) -> tuple[Any, Array]:
                    return climb.step(state, climb.propose(state))[:2]

                return -jnp.nanmin(jax.lax.scan(step, climb.init(tries)[0], length=_CLIMBING_STEPS + 1)[1])

            own = jnp.array([SIGNS[side] for side in sides]) * path.value
            gains = jnp.nan_to_num(jax.lax.map(best, jnp.array(sides)) - own)
            # Against a frozen side the climb always ends the same, and a learner may do better.
            return gains.clip(min=0).sum() if len(sides) > 1 else gains[0]

        return jax.vmap(gains)(tuple(starts[:_MOST_JUDGED] for starts in self.match.starts)).mean()


def train(
    contest: Contest, match: Match, method: Method, budget: Budget, seed: int
) -> tuple[Pair, Run, np.ndarray]:
    """Each learning side's best policy, the run, and the iterations at which the gap was measured."""
    layout, generator = contest.layout, np.random.default_rng(seed)
    networks = {side: method.networks(generator, layout, side) for side in match.learning}
    _require_room(contest, method, networks)
    tries = first_tries(layout, generator, max(_CLIMBS // min(len(match.starts[0]), _MOST_JUDGED), 1))
    key = generator.integers(2**32, size=2, dtype=np.uint32)
    iterations = budget.max_iterations or 1
    period = min(-(-iterations // _CHECKS), _LONGEST_PERIOD)
    training = Training(match, method, tries, key, np.int64(iterations), np.int64(period))
    run = begin(training, networks, -np.inf)
    with budget.catching_interrupt():
        drive([run], budget)
    if run.faulty is not None:
        spot = jax.device_get(run.loop.state.spot)
        if run.loop.tried > 1 and not all(np.isfinite(spot.choices[side]).all() for side in match.learning):
            raise ModelError(
                f"After {int(run.loop.tried) - 1} updates the networks are not finite. Lower `learning_rate`, "
                'or use method="mf-mappo" if the model has no derivative somewhere, as a root has none at 0.'
            )
        raise contest.fault(spot)
    counts = np.arange(int(run.loop.tried))
    checks = counts[(counts % period == 0) | (counts == iterations)]
    policies = {side: NetworkPolicy.of(match.actor(side, best), layout) for side, best in run.loop.best.items()}
    return tuple(map(policies.get, SIDES)), run, checks


def learned_replies(contest: Contest, players: Pair, start: Pair, agents: Any, seed: int) -> Pair:
    """Each side's policy after MF-MAPPO against the other's."""
    starts = tuple(law[None] for law in start)

    def reply(side: int) -> NetworkPolicy:
        match = new_match(contest, ordered(side, None, players[1 - side]), starts, agents or USUAL_AGENTS)
        return train(contest, match, MAPPO(**MAPPO.against_frozen), Budget(_REPLY_ITERATIONS), seed)[0][side]

    return tuple(map(reply, SIDES))


def _require_room(contest: Contest, method: Method, networks: Any) -> None:
    steps, numbers = method.episodes * contest.arena.horizon, 0
    for network in jax.tree.leaves(networks, is_leaf=lambda node: isinstance(node, Network)):
        numbers += sum(network.head.sizes) * (max(contest.sizes) if network.own else 1)
    require_memory(_BYTES_A_NUMBER * steps * numbers, f"A batch of {steps:,} steps", "Use fewer `episodes`.")
