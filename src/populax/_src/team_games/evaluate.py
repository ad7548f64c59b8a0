"""`px.evaluate` of a contest: what a pair of policies scores, and what each team gains by replying to it."""

import math
from typing import Any

import jax
import numpy as np

from populax._src.engine.arguments import is_limit, read_count, read_seed
from populax._src.engine.problem import about
from populax._src.finite.reading import read_sizes, read_start
from populax._src.finite.simulate import simulate
from populax._src.model.parameters import require_known
from populax._src.model.team_game import TEAMS, TeamGame
from populax._src.team_games.arena import SIDES, Contest, Pair, as_pair, both, ordered, read_contest
from populax._src.team_games.counts import CountProgram
from populax._src.team_games.grid import read_resolution
from populax._src.team_games.players import read_players
from populax._src.team_games.replies import find_replies
from populax._src.team_games.results import TeamGameEvaluation, TeamGameSolution

# From the strongest to the weakest, with what each says of the gap.
_METHODS = {
    "counts": "exact",
    "linear": "exact",
    "grid": "estimate",
    "gradient": "lower bound",
    "learned": "lower bound",
}
_USUAL_WORK, _MOST_WORK = 3e11, 1e14


def evaluate_contest(
    game: TeamGame,
    policy: Any,
    *,
    agents: Any = None,
    start: Any = None,
    method: str | None = None,
    resolution: int | None = None,
    runs: int = 1000,
    seed: int = 0,
) -> TeamGameEvaluation:
    """A pair's payoff J, and hi and lo, the payoffs of Blue's and of Red's reply. The gap is hi - lo.

    The team that keeps its policy goes on reacting to the distributions that the other causes.

    Args:
        game: the contest.
        policy: a pair (blue, red) or a dict, each a table (T, S, A), a function or "uniform"; or a result.
        agents: a pair or a dict of the teams' sizes, or a total that is split by mass; None for the limit.
        start: each team's distribution in the limit, or its counts. By default agents draw from `initial`.
        method: "counts", "linear", "grid", "gradient" or "learned"; by default the first that fits.
        resolution: that of the grid.
        runs: with finite teams that are too large for "counts", the runs of each simulation.
        seed: for those runs, and for the first tries of a search.
    """
    require_known([] if method is None else [str(method)], _METHODS, "method")
    runs, seed = read_count("runs", runs, 2), read_seed(seed)
    if resolution is not None and method not in (None, "grid"):
        raise ValueError(f'`resolution` is for method="grid", not for {method!r}.')
    resolution = None if resolution is None else read_resolution(resolution)
    with jax.enable_x64(True):
        contest, policies = read_contest(game, "px.evaluate"), _read_policies(game, policy)
        sizes, first = read_teams(contest, agents, start)
        contest, players = read_players(contest, policies)
        laws = tuple(np.array(law) / np.sum(np.array(law)) for law in first or contest.arena.initial)
        described = about(contest.problem) | {"start": _named(laws), "agents": sizes}
        if method == "counts" or (sizes and not (method or resolution or contest.reads_joint)):
            values = _by_counts(contest, players, sizes, first, is_required=method == "counts")
            if values is not None:
                return _evaluation(values, "counts", **described)
        found: dict[str, Any] = {}
        if method == "learned":
            from populax._src.team_games.learning.training import learned_replies  # Optax is slow to import.

            replies = learned_replies(contest, players, laws, sizes, seed)
        else:
            findings = find_replies(contest, players, laws, method, resolution, seed)
            method = max((reply.method for reply in findings.replies), key=list(_METHODS).index)
            replies = tuple(np.array(reply.choices.mT) for reply in findings.replies)
            found = {"replies": _named(replies), "resolution": findings.resolution}
            if sizes is None:
                values = [np.asarray(findings.path.payments).sum(), *(each.value for each in findings.replies)]
                flow = _named(map(np.array, findings.path.laws))
                return _evaluation(
                    values, method, **described, **found, error=findings.error, distribution=flow
                )
    pairs = [policies, *(ordered(side, replies[side], policies[1 - side]) for side in SIDES)]
    played = [simulate(game, pair, sizes and _named(sizes), runs, seed, start=first) for pair in pairs]
    errors = [each.error["blue"] for each in played]
    found |= {"value_error": errors[0], "error": math.hypot(*errors[1:]), "gap_is": "lower bound"}
    return _evaluation([each.value["blue"] for each in played], method, **described, **found)


def read_teams(contest: Contest, agents: Any, start: Any = None) -> tuple[Any, Pair | None]:
    """The teams' sizes, or None in the limit; and their shares or counts at the start, if those are given."""
    layout = contest.layout
    sizes = read_sizes(layout, _named(both(agents, "`agents`")) if isinstance(agents, tuple | list) else agents)
    totals = None if sizes is None else tuple(int(size.sum()) for size in sizes)
    if start is None:
        return totals, None
    first = as_pair(read_start(layout, both(start, "`start`"), are_shares=is_limit(agents)))
    if totals and (counted := tuple(int(counts.sum()) for counts in first)) != totals:
        raise ValueError(f"`start` counts {counted} agents, but `agents` is {totals}.")
    return totals, first


def _read_policies(game: TeamGame, policy: Any) -> Pair:
    if isinstance(policy, TeamGameSolution) and policy._contest is None:
        policy = policy.with_model(game)
    policies = (
        (policy, policy) if isinstance(policy, str) else both(getattr(policy, "policy", policy), "the policy")
    )
    if any(each is None for each in policies):
        raise ValueError('Each team needs a policy: a table, a function (t, state, field) or "uniform".')
    return policies


def _by_counts(contest: Contest, players: Pair, sizes: Any, first: Any, *, is_required: bool) -> Any:
    if sizes is None:
        raise ValueError('method="counts" is for finite teams. Give their `agents`.')
    contest.require_coupling_by_states('method="counts"', 'method="gradient" or "learned"')
    values = CountProgram(contest, players, sizes, first).values(_MOST_WORK if is_required else _USUAL_WORK)
    if values is None and is_required:
        raise ValueError(
            f"Teams of {sizes} agents in {contest.sizes} states have too many counts for an exact reply. "
            'Use fewer agents, or method="gradient" or "learned" for a lower bound.'
        )
    return values


def _evaluation(values: Any, method: str, **fields: Any) -> TeamGameEvaluation:
    """A team's own policy is among its replies, so the gap is never negative."""
    value, hi, lo = map(float, values)
    hi, lo = max(hi, value), min(lo, value)
    fields = {"gap_is": _METHODS[method]} | fields
    return TeamGameEvaluation(value=value, hi=hi, lo=lo, gap=hi - lo, method=method, **fields)


def _named(pair: Any) -> dict[str, Any]:
    return dict(zip(TEAMS, pair, strict=True))
