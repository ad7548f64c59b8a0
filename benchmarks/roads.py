"""Traffic assignment beside AequilibraE. POPULAX_TNTP names a folder with the Sioux Falls files, if any."""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import populax as px
from benchmarks.cities import city, write_tntp
from benchmarks.harness import CORES, ask_peer, duration, heading, row, run_json, target, timed
from populax._src.readers.tntp import open_tntp

# Both kinds of biconjugate Frank-Wolfe. The peer's other algorithms are earlier, slower relatives of it.
CONJUGACIES = ("approximate", "exact")


def sioux_falls():
    """The paths of the network, the trips and the published flows."""
    if "POPULAX_TNTP" in os.environ:
        return [
            Path(os.environ["POPULAX_TNTP"], f"SiouxFalls_{part}.tntp") for part in ("net", "trips", "flow")
        ]
    print("\nSioux Falls is skipped: POPULAX_TNTP is not set.")
    return None


def save_for_peer(files, path):
    """As arrays, so that the peer's time has no reading in it. Routes may pass every node of these networks."""
    links, entries = open_tntp(files[0]).links(), open_tntp(files[1]).trips()
    origins, destinations = (entries.integers(end) - 1 for end in ("origin", "destination"))
    trips = np.zeros((origins.max() + 1,) * 2)
    trips[origins, destinations] = entries.numbers("demand")
    columns = {name: links.numbers(name) for name in ("capacity", "free_flow_time", "b", "power")}
    np.savez(path, trips=trips, a_node=links.integers("from"), b_node=links.integers("to"), **columns)


def compare(name, files, folder, thread_counts):
    save_for_peer(files, arrays := f"{folder}/peer.npz")
    os.environ["AEQ_SHOW_PROGRESS"] = "FALSE"
    tries = [
        ask_peer("aequilibrae_roads", arrays=arrays, gap=1e-6, conjugacy=conjugacy, cores=cores)
        for conjugacy in CONJUGACIES
        for cores in thread_counts
    ]
    peer = min((each for each in tries if each["gap"] <= 1e-6), key=lambda each: each["seconds"])

    def solved(gap):
        runs = []
        while len(runs) < 15 and sum(each.seconds for each in runs) < 4:
            runs.append(px.roads(*files, gap=gap, optimum=False))
        return statistics.median(each.seconds for each in runs), runs[0]

    (own, rough), (longer, fine) = solved(1e-6), solved(1e-10)
    is_same = np.abs(peer["flows"] - fine.flows).sum() < 1e-3 * fine.flows.sum()
    whole, _ = timed(lambda: run_json(sys.executable, "-m", "populax", "roads", *files, "--json"))
    row(
        name,
        f"{duration(peer['seconds'])}, {peer['iterations']} iterations" + target(f"same {name}", is_same),
        f"{duration(own)}, {rough.iterations} iterations",
        f"{peer['seconds'] / own:.1f}x"
        + target(f"roads {name}", rough.converged and own <= peer["seconds"] / 2),
        duration(longer) + target(f"gap 1e-10 on {name}", fine.converged),
        duration(whole),
    )


def roads():
    if published := sioux_falls():
        result, flows = px.roads(*published[:2]), np.loadtxt(published[2], skiprows=1, usecols=2)
        error = np.abs(result.flows / flows - 1).max()
        heading("Sioux Falls at the default gap", "Objective", "Worst link flow, relative", "Price of anarchy")
        row(
            f"{result.objective:,.4f}" + target("objective", abs(result.objective - 4_231_335.2871) < 1e-4),
            f"{error:.1e}" + target("link flows", error <= 1e-4),
            f"{result.price_of_anarchy:.6f}" + target("anarchy", abs(result.price_of_anarchy - 1.03975) < 5e-6),
        )
    heading("Time to a gap of 1e-6", "Network", "AequilibraE", "populax", "Ratio", "To 1e-10", "Whole command")
    with tempfile.TemporaryDirectory() as folder:
        if published:
            compare("Sioux Falls", published[:2], folder, {1, CORES})
        compare("Generated city", write_tntp(Path(folder), *city()), folder, {CORES})


def jammed_roads():
    links, trips = city(side=24, zones=400, trips=600_000)
    links["free_flow_time"][np.minimum(links["from"], links["to"]) <= 400] = 0
    with tempfile.TemporaryDirectory() as folder:
        files, began = write_tntp(Path(folder), links, trips), time.process_time()
        result = px.roads(*files)
    heading("A jammed city, at the defaults", "Links", "Median load", "Iterations", "CPU time")
    row(
        result.links,
        f"{np.median(result.flows / result.capacities):.2f}",
        f"{result.iterations}" + target("jammed city", result.converged),
        duration(time.process_time() - began),
    )


SUITES = [roads, jammed_roads]
