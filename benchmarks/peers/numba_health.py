"""The paper's experiment as a loop written for the health game alone, with its own random generator."""

import json
import sys
import time

import numba
import numpy as np

PLAYERS, DISCOUNT = 20, 0.8
COSTS = -5.0 * (np.arange(3) == 0) + 3.0 * (np.arange(3) == 2) + 10.0 * (np.arange(3) == 0)[:, None]


@numba.njit(inline="always")
def xorshift(bits):
    bits ^= bits << np.uint64(13)
    bits ^= bits >> np.uint64(7)
    return bits ^ (bits << np.uint64(17))


@numba.njit(fastmath=True, error_model="numpy")
def phase(levels, moves, states, steps, bits):
    """Each player's Q and J. `levels` and `moves` are distribution functions."""
    q, j = np.zeros((PLAYERS, 6, 3)), np.zeros((PLAYERS, 6))
    tries, visits = np.zeros_like(q), np.zeros_like(j)
    actions, later, bad = np.empty_like(states), np.empty_like(states), (states == 0).sum()
    for _ in range(steps):
        high, next_bad = bad >= 7, 0
        for i in range(PLAYERS):
            bits = xorshift(bits)
            u, v = np.int64(bits >> np.uint64(32)) * 2.0**-32, np.int64(bits & np.uint64(2**32 - 1)) * 2.0**-32
            x = states[i]
            actions[i] = a = (u >= levels[i, 2 * x + high, 0]) + (u >= levels[i, 2 * x + high, 1])
            later[i] = (v >= moves[bad, x, a, 0]) + (v >= moves[bad, x, a, 1])
            next_bad += later[i] == 0
        for i in range(PLAYERS):
            y, a, z, cost = (
                2 * states[i] + high,
                actions[i],
                2 * later[i] + (next_bad >= 7),
                COSTS[states[i], actions[i]],
            )
            tries[i, y, a] += 1
            visits[i, y] += 1
            q[i, y, a] += (cost + DISCOUNT * min(q[i, z, 0], q[i, z, 1], q[i, z, 2]) - q[i, y, a]) / tries[
                i, y, a
            ]
            j[i, y] += (cost + DISCOUNT * j[i, z] - j[i, y]) / visits[i, y]
            states[i] = later[i]
        bad = next_bad
    return q, j


def kernel(bad):
    r = 0.85 / (1 + np.exp(-12 * (bad / PLAYERS - 0.3)))
    return [
        [(1, 0, 0), (1, 0, 0), (0.25, 0.5, 0.25)],
        [(0.15 + r, 0.85 - r, 0), (0, 1, 0), (0, 0.25, 0.75)],
        [(0.15, r, 0.85 - r), (0, 0, 1), (0, 0, 1)],
    ]


def main(phases, steps):
    """Phases under the sensible policy, which cost what any others do."""
    rng, moves = np.random.default_rng(0), np.cumsum([kernel(bad) for bad in range(PLAYERS + 1)], axis=-1)
    levels = np.tile((0.9 * np.eye(3)[[2, 2, 0, 1, 0, 0]] + 0.1 / 3).cumsum(axis=1), (PLAYERS, 1, 1))
    states, seeds = rng.integers(3, size=PLAYERS), rng.integers(1, 2**63, size=phases, dtype=np.uint64)
    phase(levels, moves, states, 1, seeds[0])
    began = time.process_time()
    found = [phase(levels, moves, states, steps, seed) for seed in seeds]
    seconds = time.process_time() - began
    return {"seconds": seconds, "gap": np.mean([(j - q.min(axis=2)).max(axis=1) for q, j in found])}


if __name__ == "__main__":
    print(json.dumps(main(**json.loads(sys.argv[1]))))
