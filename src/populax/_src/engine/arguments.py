"""The arguments that many calls share, each checked in one way."""

import math
import numbers
from typing import Any

# Counts are drawn in float64, which holds whole numbers up to 9e15.
MOST_AGENTS = 10**15


def read_amount(name: str, value: Any, *, is_finite: bool = False) -> float:
    """`value` as a float, if it is a number that is not negative."""
    if not isinstance(value, numbers.Real) or isinstance(value, bool) or not value >= 0:  # type: ignore[operator]
        raise ValueError(f"`{name}` must be a number that is not negative, not {value!r}.")
    if is_finite and math.isinf(value):
        raise ValueError(f"`{name}` must be finite.")
    return float(value)


def read_count(name: str, value: Any, least: int = 1, most: int = MOST_AGENTS) -> int:
    """A whole number, which may be written as a float, as 1e6 is."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and least <= value <= most and value == int(value)):
        raise ValueError(f"`{name}` must be a whole number from {least} to {most:.3g}, not {value!r}.")
    return int(value)


def read_seed(seed: Any) -> int:
    """A seed that a key can hold."""
    return read_count("seed", seed, 0, 2**63 - 1)


def is_limit(agents: Any) -> bool:
    """Whether `agents` asks for the infinite population."""
    return agents is None or (isinstance(agents, float) and agents == math.inf)


def read_agents(agents: Any) -> int | None:
    """A number of agents, or None for an infinite population."""
    return None if is_limit(agents) else read_count("agents", agents)
