"""The online learner as a Numba loop, written for one game: SIS on ten labels of uniform attachment."""

import json
import sys
import time

import numba
import numpy as np

LABELS = (np.arange(10) + 0.5) / 10
COUPLING = (1 - np.maximum.outer(LABELS, LABELS)) / 10
HORIZON, DISCOUNT, TEMPERATURE = 50, 0.9, 0.3


@numba.njit(fastmath=True)
def choose(careless, careful, exploration, rng):
    """An action drawn from two values, and their soft maximum."""
    odds = np.exp(-abs(careful - careless) / TEMPERATURE)
    chance = (1 if careful > careless else odds) / (1 + odds)
    action = int(rng.random() < (1 - exploration) * chance + exploration / 2)
    return action, max(careless, careful) + TEMPERATURE * np.log(1 + odds)


@numba.njit(fastmath=True)
def step(state, action, pressure, rng):
    return int(rng.random() < (0.8 if state else 0.8 * (1 - action) * pressure)), -2.0 * state - 0.5 * action


@numba.njit(fastmath=True)
def finite(epochs, episodes, rng):
    q, visits = np.zeros((10, HORIZON + 1, 2, 2)), np.zeros((10, HORIZON, 2, 2))
    ill = np.full((10, HORIZON + 1), 0.5)
    for epoch in range(epochs):
        pressure, counts = (COUPLING[:, :, None] * ill).sum(axis=1), np.zeros_like(ill)
        for label in range(10):
            for episode in range(episodes):
                exploration, state = 0.5 * (episode % 2 == 0), int(rng.random() < 0.5)
                action, _ = choose(q[label, 0, state, 0], q[label, 0, state, 1], exploration, rng)
                for t in range(HORIZON):
                    later, reward = step(state, action, pressure[label, t], rng)
                    choice, ahead = choose(
                        q[label, t + 1, later, 0], q[label, t + 1, later, 1], exploration, rng
                    )
                    entry = label, t, state, action
                    q[entry] += 20 / (20 + visits[entry]) * (reward + ahead * (t < HORIZON - 1) - q[entry])
                    visits[entry] += 1
                    counts[label, t + 1] += later * (episode % 2)
                    state, action = later, choice
        ill[:, 1:] += 4 / (epoch + 5) * (counts[:, 1:] / (episodes / 2) - ill[:, 1:])
    return ill.mean(), epochs * episodes * HORIZON * 10


@numba.njit(fastmath=True)
def stationary(epochs, steps, rng):
    q, visits, ill, states = np.zeros((10, 2, 2)), np.zeros((10, 2, 2)), np.full(10, 0.5), np.arange(10) % 2
    for epoch in range(epochs):
        pressure, exploration = (COUPLING * ill).sum(axis=1), 0.5 * max(0, 1 - 2 * epoch / epochs)
        for label in range(10):
            state, count = states[label], 0
            action, _ = choose(q[label, state, 0], q[label, state, 1], exploration, rng)
            for _ in range(steps):
                later, reward = step(state, action, pressure[label], rng)
                choice, ahead = choose(q[label, later, 0], q[label, later, 1], exploration, rng)
                entry = label, state, action
                q[entry] += (5 / (5 + visits[entry])) ** 0.7 * (reward + DISCOUNT * ahead - q[entry])
                visits[entry] += 1
                state, action, count = later, choice, count + later
            states[label] = state
            ill[label] += 20 / (epoch + 21) * (count / steps - ill[label])
    return ill.mean(), epochs * steps * 10


def main(form, epochs, episodes):
    learn, rng = {"finite": finite, "stationary": stationary}[form], np.random.default_rng(0)
    learn(1, 2, rng)
    began = time.perf_counter()
    ill, samples = learn(epochs, episodes, rng)
    return {"seconds": time.perf_counter() - began, "samples": samples, "ill": ill}


if __name__ == "__main__":
    print(json.dumps(main(**json.loads(sys.argv[1]))))
