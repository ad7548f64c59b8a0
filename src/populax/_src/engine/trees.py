"""Branching over pytrees of arrays."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax

Tree = TypeVar("Tree")


def choose(condition: Any, if_true: Tree, if_false: Tree) -> Tree:
    """One of two pytrees, by a traced scalar. Both are computed."""
    return jax.tree.map(functools.partial(jax.lax.select, condition), if_true, if_false)


def when(condition: Any, change: Callable[[Tree], Tree], tree: Tree) -> Tree:
    """`change(tree)` if the condition holds. Otherwise it is not computed, and nothing is copied."""
    return jax.lax.cond(condition, change, lambda same: same, tree)
