"""Exact bounds on what one player gains by deviating, on its chain.

A player who saw the hidden state could do no worse, which bounds its gain from above. Any deterministic table
bounds it from below. The best of the A^Y tables is found by branch and bound: fix the actions of some
observations, and let the informed player choose the rest.
"""

from typing import NamedTuple

import numpy as np

from populax._src.finite.best_response import stationary_values
from populax._src.independent.chain import Chain

# The search ends after this many nodes, or when they have read this many entries in a sweep.
_MOST_NODES, _MOST_ENTRIES = 1500, 3 * 10**7
_TIE = 1e-10


class Bounds(NamedTuple):
    """One player's, as in a `NashBounds`."""

    values: float
    memoryless: float
    informed: float
    informed_anywhere: float
    is_exhaustive: bool


def exact_bounds(chain: Chain, allowed: np.ndarray, discount: float) -> Bounds:
    """The bounds from `chain.start`. `allowed` has the player's actions, (Y, A)."""
    own, informed = stationary_values(chain.stage, discount)
    value, upper = (float((chain.start * each).sum()) for each in (own, informed))
    best, is_exhaustive = _best_table(chain, allowed, informed, value, discount)
    anywhere = float((informed - own)[chain.is_reached].max())
    return Bounds(
        value, min(best, max(upper, value)) - value, max(upper - value, 0), max(anywhere, 0), is_exhaustive
    )


def _best_table(
    chain: Chain, allowed: np.ndarray, informed: np.ndarray, best: float, discount: float
) -> tuple[float, bool]:
    """The return of the best deterministic table, or `best` if that is more; and whether the search ended."""
    stage, actions = chain.stage, np.eye(allowed.shape[1], dtype=bool)
    slack = _TIE * np.abs(informed[chain.is_reached]).max()
    waiting = [(allowed, informed)]  # The actions that are still open, and the values of a looser problem.
    for _ in range(max(min(_MOST_NODES, _MOST_ENTRIES // stage.others.size), 2)):
        while waiting and (chain.start * waiting[-1][1]).sum() <= best + slack:
            waiting.pop()
        if not waiting:
            return best, True
        is_open, looser = waiting.pop()
        table = actions[_regrets(chain, is_open, looser, discount).argmin(axis=1)] & allowed
        node = stage._replace(choices=table[chain.seen].astype(float), allowed=is_open[chain.seen])
        rounded, relaxed = stationary_values(node, discount)
        best = max(best, float((chain.start * rounded).sum()))
        if not (is_free := is_open.sum(axis=1) > 1).any():
            continue
        regrets = _regrets(chain, is_open, relaxed, discount)
        row = np.where(is_free, regrets.min(axis=1), -1).argmax()
        for action in np.argsort(-regrets[row]):
            if is_open[row, action]:
                waiting.append(
                    (np.where(np.arange(len(allowed))[:, None] == row, actions[action], is_open), relaxed)
                )
    return best, all((chain.start * values).sum() <= best + slack for _, values in waiting)


def _regrets(chain: Chain, is_open: np.ndarray, values: np.ndarray, discount: float) -> np.ndarray:
    """What each open action loses, (Y, A), in the states behind each observation. It guides the search."""
    stage, is_counted = chain.stage, chain.is_reached[..., None] & is_open[chain.seen]
    q = stage.rewards + discount * (stage.own * (stage.others @ values.T)).sum(axis=-1)
    losses = np.where(is_counted, np.where(is_counted, q, -np.inf).max(axis=-1, keepdims=True) - q, 0)
    weights = chain.start + 1 / chain.start.size
    regrets = np.zeros(is_open.shape)
    np.add.at(regrets, chain.seen, weights[..., None] * losses)
    return np.where(is_open, regrets, np.inf)
