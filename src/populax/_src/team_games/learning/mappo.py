"""MF-MAPPO (Jeloka, Guan and Tsiotras, arXiv 2504.21164), on finite teams that are simulated by counts."""

from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.count_space import shares_of
from populax._src.engine.sampling import branch, multinomial
from populax._src.finite.counts import Counts
from populax._src.model.layout import Layout
from populax._src.model.team_game import SIGNS
from populax._src.rl.advantages import advantages, discounted_sums, standardised
from populax._src.rl.descent import Trainee, descend, trainee
from populax._src.rl.policy_steps import clipped_loss
from populax._src.team_games.arena import SIDES, Pair, as_pair, with_classes
from populax._src.team_games.learning.method import Lesson, Match, Method, amount, at_each_step, size
from populax._src.team_games.networks import Network
from populax._src.team_games.players import Path, play_out


class Learners(NamedTuple):
    actor: Trainee
    critic: Trainee


class MAPPO(Method):
    """Each team has one actor for all its agents, and one critic that sees only the two distributions.

    All the agents of a team share one advantage. The clipped loss is a sum over states and actions, weighted by
    their counts, which equals the mean over agents and costs the same for any number of them.

    Args:
        learning_rate, critic_rate: Adam's. If `annealed`, the actor's falls to 0 over the training.
        entropy, final_entropy: the weight of the entropy, which moves geometrically between them. With a weak
            one, two teams that both learn chase each other. Against a frozen team the defaults are 0.01, 0.001.
        clip, epochs, gamma, trace_decay: PPO's.
    """

    iterations: ClassVar[int] = 2000
    is_finite: ClassVar[bool] = True
    against_frozen: ClassVar[dict[str, Any]] = {"entropy": 0.01, "final_entropy": 0.001, "annealed": False}

    depth: int = size("depth", 1)
    learning_rate: Any = amount("learning_rate", 5e-4)
    critic_rate: Any = amount("critic_rate", 1e-3)
    annealed: bool = eqx.field(default=True, static=True)
    entropy: Any = amount("entropy", 0.5)
    final_entropy: Any = amount("final_entropy", 0.2)
    clip: Any = amount("clip", 0.1)
    epochs: int = size("epochs", 10)
    gamma: Any = amount("gamma", 0.99)
    trace_decay: Any = amount("trace_decay", 0.95)

    def networks(self, generator: np.random.Generator, layout: Layout, side: int) -> Any:
        return self.new_actor(generator, layout, side), self.new_critic(generator, layout, side)

    def init(self, networks: dict[int, Any], match: Match) -> dict[int, Learners]:
        return {side: Learners(*map(trainee, pair)) for side, pair in networks.items()}

    def actors(self, state: dict[int, Learners]) -> dict[int, Network]:
        return {side: learners.actor.model for side, learners in state.items()}

    def update(self, state: dict[int, Learners], lesson: Lesson) -> tuple[Any, Path]:
        match, players = lesson.match, lesson.match.players(self.actors(state))
        paths = match.episodes(
            lambda start, key: finite_episode(match, players, start, key), self.episodes, lesson.key
        )
        rewards = jax.vmap(match.rewards)(paths).T.astype(jnp.float32)
        return {s: self._improved(s, state[s], paths, SIGNS[s] * rewards, lesson) for s in state}, paths

    def _improved(self, side: int, learners: Learners, paths: Path, rewards: Array, lesson: Lesson) -> Learners:
        def log_choices(network: Network) -> Array:
            return at_each_step(lesson.match.actor(side, network).log_choices, paths)

        def values(network: Network) -> Array:
            return at_each_step(network, paths)[..., 0].T

        expected = jnp.pad(values(learners.critic.model), [(0, 1), (0, 0)])
        advantage = standardised(advantages(rewards, expected, self.gamma, self.trace_decay)).T[..., None, None]
        to_go, before = discounted_sums(rewards, self.gamma), log_choices(learners.actor.model)
        left = lesson.left.astype(jnp.float32)
        bonus = self.entropy**left * self.final_entropy ** (1 - left)
        joints = paths.joints[side].astype(jnp.float32)

        def actor_loss(network: Network) -> Array:
            now = log_choices(network)
            losses = joints * clipped_loss(now - before, advantage, self.clip)
            return (
                (losses + bonus * joints.sum(axis=2, keepdims=True) * jnp.exp(now) * now)
                .sum(axis=(2, 3))
                .mean()
            )

        def epoch(_: Array, learners: Learners) -> Learners:
            return Learners(
                descend(actor_loss, learners.actor, self.learning_rate * (left if self.annealed else 1)),
                descend(
                    lambda critic: ((values(critic) - to_go) ** 2).mean(), learners.critic, self.critic_rate
                ),
            )

        return jax.lax.fori_loop(0, self.epochs, epoch, learners)


def finite_episode(match: Match, players: Pair, start: Pair, key: Array) -> Path:
    """An episode by counts, whose agents draw their first states from `start`."""
    assert match.sizes is not None
    sizes, simulator = as_pair(match.sizes), Counts(match.sizes, match.arena.world)

    def move(t: Array, laws: Pair, choices: Pair) -> tuple[Pair, Pair]:
        counts = tuple(jnp.rint(law * size).astype(int) for law, size in zip(laws, sizes, strict=True))
        step = simulator.step(t, with_classes(counts), with_classes(choices), branch(key, t + len(SIDES)))
        return as_pair(simulator.laws(step.state)), as_pair(step.joints)

    drawn = tuple(shares_of(multinomial(branch(key, s), sizes[s], start[s]), sizes[s]) for s in SIDES)
    return play_out(match.arena, players, drawn, move)
