"""The team learners: their time beside Stable-Baselines3's PPO, and their values beside the known optima."""

import json
import statistics
import sys
import time

import populax as px
from benchmarks.harness import ask_peer, duration, heading, row, run_json, target

SEEDS = range(3)
GOAL = -1.0
ITERATIONS = 30
PEER_CAP = 40
# The tuned settings reached the goal in the fewest steps of five that were tried.
PEER_SETTINGS = {
    "its defaults": (1, {}),
    "tuned for this game": (
        16,
        {
            "n_steps": 30,
            "batch_size": 120,
            "n_epochs": 4,
            "learning_rate": 0.002,
            "clip_range": 0.3,
            "gae_lambda": 0.5,
            "policy_kwargs": {"net_arch": [32, 32], "log_std_init": -1.6},
        },
    ),
}
# The least median among 100 and among 1000 agents.
LEAST = {"demand-response": (-1.0, -0.96), "malware": (-3.90, -3.89)}


def train(seed):
    """One training in this process, timed from the call to the last update, as the peer's is."""
    game, learn, marks = px.games.make("demand-response"), px.learn.team, [time.process_time()]
    learned = learn(
        game, iterations=ITERATIONS, seed=seed, progress=lambda _: marks.append(time.process_time())
    )
    times = {"seconds": learned.elapsed[-1], "cpu": marks[-1] - marks[0]}
    return times | {"steps": learned.samples, "value": learned.value}


def medians(runs):
    return {name: statistics.median(run[name] for run in runs) for name in runs[0]}


def cells(run):
    return f"{run['value']:.4f}", f"{run['steps']:,}", duration(run["cpu"]), duration(run["seconds"])


def team_learning_speed():
    title = f"Time to a value of {GOAL:.2f} on demand response, compilation included"
    heading(title, "PPO of", "Value", "Steps", "Processor", "Wall", "Wall ratio")
    pairs = [run_json(sys.executable, "-m", __name__, str(seed)) for seed in SEEDS]
    ours, again = map(medians, zip(*pairs, strict=True))
    row("populax", *cells(ours), target("populax's PPO reaches the goal", ours["value"] >= GOAL))
    row("populax, already compiled", *cells(again), "")
    for name, (environments, settings) in PEER_SETTINGS.items():
        arguments = {"goal": GOAL, "cap": PEER_CAP, "environments": environments, "settings": settings}
        seeds = SEEDS if settings else SEEDS[:1]
        peer = medians([ask_peer("sb3_demand_response", seed=seed, **arguments) for seed in seeds])
        ratio, bound = peer["seconds"] / ours["seconds"], "over " * (peer["value"] < GOAL)
        mark = target(f"10x Stable-Baselines3, {name}", ratio >= 10)
        row(f"Stable-Baselines3, {name}", *cells(peer), f"{bound}{ratio:.1f}x{mark}")


def among_thousand(name, game, learned):
    if name == "demand-response":
        return px.evaluate_team(game, learned, 1000).value
    return px.simulate(game, learned, 1000, runs=1000, steps=132).value


def team_learning_values():
    heading("Learned among 100 agents, by default", "Game", "Method", "Among 100", "Among 1000", "Steps")
    for name, least in LEAST.items():
        game = px.games.make(name)
        for method in ("ppo", "trpo", "naf"):
            runs = [px.learn.team(game, 100, method, seed=seed) for seed in SEEDS]
            columns = [run.value for run in runs], [among_thousand(name, game, run) for run in runs]
            shown = [
                ", ".join(f"{value:.4f}" for value in values)
                + target(f"{method} on {name}", statistics.median(values) >= bound)
                for values, bound in zip(columns, least, strict=True)
            ]
            row(name, method, *shown, f"{runs[0].samples:,}")


SUITES = [team_learning_speed, team_learning_values]

if __name__ == "__main__":
    print(json.dumps([train(int(sys.argv[1])) for _ in range(2)]))
