"""How a run ends, and when it counts as stalled."""

import enum
from typing import Any

# A run has stalled when its error has not halved in `patience` iterations plus this many times the
# number that the last halving was reached in. That is slower than any rate of k^-1/2. The wait has a limit, so
# that a rate of 1/k ends too.
_STALL_FACTOR, _LONGEST_WAIT = 3, 100_000


class Status(enum.IntEnum):
    RUNNING = 0
    CONVERGED = 1
    STALLED = 2
    FAULT = 3


def has_stalled(tried: Any, halved_at: Any, patience: Any) -> Any:
    """Whether a run has stalled after `tried` iterations. The numbers may be traced."""
    overdue = tried - halved_at - patience
    return (overdue > _STALL_FACTOR * halved_at) | (overdue > _LONGEST_WAIT)
