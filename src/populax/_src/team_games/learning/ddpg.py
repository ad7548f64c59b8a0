"""The DDPG baseline (Shao, Shen and Lauriere, arXiv 2409.18152): an action is a team's table of choices."""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.sampling import branch, uniform
from populax._src.model.layout import Layout
from populax._src.model.team_game import SIGNS
from populax._src.rl.descent import trainee
from populax._src.rl.replay import Memory, empty_memory, replay
from populax._src.team_games.arena import Pair
from populax._src.team_games.learning.method import Lesson, Match, Method, amount, size
from populax._src.team_games.networks import Network
from populax._src.team_games.players import Path, play_out


class Steps(NamedTuple):
    t: Array
    laws: Pair
    choices: Pair
    reward: Array
    later: Pair


class _State(NamedTuple):
    """Each side's actor and critic, as pairs of a learner and its slow copy."""

    actors: dict[int, Any]
    critics: dict[int, Any]
    memory: Memory


class DDPG(Method):
    """Each infinite team has an actor, a critic of its table, and a slow copy of each.

    Args:
        learning_rate, critic_rate: Adam's.
        exploration: the deviation of the noise on the logits.
        updates, minibatch: after each batch of episodes, the number of steps and the size of each.
        memory: the number of batches that are remembered.
        tracking: the share of the way that a copy moves after each step.
    """

    iterations: ClassVar[int] = 1000

    episodes: int = size("episodes", 8)
    learning_rate: Any = amount("learning_rate", 1e-4)
    critic_rate: Any = amount("critic_rate", 1e-3)
    exploration: Any = amount("exploration", 0.5)
    updates: int = size("updates", 10)
    minibatch: int = size("minibatch", 64)
    memory: int = size("memory", 200)
    tracking: Any = amount("tracking", 0.01)
    gamma: Any = amount("gamma", 0.99)

    def networks(self, generator: np.random.Generator, layout: Layout, side: int) -> Any:
        entries = layout.parts[side].states.size * layout.parts[side].actions.size
        return self.new_actor(generator, layout, side), self.new_critic(generator, layout, side, entries)

    def init(self, networks: dict[int, Any], match: Match) -> _State:
        actors, critics = ({s: (trainee(pair[k]), pair[k]) for s, pair in networks.items()} for k in (0, 1))
        state = _State(actors, critics, None)  # type: ignore[arg-type]
        steps, _ = jax.eval_shape(self._play, state, match, jax.random.key(0))
        return state._replace(memory=empty_memory(steps, self.memory))

    def actors(self, state: _State) -> dict[int, Network]:
        return {side: learner.model for side, (learner, _) in state.actors.items()}

    def update(self, state: _State, lesson: Lesson) -> tuple[_State, Path]:
        steps, paths = self._play(state, lesson.match, branch(lesson.key, 0))
        state = state._replace(memory=state.memory.added(steps))
        learned = {side: self._improved(side, state, lesson) for side in state.actors}
        actors, critics = ({side: pair[k] for side, pair in learned.items()} for k in (0, 1))
        return _State(actors, critics, state.memory), paths

    def _play(self, state: _State, match: Match, key: Array) -> tuple[Steps, Path]:
        def play(start: Pair, key: Array) -> tuple[Steps, Path]:
            players = match.players(self.actors(state), self._noises(match, key))
            path = play_out(match.arena, players, start)
            laws, later = (tuple(law[times] for law in path.laws) for times in (np.s_[:-1], np.s_[1:]))
            return Steps(jnp.arange(match.arena.horizon), laws, path.choices, match.rewards(path), later), path

        steps, paths = match.episodes(play, self.episodes, key)
        return jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), steps), paths

    def _noises(self, match: Match, key: Array) -> Pair:
        """For each side's logits in one episode. They are uniform."""
        shapes = ((match.arena.horizon, *team.reward.shape) for team in match.arena.world.populations)
        draws = (uniform(branch(key, side), shape).astype(jnp.float32) for side, shape in enumerate(shapes))
        return tuple(12**0.5 * self.exploration * (draw - 0.5) for draw in draws)

    def _improved(self, side: int, state: _State, lesson: Lesson) -> Any:
        match = lesson.match

        def worth(actor: Network, critic: Network, t: Array, laws: Pair) -> Array:
            return critic(t, laws, match.actor(side, actor).choices(t, laws) * laws[side])[0]

        def surprise(critic: Network, slow: Network, step: Steps) -> Array:
            ahead = self.gamma * worth(state.actors[side][1], slow, step.t + 1, step.later)
            target = SIGNS[side] * step.reward + jnp.where(step.t + 1 < match.arena.horizon, ahead, 0)
            return (critic(step.t, step.laws, step.choices[side] * step.laws[side])[0] - target) ** 2

        def learned(loss: Any, pair: Any, rate: Any) -> Any:
            def mean(model: Network, slow: Network, steps: Steps) -> Array:
                return jax.vmap(loss, (None, None, 0))(model, slow, steps).mean()

            draws = uniform(branch(lesson.key, 1 + side), (self.updates, self.minibatch))
            return replay(mean, *pair, state.memory, draws, rate=rate, tracking=self.tracking)  # type: ignore[misc]

        critic = learned(surprise, state.critics[side], self.critic_rate)
        actor = learned(
            lambda actor, _, step: -worth(actor, critic[0].model, step.t, step.laws),
            state.actors[side],
            self.learning_rate,
        )
        return actor, critic
