"""AequilibraE's time to a relative gap, from arrays in memory, with one choice of its settings."""

import json
import sys
import time

import numpy as np
import pandas
from aequilibrae.matrix import AequilibraeMatrix
from aequilibrae.routing import Network
from aequilibrae.traffic import TrafficAssignment, TrafficClass
from aequilibrae.traffic.vdf import bpr


def main(arrays, gap, conjugacy, cores, algorithm="bfw", max_iterations=20_000):
    columns = dict(np.load(arrays))
    trips = columns.pop("trips")
    links = pandas.DataFrame(columns).assign(link_id=lambda frame: frame.index + 1, direction=1, modes="c")
    demand = AequilibraeMatrix(index=np.arange(1, len(trips) + 1), index_name="zones")
    demand["car"] = trips

    began = time.perf_counter()
    options = {"block_centroid_flows": False, "compact": True, "remove_dead_ends": True}
    assignment = TrafficAssignment(
        network=Network(links, centroids=demand.index),
        classes=[TrafficClass(mode="c", cost="free_flow_time", demand=demand, graph_options=options)],
        time_field="free_flow_time",
        capacity_field="capacity",
        vdf=bpr,
        name_mapping={"alpha": "b", "beta": "power"},
        algorithm=algorithm,
    )
    found = assignment.execute(max_iterations=max_iterations, rgap=gap, cores=cores, bfw_conjugacy=conjugacy)
    seconds, gaps = time.perf_counter() - began, assignment.assignment.convergence_report["rgap"]
    flows = found["PCE_tot"].sort_index().tolist()
    print(json.dumps({"seconds": seconds, "iterations": len(gaps), "gap": float(gaps[-1]), "flows": flows}))


main(**json.loads(sys.argv[1]))
