"""Finitely many agents, each with a name, as a PettingZoo parallel environment."""

import itertools
from collections.abc import Mapping
from typing import Any, ClassVar, cast

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.arguments import read_count
from populax._src.engine.compiler import call
from populax._src.engine.flow import PerPopulation
from populax._src.engine.memory import require_memory
from populax._src.engine.problem import read_problem
from populax._src.finite.agent import Agent
from populax._src.finite.agents import Agents
from populax._src.finite.faults import fault_among
from populax._src.finite.reading import make_simulator, read_sizes, read_start
from populax._src.independent import channels
from populax._src.model.errors import ModelError
from populax._src.model.game import Game
from populax._src.model.layout import Layout
from populax._src.model.rules import Rule

try:
    import gymnasium
    import pettingzoo
except ModuleNotFoundError as error:
    raise ImportError(
        "px.interop.ParallelEnv needs PettingZoo. Install it with: pip install 'populax[pettingzoo]'"
    ) from error

_USUAL_STEPS = 1000
# Each agent has Python objects of its own: a name, two spaces, and an entry in each of a step's five dicts.
_BYTES_AN_AGENT = 2000


class Observer(eqx.Module):
    """What each agent is shown: its own state one-hot, each population's distribution, and t / horizon."""

    def space(self, layout: Layout, population: int) -> gymnasium.Space:
        size = layout.parts[population].states.size + layout.size + bool(layout.horizon)
        return gymnasium.spaces.Box(0, 1, (size,), np.float32)

    def __call__(self, simulator: Agents, t: Array, state: PerPopulation) -> PerPopulation:
        """For each population, its agents' observations along the first axis. It is pure JAX."""
        shared = _overview(simulator, t, state)

        def observe(own: Array, size: int) -> Array:
            return jnp.hstack([jax.nn.one_hot(own, size), jnp.tile(shared, (len(own), 1))], dtype=jnp.float32)

        return tuple(observe(own, agent.states) for own, agent in zip(state, simulator.agents, strict=True))


class _ThroughChannel(Observer):
    """Each agent is shown one number: the row of its table in `px.learn.independent`."""

    channel: channels.Observer

    def space(self, layout: Layout, population: int) -> gymnasium.Space:
        return gymnasium.spaces.Discrete(layout.size * self.channel.signals)

    def __call__(self, simulator: Agents, t: Array, state: PerPopulation) -> PerPopulation:
        return (self.channel(state[0], simulator.counts(state)[0][0]).astype(jnp.int64),)


class ParallelEnv(pettingzoo.ParallelEnv):  # type: ignore[misc]
    """A game's N agents, for any library that speaks PettingZoo. All act at once, in one compiled step.

    Agents are named by population, as "blue_0" and "red_7", or "agent_0" in a plain game. An observation is a
    vector: the agent's own state one-hot, each population's distribution, and t / horizon if there is one.
    With `allowed`, it is a dict of that "observation" and an "action_mask". `state()` is the shared part.

    Rewards are not discounted. At the horizon all agents terminate, and the last reward includes `discount`
    times `terminal`. In a contest each Blue agent is paid the payoff, and each Red agent its negative.

    Args:
        game: a `px.TeamGame`, `px.Populations`, `px.Sampled` or a plain game; not one on a graphon.
        agents: their total, which is split by mass, or each population's number in a dict or a tuple.
        steps: where an episode is truncated; by default at the horizon, or without one at 1000.
        observer: what the agents are shown, in place of that vector.
        observe: or a channel, as in `px.learn.independent`, for a game of one population. An observation is
            then a number.
    """

    metadata: ClassVar[dict[str, Any]] = {"name": "populax_v0", "render_modes": []}
    render_mode = None

    def __init__(
        self,
        game: Game,
        agents: Any = 100,
        steps: int | None = None,
        observer: Observer | None = None,
        *,
        observe: Any = None,
    ) -> None:
        with jax.enable_x64(True):
            self._problem = read_problem(game, tables=1, sampled=True)
            layout, self._observer = self._problem.layout, observer or Observer()
            self._sizes = _read_agents(layout, agents)
            self._simulator = cast(Agents, make_simulator(self._problem, self._sizes, method="agents"))
            if observe is not None:
                if observer is not None:
                    raise ValueError("Give `observer` or `observe`, not both.")
                states, channel = layout.plain("`observe`").states, channels.read_channel(observe, game)
                self._observer = _ThroughChannel(channel.observer(states, *self._simulator.totals))
        usual = layout.horizon or _USUAL_STEPS
        self._steps = read_count("steps", usual if steps is None else steps, most=layout.horizon or 10**15)
        self.discount = float(self._problem.design.discount)
        names = zip(layout.names or ["agent"], self._simulator.totals, strict=True)
        self._names = [[f"{name}_{number}" for number in range(total)] for name, total in names]
        self.possible_agents = list(itertools.chain(*self._names))
        self.agents: list[str] = []
        self.state_space = gymnasium.spaces.Box(0, 1, (layout.size + bool(layout.horizon),), np.float32)
        self.observation_spaces: dict[str, gymnasium.Space] = {}
        self.action_spaces: dict[str, gymnasium.Space] = {}
        for index, (part, members) in enumerate(zip(layout.parts, self._names, strict=True)):
            self.observation_spaces |= dict.fromkeys(members, self._space(index))
            self.action_spaces |= {name: gymnasium.spaces.Discrete(part.actions.size) for name in members}
        self._generator, self._t = np.random.default_rng(), 0
        self._state: Any = None
        self._masks: Any = None

    def observation_space(self, agent: str) -> gymnasium.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> gymnasium.Space:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict[str, Any], dict[str, Any]]:
        """Each agent draws its state from `initial`, unless the option "start" gives the counts by state."""
        self._generator = self._generator if seed is None else np.random.default_rng(seed)
        if (start := (options or {}).get("start")) is not None:
            start = read_start(self._problem.layout, start, are_shares=False)
            if (counted := tuple(int(counts.sum()) for counts in start)) != self._simulator.totals:
                raise ValueError(f"`start` counts {counted} agents, but there are {self._simulator.totals}.")
        with jax.enable_x64(True):
            self._state, seen = call(_reset, self._simulator, self._observer, start, self._key())
        self._t, self.agents = 0, list(self.possible_agents)
        return self._observations(*seen), {name: {} for name in self.agents}

    def step(self, actions: Mapping[str, Any]) -> Any:
        if not self.agents:
            raise gymnasium.error.ResetNeeded("No episode is under way. Call `reset` first.")
        situation = np.int64(self._t), self._state, self._read_actions(actions), self._key()
        with jax.enable_x64(True):
            later, rewards, joints, seen = call(_step, self._simulator, self._observer, *situation)
            if not all(np.isfinite(own).all() for own in map(np.asarray, rewards)):
                raise self._fault(later, rewards, joints)
        self._t, self._state = self._t + 1, later
        is_last, is_over = self._t == self._problem.layout.horizon, self._t == self._steps
        paid = dict(zip(self.agents, np.concatenate(rewards).sum(axis=1).tolist(), strict=True))
        endings = dict.fromkeys(self.agents, is_last), dict.fromkeys(self.agents, is_over and not is_last)
        self.agents = [] if is_over else self.agents
        return self._observations(*seen), paid, *endings, {name: {} for name in paid}

    def state(self) -> np.ndarray:
        if self._state is None:
            raise gymnasium.error.ResetNeeded("There is no state yet. Call `reset` first.")
        with jax.enable_x64(True):
            return np.array(call(_overview, self._simulator, np.int64(self._t), self._state))

    def _space(self, index: int) -> gymnasium.Space:
        space, mask = (
            self._observer.space(self._problem.layout, index),
            self._problem.world.populations[index].mask,
        )
        if mask is None:
            return space
        flags = gymnasium.spaces.Box(0, 1, (mask.shape[1],), np.int8)
        return gymnasium.spaces.Dict(observation=space, action_mask=flags)

    def _key(self) -> np.ndarray:
        return self._generator.integers(2**32, size=2, dtype=np.uint32)

    def _observations(self, seen: PerPopulation, masks: Any) -> dict[str, Any]:
        self._masks = jax.device_get(masks)
        shown: dict[str, Any] = {}
        for names, rows, flags in zip(self._names, map(np.array, seen), self._masks, strict=True):
            if flags is not None:
                pairs = zip(rows, flags.astype(np.int8), strict=True)
                rows = [{"observation": row, "action_mask": own} for row, own in pairs]  # type: ignore[assignment]
            shown |= zip(names, rows, strict=True)
        return shown

    def _read_actions(self, actions: Mapping[str, Any]) -> tuple[np.ndarray, ...]:
        chosen = []
        for names, part, mask in zip(self._names, self._problem.layout.parts, self._masks, strict=True):
            own = np.array([actions.get(name) for name in names])
            if own.dtype.kind not in "iu" or own.ndim > 1 or own.min() < 0 or own.max() >= part.actions.size:
                for name in (name for name in names if not self.action_space(name).contains(actions.get(name))):
                    raise ValueError(
                        f"{name} needs an action from 0 to {len(part.actions) - 1}, not {actions.get(name)!r}."
                    )
            chosen.append(own := own.astype(np.int64))
            for agent in () if mask is None else np.flatnonzero(~mask[np.arange(len(own)), own]):
                action = part.actions.mention(own[agent])
                raise ValueError(f"The model forbids {names[agent]} the action {action}. Obey its action_mask.")
        return tuple(chosen)

    def _fault(self, later: PerPopulation, rewards: PerPopulation, joints: PerPopulation) -> ModelError:
        """The model's fault in a step, or else in the terminal reward after it."""
        for names, own, agent in zip(
            self._names, map(np.asarray, rewards), self._simulator.agents, strict=True
        ):
            if "step" in agent.rules and np.isnan(own[:, 0]).any():
                name = names[np.isnan(own[:, 0]).argmax()]
                return ModelError(
                    f"{self._problem.layout.name}.step at t={self._t} gave {name} a state out of range or a "
                    "reward that is not finite, or read past the end of an array."
                )
        is_final = np.isfinite(np.concatenate(rewards)[:, 0]).all()
        counts = call(Agents.counts, self._simulator, later if is_final else self._state)
        t, joints = (None, None) if is_final else (self._t, joints)  # type: ignore[assignment]
        return fault_among(self._problem, self._simulator, t, counts, joints)


def _read_agents(layout: Layout, agents: Any) -> tuple[np.ndarray, ...]:
    if any(part.labels is not None for part in layout.parts):
        raise ValueError("ParallelEnv takes populations of identical agents, not a game on a graphon.")
    if (sizes := read_sizes(layout, agents)) is None:
        raise ValueError("ParallelEnv needs a finite number of `agents`.")
    total = int(np.sum(sizes))
    require_memory(total * (_BYTES_AN_AGENT + 24 * layout.size), f"{total:,} agents with names", "Use fewer.")
    return sizes


def _overview(simulator: Agents, t: Array, state: PerPopulation) -> Array:
    clock = [t[None] / horizon] if (horizon := simulator.world.horizon) else []
    return jnp.concatenate([*(law[0] for law in simulator.laws(state)), *clock], dtype=jnp.float32)


def _seen(simulator: Agents, observer: Observer, t: Array, state: PerPopulation) -> Any:
    pairs = zip(simulator.allowed(t), state, strict=True)
    return observer(simulator, t, state), [
        None if allowed is None else allowed.T[own] for allowed, own in pairs
    ]


def _reset(simulator: Agents, observer: Observer, start: PerPopulation | None, key: Array) -> Any:
    state = simulator.reset(jax.random.wrap_key_data(key)) if start is None else simulator.place(start)
    return state, _seen(simulator, observer, jnp.array(0), state)


def _moving_rule(agent: Agent) -> Rule:
    return agent.rules["step" if "step" in agent.rules else "transition"]


def _step(simulator: Agents, observer: Observer, t: Array, state: Any, actions: Any, key: Array) -> Any:
    """The next state, each agent's reward and terminal reward (N, 2), the counts by action, and the view."""
    world = simulator.world
    joints = tuple(
        jnp.zeros((1, *rule.shape), int).at[0, action, own].add(1)
        for rule, own, action in zip(map(_moving_rule, simulator.agents), state, actions, strict=True)
    )
    fields = jax.tree.map(lambda leaf: leaf[0], simulator.seen(simulator.counts(state), joints))

    def move(index: int, key: Array, group: int, own: Array, action: Array) -> tuple[Array, Array]:
        return simulator.agents[index].step(key, t, own, action, fields[index])

    key = jax.random.wrap_key_data(key)
    later, paid = zip(
        *(simulator.each_agent(i, move, key, state[i], actions[i]) for i in range(len(state))), strict=True
    )
    rewards = []
    for agent, own, reward, field in zip(simulator.agents, later, paid, simulator.fields(later), strict=True):
        terminal = jax.vmap(agent.terminal, (0, None))(own, jax.tree.map(lambda leaf: leaf[0], field))
        rewards.append(
            jnp.stack([reward, jnp.where(t + 1 == (world.horizon or 0), world.discount * terminal, 0)], axis=1)
        )
    return later, tuple(rewards), joints, _seen(simulator, observer, t + 1, later)
