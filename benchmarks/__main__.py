"""`python -m benchmarks [NAME ...]` prints the tables of docs/benchmarks.md. It fails if a target is missed."""

import importlib
import pkgutil
import sys
import warnings

import jax

import populax as px
from benchmarks import harness

modules = [each.name for each in pkgutil.iter_modules([harness.FOLDER]) if each.name != "__main__"]
SUITES = {
    suite.__name__: suite
    for name in modules
    for suite in getattr(importlib.import_module(f"benchmarks.{name}"), "SUITES", [])
}

if unknown := set(sys.argv[1:]) - SUITES.keys():
    sys.exit(f"Unknown: {', '.join(unknown)}. The benchmarks are: {', '.join(SUITES)}.")
warnings.simplefilter("ignore", px.ConvergenceWarning)
print(f"populax {px.__version__}, JAX {jax.__version__}, {harness.CORES} cores")
for name in sys.argv[1:] or SUITES:
    SUITES[name]()
sys.exit(f"\nMissed: {'; '.join(harness.missed)}" if harness.missed else 0)
