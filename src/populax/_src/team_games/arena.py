"""A contest as pure JAX. A side is 0 for Blue and 1 for Red, and no array here has a class axis."""

import dataclasses
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.compiler import call
from populax._src.engine.flow import advance
from populax._src.engine.problem import Problem, read_problem
from populax._src.engine.world import World
from populax._src.finite.counts import Limit
from populax._src.finite.faults import constant_fault, fault_among
from populax._src.finite.play import Play
from populax._src.model.blueprint import trace_in
from populax._src.model.errors import ModelError
from populax._src.model.field import Field
from populax._src.model.layout import Layout, read_layout
from populax._src.model.lint import lint
from populax._src.model.rules import Rule
from populax._src.model.team_game import TEAMS, TeamGame, payoff_at

SIDES = (0, 1)
Pair = tuple[Any, ...]
"""Blue's and Red's: distributions are (S,), and choices (A, S)."""


class Arena(eqx.Module):
    """The moves and the payoff of a contest. A fault in the model shows as NaN."""

    world: World
    payoff: Rule

    @property
    def horizon(self) -> int:
        return self.world.steps

    @property
    def initial(self) -> Pair:
        """On the host."""
        return tuple(np.asarray(team.initial)[0] for team in self.world.populations)

    def pay(self, t: Any, laws: Pair) -> Array:
        """Blue's payment at time t, discounted to time 0."""
        paid, mark = self.payoff.at(t, 0, 0, self.field(0, laws))
        return jnp.where((mark == 0) & jnp.isfinite(paid), paid * self.world.discount**t, jnp.nan)

    def field(self, side: int, laws: Pair) -> Field:
        """What a side's agents see before they choose."""
        everybody = {name: Field(states=law) for name, law in zip(TEAMS, laws, strict=True)}
        return Field(states=laws[side], populations=everybody)

    def allowed(self, side: int, t: Any) -> Array | None:
        return self.world.populations[side].allowed(t)

    def advance(self, t: Any, laws: Pair, choices: Pair) -> Pair:
        """One step of infinite teams."""
        return as_pair(advance(self.world, t, with_classes(laws), with_classes(choices))[0])

    def rows(self, side: int, t: Any, laws: Pair) -> Array:
        """A side's kernel, (S, A, next S), in which every row is a move that is open to it.

        A forbidden action repeats an allowed one. A state that is empty, or allows nothing, keeps its agents.
        """
        same = jnp.eye(len(laws[side]))
        kernel = self.world.populations[side].kernel(t, self.field(side, laws))
        rows, is_used = jax.vmap(kernel.expect)(same).T, laws[side] > 0
        if (allowed := self.allowed(side, t)) is not None:
            is_first = allowed & (allowed.cumsum(axis=0) == 1)
            rows = jnp.where(allowed.T[..., None], rows, (is_first.T[..., None] * rows).sum(1, keepdims=True))
            is_used &= allowed.any(axis=0)
        return jnp.where(is_used[:, None, None], rows, same[:, None])


class Spot(NamedTuple):
    """A moment of play, at which there may be a fault."""

    t: Any
    laws: Pair
    choices: Pair | None = None
    is_faulty: Any = True


@dataclasses.dataclass(frozen=True)
class Contest:
    """A checked `TeamGame`, and any given policies, in which a fault may lie too."""

    problem: Problem
    arena: Arena
    plays: tuple[Play, ...] = ()

    @property
    def layout(self) -> Layout:
        return self.problem.layout

    @property
    def sizes(self) -> tuple[int, ...]:
        """Each team's number of states."""
        return tuple(part.states.size for part in self.layout.parts)

    @property
    def reads_joint(self) -> bool:
        return any(team.reads_joint for team in self.arena.world.populations)

    def require_coupling_by_states(self, what: str, instead: str) -> None:
        if self.reads_joint:
            raise ModelError(f"{what} needs moves that do not read `field.joint`. Use {instead}.")

    def fault(self, spot: Spot) -> ValueError:
        """The error that names what is not finite at a spot."""
        t, laws = int(spot.t), tuple(map(np.asarray, spot.laws))
        blue, red = (np.array2string(law, precision=4, threshold=12, separator=", ") for law in laws)
        where = f"The teams' distributions there are {blue} and {red}."
        if np.isnan(call(Arena.pay, self.arena, np.int64(t), laws)):
            return ModelError(
                f"The payoff at t={t} is not finite, or reads past the end of an array. It is paid at t = 0 to "
                f"{self.arena.horizon}; if it takes the log of a share, write `log(x + 1e-12)`. {where}"
            )
        limit, states = Limit(self.arena.world), with_classes(laws)
        try:
            for play in self.plays:
                play.check(self.problem, limit, t, states)
        except ValueError as error:
            return ValueError(f"{error} {where}")
        joints = spot.choices and tuple(
            law * choice for law, choice in zip(states, with_classes(spot.choices), strict=True)
        )
        return ModelError(f"{fault_among(self.problem, limit, t, states, joints)} {where}")


def contest_layout(game: Any, what: str) -> Layout:
    """The layout of a contest, which takes no memory to read."""
    if not isinstance(game, TeamGame):
        raise ValueError(f"{what} takes a px.TeamGame(blue, red, payoff), not {type(game).__name__}.")
    return read_layout(game)


def read_contest(game: Any, what: str) -> Contest:
    """Trace, check and build a contest."""
    layout = contest_layout(game, what)
    payoff = trace_in(layout, layout.parts[0], "The payoff", _payoff, game.payoff, acts=False, sees_joint=False)
    problem = read_problem(game, tables=8)
    if not jax.tree.leaves(game.payoff):  # A payoff that holds a team may be the only reader of its parameters.
        for team, blueprint in zip((game.blue, game.red), problem.design.blueprints, strict=True):
            lint(team, blueprint)
    if not all(team.is_sound for team in problem.world.populations):
        raise constant_fault(problem)
    return Contest(problem, Arena(problem.world, payoff))


def both(given: Any, what: str) -> Pair:
    """Blue's and Red's parts of a pair, or of a dict by name."""
    if isinstance(given, dict) and given.keys() == {*TEAMS}:
        return tuple(given[name] for name in TEAMS)
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise ValueError(f'Give {what} as a pair (blue, red), or as a dict of "blue" and "red".')
    return tuple(given)


def ordered(side: int, own: Any, other: Any) -> Pair:
    """(Blue's, Red's) from a side's own and its opponent's."""
    return (other, own) if side else (own, other)


def with_classes(pair: Pair) -> Pair:
    return tuple(part[None] for part in pair)


def as_pair(parts: Pair) -> Pair:
    return tuple(part[0] for part in parts)


def _payoff(payoff: Any, t: Any, state: Any, action: Any, field: Field) -> list[Array]:
    return [payoff_at(payoff, t, field["blue"].states, field["red"].states)]
