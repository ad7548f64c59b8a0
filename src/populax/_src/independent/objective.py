"""The objective Nash gap of players' tables: a simulated lower bound, and exact bounds where they fit."""

import math
from typing import Any

import jax
import numpy as np

from populax._src.engine.arguments import read_count, read_seed
from populax._src.finite.rollout import standard_error
from populax._src.independent.bounds import Bounds, exact_bounds
from populax._src.independent.chain import Chains, peers
from populax._src.independent.playing import Trials, episodes, in_parallel
from populax._src.independent.policies import Quantised, best_known
from populax._src.independent.results import NashBounds
from populax._src.independent.setting import Setting, read_players
from populax._src.model.game import Game

_PILOT, _RUNS = 10, 11
# A run is cut where the discount has fallen to this.
_LAST_DISCOUNT = 1e-6
# By default, the pilot runs of all trials take about this many player-steps, and so do the runs that follow.
_PLAYER_STEPS = 2 * 10**7
# However many trials and players there are, a trial's runs take this many steps.
_LEAST_SHARE = 12_400
_PILOT_STEPS, _USUAL_RUNS = (2000, 20_000), (10, 10_000)
_MOST_PLUG_IN_ROWS = 200
# The exact bounds that nobody has asked for stop at this many entries, some seconds' worth.
_MOST_ENTRIES, _ENTRIES_A_CHAIN = 10**6, 4000


def nash_gap(
    game: Game,
    tables: Any,
    agents: int | None = None,
    observe: Any = None,
    *,
    runs: int | None = None,
    exact: bool | None = None,
    seed: int = 0,
) -> NashBounds:
    """Bounds on what one player really gains by deviating, while the others keep to their tables.

    All start independently from `initial`, and the deviator moves the distribution and the signal. A pilot run
    picks the player who seems to have most to gain, and its greedy table. Fresh runs, each played with and
    without that deviation from the same random numbers, estimate the gain: a lower bound on the gap.

    Args:
        game, tables, agents, observe: as in `beliefs`. The tables need not be soft.
        runs: those of each trial; by default up to 10,000, fewer as trials, players and steps are more.
        exact: whether to compute the exact bounds. By default they are for as many trials as take some seconds.
        seed: the same seed gives the same result on a CPU.

    Raises:
        MemoryError: if `exact` is true and a chain is too large. The message gives its size.
    """
    if not isinstance(exact, bool | None):
        raise ValueError(f"`exact` is True, False or None, not {exact!r}.")
    runs, seed = runs if runs is None else read_count("runs", runs, 2, 10**8), read_seed(seed)
    with jax.enable_x64(True):
        setting, profiles, trials = read_players(game, tables, agents, observe)
        return judge(setting, profiles, seed, runs=runs, exact=exact, trials=trials)


def judge(
    setting: Setting,
    profiles: np.ndarray,
    seed: int,
    *,
    runs: int | None = None,
    exact: bool | None = None,
    trials: Any = ...,
) -> NashBounds:
    """The bounds for joint policies, (trials, N, Y, A). The arrays are indexed by `trials`."""
    steps = max(math.ceil(math.log(_LAST_DISCOUNT) / math.log(max(setting.discount, _LAST_DISCOUNT))), 1)
    share = _PLAYER_STEPS // (len(profiles) * setting.agents)
    runs = runs or int(np.clip(max(share, _LEAST_SHARE) // (2 * steps), *_USUAL_RUNS))
    bounds, why_not = _exact(setting, profiles, exact)
    deviator, deviation = _candidates(setting, profiles, int(np.clip(share, *_PILOT_STEPS)), seed)

    def gain(trial: int, _: Any) -> tuple[float, float]:
        player, changed = deviator[trial], profiles[trial].copy()
        changed[player] = np.eye(changed.shape[-1])[deviation[trial]] * setting.allowed
        kept, deviated = (
            episodes(setting, tables, runs, steps, (seed, _RUNS, trial), player=player)[0]
            for tables in (profiles[trial], changed)
        )
        return (deviated - kept).mean(), standard_error(deviated - kept)

    gains, errors = np.array(in_parallel(gain, range(len(profiles)))).T
    is_exact, has_ended = ~np.isnan(bounds["values"][:, 0]), bounds.pop("is_exhaustive")
    arrays = {"gains": gains, "errors": errors, "deviator": deviator, "deviation": deviation} | bounds
    fields: dict[str, Any] = setting.about() | {name: _plain(array[trials]) for name, array in arrays.items()}
    return NashBounds(
        **fields,
        is_exhaustive=bool(is_exact.any() and has_ended[is_exact].all()),
        gap=max(float(gains.mean()), 0.0),  # Not to deviate gains 0.
        error=float(np.linalg.norm(errors) / len(errors)),
        lower=None if why_not else float(bounds["memoryless"].max(axis=1).mean()),
        upper=None if why_not else float(bounds["informed"].max(axis=1).mean()),
        exact_trials=int(is_exact.sum()),
        why_not=why_not,
        runs=runs,
        steps=steps,
        seed=seed,
    )


def _plain(array: Any) -> Any:
    return array if array.ndim else array.item()


def _candidates(setting: Setting, profiles: np.ndarray, steps: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """In each trial, the player with the largest mean advantage in a pilot run, and its greedy actions."""
    soft = Quantised(floor=1e-3).soften(profiles, setting.allowed)
    method = "plug-in" if len(setting.allowed) <= _MOST_PLUG_IN_ROWS else "naive"
    q, _, visits = Trials(setting, method, len(profiles), (seed, _PILOT)).estimate(soft, steps)
    totals, visits = visits * np.where(visits > 0, q, 0), visits.astype(float)
    for trial, tables in enumerate(profiles):
        # Peers estimate the same values, so they pool what they saw.
        for group in (group for group in peers(setting, tables) if len(group) > 1):
            totals[trial, group], visits[trial, group] = (
                totals[trial, group].sum(0),
                visits[trial, group].sum(0),
            )
    q = best_known(np.where(visits > 0, totals / visits.clip(min=1), -np.inf), profiles)
    is_known = q > -np.inf
    losses = np.where(is_known, q.max(axis=-1, keepdims=True), 0) - np.where(is_known, q, 0)
    weights = visits.sum(axis=-1, keepdims=True) / visits.sum(axis=(2, 3), keepdims=True)
    players = (weights * profiles * losses).sum(axis=(2, 3)).argmax(axis=1)
    return players, q[np.arange(len(q)), players].argmax(axis=-1)


def _exact(setting: Setting, profiles: np.ndarray, is_wanted: bool | None) -> tuple[dict[str, Any], str | None]:
    """Each field of `Bounds`, (trials, N), and why some trials have none."""
    chains, found = Chains(setting), np.full((*profiles.shape[:2], len(Bounds._fields)), np.nan)
    known: dict[Any, Bounds] = {}
    why_not, left = "They were not asked for." if is_wanted is False else None, _MOST_ENTRIES
    for tables in profiles if is_wanted else ():
        chains.require_small(tables, "Without `exact=True` there is still the simulated lower bound.")
    for trial, tables in enumerate(() if is_wanted is False else profiles):
        if refusal := chains.refusal(tables):
            why_not = why_not or str(refusal)
            continue
        groups = {chains.name(tables, group[0]): group for group in peers(setting, tables)}
        sizes = [size for name, size in zip(groups, chains.sizes(tables), strict=True) if name not in known]
        work = sum(size**2 // setting.states + _ENTRIES_A_CHAIN for size in sizes)
        if work > left and not is_wanted:
            why_not = why_not or (
                f"Chains of {max(sizes):,} states would take more than some seconds. "
                "Ask px.players.nash_gap for them, with `exact=True`."
            )
            continue
        left -= work
        for name, group in groups.items():
            if name not in known:
                known[name] = exact_bounds(chains.build(tables, group[0]), setting.allowed, setting.discount)
            found[trial, group] = known[name]
    return dict(zip(Bounds._fields, np.moveaxis(found, -1, 0), strict=True)), why_not
