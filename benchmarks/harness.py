"""What the benchmarks share: the peers' environment, and tables with their targets."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

FOLDER = Path(__file__).parent
PEERS = Path(os.environ.get("POPULAX_PEERS", FOLDER.parent / ".venv-peers"))
CORES = len(os.sched_getaffinity(0))
missed = []


def peer_python():
    """The peers' interpreter, installed on first use."""
    python, wanted, installed = (
        PEERS / "bin" / "python",
        FOLDER / "peers" / "requirements.txt",
        PEERS / "installed",
    )
    if not installed.exists() or installed.read_text() != wanted.read_text():
        print(f"Installing the peers in {PEERS}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", PEERS], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", wanted], check=True)
        installed.write_text(wanted.read_text())
    return python


def run_json(*command):
    """The JSON object on the last line that a command prints."""
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, cwd=FOLDER.parent)
    return json.loads(done.stdout.splitlines()[-1])


def ask_peer(script, **arguments):
    return run_json(peer_python(), FOLDER / "peers" / f"{script}.py", json.dumps(arguments))


def timed(function):
    began = time.perf_counter()
    result = function()
    return time.perf_counter() - began, result


def heading(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def target(what, is_met):
    """Note a missed target, and return a mark for its table cell."""
    if not is_met:
        missed.append(what)
    return "" if is_met else " (missed)"


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size or unit == "µs":
            return f"{float(f'{seconds / size:.3g}'):g} {unit}"
