"""What an MFGLib user runs for 100 iterations of mirror descent, in its default float32."""

import sys

from mfglib.alg import OnlineMirrorDescent
from mfglib.env import Environment

_, errors, _ = OnlineMirrorDescent(0.01).solve(getattr(Environment, sys.argv[1])(), atol=None, rtol=None)
print(errors[-1])
