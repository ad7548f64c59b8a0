"""Whole processes: 100 iterations of mirror descent by `populax solve`, beside an MFGLib script."""

import statistics
import subprocess
import sys

from benchmarks.harness import FOLDER, duration, heading, peer_python, row, target, timed
from benchmarks.iteration import LARGER


def time_process(*command):
    seconds, done = timed(lambda: subprocess.run(command, capture_output=True, text=True, check=False))
    assert done.returncode in (0, 3), done.stderr
    return seconds


def cold():
    heading("A whole process, 100 iterations", "Game", "MFGLib", "populax", "Ratio")
    options = ["--solver", "mirror-descent", "--option", "step=0.01", "--max-iterations", "100", "--no-cache"]
    for name in LARGER:
        theirs, ours = [], []
        while len(theirs) < 7 and sum(theirs) < 12:  # In turns, so that both meet the same noise.
            theirs.append(
                time_process(peer_python(), FOLDER / "peers" / "mfglib_script.py", name.replace("-", "_"))
            )
            ours.append(time_process(sys.executable, "-m", "populax", "solve", name, *options))
        peer, own = statistics.median(theirs), statistics.median(ours)
        row(name, duration(peer), duration(own), f"{peer / own:.2f}x" + target(f"cold {name}", own <= peer))
    row("`populax --help`", "", duration(time_process(sys.executable, "-m", "populax", "--help")), "")


SUITES = [cold]
