"""Small networks, and a certificate that shares no code with the solver."""

import numpy as np

# Braess (1968): the links cost 10x, 50 + x, 50 + x, 10 + x and 10x.
BRAESS = {
    "from": [1, 1, 3, 3, 4],
    "to": [3, 4, 2, 4, 2],
    "capacity": [1] * 5,
    "free_flow_time": [1e-9, 50, 50, 10, 1e-9],
    "b": [1e10, 0.02, 0.02, 0.1, 1e10],
    "power": [1] * 5,
}


def one_trip(demand, origin=1, destination=2):
    return {"origin": [origin], "destination": [destination], "demand": [demand]}


def awkward(seed, nodes=14, zones=5):
    """Free, constant, concave, very steep, parallel and looping links. A ring of nodes joins the zones."""
    random = np.random.default_rng(seed)
    ring, homes = np.arange(zones + 1, nodes + 1), np.arange(1, zones + 1)
    gates, extra = random.choice(ring, zones), random.integers(1, nodes + 1, (2, 3 * nodes))
    tails = np.concatenate([ring, homes, gates, extra[0], extra[0, :5]])
    heads = np.concatenate([np.roll(ring, 1), gates, homes, extra[1], extra[1, :5]])
    size = len(tails)
    links = {
        "from": tails,
        "to": heads,
        "capacity": random.uniform(0.3, 1.5, size) * zones,
        "free_flow_time": random.choice([0, 1, 1, 2, 3.5, 8], size),
        "b": random.choice([0, 0.15, 0.15, 1], size),
        "power": random.choice([0, 0.5, 1, 4, 4, 4.7, 16.83], size),
    }
    origins, destinations = np.indices((zones, zones)).reshape(2, -1) + 1
    return links, {
        "origin": origins,
        "destination": destinations,
        "demand": random.lognormal(-0.5, 1, zones**2),
    }


def relative_gap(links, trips, flows, first_thru_node=1, is_marginal=False):
    """By Floyd and Warshall, once the flows are shown to carry the trips."""
    tails, heads, capacity, time, b, power = (np.array(links[name]) for name in BRAESS)
    origins, destinations, demand = (np.array(column) for column in trips.values())
    size, travelling = max(tails.max(), heads.max()) + 1, demand * (origins != destinations)
    passing = np.bincount(heads, flows, size) - np.bincount(destinations, travelling, size)
    leaving = np.bincount(tails, flows, size) - np.bincount(origins, travelling, size)
    assert flows.min() >= 0
    np.testing.assert_allclose(passing, leaving, atol=1e-12 * demand.sum())
    np.testing.assert_allclose(passing[:first_thru_node], 0, atol=1e-12 * demand.sum())

    costs = time * (1 + b * (1 + power * is_marginal) * (flows / capacity) ** power)
    distances = np.where(np.eye(size), 0, np.inf)
    np.minimum.at(distances, (tails, heads), costs)
    for node in range(first_thru_node, size):
        distances = np.minimum(distances, distances[:, [node]] + distances[node])
    return 1 - demand @ distances[origins, destinations] / (flows @ costs)
