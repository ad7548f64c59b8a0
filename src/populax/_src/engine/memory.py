"""Refusing a job that the machine cannot hold, before any of its memory is taken."""

import contextlib
import sys
from pathlib import Path
from typing import Any

import psutil

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
# Asking the system takes longer than a whole small solve's iteration, and any machine has this much.
_ALWAYS_THERE = 2**26


def device() -> Any:
    """The device that JAX computes on by default."""
    import jax

    chosen = jax.config.jax_default_device  # type: ignore[attr-defined]
    return jax.devices(chosen)[0] if chosen is None or isinstance(chosen, str) else chosen


def free_bytes() -> int:
    """The memory that a new job can take on that device; on the host, for a call that never imports JAX."""
    if "jax" in sys.modules and "bytes_limit" in (statistics := device().memory_stats() or {}):
        return statistics["bytes_limit"] - statistics["bytes_in_use"]
    free = psutil.virtual_memory().available
    with contextlib.suppress(OSError, ValueError):  # No container, or one whose limit is "max".
        free = min(free, int(_CONTAINER_LIMIT.read_text()) - psutil.Process().memory_info().rss)
    return free


def require_memory(needed: float, what: str, cure: str) -> None:
    """Raise a `MemoryError` that gives the size, if `needed` bytes are not free."""
    if needed > _ALWAYS_THERE and needed > (free := free_bytes()):
        raise MemoryError(
            f"{what} is too large for this machine: it needs about {needed / 2**30:,.1f} GiB of memory, "
            f"and {free / 2**30:,.1f} GiB is free. {cure}"
        )
