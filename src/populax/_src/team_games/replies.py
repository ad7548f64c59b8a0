"""Each infinite team's reply to the other's policy, by the best method that fits."""

import functools
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from populax._src.engine.compiler import call
from populax._src.model.team_game import SIGNS, TEAMS
from populax._src.team_games.arena import SIDES, Arena, Contest, Pair
from populax._src.team_games.grid import is_usual, require_small_grid, usual_resolution
from populax._src.team_games.grid_reply import grid_replies, reads_to_reply
from populax._src.team_games.linear import best_responses, is_linear
from populax._src.team_games.players import Path, Player, deviating, play_out

_FEWEST_STEPS, _MOST_STEPS, _FEWEST_TRIES, _MOST_TRIES = 50, 300, 3, 16
# Against costly policies there are fewer tries, then fewer steps, so that they read about this many numbers.
_CLIMBING_WORK = 2e9


class Reply(NamedTuple):
    """A payoff that one side really reaches, with its choices, (T, A, S), and how they were found."""

    value: float
    choices: np.ndarray
    method: str


class Findings(NamedTuple):
    """The pair's own path, each side's reply, and if a grid was used, its resolution and its error."""

    path: Path
    replies: list[Reply]
    resolution: int | None = None
    error: float | None = None


class _Table(Player):
    table: Any

    def choices(self, t: Any, laws: Pair) -> Array:
        return jnp.asarray(self.table)[t]


def find_replies(
    contest: Contest, players: Pair, start: Pair, method: str | None, resolution: int | None, seed: int
) -> Findings:
    """Reply by `method`; or else by the first that fits of the linear one, the grid and gradients."""
    is_exact = [method in (None, "linear") and is_linear(contest, players[1 - side]) for side in SIDES]
    if method == "linear" and not all(is_exact):
        raise ValueError(
            f"The {TEAMS[is_exact.index(False)]} team's reply is not linear: that needs moves and an opposing "
            "policy that do not read the field, and a payoff that is linear in the team's distribution."
        )
    resolution = None if all(is_exact) else _resolution(contest, players, method, resolution)
    blank = tuple(
        _Table(np.zeros((contest.arena.horizon, len(p.actions), len(p.states)))) for p in contest.layout.parts
    )
    play = functools.partial(_played, contest, players, start)
    path = play(blank, None)
    found = [[_reply(path, side, "own")] for side in SIDES]
    if any(is_exact):
        tables = tuple(map(_Table, call(best_responses, contest.arena, path.laws)))
    if resolution:
        expected, on_grid = grid_replies(contest, players, start, resolution)
    replies = []
    for side, known in enumerate(found):
        if is_exact[side]:
            known.append(_reply(play(tables, side), side, "linear"))
        else:
            known += [_reply(play(on_grid, side), side, "grid")] if resolution else []
            known.append(_climbed(contest, players, start, side, known, seed))
        best = max(known, key=lambda reply: SIGNS[side] * reply.value)
        replies.append(
            best._replace(method="linear" if is_exact[side] else "grid" if resolution else "gradient")
        )
    if not resolution:
        return Findings(path, replies)
    errors = [abs(expected[side] - replies[side].value) for side in SIDES if not is_exact[side]]
    return Findings(path, replies, resolution, float(sum(errors)))


def _resolution(contest: Contest, players: Pair, method: str | None, given: int | None) -> int | None:
    """That of the grid, if one is to be used."""
    if method == "gradient":
        return None
    reads = functools.partial(reads_to_reply, contest, players)
    resolution = given or usual_resolution(contest.layout, reads)
    if not (method or given):
        return resolution if is_usual(contest.layout, resolution, reads) and not contest.reads_joint else None
    require_small_grid(contest.layout, resolution, reads(resolution), 'method="gradient"')
    contest.require_coupling_by_states("A reply on a grid", 'method="gradient"')
    return resolution


def _played(contest: Contest, players: Pair, start: Pair, replies: Pair, side: int | None) -> Path:
    """The path on which one side, or neither, plays its reply."""
    path = call(_deviation, contest.arena, players, start, replies, np.int64(-1 if side is None else side))
    if np.isnan(path.payments).any():
        raise contest.fault(call(Path.spot, path))
    return path


def _deviation(arena: Arena, players: Pair, start: Pair, replies: Pair, side: Array) -> Path:
    return play_out(arena, deviating(side, replies, players), start)


def _reply(path: Path, side: int, method: str) -> Reply:
    return Reply(float(np.sum(np.asarray(path.payments))), np.asarray(path.choices[side]), method)


def _climbed(contest: Contest, players: Pair, start: Pair, side: int, known: list[Reply], seed: int) -> Reply:
    from populax._src.team_games.climb import Climb, climb, first_tries, logits_near  # Optax is slow.

    paths = _CLIMBING_WORK // (contest.arena.horizon * (1 + sum(player.cost for player in players)))
    count = int(np.clip(paths // _MOST_STEPS, _FEWEST_TRIES, _MOST_TRIES))
    steps = np.clip(paths // count, _FEWEST_STEPS, _MOST_STEPS)
    tries = first_tries(contest.layout, np.random.default_rng(seed), count)
    tries[side][-len(known) :] = [logits_near(reply.choices) for reply in known]
    task = Climb(contest.arena, players, start, np.int64(side), np.int64(steps))
    return Reply(*climb(contest, task, tries), "gradient")
