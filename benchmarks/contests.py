"""Contests of two teams: speed against plain baselines, exact finite teams, and what the learners reach."""

import random

import numpy as np

import populax as px
from benchmarks.harness import duration, heading, row, target, timed

AGENTS = 100


def numpy_two_nodes(resolution, rho=0.6):
    """The same grid method as a loop over the grid's points, each with vectorised NumPy."""
    grid = np.linspace(0, 1, resolution + 1)

    def reach(share, first, second):
        """The ends of the next share on node 0, given the team's lead on each node."""
        stays, comes = (0.5 + 0.5 * first, 0.5 - 0.15 * first), (0.5 - 0.5 * second, 0.5 + 0.15 * second)
        return [(share * pick(stays) + (1 - share) * pick(comes)) * resolution for pick in (min, max)]

    def candidates(table, ends):
        below = [min(int(end), resolution - 1) for end in ends]
        blends = [table[k] + (end - k) * (table[k + 1] - table[k]) for end, k in zip(ends, below, strict=True)]
        return np.vstack([*blends, table[int(np.ceil(ends[0])) : int(ends[1]) + 1]])

    def step(lower, upper, p, q):
        first, second = rho * p - (1 - rho) * q, rho * (1 - p) - (1 - rho) * (1 - q)
        blue, red = reach(p, first, second), reach(q, -first, -second)
        left, right = min(int(red[0]), resolution - 1), int(red[1]) + 2
        shifted = [end - left for end in red]
        low, high = (candidates(candidates(table[:, left:right], blue).T, shifted) for table in (lower, upper))
        return low.min(axis=0).max(), high.max(axis=1).min()

    last = np.repeat(1 - grid[:, None], len(grid), axis=1)
    tables = np.array([[step(last, last, p, q) for q in grid.tolist()] for p in grid.tolist()])
    return step(*np.moveaxis(tables, -1, 0).copy(), 0.96, 0.04)


def python_battlefield(contest, episodes, choose):
    """The mean payoff of uniform teams, agent by agent. `choose(probabilities)` draws one agent's action."""
    teams, total, uniform = (contest.blue, contest.red), 0, np.full(5, 0.2)
    moves, frailties = [team.destinations().tolist() for team in teams], [float(team.frailty) for team in teams]
    cells = len(moves[0]) // 2
    for _ in range(episodes):
        states = [
            np.repeat(np.arange(2 * cells), np.rint(AGENTS * team.initial).astype(int)).tolist()
            for team in teams
        ]
        for _ in range(contest.horizon):
            shares = [(np.bincount(own, minlength=cells) / AGENTS).tolist() for own in states]
            for side, own in enumerate(states):
                for agent, state in enumerate(own):
                    action = choose(uniform)
                    if state < cells:
                        falls = random.random() < frailties[side] * (
                            shares[1 - side][state] - shares[side][state]
                        )
                        own[agent] = state + cells if falls else moves[side][state][action]
        total += states[0].count(0)
    return total / episodes


def contest_speed():
    heading("Contests", "Task", "Baseline", "Its time", "populax, first call", "Later calls", "Ratio")
    contest = px.games.make("two-nodes")
    (cold, _), (warm, found) = (timed(lambda: px.solve_team_game(contest, 500)) for _ in range(2))
    plain, values = timed(lambda: numpy_two_nodes(500))
    np.testing.assert_allclose((found.lower, found.upper), values, atol=1e-12)
    ratio = f"{plain / warm:.0f}x" + target("two nodes 10x NumPy", plain >= 10 * warm)
    row("two-nodes, resolution 500", "NumPy at each grid point", *map(duration, (plain, cold, warm)), ratio)

    contest, runs, generator = px.games.make("battlefield"), 4000, np.random.default_rng(0)
    start = AGENTS * contest.blue.initial, AGENTS * contest.red.initial
    cold, warm = (
        timed(lambda: px.simulate(contest, "uniform", runs=runs, start=start, method="agents"))[0] / (runs * 20)
        for _ in range(2)
    )
    for name, choose in (
        ("Generator.choice", lambda chances: generator.choice(5, p=chances)),
        ("random.choices", lambda chances: random.choices(range(5), chances.tolist())[0]),
    ):
        plain = timed(lambda choose=choose: python_battlefield(contest, 10, choose))[0] / (10 * 20)
        is_met = plain >= 100 * warm or name != "Generator.choice"  # The other loop is shown for comparison.
        ratio = f"{plain / warm:.0f}x" + target("battlefield 100x a loop", is_met)
        row(
            "battlefield, one step of 100 a side",
            f"Loop with {name}",
            *map(duration, (plain, cold, warm)),
            ratio,
        )


def contest_finite_teams():
    heading(
        "irrational-split, exactly",
        "Blue's agents",
        "Blue's best",
        "Identical policy",
        "N times the loss",
        "Time",
    )
    share, contest = 2**-0.5, px.games.make("irrational-split")
    pair = np.tile([share, 1 - share], (2, 2, 1)), np.tile([[0, 1], [1, 0]], (2, 1, 1))
    for blue, loss in {
        3: 0.300743,
        6: 0.172090,
        12: 0.091140,
        30: 0.041103,
        120: 0.010346,
        300: 0.004141,
    }.items():
        sizes, start = (blue, blue * 5 // 3), ([blue, 0], [blue, blue * 2 // 3])
        seconds, found = timed(lambda: px.evaluate(contest, pair, agents=sizes, start=start))  # noqa: B023
        mark = target(f"the loss of {blue} agents", abs(found.gap - loss) < 1e-6)
        row(blue, f"{found.hi:.6f}", f"{found.lo:.6f}", f"{blue * found.gap:.4f}{mark}", duration(seconds))


def contest_learners():
    heading("constrained-rps, in self-play", "Method", "J", "Gap of 3 seeds", "Time a run")
    contest = px.games.make("constrained-rps")
    for method, most in {"gradient": 0.15, "mf-mappo": 1.15, "ddpg": np.inf}.items():
        seconds, runs = timed(lambda: [px.learn.team_game(contest, method, seed=seed) for seed in range(3)])  # noqa: B023
        gaps = [each.gap for each in runs]
        mark = target(f"{method}'s gap", np.median(gaps) <= most)
        values = ", ".join(f"{each.value:.3f}" for each in runs)
        row(method, values, ", ".join(f"{gap:.3f}" for gap in gaps) + mark, duration(seconds / 3))


def shortest_paths(soldier):
    """The policy that draws evenly among the moves on a shortest path to the corner's target."""
    moves = soldier.destinations()
    distance = np.where(np.arange(len(moves)) == 0, 0, np.inf)
    for _ in moves:
        distance = np.minimum(distance, 1 + distance[moves].min(axis=1))
    is_best = distance[moves] == distance[moves].min(axis=1, keepdims=True)
    return np.tile(is_best / is_best.sum(axis=1, keepdims=True), (soldier.horizon, 1, 1))


def contest_battlefield():
    import jax

    from populax._src.engine.compiler import call
    from populax._src.team_games.arena import read_contest
    from populax._src.team_games.learning.mappo import finite_episode
    from populax._src.team_games.learning.method import new_match
    from populax._src.team_games.players import read_players

    contest, generator = px.games.make("battlefield"), np.random.default_rng(2**32)
    starts = tuple(map(np.array, zip(*(contest.starts(generator) for _ in range(2000)), strict=True)))

    def payoffs(match, keys):
        return jax.vmap(lambda *each: finite_episode(match, match.frozen, *each).value)(match.starts, keys)

    def score(pair, agents):
        """On fresh training starts, one episode each."""
        with jax.enable_x64(True):
            match = new_match(*read_players(read_contest(contest, ""), pair), starts, (agents, agents))
            values = np.array(call(payoffs, match, jax.random.split(jax.random.key(0), len(starts[0]))))
        return values.mean(), f"{values.mean():.1f} ± {values.std() / len(values) ** 0.5:.1f}"

    seconds, learned = timed(lambda: px.learn.team_game(contest))
    print(f"\nThe gaps in training: {learned.training_gaps.round(1)}", flush=True)
    heading(f"battlefield, after {duration(seconds)}", "Start", "Blue", "Red", "100 a side", "1000 a side")
    policies = {"uniform": "uniform", "shortest paths": shortest_paths(contest.blue)}
    means = {}
    for blue, red in [("learned", "uniform"), ("shortest paths", "uniform"), ("shortest paths", "learned")]:
        pair = policies.get(blue, learned.blue), policies.get(red, learned.red)
        means[blue, red], cells = zip(*(score(pair, agents) for agents in (100, 1000)), strict=True)
        row("training", blue, red, *cells)
    target("Blue scores 85 against uniform Red", means["learned", "uniform"][0] >= 85)
    target("Red beats uniform Red", means["shortest paths", "learned"] < means["shortest paths", "uniform"])
    fresh = px.learn.team_game(contest, blue=learned.blue, starts="initial", iterations=500, seed=1)
    counts = [(agents * contest.blue.initial, agents * contest.red.initial) for agents in (100, 1000)]
    values = [px.simulate(contest, fresh, start=start).value["blue"] for start in counts]
    row("split", "learned", "trained against it", *(f"{value:.1f}" for value in values))
    row("split", "learned", "best found in the limit", *[f"{learned.lo:.1f}"] * 2)
    target("Blue scores 95 against a fresh Red", min(*values, learned.lo) >= 95)


SUITES = [contest_speed, contest_finite_teams, contest_learners, contest_battlefield]
