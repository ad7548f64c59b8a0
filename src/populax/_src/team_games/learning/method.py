"""What the learners share: the match that they play, and the networks that they train."""

import abc
import functools
import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.arguments import read_amount, read_count
from populax._src.engine.compiler import call
from populax._src.engine.memory import require_memory
from populax._src.engine.sampling import branch, uniform
from populax._src.model.layout import Layout
from populax._src.model.parameters import require_known
from populax._src.rl.networks import dense
from populax._src.team_games.arena import SIDES, Arena, Contest, Pair
from populax._src.team_games.networks import Actor, Network, convolutions
from populax._src.team_games.players import Path

# MF-MAPPO's published networks: the filters on the crowd, those on the own state, and the dense units.
_ACTOR_LAYERS, _CRITIC_LAYERS = ((16, 32), (16,), (512, 128)), ((32, 64, 64), (), (128,))
_BYTES_A_WEIGHT = 64
# The range of the payoff is taken over this many pairs of distributions, each nearly all in one state.
_PROBES, _SPILLED = 1024, 0.01
USUAL_AGENTS = (100, 100)


def size(name: str, default: int) -> Any:
    """Declare a setting that is a whole number, and is compiled in."""
    return eqx.field(default=default, converter=functools.partial(read_count, name), static=True)


def amount(name: str, default: float) -> Any:
    """Declare a setting that is a number from 0 up."""
    return eqx.field(default=default, converter=lambda x: np.float32(read_amount(name, x, is_finite=True)))


class Match(eqx.Module):
    """What is played in training.

    Attributes:
        frozen: each side's player, or None if it learns.
        starts: each team's first distributions, (n, S), among which an episode draws.
        sizes: the agents of each team, (1,), for a method that trains on finite ones.
        unit: the range of an episode's payoff, in which the learners measure it.
    """

    arena: Arena
    frozen: Pair
    starts: Pair
    sizes: Pair | None
    unit: Array

    @property
    def learning(self) -> tuple[int, ...]:
        return tuple(side for side in SIDES if self.frozen[side] is None)

    def actor(self, side: int, network: Network, noise: Any = None) -> Actor:
        return Actor(network, self.arena.world.populations[side].mask, side, noise)

    def players(self, networks: dict[int, Network], noises: Any = (None, None)) -> Pair:
        return tuple(self.frozen[side] or self.actor(side, networks[side], noises[side]) for side in SIDES)

    def episodes(self, play: Callable[[Pair, Array], Any], count: int, key: Array) -> Any:
        """A batch of `play(start, key)`, each from its own start."""
        places = (uniform(branch(key, 0), (count,)) * len(self.starts[0])).astype(int)
        keys = jax.vmap(functools.partial(branch, key))(jnp.arange(count) + 1)
        return jax.vmap(play)(tuple(starts[places] for starts in self.starts), keys)

    def rewards(self, path: Path) -> Array:
        """What Blue gets after each decision, (T,), in the `unit`.

        What is paid only at the end is paid in advance, as it changes. The total differs by a constant.
        """
        horizon = self.arena.horizon
        last = jax.vmap(lambda laws: self.arena.pay(horizon, laws) - self.arena.pay(horizon - 1, laws))(
            path.laws
        )
        return (path.payments[1:] + jnp.diff(jnp.nan_to_num(last[:-1]), append=0.0)) / self.unit


def new_match(contest: Contest, frozen: Pair, starts: Pair, agents: tuple[int, ...] | None) -> Match:
    """A match between teams of these sizes, or infinite ones."""
    generator = np.random.default_rng(0)
    crowded = (generator.integers(size, size=(_PROBES, 1)) == np.arange(size) for size in contest.sizes)
    unit = call(
        _payoff_range, contest.arena, tuple((1 - _SPILLED) * x + _SPILLED / x.shape[1] for x in crowded)
    )
    return Match(contest.arena, frozen, starts, agents and tuple(np.array([size]) for size in agents), unit)


def _payoff_range(arena: Arena, probes: Pair) -> Array:
    def at(t: Array) -> Array:
        paid = jax.vmap(arena.pay, (None, 0))(t, probes)
        return jnp.nanmax(paid) - jnp.nanmin(paid)

    total = jnp.nansum(jax.lax.map(at, jnp.arange(1, arena.horizon + 1)))
    return jnp.where(total > 0, total, 1)


class Lesson(NamedTuple):
    """What one update is given."""

    match: Match
    left: Array
    """The share of the training that is still to come."""
    key: Array


class Method(eqx.Module):
    """An immutable record of settings, with pure methods. Networks and states are dicts by learning side.

    Args:
        network: "dense", or "convolutional" for teams on one grid.
        width, depth: the units in each hidden layer of a dense network, and the number of those layers.
        clock: whether the networks see the time.
    """

    iterations: ClassVar[int]
    """By default."""
    is_finite: ClassVar[bool] = False
    """Whether it trains on finite teams."""
    against_frozen: ClassVar[dict[str, Any]] = {}
    """Other defaults, for when only one team learns."""

    network: str = eqx.field(default="dense", static=True)
    width: int = size("width", 64)
    depth: int = size("depth", 2)
    clock: bool = eqx.field(default=True, static=True)
    episodes: int = size("episodes", 32)

    def __check_init__(self) -> None:
        require_known([str(self.network)], ("dense", "convolutional"), "network")
        if not isinstance(self.clock, bool):
            raise ValueError(f"`clock` is True or False, not {self.clock!r}.")

    @abc.abstractmethod
    def networks(self, generator: np.random.Generator, layout: Layout, side: int) -> Any:
        """One side's first weights, in NumPy."""

    @abc.abstractmethod
    def init(self, networks: dict[int, Any], match: Match) -> Any:
        """The first state."""

    @abc.abstractmethod
    def actors(self, state: Any) -> dict[int, Network]:
        """The networks to judge."""

    @abc.abstractmethod
    def update(self, state: Any, lesson: Lesson) -> tuple[Any, Path]:
        """The state after learning from one more batch of episodes, and that batch."""

    def new_actor(self, generator: np.random.Generator, layout: Layout, side: int) -> Network:
        """Its policy is almost uniform."""
        part = layout.parts[side]
        outputs = part.actions.size * (part.states.size if self.network == "dense" else 1)
        return self._new(generator, layout, side, _ACTOR_LAYERS, 0, outputs, 0.01)

    def new_critic(self, generator: np.random.Generator, layout: Layout, side: int, more: int = 0) -> Network:
        """It sees no agent's state, and takes `more` inputs."""
        return self._new(generator, layout, side, _CRITIC_LAYERS, more, 1, 1.0)

    def _new(
        self,
        generator: np.random.Generator,
        layout: Layout,
        side: int,
        layers: Any,
        more: int,
        outputs: int,
        gain: float,
    ) -> Network:
        times, seen = (layout.horizon or 0) * self.clock, layout.size
        board, hidden = (), (self.width,) * self.depth
        crowd = own = convolutions(generator, ())
        if self.network != "dense":
            board, hidden = _board(layout), layers[2]
            cells = math.prod(board)
            crowd = convolutions(generator, (seen // cells, *layers[0]))
            own = convolutions(generator, (layout.parts[side].states.size // cells, *layers[1]))
            seen = cells * sum(filters[-1] for filters in layers[:2] if filters)
        sizes = (times + seen + more, *hidden, outputs)
        needed = _BYTES_A_WEIGHT * np.dot(np.array(sizes[:-1], float), sizes[1:])
        require_memory(needed, f"A network with layers {sizes}", "Use a smaller `width`, or fewer states.")
        return Network(dense(generator, sizes, gain), crowd, own, times, board)


def at_each_step(function: Callable[[Array, Pair], Any], path: Path) -> Any:
    """`function(t, laws)` before each decision of a batch of episodes: (episodes, T, ...)."""
    laws = tuple(law[:, :-1] for law in path.laws)
    return jax.vmap(jax.vmap(function), (None, 0))(jnp.arange(laws[0].shape[1]), laws)


def _board(layout: Layout) -> Any:
    blue, red = (part.states.grid.sizes[-2:] if part.states.grid else () for part in layout.parts)
    if len(blue) != 2 or blue != red:
        raise ValueError(
            "A convolutional network needs both teams' states to be a px.Grid whose last two axes are the rows "
            'and columns of one board. Use network="dense".'
        )
    return blue
