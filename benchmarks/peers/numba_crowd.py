"""One evaluation of crowd-modelling-2d, by loops written for that game alone. Takes and prints JSON."""

import json
import sys
import timeit

import numba
import numpy as np

EPSILON = float(np.float32(1e-25))


@numba.njit(fastmath=True)
def wrap(padded):
    """Fill a one-cell border from the opposite side, so that the loops need no modulus."""
    padded[0], padded[-1] = padded[-2], padded[1]
    padded[:, 0], padded[:, -1] = padded[:, -2], padded[:, 1]


@numba.njit(fastmath=True)
def jostle(source, target):
    wrap(source)
    for i in range(1, len(source) - 1):
        for j in range(1, len(source) - 1):
            target[i, j] = 0.2 * (
                source[i - 1, j] + source[i, j - 1] + source[i, j] + source[i, j + 1] + source[i + 1, j]
            )
    wrap(target)


@numba.njit(fastmath=True)
def evaluate(policy, nearness, laws, q):
    """The exploitability. `laws` gets the flow, and `q` the policy's own action values."""
    horizon, _, size, _ = policy.shape
    moved, sent = np.zeros((size + 2, size + 2)), np.zeros((5, size + 2, size + 2))
    laws[0] = 1 / size**2
    for t in range(horizon):
        for action in range(5):
            for i in range(size):
                for j in range(size):
                    sent[action, i + 1, j + 1] = laws[t, i + 1, j + 1] * policy[t, action, i, j]
            wrap(sent[action])
        for i in range(1, size + 1):
            for j in range(1, size + 1):
                moved[i, j] = (
                    sent[0, i + 1, j]
                    + sent[1, i, j + 1]
                    + sent[2, i, j]
                    + sent[3, i, j - 1]
                    + sent[4, i - 1, j]
                )
        jostle(moved, laws[t + 1])
    own, best = np.zeros_like(moved), np.zeros_like(moved)
    own_ahead, best_ahead = np.zeros_like(moved), np.zeros_like(moved)
    rows, columns = (0, 1, 1, 1, 2), (1, 0, 1, 2, 1)
    for t in range(horizon - 1, -1, -1):
        jostle(own, own_ahead)
        jostle(best, best_ahead)
        for i in range(size):
            for j in range(size):
                reward, mean, top = nearness[i, j] - np.log(laws[t, i + 1, j + 1] + EPSILON), 0.0, -1e300
                for action in range(5):
                    gain = reward - (action != 2 and t < horizon - 1) / size
                    q[t, action, i, j] = gain + own_ahead[i + rows[action], j + columns[action]]
                    mean += policy[t, action, i, j] * q[t, action, i, j]
                    top = max(top, gain + best_ahead[i + rows[action], j + columns[action]])
                own[i + 1, j + 1], best[i + 1, j + 1] = mean, top
    return (best - own)[1:-1, 1:-1].mean()


def main(size, horizon):
    gaps = np.abs(np.arange(size) - size // 2)
    policy = np.full((horizon, 5, size, size), 0.2)
    arguments = (
        policy,
        2 - 2 * (gaps[:, None] + gaps) / size,
        np.zeros((horizon + 1, size + 2, size + 2)),
        np.empty_like(policy),
    )
    exploitability = evaluate(*arguments)
    seconds = min(timeit.repeat(lambda: evaluate(*arguments), number=20, repeat=5)) / 20
    print(json.dumps({"seconds": seconds, "exploitability": exploitability}))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
