"""Playing fixed tables: groups of trials on all cores, in compiled chunks.

The groups and their random numbers follow from the sizes and the seed, and not from the number of cores.
"""

import concurrent.futures
import dataclasses
import functools
import os
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.compiler import call, compiled
from populax._src.engine.memory import device, require_memory
from populax._src.independent.arena import Arena, Choices, Scene, step_key
from populax._src.independent.estimators import ESTIMATORS, Estimate, Estimator
from populax._src.independent.faults import replay_fault
from populax._src.independent.setting import Setting

# A group has enough players to hide a step's overhead, and few enough for its tables to stay in the cache.
_FEWEST_PLAYERS, _MOST_PLAYERS, _MOST_ENTRIES, _ENOUGH_GROUPS = 200, 640, 2**22, 16
_CHUNK_PLAYER_STEPS = 2**22
MOST_STEPS = 2**31 - 1
_COMPILING = threading.Lock()


def cores() -> int:
    """How many this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel(function: Callable[[Any, threading.Event], Any], jobs: Iterable[Any]) -> list[Any]:
    """Each job's result, from threads. The event tells a job that another has failed."""
    failed, target = threading.Event(), device()

    def run(job: Any) -> Any:
        with jax.enable_x64(True), jax.default_device(target):
            return None if failed.is_set() else function(job, failed)

    with concurrent.futures.ThreadPoolExecutor(cores()) as pool:
        try:
            return list(pool.map(run, jobs))
        finally:
            failed.set()


def key_of(stream: Sequence[int]) -> np.ndarray:
    """The words of a key that is independent of every other stream's: (seed, purpose, ...)."""
    return np.random.SeedSequence(stream[0], spawn_key=stream[1:]).generate_state(2)


@dataclasses.dataclass
class Trials:
    """Trials in which the players estimate their values.

    Attributes:
        stream: the seed, and what keeps these trials apart from others with that seed.
    """

    setting: Setting
    method: str
    count: int
    stream: tuple[int, ...]

    def __post_init__(self) -> None:
        discount = np.float64(self.setting.discount)
        self.estimator: Estimator = ESTIMATORS[self.method](discount, *self.setting.allowed.shape)
        agents, entries = self.setting.agents, self.setting.agents * self.estimator.entries
        players = min(max(-(-self.count // _ENOUGH_GROUPS) * agents, _FEWEST_PLAYERS), _MOST_PLAYERS)
        self.groups = -(-self.count // max(min(players // agents, _MOST_ENTRIES // entries), 1))
        self.width = -(-self.count // self.groups)
        self.groups = -(-self.count // self.width)
        what = f"The {self.method} estimator, with {entries:,} entries in a trial,"
        require_memory(32 * entries * self.width * min(self.groups, cores()), what, "Use a coarser channel.")
        if entries > MOST_STEPS:  # Its indices have 32 bits.
            raise MemoryError(f"{what} is too large. Use a coarser channel or fewer players.")

    def start(self) -> list[Any]:
        """Each group's first states."""
        keys = (key_of((*self.stream, 0, group)) for group in range(self.groups))
        return [call(_starter(self.width), self.setting.arena, key) for key in keys]

    def play(
        self, tables: np.ndarray, states: list[Any], phase: int, steps: int, must_stop: Callable[[], Any] = bool
    ) -> tuple[Estimate, list[Any]] | None:
        """The beliefs after a phase under tables (trials, N, Y, A), and the states; None if it had to stop."""
        setting, arena = self.setting, self.setting.arena
        length = max(_CHUNK_PLAYER_STEPS // max(setting.agents * self.width, _FEWEST_PLAYERS), 1)

        def play_group(group: int, failed: threading.Event) -> Any:
            own = tables[np.arange(group * self.width, (group + 1) * self.width).clip(max=self.count - 1)]
            tally = self.estimator.empty(np.broadcast_to(setting.allowed, own.shape))
            choices = jax.device_put(arena.choices(own, self.width))
            key, now = key_of((*self.stream, phase + 1, group)), states[group]
            for first in range(0, steps, length):
                if failed.is_set() or must_stop():
                    return None
                span = np.array([first, min(first + length, steps)])
                tally, later, is_sound = _call(
                    _learn, tally, self.estimator, arena, choices, now, key, span, donate=0
                )
                if not is_sound:
                    raise replay_fault(setting, choices, now, key, span)
                now = later
            return self.estimator.finish(jax.device_get(tally), own), now

        done = in_parallel(play_group, range(self.groups))
        if any(each is None for each in done):
            return None
        estimates, later = zip(*done, strict=True)
        joined = (np.concatenate(part)[: self.count] for part in zip(*estimates, strict=True))
        return Estimate(*joined), list(later)

    def estimate(self, tables: np.ndarray, steps: int) -> Estimate:
        """The beliefs after one phase from `initial`."""
        played = self.play(tables, self.start(), 0, steps)
        assert played is not None
        return played[0]


def episodes(
    setting: Setting,
    tables: np.ndarray,
    runs: int,
    steps: int,
    stream: tuple[int, ...],
    player: int | None = None,
) -> Any:
    """A player's discounted returns, (runs,), in runs from `initial` under one joint policy, (N, Y, A).

    Without a player they are the means of all, and the counts, (runs, steps + 1, S), and the mean rewards,
    (runs, steps), follow. Other tables in the same stream meet the same random numbers.
    """
    batches = -(-runs // max(4 * _MOST_PLAYERS // setting.agents, 1))
    width = -(-runs // batches)
    arena, choices, found = setting.arena, jax.device_put(setting.arena.choices(tables[None], width)), []
    for batch in range(batches):
        first, key = (key_of((*stream, batch, purpose)) for purpose in range(2))
        states = _call(_starter(width), arena, first)
        returns, history = _call(
            _roller(steps, player is None), arena, choices, states, key, np.float64(setting.discount)
        )
        if not np.isfinite(returns := np.asarray(returns)).all():
            raise replay_fault(setting, choices, states, key, np.array([0, steps]))
        found.append((returns.mean(axis=1) if player is None else returns[:, player].copy(), *history))
    return [np.concatenate(part)[:runs] for part in zip(*found, strict=True)]


def _call(function: Callable[..., Any], *arguments: Any, donate: int | None = None) -> Any:
    with _COMPILING:  # Or each thread would compile it for itself.
        program = compiled(function, *arguments, donate=donate, loop="gathers" if function is _learn else "")
    return program(*arguments)


@functools.cache
def _starter(width: int) -> Callable[..., Any]:
    return lambda arena, key: arena.start(step_key(key, 0), width)


def _learn(
    tally: Any, estimator: Estimator, arena: Arena, choices: Choices, states: Array, key: Array, span: Array
) -> Any:
    def step(t: Array, carry: tuple[Any, Scene, Array]) -> Any:
        tally, scene, total = carry
        later, actions, rewards = arena.step(choices, scene, step_key(key, t))
        here, there = choices.first + scene.seen, choices.first + later.seen
        return estimator.add(tally, here, actions, rewards, there, later.seen), later, total + rewards

    first = tally, arena.scene(states), jnp.zeros(states.shape)
    tally, scene, total = jax.lax.fori_loop(span[0], span[1], step, first)
    return tally, scene.states, jnp.isfinite(total).all()


@functools.cache
def _roller(steps: int, record: bool) -> Callable[..., Any]:
    def roll(arena: Arena, choices: Choices, states: Array, key: Array, discount: Array) -> Any:
        def step(carry: tuple[Scene, Array, Array], t: Array) -> Any:
            scene, total, weight = carry
            later, _, rewards = arena.step(choices, scene, step_key(key, t))
            noted = scene.counts, arena.by_player(rewards).mean(axis=0)
            return (later, total + weight * rewards, weight * discount), noted

        first = arena.scene(states), jnp.zeros(states.shape), jnp.ones(())
        (last, total, _), (counts, rewards) = jax.lax.scan(step, first, jnp.arange(steps))
        counts = jnp.concatenate([counts, last.counts[None]]).transpose(2, 0, 1)
        return arena.by_player(total).T, (counts, rewards.T) if record else ()

    return roll
