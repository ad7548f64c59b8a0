"""What chooses a team's actions, and a contest played out from one start."""

import abc
import dataclasses
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from populax._src.engine.policies import softmax
from populax._src.engine.world import keep
from populax._src.finite.counts import Limit
from populax._src.finite.play import Play, read_play
from populax._src.model.blueprint import PROBABILITY_SLACK
from populax._src.model.rules import Rule, Tabulator
from populax._src.model.team_game import TEAMS
from populax._src.team_games.arena import SIDES, Arena, Contest, Pair, Spot, ordered, with_classes
from populax._src.team_games.strategy import Coordinator


class Player(eqx.Module):
    """An identical policy of one team."""

    @abc.abstractmethod
    def choices(self, t: Any, laws: Pair) -> Array:
        """The probabilities, (A, S), when the teams have these distributions."""


class Given(Player):
    """A caller's policy, which is NaN wherever it gives an agent no probabilities.

    Attributes:
        trusted: the same policy without the checks, which compiles in a third of the time, if it is our own.
    """

    play: Play
    limit: Limit
    side: int = eqx.field(static=True)
    trusted: Any = None

    def choices(self, t: Any, laws: Pair) -> Array:
        if self.trusted is not None:
            return self.trusted.choices(t, laws)
        # A grid has points with agents in a state that allows no action, where no policy gives probabilities.
        return keep(
            self.limit.allowed(t)[self.side], self.play(self.limit, t, with_classes(laws))[self.side][0]
        )

    @property
    def reads_field(self) -> bool:
        rule = self.play.parts[self.side]
        return isinstance(rule, Tabulator) and Rule((), rule.program, rule.shape).reads_field

    @property
    def identity(self) -> Any:
        """Its arrays and its traced code, which tell it from another."""
        rule = self.play.parts[self.side]
        return rule, isinstance(rule, Tabulator) and repr(rule.program.key)

    @property
    def cost(self) -> int:
        """About how long one call takes, in reads of a number; 0 if it is a table."""
        if not isinstance(rule := self.play.parts[self.side], Tabulator):
            return 0
        total = 0
        for each in rule.program.plan(rule.program.outputs[:1], rule.kept.__contains__)[0]:
            size = max(math.prod(rule.program.types[place].shape) for place in (*each.inputs, *each.outputs))
            total += size // 8 if each.equation.primitive.name == "dot_general" else 3 * size
        return total


class Schedule(Player):
    """Logits for each time, (T, A, S). Against a fixed policy of an infinite team, no reply does better."""

    logits: Array
    arena: Arena
    side: int = eqx.field(static=True)

    def choices(self, t: Any, laws: Pair) -> Array:
        return softmax(self.arena.allowed(self.side, t), self.logits[t])


class _Either(Player):
    deviates: Array
    reply: Player
    usual: Player

    def choices(self, t: Any, laws: Pair) -> Array:
        return jnp.where(self.deviates, self.reply.choices(t, laws), self.usual.choices(t, laws))


def deviating(side: Any, replies: Pair, players: Pair) -> Pair:
    """The players, with one side's reply in its place. `side` is traced, so that both share compiled code."""
    return tuple(_Either(side == each, replies[each], players[each]) for each in SIDES)


def read_players(contest: Contest, policies: Pair) -> tuple[Contest, Pair]:
    """Each given policy as a player, or None; and the contest that can name their faults."""

    def given(side: int) -> Given:
        play = read_play(
            contest.problem, dict(zip(TEAMS, ordered(side, policies[side], "uniform"), strict=True))
        )
        return Given(play, Limit(contest.arena.world), side, _trusted(contest, side, policies[side]))

    players = tuple(None if policies[side] is None else given(side) for side in SIDES)
    return dataclasses.replace(contest, plays=tuple(each.play for each in players if each)), players


def _trusted(contest: Contest, side: int, policy: Any) -> Coordinator | None:
    """A solver's policy for this side and horizon always gives probabilities, where all actions are allowed."""
    if not isinstance(policy, Coordinator) or (policy.side, policy.arena.horizon) != (
        side,
        contest.arena.horizon,
    ):
        return None
    return (
        policy
        if all(each.world.populations[side].mask is None for each in (policy.arena, contest.arena))
        else None
    )


class Path(NamedTuple):
    """One episode.

    Attributes:
        laws: for each team, (T + 1, S).
        choices: for each team, (T, A, S). `joints` are the shares that took each action.
        payments: (T + 1,), discounted. They are NaN where the payoff, or the step that follows, has a fault.
    """

    laws: Pair
    choices: Pair
    joints: Pair
    payments: Array

    @property
    def value(self) -> Array:
        return self.payments.sum(axis=-1)

    def spot(self) -> Spot:
        """The first fault of this episode; or in a batch, of the first that has one."""
        is_faulty = jnp.isnan(self.payments)
        *episode, t = jnp.unravel_index(is_faulty.argmax(), is_faulty.shape)
        laws, choices = jax.tree.map(lambda leaf: leaf[(*episode, t)], (self.laws, self.choices))
        return Spot(t, laws, choices, is_faulty.any())


def play_out(arena: Arena, players: Pair, start: Pair, move: Callable[..., Any] | None = None) -> Path:
    """An episode of infinite teams; or of finite ones, whose `move(t, laws, choices)` draws laws and joints."""

    def flow(t: Array, laws: Pair, choices: Pair) -> tuple[Pair, Pair]:
        return arena.advance(t, laws, choices), tuple(map(jnp.multiply, laws, choices))

    def step(laws: Pair, t: Array) -> tuple[Pair, Any]:
        choices = tuple(player.choices(t, laws) for player in players)
        later, joints = (move or flow)(t, laws, choices)
        return later, (later, choices, joints)

    later, choices, joints = jax.lax.scan(step, start, jnp.arange(arena.horizon))[1]
    laws = tuple(jnp.concatenate([first[None], rest]) for first, rest in zip(start, later, strict=True))
    is_whole = jnp.abs(sum(law.sum(axis=1) for law in later) - len(SIDES)) <= PROBABILITY_SLACK
    payments = jax.vmap(arena.pay)(jnp.arange(arena.horizon + 1), laws)
    return Path(laws, choices, joints, jnp.where(jnp.append(is_whole, True), payments, jnp.nan))
