"""A generated city: a street grid with arterials, zones on connectors, and gravity demand."""

import numpy as np


def city(side=25, zones=300, trips=300_000, seed=0):
    """Link and demand tables. The defaults give 3,000 links, 925 nodes and 89,700 pairs.

    Zones are nodes 1 to `zones`. Every fourth street is an arterial.
    """
    random = np.random.default_rng(seed)
    crossings = np.arange(side**2).reshape(side, side)
    places = np.stack(np.divmod(crossings.ravel(), side), axis=1) + random.uniform(-0.3, 0.3, (side**2, 2))
    ends = np.concatenate([[grid[:, :-1].ravel(), grid[:, 1:].ravel()] for grid in (crossings, crossings.T)], 1)
    is_arterial = np.tile(np.repeat(np.arange(side) % 4 == 0, side - 1), 2)
    minutes = np.linalg.norm(places[ends[0]] - places[ends[1]], axis=1) * np.where(is_arterial, 0.7, 1.2)
    capacity = np.where(is_arterial, 3000, 900) * random.uniform(0.8, 1.2, len(minutes))
    homes = random.choice(side**2, zones, replace=False)
    tails, heads = np.concatenate([ends + zones + 1, [np.arange(1, zones + 1), homes + zones + 1]], axis=1)
    links = {
        "from": np.r_[tails, heads],
        "to": np.r_[heads, tails],
        "capacity": np.tile(np.r_[capacity, np.full(zones, 10_000)], 2),
        "free_flow_time": np.tile(np.r_[minutes, np.full(zones, 0.5)], 2),
        "b": np.full(2 * len(tails), 0.15),
        "power": np.full(2 * len(tails), 4.0),
    }
    origins, destinations = np.nonzero(~np.eye(zones, dtype=bool))
    sizes, distances = random.lognormal(0, 0.5, zones), places[homes[origins]] - places[homes[destinations]]
    pull = sizes[origins] * sizes[destinations] * np.exp(-4 * np.linalg.norm(distances, axis=1) / side)
    return links, {"origin": origins + 1, "destination": destinations + 1, "demand": trips * pull / pull.sum()}


def write_tntp(folder, links, trips):
    """Write a city's tables in the published format, and return the two paths."""
    zones = f"<NUMBER OF ZONES> {trips['origin'].max()}"
    network = [zones, f"<NUMBER OF LINKS> {len(links['b'])}", "<END OF METADATA>"]
    for tail, head, capacity, time, b, power in zip(*links.values(), strict=True):
        network.append(f"\t{tail}\t{head}\t{capacity}\t0\t{time}\t{b}\t{power}\t0\t0\t1\t;")
    demand = [zones, f"<TOTAL OD FLOW> {trips['demand'].sum()}", "<END OF METADATA>"]
    for origin in np.unique(trips["origin"]):
        own = trips["origin"] == origin
        entries = list(map("{:5} : {:10.6g};".format, trips["destination"][own], trips["demand"][own]))
        demand += [f"Origin {origin}", *("".join(entries[at : at + 5]) for at in range(0, len(entries), 5))]
    paths = folder / "city_net.tntp", folder / "city_trips.tntp"
    for path, lines in zip(paths, (network, demand), strict=True):
        path.write_text("\n".join(lines) + "\n")
    return paths
