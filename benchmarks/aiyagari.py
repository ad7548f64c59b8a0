"""The default solver on `aiyagari`, beside a bisection on capital written for that one model."""

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

import populax as px
from benchmarks.harness import duration, heading, row, target, timed

WEALTH = 50 * np.linspace(0, 1, 200) ** 2
SHARES = (np.arange(1, 201) / 200) ** 2
INCOMES = np.exp(np.linspace(-0.8, 0.8, 5)) / np.exp(np.linspace(-0.8, 0.8, 5)).mean()
SHOCKS = sparse.kron(
    sparse.eye(200), sparse.diags([0.1, [0.9, 0.8, 0.8, 0.8, 0.9], 0.1], [-1, 0, 1], (5, 5))
).tocsr()
STATES, DISCOUNT = np.arange(1000), 0.96


def supply(capital, values):
    """The households' mean wealth at these prices, by policy iteration from `values`; and their values."""
    cash = ((0.92 + 0.36 * capital**-0.64) * WEALTH[:, None] + 0.64 * capital**0.36 * INCOMES).reshape(-1, 1)
    saved, utility = np.minimum(cash * (1 - SHARES), 50), np.log(cash) + np.log(SHARES)
    below = np.minimum(np.searchsorted(WEALTH, saved, side="right") - 1, 198)
    upper, cells = (saved - WEALTH[below]) / np.diff(WEALTH)[below], 5 * below + STATES[:, None] % 5
    actions = None
    while True:
        ahead = DISCOUNT * SHOCKS @ values
        better = (utility + (1 - upper) * ahead[cells] + upper * ahead[cells + 5]).argmax(axis=1)
        if np.array_equal(better, actions):
            break
        actions, share, cell = better, upper[STATES, better], cells[STATES, better]
        chain = (
            sparse.csr_array(
                (np.r_[1 - share, share], (np.r_[STATES, STATES], np.r_[cell, cell + 5])), (1000, 1000)
            )
            @ SHOCKS
        )
        values = linalg.spsolve((sparse.eye(1000) - DISCOUNT * chain).tocsc(), utility[STATES, actions])
    law = linalg.spsolve((sparse.eye(1000) - (1 - 1e-12) * chain.T).tocsc(), np.ones(1000))
    return law @ WEALTH.repeat(5) / law.sum(), values


def bisect():
    low, high, values = 4.0, 12.0, np.zeros(1000)
    while high - low > 1e-8:
        middle = (low + high) / 2
        supplied, values = supply(middle, values)
        low, high = (middle, high) if supplied > middle else (low, middle)
    return low


def aiyagari():
    heading("Aiyagari's economy", "Method", "Capital", "Time", "Ratio")
    baseline, capital = min(timed(bisect) for _ in range(3))
    row("Bisection, NumPy and SciPy", f"{capital:.7f}", duration(baseline), "")
    game = px.games.make("aiyagari")
    for label in ("first call", "warm"):
        seconds, solution = timed(lambda: px.solve(game, progress=False))
        found = game.capital(solution.field())
        is_met = seconds <= 10 * baseline and abs(found - capital) < 1e-7
        row(
            f"`px.solve`, {label}",
            f"{found:.7f}",
            duration(seconds),
            f"{seconds / baseline:.1f}x" + target(f"aiyagari, {label}", is_met),
        )


SUITES = [aiyagari]
