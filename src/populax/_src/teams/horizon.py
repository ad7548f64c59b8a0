"""Cutting an infinite horizon where the rest no longer counts."""

import dataclasses
import functools
import math
from typing import Any

from populax._src.engine.memory import require_memory
from populax._src.engine.problem import Problem

TAIL = 1e-11
"""The steps after a cut carry at most this share of all the discount's weight."""


def cut(problem: Problem, tables: float, tail: float = TAIL) -> Problem:
    """The problem with a finite horizon, for a job that holds `tables` arrays of a policy's size."""
    if problem.layout.horizon is not None:
        return problem
    discount = float(problem.world.discount)
    steps = max(1, math.ceil(math.log(tail) / math.log(discount))) if discount else 1
    unit = 2 ** max(steps.bit_length() - 3, 0)  # Nearby discounts then share their compiled code.
    steps = unit * -(-steps // unit)
    entries = sum(len(one.initial) * math.prod(one.reward.shape) for one in problem.world.populations)
    what = f"{problem.layout.name}, whose discount of {discount} takes {steps:,} steps to fade,"
    require_memory(8 * tables * steps * entries, what, "Use a smaller discount, or a finite horizon.")
    longer: Any = functools.partial(dataclasses.replace, horizon=steps)
    layout = longer(problem.layout, parts=tuple(map(longer, problem.layout.parts)))
    return dataclasses.replace(
        problem, layout=layout, design=longer(problem.design), world=longer(problem.world)
    )
