"""A network and its demand, read and checked."""

import dataclasses
import functools
import os
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from populax._src.engine.memory import require_memory
from populax._src.model.errors import DataError
from populax._src.readers.tables import Table, read_table
from populax._src.readers.tntp import open_tntp
from populax._src.roads.costs import Costs
from populax._src.roads.graph import Graph, Trees

_ENDS = {
    "from": ("from node", "from node id", "init node", "a node", "tail", "source", "start", "origin"),
    "to": ("to node", "to node id", "term node", "b node", "head", "target", "end", "destination"),
}
_LINKS = _ENDS | {"capacity": ("cap",), "free_flow_time": ("free flow", "fft", "fftt", "t0", "time")}
_LINK_EXTRAS = {
    "b": ("alpha", "bpr b", "bpr alpha", "vdf alpha"),
    "power": ("beta", "bpr power", "bpr beta", "vdf beta", "exponent", "p"),
    "length": ("distance",),
    "toll": (),
}
_TRIPS = {
    "origin": ("o", "o zone id", "from zone", *_ENDS["from"], "from"),
    "destination": ("d", "d zone id", "dest", "to zone", *_ENDS["to"], "to"),
    "demand": ("trips", "flow", "od flow", "volume", "vehicles", "count"),
}
_BPR = {"b": 0.15, "power": 4.0}
# Products of two costs must not overflow.
_LARGEST_COST = 1e120


@dataclasses.dataclass(frozen=True)
class Network:
    """The links, in their file's order, and the pairs of different nodes that have trips."""

    links: Table
    names: np.ndarray
    tails: np.ndarray
    heads: np.ndarray
    capacities: np.ndarray
    costs: Costs
    graph: Graph
    demand: np.ndarray
    total_demand: float
    """Trips within a zone count here, though they use no link."""
    first_thru_node: int
    free_flow: Trees

    def read_tolls(self, tolls: Any) -> np.ndarray:
        """A charge for each link, from an array or from the `toll` column of a table."""
        if isinstance(tolls, str | os.PathLike | Mapping) or hasattr(tolls, "columns"):
            return self._tolls_in(read_table(tolls, _ENDS | {"toll": ()}))
        try:
            charges = np.array(tolls, dtype=float)
        except (TypeError, ValueError):
            charges = np.empty(0)
        if charges.shape != self.tails.shape or not np.all((charges >= 0) & (charges < _LARGEST_COST)):
            raise ValueError(
                f"`tolls` must be {len(self.tails):,} finite numbers, one a link, and none negative."
            )
        return charges

    def _tolls_in(self, table: Table) -> np.ndarray:
        """Rows name their links. Those for parallel links go in the network's order."""
        waiting: dict[tuple[str, ...], list[int]] = {}
        for link, ends in enumerate(_unquoted_ends(self.links)):
            waiting.setdefault(ends, []).append(link)
        charges, given = np.zeros(len(self.tails)), table.numbers("toll", least=0)
        for row, ends in enumerate(_unquoted_ends(table)):
            if not waiting.get(ends):
                further = "further " * (ends in waiting)
                raise table.error(row, f"{self.links.source} has no {further}link from {ends[0]} to {ends[1]}.")
            charges[waiting[ends].pop(0)] = given[row]
        return charges


def read_network(
    network: Any, trips: Any, toll_weight: float, distance_weight: float, first_thru_node: int | None
) -> Network:
    """Read both tables, and check that every trip has a route."""
    links, entries, declared_thru_node = _read_tables(network, trips)
    first_thru_node = declared_thru_node if first_thru_node is None else first_thru_node
    ends = [_node_names(links, column) for column in _ENDS]
    index = {name: node for node, name in enumerate(dict.fromkeys(ends[0] + ends[1]))}
    tails, heads = (np.array([index[name] for name in names]) for names in ends)
    is_numbered = all(re.fullmatch("0|[1-9][0-9]{0,17}", name) for name in index)
    names = np.array(list(index)).astype(np.int64 if is_numbered else str)
    if first_thru_node > 1 and not is_numbered:
        raise ValueError(f"`first_thru_node` needs numbered nodes, and those of {links.source} have names.")
    is_thru = names >= first_thru_node if first_thru_node > 1 else np.ones(len(names), dtype=bool)

    demand = entries.numbers("demand", least=0)
    rows, origins, destinations = _travelling(entries, demand, index, links.source)
    costs = _read_costs(links, {"toll": toll_weight, "length": distance_weight}, demand.sum())
    graph = Graph(tails, heads, is_thru, origins, destinations)
    # A route is taken to be as long as the side of a square of all the nodes.
    needed = 16 * len(graph.sources) * graph.size + 70 * len(rows) * len(names) ** 0.5
    require_memory(needed, f"{links.source}, with {len(rows):,} pairs of zones,", "Merge some zones.")
    free_flow = graph.search(costs.at(np.zeros(len(links))))
    for pair in (stranded := np.flatnonzero(np.isinf(free_flow.costs)))[:1]:
        raise entries.error(
            rows[pair],
            f"no route in {links.source} leads from {names[origins[pair]]} to {names[destinations[pair]]}. "
            f"Links are one-way{'' if is_thru.all() else f', and none passes a node below {first_thru_node}'}. "
            f"Pairs with trips and no route: {len(stranded):,}.",
        )
    capacities, total = links.numbers("capacity"), float(demand.sum())
    return Network(
        links, names, tails, heads, capacities, costs, graph, demand[rows], total, first_thru_node, free_flow
    )


def _read_tables(network: Any, trips: Any) -> tuple[Table, Table, int]:
    """The links, the trips, and the first node that routes may pass."""
    link_file, trip_file = open_tntp(network), open_tntp(trips)
    links = link_file.links() if link_file else _read_links(network)
    if link_file and trip_file:
        trip_file.require_same_zones(link_file)
    entries = trip_file.trips() if trip_file else read_table(trips, _TRIPS)
    return links, entries, int(link_file.number("FIRST THRU NODE", 1)) if link_file else 1


def _read_links(source: Any) -> Table:
    try:
        return read_table(source, _LINKS, _LINK_EXTRAS)
    except DataError as error:
        try:
            is_swapped = "capacity" not in read_table(source, _TRIPS, {"capacity": ()})
        except DataError:
            is_swapped = False
        hint = " This is a table of trips. Give the network first, then the trips." * is_swapped
        raise DataError(f"{error}{hint}") from None


def _node_names(table: Table, column: str) -> list[str]:
    """A spreadsheet may write node 3 as 3.0."""
    plain = functools.cache(lambda name: re.sub(r"^(\d+)[.,]00?$", r"\1", name))
    return list(map(plain, table.text(column)))


def _unquoted_ends(table: Table) -> list[tuple[str, ...]]:
    """`to_csv` puts a quote before a name that a spreadsheet would run."""
    return list(
        zip(*([name.lstrip("'") for name in _node_names(table, column)] for column in _ENDS), strict=True)
    )


def _travelling(
    entries: Table, demand: np.ndarray, index: dict[str, int], network: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows whose trips use the roads, with their origins and destinations."""
    known = dict(index)
    ends = np.array(
        [[known.setdefault(name, len(known)) for name in _node_names(entries, end)] for end in list(_TRIPS)[:2]]
    )
    rows = np.flatnonzero((demand > 0) & (ends[0] != ends[1]))
    if not len(rows):
        raise DataError(f"{entries.source} has no trips from one node to another.")
    for row in rows[ends[:, rows].max(axis=0) >= len(index)][:1]:
        name = list(known)[ends[:, row].max()]
        raise entries.error(row, f"no link of {network} starts or ends at {name!r}, so it cannot be reached.")
    return rows, ends[0, rows], ends[1, rows]


def _read_costs(links: Table, weights: dict[str, float], most_flow: float) -> Costs:
    capacity, time = (links.numbers(column, least=0) for column in ("capacity", "free_flow_time"))
    b, power = (links.numbers(column, None if column in links else _BPR[column], least=0) for column in _BPR)
    fixed = time
    for column, weight in weights.items():
        if weight and column not in links:
            raise DataError(f"{links.source} has no `{column}` column, but a weight was given for it.")
        fixed = fixed + weight * links.numbers(column, least=0) if weight else fixed
    is_congestible = (time > 0) & (b > 0) & (power > 0)
    for row in np.flatnonzero(is_congestible & (capacity == 0))[:1]:
        raise links.error(
            row, "`capacity` is 0. To close the link, remove it; to let it never fill, set `b` to 0."
        )
    with np.errstate(all="ignore"):
        costs = Costs(
            fixed, time * b, np.where(is_congestible, capacity, 1), np.where(is_congestible, power, 0)
        )
        highest = costs.marginal().at(np.full(len(links), most_flow))
    for row in np.flatnonzero(~(highest < _LARGEST_COST))[:1]:
        raise links.error(row, "this link's cost overflows under all the trips. Check `power` and `capacity`.")
    return costs
