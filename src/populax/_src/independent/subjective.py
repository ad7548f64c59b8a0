"""Subjective values of fixed tables, and the revisions of players who are told them exactly."""

import itertools
from typing import Any

import jax
import numpy as np

from populax._src.engine.arguments import read_count, read_seed
from populax._src.independent.chain import MOST_STATES, Chains
from populax._src.independent.estimators import ESTIMATORS, Estimate
from populax._src.independent.playing import MOST_STEPS, Trials
from populax._src.independent.policies import read_each, read_listed
from populax._src.independent.results import Beliefs, Oracle
from populax._src.independent.setting import read_players, read_setting
from populax._src.model.game import Game

_STREAM = 20
_ESTIMATE = 'Estimate the beliefs instead, with "plug-in".'


def beliefs(
    game: Game,
    tables: Any,
    agents: int | None = None,
    observe: Any = None,
    *,
    method: str = "exact",
    steps: int = 100_000,
    seed: int = 0,
) -> Beliefs:
    """What each player learns while all keep to their tables, if it takes its observation for a Markov state.

    In the limit it solves the decision process whose rewards and moves are the true ones, averaged by the
    stationary law over all that is hidden behind an observation. These are true values under the global
    channel, and under the mean-field channel among others who share a table. Elsewhere they are only beliefs.

    Args:
        game: a game of one population, with `horizon = None`. Only the estimators take a `px.Sampled` model.
        tables: soft tables, (Y, A) for all or (N, Y, A); several joint policies, (trials, N, Y, A); or a result
            of `px.learn.independent`, for its final tables. A table of shape (S, A) ignores the signal.
        agents: N, which one shared table needs.
        observe: as in `px.learn.independent`; for its result, by default the channel that it learned under.
        method: "exact" for the limits; "naive" for Q-learning and temporal differences at the rate 1 / visits,
            whose start fades only as steps^(discount - 1); "plug-in" to solve the process that was seen.
        steps, seed: those of an estimate, which is from one run.

    Raises:
        MemoryError: if the channel or the exact chain is too large. The message gives its size.
        ValueError: if the exact chain has several stationary laws, and for a bad argument.
    """
    require_method("method", method)
    steps, seed = read_count("steps", steps, most=MOST_STEPS), read_seed(seed)
    with jax.enable_x64(True):
        setting, profiles, trials = read_players(game, tables, agents, observe)
        if method == "exact":
            found = limits(Chains(setting), profiles)
        else:
            setting.require_soft(profiles[trials])
            found = Trials(setting, method, len(profiles), (seed, _STREAM)).estimate(profiles, steps)
    return Beliefs(
        **setting.about(),
        gap=float(found.gaps.max()),
        gaps=found.gaps[trials],
        values=found.values[trials],
        q=found.q[trials],
        visits=found.weights[trials],
        method=method,
        steps=None if method == "exact" else steps,
        seed=None if method == "exact" else seed,
    )


def oracle(
    game: Game,
    policies: Any,
    agents: int,
    observe: Any = None,
    *,
    epsilon: Any,
    redraw: Any = 0.25,
    rounds: int = 20,
) -> Oracle:
    """The subjective equilibria among a few tables, and the exact chance that revision has found one.

    In each round a player whose subjective gap is at most `epsilon` keeps its table, and any other draws one
    uniformly with probability `redraw`. To sample this among too many tables to list, call
    `px.learn.independent` with `estimator="exact"` and `fallback="keep"`.

    Args:
        game, agents, observe: as in `beliefs`.
        policies: a list of P soft tables. P^N may be up to 5,000.
        epsilon, redraw: one number, or one for each player.
        rounds: the number of revisions.
    """
    rounds = read_count("rounds", rounds, 0, 10**6)
    with jax.enable_x64(True):
        setting = read_setting(game, agents, observe)
        tables, agents = read_listed(setting, policies).tables, setting.agents
        epsilon, redraw = read_each("epsilon", epsilon, agents), read_each("redraw", redraw, agents, 1)
        if len(tables) ** min(agents, MOST_STATES) > MOST_STATES:
            raise MemoryError(
                f"There are {len(tables)}^{agents} joint policies, and the limit is {MOST_STATES:,}. "
                'Sample the revisions instead: px.learn.independent(..., estimator="exact", fallback="keep").'
            )
        profiles = np.array(list(itertools.product(range(len(tables)), repeat=agents)))
        setting.require_tables(4 * len(profiles))
        gaps = limits(Chains(setting), tables[profiles]).gaps
    revision = np.ones((len(profiles),) * 2)
    for own, chance in zip(profiles.T, np.where(gaps <= epsilon, 0, redraw).T[..., None], strict=True):
        revision *= (1 - chance) * (own[:, None] == own) + chance / len(tables)
    is_equilibrium, start = (gaps <= epsilon).all(axis=1), np.full(len(profiles), 1 / len(profiles))
    laws = itertools.accumulate(itertools.repeat(revision, rounds), np.dot, initial=start)
    frequencies = np.array([law @ is_equilibrium for law in laws])
    return Oracle(
        **setting.about(),
        equilibrium_frequency=float(frequencies[-1]),
        frequencies=frequencies,
        profiles=profiles,
        gaps=gaps,
        is_equilibrium=is_equilibrium,
    )


def satisficing_path(
    game: Game, start: Any, equilibrium: Any, agents: int | None = None, observe: Any = None, *, epsilon: float
) -> np.ndarray:
    """Joint policies, (steps + 1, N, Y, A), from `start` to a subjective equilibrium in at most N steps.

    Along them no satisfied player changes its table. Players with equal tables are satisfied together, so one
    such group grows at each step until all are satisfied, or else none is and all jump to `equilibrium`.

    Args:
        game, agents, observe: as in `beliefs`. Under the global channel, tables must ignore who is who.
        start: the first joint policy.
        equilibrium: a joint policy whose subjective gaps are at most `epsilon`. The path may end at another.
    """
    with jax.enable_x64(True):
        setting, profiles, _ = read_players(game, start, agents, observe)
        goals, chains = setting.read_profiles(equilibrium, "`equilibrium`"), Chains(setting)
        (level,) = read_each("epsilon", epsilon, 1)
        if len(profiles) > 1 or len(goals) > 1:
            raise ValueError("`start` and `equilibrium` are one joint policy each, with no trial axis.")
        if (gap := limits(chains, goals).gaps.max()) > level:
            raise ValueError(f"`equilibrium` has a subjective gap of {gap:.6g}, which is above `epsilon`.")
        path = [profiles[0]]
        while len(path) <= setting.agents + 1:
            tables = path[-1].copy()
            is_satisfied = limits(chains, tables[None]).gaps[0] <= level
            if is_satisfied.all():
                return np.stack(path)
            if not is_satisfied.any():
                tables = goals[0]
            elif is_satisfied[0]:  # The group that grows is the first player's.
                tables[is_satisfied.argmin()] = tables[0]
            else:
                tables[(tables == tables[0]).all(axis=(1, 2)) & ~is_satisfied] = tables[is_satisfied.argmax()]
            path.append(tables)
    raise ValueError(
        "Players with equal tables were not satisfied together. Use tables that ignore who is who."
    )


def limits(chains: Chains, profiles: np.ndarray) -> Estimate:
    """The exact beliefs under joint policies, (trials, N, Y, A)."""
    for tables in profiles:
        chains.require_small(tables, _ESTIMATE)
    return Estimate(*map(np.stack, zip(*map(chains.beliefs, profiles), strict=True)))


def require_method(name: str, method: Any) -> None:
    """Check the name of a way to find beliefs."""
    if method not in (*ESTIMATORS, "exact"):
        raise ValueError(f'`{name}` is "naive", "plug-in" or "exact", not {method!r}.')
