"""The team planners against reference values, and beside policy iteration in plain NumPy.

The references are from separate programs: policy iteration over counts with binomial laws, demand response's
closed form, and interior-point solutions of the convex programs in the flow.
"""

import itertools
import time

import jax.numpy as jnp
import numpy as np
from scipy import stats

import populax as px
from benchmarks.harness import duration, heading, row, target
from tests.finite.models import Ring
from tests.teams.models import Roads

# Always free, then the best deterministic, lattice of tenths and randomised prescriptions.
DEMAND = {
    1: (-9.215401842, -6.237866654, -6.237866654, -6.237867),
    2: (-6.134747706, -3.933796431, -3.747978491, -3.744062),
    10: (-3.391243072, -1.511752101, -1.384898727, -1.384255),
    100: (-2.900557706, -1.042541054, -0.972401031, -0.970073),
}
TRANSFER = {
    "randomised": (-0.970073, -0.948785, -0.936119, -0.931898),
    "deterministic": (-1.042541, -1.017468, -1.002432, -0.997423),
    "always (force 0, free)": (-1.051280967, -1.026044623, -1.010979368, -1.005970113),
}
# In the limit and among 100, by the lowest level that is repaired; then by the chance of a repair.
THRESHOLDS = {
    2: (-3.9229020, -3.9327815),
    3: (-3.8700465, -3.8806518),
    4: (-3.8708078, -3.8819361),
    5: (-3.9181792, -3.9297799),
}
CHANCES = {0.5: (-4.4935911, -4.5088573), 1: (-5.35, -5.351), 0: (-10.3225806, -10.3244119)}


class Blamed(px.games.DemandResponse):
    """The same team reward, split so that each agent pays its own effect on it."""

    def reward(self, t, state, action, field):
        return -self.costs[action] - jnp.log((field.states[state] + 1e-30) / self.target[state])


def checked(what, value, reference, tolerance):
    return f"{value:.9f}" + target(what, abs(value - reference) <= tolerance)


def team_counts():
    game, kinds = px.games.make("demand-response"), ("deterministic", 10, "randomised")
    heading("Demand response", "Agents", "Always free", "Deterministic", "Tenths", "Randomised")
    for agents, references in DEMAND.items():
        plans = {kind: px.solve_team(game, agents, prescriptions=kind) for kind in kinds}
        found = [px.evaluate_team(game, [[1, 0, 0]] * 2, agents), *plans.values()]
        cases = zip(found, references, (1e-8, 1e-8, 1e-8, 1e-4), strict=True)
        row(agents, *(checked(f"demand response, {agents} agents", each.value, *rest) for each, *rest in cases))
    plans["always (force 0, free)"], sizes = [[0, 1, 0], [1, 0, 0]], (100, 200, 500, 1000)
    heading("Policies for 100 agents, among more", "Policy", *map(str, sizes))
    for name, references in TRANSFER.items():
        values = [px.evaluate_team(game, plans[name], agents).value for agents in sizes]
        row(name, *(checked(f"transfer, {name}", *pair, 1e-4) for pair in zip(values, references, strict=True)))

    heading("Small teams, deterministic prescriptions", "Game", "Agents", "Value")
    for name, model, agents, reference in [
        ("demand response, 2 steps", px.games.make("demand-response", horizon=2), 1, -1.444223377),
        ("malware", px.games.make("malware"), 1, -4.910848181),
        ("ring", Ring(horizon=None), 1, -2.270932954),
        ("ring", Ring(horizon=None), 2, 0.337565454),
        ("ring", Ring(horizon=None), 3, 0.920805090),
        ("ring", Ring(horizon=None), 6, 1.635438790),
    ]:
        row(name, agents, checked(name, px.solve_team(model, agents, prescriptions=1).value, reference, 1e-8))


def team_anarchy():
    malware, short = px.games.Malware, {"horizon": 10, "discount": 1}
    heading("The price of anarchy", "Game", "Optimum", "Status", "Equilibrium", "Ratio")
    for name, game, best, selfish in [
        ("Pigou's roads", Roads(), -0.75, -1),
        ("malware, 5 steps", malware(horizon=5, discount=1), -1.82138804, -1.87326885),
        ("malware, 10 steps", malware(**short), -3.61750212, -3.71995156),
        ("malware, 10 steps, discount 0.9", malware(horizon=10), -2.50522460, -2.57090434),
        ("malware", malware(), -3.84622010, -3.92959174),
        ("demand response, 10 steps", px.games.DemandResponse(**short), -0.86698328, -2.85026016),
        ("the same, each paying its own effect", Blamed(**short), -0.86698328, -0.86698328),
    ]:
        price = px.price_of_anarchy(game)
        optimum, equilibrium = checked(name, price.optimum_value, best, 2e-8), price.equilibrium_value
        row(
            name, optimum, price.optimum.status, checked(name, equilibrium, selfish, 1e-6), f"{price.ratio:.6f}"
        )
    ring = px.solve_team(Ring(horizon=5, discount=1))
    row("ring, 5 steps", checked("ring", ring.value, 0.91620056, 1e-8), ring.status, "", "")


def among_malware(evaluation, agents):
    """Agents who ignore the field are independent, so N of them lose the variance of the infection over N."""
    levels, flow = np.linspace(0, 1, 11), evaluation.distribution[:-1]
    return evaluation.value - 0.9 ** np.arange(len(flow)) @ (flow @ levels**2 - (flow @ levels) ** 2) / agents


def team_limit():
    demand = px.games.make("demand-response")
    heading("Demand response on a grid", "Resolution", "Prescriptions", "Interpolated", "The policy's value")
    references = iter([-0.997577958, -0.935068618, -0.992467509, -0.930980985])
    for resolution, lattice in itertools.product((30, 300), (1, 10)):
        plan = px.solve_team(demand, prescriptions=lattice, resolution=resolution)
        interpolated = checked("grid", plan.grid_value, next(references), 1e-8)
        row(resolution, plan.prescriptions, interpolated, f"{plan.value:.9f}")

    limit, open_loop = px.solve_team(demand), px.solve_team(demand, method="adjoint")
    heading("The limit's policy among N: demand response", "Agents", "Value", "Loss", "Loss with no grid")
    row("infinite", checked("demand response", limit.value, -0.927633526, 1e-8), "", "")
    for agents in (10, 100, 1000):
        best = px.solve_team(demand, agents).value
        fed, blind = (px.evaluate_team(demand, plan, agents).value for plan in (limit, open_loop))
        row(agents, f"{fed:.6f}", f"{best - fed:.1e}", f"{best - blind:.1e}")


def team_malware():
    malware = px.games.make("malware")
    limit = px.solve_team(malware)
    heading("The limit's policy among N: malware", "Agents", "Simulated", "Loss, at most", "Its plan, exactly")
    row("infinite", checked("malware", limit.value, -3.8462201, 1e-7), "", "")
    for agents in (10, 100, 1000):
        runs = px.simulate(malware, limit, agents, runs=10_000, steps=130)
        simulated = f"{runs.value:.4f} ± {runs.error:.4f}"
        row(agents, simulated, f"{limit.bound - runs.value:.4f}", f"{among_malware(limit, agents):.7f}")
    target("malware's plan among 100", abs(among_malware(limit, 100) + 3.8572166) < 1e-7)

    heading("Fixed policies for malware", "Policy", "Infinite", "100 agents")
    cases = {f"repair from {low / 10}": (np.arange(11) >= low, each) for low, each in THRESHOLDS.items()}
    cases |= {f"repair with chance {chance}": (np.full(11, chance), each) for chance, each in CHANCES.items()}
    for name, (repairs, references) in cases.items():
        found = px.evaluate_team(malware, np.column_stack([1 - repairs, repairs]))
        values = found.value, among_malware(found, 100)
        row(name, *(checked(name, *pair, 1e-7) for pair in zip(values, references, strict=True)))


def numpy_policy_iteration(game, agents, lattice):
    """Written for two states: all pairs of rows are scored by two products of binomial laws with the values."""
    rows = np.array([each for each in np.ndindex(*[lattice + 1] * 3) if sum(each) == lattice]) / lattice
    forced = (1 - game.failure) * np.array([0, 1, 0]) + np.array([1, *[game.failure] * 2]) * game.drift[:, :1]
    chances, costs, counts = (forced @ rows.T)[..., None], rows @ game.costs, np.arange(agents + 1)
    laws = [
        [stats.binom.pmf(counts[: size + 1], size, chance) for size, chance in zip(sizes, chances, strict=True)]
        for sizes in zip(counts, agents - counts, strict=True)
    ]
    shares = np.column_stack([counts, agents - counts]) / agents
    divergences, values = stats.entropy(shares, game.target, axis=1), np.zeros(agents + 1)
    while True:
        chain, rewards = np.empty((agents + 1, agents + 1)), -divergences
        for count, (first, second) in enumerate(laws):
            paid = shares[count, 0] * costs[:, None] + shares[count, 1] * costs
            later = first @ np.lib.stride_tricks.sliding_window_view(values, second.shape[1]) @ second.T
            best = np.unravel_index((game.discount * later - paid).argmax(), paid.shape)
            chain[count] = np.convolve(first[best[0]], second[best[1]])
            rewards[count] -= paid[best]
        old, values = values, np.linalg.solve(np.eye(agents + 1) - game.discount * chain, rewards)
        if abs(values - old).max() < 1e-10:
            return stats.binom.pmf(counts, agents, game.initial[0]) @ values


def timed(function, *arguments, **options):
    """In processor time, which does not depend on how many cores each side uses."""
    began = time.process_time()
    result = function(*arguments, **options)
    return time.process_time() - began, result


def team_speed():
    """Run it alone, so that the first calls compile."""
    demand, malware = px.games.make("demand-response"), px.games.make("malware")
    heading("Planning, in processor time", "Game", "Agents", "Prescriptions", "First call", "Warm", "NumPy")
    for game, agents, kind in [
        (demand, 100, 10),
        (demand, 1000, 10),
        (demand, 100, "randomised"),
        (demand, 1000, "randomised"),
        (demand, None, "randomised"),
        (malware, 3, "randomised"),
        (malware, None, "randomised"),
    ]:
        (cold, _), (warm, plan) = (timed(px.solve_team, game, agents, prescriptions=kind) for _ in range(2))
        plain = ""
        if kind == 10:
            seconds, value = timed(numpy_policy_iteration, demand, agents, 10)
            plain = duration(seconds) + target("agreement with NumPy", abs(value - plan.value) < 1e-8)
        row(plan.game, agents or "infinite", plan.prescriptions, duration(cold), duration(warm), plain)


SUITES = [team_speed, team_counts, team_anarchy, team_limit, team_malware]
