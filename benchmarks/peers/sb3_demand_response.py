"""When Stable-Baselines3's PPO first reaches a value on demand response. Takes and prints one JSON object.

The clock starts once the libraries are imported, and stands still while a policy is scored.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import torch
from scipy.stats import binom
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

sys.path.insert(0, str(Path(__file__).parents[2] / "src"))
import populax as px

AGENTS = 100
GAME = px.games.make("demand-response")
SHARES = np.stack([np.arange(AGENTS + 1), AGENTS - np.arange(AGENTS + 1)], axis=1) / AGENTS


def value(model):
    """The exact value of the noise-free policy, from the chain of the number of agents in state 0."""
    actions, _ = model.predict(model.env.normalize_obs(SHARES.astype(np.float32)), deterministic=True)
    weights = np.exp(5 * actions.reshape(-1, 2, 3).astype(float))
    choices = weights / weights.sum(axis=2, keepdims=True)
    forced = GAME.failure * GAME.drift[:, :1] + (1 - GAME.failure) * np.array([1, 0])
    lands = (choices * np.hstack([GAME.drift[:, :1], forced])).sum(axis=2)
    rewards = -(SHARES * (choices @ GAME.costs + np.log((SHARES + 1e-30) / GAME.target))).sum(axis=1)
    counts = np.arange(AGENTS + 1)
    stay = binom.pmf(counts, counts[:, None], lands[:, :1])
    come = binom.pmf(counts, AGENTS - counts[:, None], lands[:, 1:])
    chain = np.array([np.convolve(*pair)[: AGENTS + 1] for pair in zip(stay, come, strict=True)])
    values = np.linalg.solve(np.eye(AGENTS + 1) - GAME.discount * chain, rewards)
    return float(binom.pmf(counts, AGENTS, GAME.initial[0]) @ values)


def clocks():
    return np.array([time.perf_counter(), time.process_time()])


class Stopwatch(BaseCallback):
    """Score the policy after every update, and stop at the goal or after `cap` seconds of processor time."""

    def __init__(self, goal, cap):
        super().__init__()
        self.goal, self.cap, self.began = goal, cap, clocks()
        self.report = {}

    def _on_rollout_start(self):
        now = clocks()
        seconds, cpu = now - self.began
        self.report = {"seconds": seconds, "cpu": cpu, "steps": self.num_timesteps, "value": value(self.model)}
        self.began += clocks() - now

    def _on_step(self):
        return self.report["value"] < self.goal and self.report["cpu"] < self.cap


def main(seed, goal, cap, environments, settings):
    torch.set_num_threads(1)  # These networks are too small to share.
    torch.optim.Adam([torch.zeros(1)])  # The first optimiser imports much of PyTorch.
    make = px.interop.CoordinatorEnv
    stopwatch = Stopwatch(goal, cap)
    copies = DummyVecEnv([lambda: make(GAME, AGENTS)] * environments)
    model = PPO(
        "MlpPolicy", VecNormalize(copies, gamma=GAME.discount), gamma=GAME.discount, seed=seed, **settings
    )
    model.learn(10**9, callback=stopwatch)
    print(json.dumps(stopwatch.report))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
