"""`python -m benchmarks [NAME ...]` prints the tables of docs/benchmarks.md. It fails if a target is missed."""

import sys
import warnings

import jax

import populax as px
from benchmarks import accuracy, aiyagari, cold, gpu, harness, iteration, large_crowd, robustness, scale

SUITES = {
    suite.__name__: suite
    for suite in (
        *(iteration.mfglib, iteration.open_spiel, cold.cold, scale.scale, large_crowd.large_crowd, gpu.gpu),
        *(robustness.catalogue, robustness.random_families, aiyagari.aiyagari),
        *(accuracy.tight, accuracy.mfglib_accuracy, accuracy.bench_mfg),
    )
}

if unknown := set(sys.argv[1:]) - SUITES.keys():
    sys.exit(f"Unknown: {', '.join(unknown)}. The benchmarks are: {', '.join(SUITES)}.")
warnings.simplefilter("ignore", px.ConvergenceWarning)
print(f"populax {px.__version__}, JAX {jax.__version__}, {harness.CORES} cores")
for name in sys.argv[1:] or SUITES:
    SUITES[name]()
sys.exit(f"\nMissed: {'; '.join(harness.missed)}" if harness.missed else 0)
