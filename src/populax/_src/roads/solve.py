"""`px.roads`: the equilibrium of a road network, its optimum, and the tolls that join the two."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from populax._src.engine.arguments import read_amount
from populax._src.engine.budget import Budget
from populax._src.engine.host_driver import HostRun, drive_on_host
from populax._src.engine.progress import Watcher, watching
from populax._src.engine.result import History
from populax._src.model.errors import ConvergenceWarning, warn
from populax._src.model.spaces import is_count
from populax._src.roads.network import Network, read_network
from populax._src.roads.results import Assignment
from populax._src.roads.routes import Balance

_PATIENCE = 30
_ADVICE = {
    "max_iterations": " Raise `max_iterations`.",
    "max_seconds": " Raise `max_seconds`.",
    "stalled": " With `max_seconds` it keeps trying, but rounding hides a gap below about 1e-14.",
}


def roads(
    network: Any,
    trips: Any,
    *,
    gap: float = 1e-8,
    toll_weight: float = 0,
    distance_weight: float = 0,
    first_thru_node: int | None = None,
    tolls: Any = None,
    optimum: bool = True,
    max_seconds: float | None = None,
    max_iterations: int | None = None,
    progress: Watcher = None,
) -> Assignment:
    """Find the Wardrop equilibrium, in which every driver takes a cheapest route, and the social optimum.

    A link with flow x costs `free_flow_time * (1 + b * (x / capacity) ** power)`, plus `toll_weight * toll +
    distance_weight * length`. A run that ends short of `gap` returns its best flows, and warns.

    Args:
        network: a TNTP network file, or a table (a CSV file, a DataFrame or a dict) of one-way links with
            the columns from, to, capacity and free_flow_time. It may have b (0.15 if not), power (4), length
            and toll.
        trips: a TNTP trips file, or a table with the columns origin, destination and demand.
        gap: the relative gap to reach: the share of the total cost that drivers could save by changing route.
        toll_weight, distance_weight: the cost of a unit of the network's tolls, and of its lengths.
        first_thru_node: routes may start or end at a node with a lower number, but not pass it. By default
            the TNTP file's; in a table, routes may pass every node.
        tolls: further charges in units of cost, which steer drivers but are no cost to society: a number for
            each link, such as a result's `tolls`, or a table with the columns from, to and toll.
        optimum: False skips the optimum, the price of anarchy and the marginal-cost tolls.
        max_seconds, max_iterations: the budget for equilibrium and optimum together. With neither, a run
            ends when it has stalled.
        progress: True for a bar on stderr, or a function of `px.Progress`. By default a terminal gets a bar.

    Raises:
        DataError: for a fault in a file or table, such as a trip with no route. It gives the line.
    """
    budget, gap = Budget(max_iterations, max_seconds), read_amount("gap", gap)
    weights = {"toll_weight": toll_weight, "distance_weight": distance_weight}
    weights = {name: read_amount(name, weight, is_finite=True) for name, weight in weights.items()}
    if first_thru_node is not None and not is_count(first_thru_node, least=0):
        raise ValueError(f"`first_thru_node` must be a node's number, not {first_thru_node!r}.")
    city = read_network(network, trips, first_thru_node=first_thru_node, **weights)
    charges = 0.0 if tolls is None else city.read_tolls(tolls)
    selfish = Balance(city.graph, city.costs._replace(fixed=city.costs.fixed + charges), city.demand)
    name, patience = Path(city.links.source).name, None if budget.is_limited else _PATIENCE

    runs = {"equilibrium": HostRun(selfish.all_or_nothing(city.free_flow), gap)}
    with watching(budget, progress, name, measure="relative gap"), budget.catching_interrupt():
        drive_on_host(selfish, runs["equilibrium"], budget, patience)
        if optimum:
            runs["optimum"], budget.lowest = HostRun(runs["equilibrium"].best, gap), math.inf
            drive_on_host(selfish._replace(costs=city.costs.marginal()), runs["optimum"], budget, patience)

    fields = _equilibrium_fields(city, selfish, runs["equilibrium"])
    if optimum and runs["optimum"].errors:
        fields |= _optimum_fields(city, runs["optimum"], fields["total_cost"])
    converged, history = all(run.errors and run.best_error <= gap for run in runs.values()), _history(runs)
    result = Assignment(
        **fields,
        network=name,
        tol=gap,
        converged=converged,
        status="converged" if converged else budget.verdict() or "stalled",
        iterations=len(history) - 1,
        seconds=budget.seconds,
        settings=weights | {"first_thru_node": int(city.first_thru_node), "is_tolled": tolls is not None},
        history=history,
    )
    if not converged:
        reached = "; ".join(
            f"the {stage} " + (f"has a relative gap of {run.best_error:.3g}" if run.errors else "was not begun")
            for stage, run in runs.items()
        )
        advice = _ADVICE.get(result.status, "")
        warn(
            f"{name} did not reach a gap of {gap:.3g} ({result.status}): {reached}.{advice}", ConvergenceWarning
        )
    return result


def _equilibrium_fields(city: Network, selfish: Balance, run: HostRun) -> dict[str, Any]:
    flows = run.best.link_flows()
    costs = city.costs.at(flows)
    return {
        "nodes": len(city.names),
        "links": len(flows),
        "demand": city.total_demand,
        "relative_gap": run.best_error,
        "exploitability": run.best_error * float(flows @ selfish.costs.at(flows)) / city.total_demand,
        "objective": selfish.costs.beckmann(flows),
        "total_cost": float(flows @ costs),
        "average_cost": float(flows @ costs) / city.total_demand,
        "tails": city.names[city.tails],
        "heads": city.names[city.heads],
        "capacities": city.capacities,
        "flows": flows,
        "costs": costs,
    }


def _optimum_fields(city: Network, run: HostRun, total_cost: float) -> dict[str, Any]:
    flows = run.best.link_flows()
    cost = float(flows @ city.costs.at(flows))
    return {
        "optimal_gap": run.best_error,
        "optimal_cost": cost,
        "optimal_average_cost": cost / city.total_demand,
        "price_of_anarchy": total_cost / cost if cost else math.inf if total_cost else 1.0,
        "optimal_flows": flows,
        "tolls": city.costs.externalities(flows),
    }


def _history(runs: dict[str, HostRun]) -> History:
    return History(
        np.concatenate([run.errors for run in runs.values()]),
        np.concatenate([run.seconds for run in runs.values()]),
        np.array([stage for stage, run in runs.items() for _ in run.errors], dtype=object),
    )
