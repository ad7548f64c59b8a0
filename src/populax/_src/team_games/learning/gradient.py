"""The default learner: exact gradients through the flow of infinite teams, with a pull towards the recent past.

Plain self-play circles round an equilibrium. A cost for the divergence from a slowly moving copy of each policy
turns the circles into a spiral, as in magnetic mirror descent. The copy, which is an average of the policy's
past, is the one that is judged.

A policy that is right on its own path may still react wildly just off it, and a reply would steer it there.
So the divergence is taken where the policy sees a blurred field, and the copy the true one.
"""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from populax._src.engine.sampling import branch, uniform
from populax._src.model.layout import Layout
from populax._src.model.team_game import SIGNS
from populax._src.rl.descent import descend, trainee
from populax._src.team_games.arena import Pair
from populax._src.team_games.learning.method import Lesson, Match, Method, amount, at_each_step, size
from populax._src.team_games.networks import Network
from populax._src.team_games.players import Path, Player, play_out


class _Unswayed(Player):
    """No gradient passes through what it sees. Otherwise each team would learn threats, not good moves."""

    player: Player

    def choices(self, t: Any, laws: Pair) -> Array:
        return self.player.choices(t, jax.lax.stop_gradient(laws))


class Gradient(Method):
    """Both teams follow the gradient of one regularised payoff, which one backward pass gives.

    Args:
        learning_rate: Adam's, which falls to 0 over the training.
        pull: the cost of a mean divergence of 1 from the copy, as a share of the payoff's range.
        entropy: likewise, the reward for entropy, which falls to 0.
        tracking: the share of the way that the copy moves to the policy after each update.
        blur: the share of each team that is moved to random states, where the divergence is taken.
    """

    iterations: ClassVar[int] = 4000

    width: int = size("width", 128)
    episodes: int = size("episodes", 16)
    learning_rate: Any = amount("learning_rate", 1e-3)
    pull: Any = amount("pull", 0.5)
    entropy: Any = amount("entropy", 0.05)
    tracking: Any = amount("tracking", 0.02)
    blur: Any = amount("blur", 0.15)

    def networks(self, generator: np.random.Generator, layout: Layout, side: int) -> Network:
        return self.new_actor(generator, layout, side)

    def init(self, networks: dict[int, Network], match: Match) -> Any:
        return {side: trainee(network) for side, network in networks.items()}, networks

    def actors(self, state: Any) -> dict[int, Network]:
        return state[1]

    def update(self, state: Any, lesson: Lesson) -> tuple[Any, Path]:
        learners, copies = state
        slopes, paths = jax.grad(self._payoff, has_aux=True)(
            {s: each.model for s, each in learners.items()}, copies, lesson
        )

        def stepped(side: int) -> Any:
            def loss(network: Network) -> Array:
                return -SIGNS[side] * optax.tree.vdot(slopes[side], network)

            return descend(loss, learners[side], self.learning_rate * lesson.left)

        learners = {side: stepped(side) for side in learners}
        networks = {side: learner.model for side, learner in learners.items()}
        return (learners, optax.incremental_update(networks, copies, self.tracking)), paths

    def _payoff(self, networks: dict[int, Network], copies: dict[int, Network], lesson: Lesson) -> Any:
        match, players = lesson.match, lesson.match.players(networks)
        players = tuple(map(_Unswayed, players)) if len(networks) > 1 else players
        paths = match.episodes(
            lambda start, _: play_out(match.arena, players, start), self.episodes, branch(lesson.key, 2)
        )
        payoff, fixed = paths.value.mean() / match.unit, jax.lax.stop_gradient(paths)
        laws = tuple(_blurred(law, self.blur, branch(lesson.key, side)) for side, law in enumerate(fixed.laws))
        for side, network in networks.items():
            own = at_each_step(match.actor(side, network).log_choices, fixed._replace(laws=laws))
            copy = at_each_step(match.actor(side, copies[side]).log_choices, fixed)
            costs = jnp.exp(own) * (self.pull * (own - copy) + self.entropy * lesson.left * own)
            payoff -= SIGNS[side] * (costs.sum(axis=2) * fixed.laws[side][:, :-1]).sum(axis=2).mean()
        return payoff, fixed


def _blurred(laws: Array, share: Array, key: Array) -> Array:
    """Distributions, (..., S), of which a share has moved to a few random states."""
    weights = uniform(key, laws.shape) ** laws.shape[-1]
    return laws + share * (weights / weights.sum(axis=-1, keepdims=True) - laws)
