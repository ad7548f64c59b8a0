"""What `px.roads` returns."""

import dataclasses
import os
from typing import Any, ClassVar

import numpy as np

from populax._src.engine.csv_file import write_csv
from populax._src.engine.result import History, Result, table

_CSV_COLUMNS = {
    "from": "tails",
    "to": "heads",
    "capacity": "capacities",
    "flow": "flows",
    "cost": "costs",
    "optimal_flow": "optimal_flows",
    "toll": "tolls",
}


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Assignment(Result):
    """Traffic on a road network. Arrays are in the order of links. Without the optimum, its fields are None.

    Tolls that the call charged count in `relative_gap`, `exploitability` and `objective`, since drivers weigh
    them. They are transfers, so they count in no field named for a cost.

    Attributes:
        relative_gap: the share of what drivers pay that they would save on their cheapest routes, at these
            costs. `exploitability` is that saving for the average trip.
        objective: Beckmann's, which is within the whole saving of its minimum.
        total_cost: the sum of flow times cost. `average_cost` is that for each trip.
        optimal_cost, optimal_average_cost: the same at the social optimum.
        optimal_gap: the optimum's certificate: its relative gap under marginal costs.
        price_of_anarchy: `total_cost / optimal_cost`.
        converged: whether both gaps are `tol` or less.
        status: "converged", "max_iterations", "max_seconds", "stalled" or "interrupted".
        tails, heads: the node that each link leaves and enters.
        tolls: the marginal-cost tolls, in units of cost, under which the optimum is an equilibrium.
        history: its `exploitability` holds relative gaps, and its stages are "equilibrium" and "optimum".
    """

    kind: ClassVar[str] = "roads.assignment"

    network: str
    nodes: int
    links: int
    demand: float
    relative_gap: float
    exploitability: float
    objective: float
    total_cost: float
    average_cost: float
    optimal_gap: float | None = None
    optimal_cost: float | None = None
    optimal_average_cost: float | None = None
    price_of_anarchy: float | None = None
    tol: float
    converged: bool
    status: str
    iterations: int
    seconds: float
    tails: np.ndarray = table("link")
    heads: np.ndarray = table("link")
    capacities: np.ndarray = table("link")
    flows: np.ndarray = table("link")
    costs: np.ndarray = table("link")
    optimal_flows: np.ndarray | None = table("link", default=None)
    tolls: np.ndarray | None = table("link", default=None)
    settings: dict[str, Any]
    history: History

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write a row for each link: from, to, capacity, flow, cost, and any optimal_flow and toll."""
        arrays = {heading: getattr(self, name) for heading, name in _CSV_COLUMNS.items()}
        write_csv(path, {heading: array for heading, array in arrays.items() if array is not None})
