"""Running one pure function for many games, in batches that stay in the processor's cache.

Games that compute the same thing with other numbers share one trace and one compiled program. A batch has a
fixed size, so the number of games, and which of them are asked for, recompiles nothing.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np

from populax._src.engine.compiler import compiled
from populax._src.engine.memory import require_memory
from populax._src.engine.problem import read_design
from populax._src.engine.world import Design
from populax._src.model.layout import read_layout
from populax._src.model.model_class import Family, ModelClass, form_of, share_equal, split_shared

_BATCH_ENTRIES, _LARGEST_BATCH = 2**19, 128


class _Group(NamedTuple):
    """Games with one program. Each array of their design is in `shared`, or in `own` with a member axis."""

    members: np.ndarray
    shared: Any
    own: Any


class Stack:
    """A class of games, traced afresh. Make and use it inside `jax.enable_x64(True)`.

    Attributes:
        entries: about how many numbers one member's kernels have, over all steps.
    """

    def __init__(self, models: ModelClass) -> None:
        self.models, self.layout = models, models.layout
        groups: list[_Group] = []
        loose: list[int] = []
        for family in models.families():
            group = _trace_together(family) if family.values else None
            groups += [group] if group else []
            loose += [] if group else family.members.tolist()
        groups += _trace_each(models, loose)
        self._groups = [group._replace(shared=jax.device_put(group.shared)) for group in groups]
        self._group_of, self._place = np.zeros((2, len(models)), int)
        for number, group in enumerate(groups):
            self._group_of[group.members], self._place[group.members] = number, np.arange(len(group.members))
        self.entries = max(_entries(self.design(group.members[0])) for group in groups)

    def __len__(self) -> int:
        return len(self._place)

    def design(self, member: int) -> Design:
        """One member's design."""
        group = self._groups[self._group_of[member]]
        return eqx.combine(group.shared, _take(group.own, self._place[member]))

    def map(
        self, function: Callable[..., Any], *shared: Any, members: Any = None, each: Any = (), entries: int = 0
    ) -> Any:
        """`function(design, *each, *shared)` for each member, as NumPy arrays with the members first.

        Args:
            function: pure, and at module level. Its design gives a world through `build_world`.
            *shared: pytrees of arrays that every member gets.
            members: their indices, which may repeat; by default all. There must be at least one.
            each: a tuple of pytrees whose arrays have a first axis as long as `members`.
            entries: about how many numbers the function holds for one member; by default `self.entries`.
        """
        members = np.arange(len(self)) if members is None else np.asarray(members)
        size = int(
            np.clip(2 ** np.floor(np.log2(_BATCH_ENTRIES / (entries or self.entries))), 1, _LARGEST_BATCH)
        )
        shared, results, run, last = jax.device_put(shared), None, None, None
        for group, rows in self._batches(members, size):
            padded = np.resize(rows, size) if size > 1 else rows[0]
            arguments = (
                group.shared,
                _take(group.own, self._place[members[padded]]),
                _take(each, padded),
                shared,
            )
            if run is None or group is not last:
                run, last = compiled(_for_batch(function, size), *arguments), group
            leaves, structure = jax.tree.flatten(run(*arguments))
            leaves = [np.asarray(leaf) if size > 1 else np.asarray(leaf)[None] for leaf in leaves]
            results = results or _allocate(leaves, len(members))
            for result, leaf in zip(results, leaves, strict=True):
                result[rows] = leaf[: len(rows)]
        assert results is not None
        return jax.tree.unflatten(structure, results)

    def _batches(self, members: np.ndarray, size: int) -> Iterator[tuple[_Group, np.ndarray]]:
        numbers = self._group_of[members]
        for number in np.unique(numbers):
            rows = np.flatnonzero(numbers == number)
            for first in range(0, len(rows), size):
                yield self._groups[number], rows[first : first + size]


@functools.lru_cache(maxsize=128)
def _for_batch(function: Callable[..., Any], size: int) -> Callable[..., Any]:
    def member(common: Any, own: Any, each: Any, shared: Any) -> Any:
        return function(eqx.combine(common, own), *each, *shared)

    return member if size == 1 else jax.vmap(member, in_axes=(None, 0, 0, None), axis_size=size)


def _take(tree: Any, rows: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[rows], tree)


def _allocate(batch: list[np.ndarray], count: int) -> list[np.ndarray]:
    needed = count * sum(leaf[0].nbytes for leaf in batch)
    require_memory(needed, f"A class of {count:,} models", "Use fewer models, or smaller ones.")
    return [np.empty((count, *leaf.shape[1:]), leaf.dtype) for leaf in batch]


def _entries(design: Design) -> int:
    rules = [(len(one.mass), rule) for one in design.blueprints for rule in one.rules.values()]
    return (design.horizon or 1) * sum(
        classes * int(np.prod(rule.shape)) * rule.program.types[rule.program.outputs[0]].size
        for classes, rule in rules
    )


def _trace_together(family: Family) -> _Group | None:
    """One trace for a whole family; None if its numbers reach what is checked on the host, like `initial`."""
    traced = []

    def varied_arrays(values: list[Any]) -> list[Any]:
        own, shared = eqx.partition(read_design(game := family.make(values), read_layout(game)), _is_traced)
        paths = [jax.tree_util.keystr(path) for path, _ in jax.tree.leaves_with_path(own)]
        traced.append((shared, jax.tree.structure(own), all(".rules[" in path for path in paths)))
        return jax.tree.leaves(own)

    try:
        leaves = jax.vmap(varied_arrays)(family.values)
    except Exception:  # The user's code may need a plain number. If it is at fault, it will fail again.
        return None
    shared, structure, is_in_rules = traced[0]
    own = jax.tree.unflatten(structure, list(map(np.asarray, leaves)))
    return _Group(family.members, shared, own) if is_in_rules else None


def _is_traced(leaf: Any) -> bool:
    return isinstance(leaf, jax.core.Tracer)


def _trace_each(models: ModelClass, members: list[int]) -> list[_Group]:
    """A trace for each member. Those that turn out to have one program are grouped again."""
    designs: dict[Any, dict[int, list[Any]]] = {}
    for member in members:
        leaves, structure = jax.tree.flatten(read_design(game := models[member], read_layout(game)))
        group = designs.setdefault(form_of(leaves, structure), {})
        group[member] = share_equal(next(iter(group.values()), leaves), leaves)
    groups = []
    for (structure, *_), group in designs.items():
        make, values = split_shared(structure, [*group.values()])
        stacked = set(map(id, values))
        own, shared = eqx.partition(make(values), lambda leaf, stacked=stacked: id(leaf) in stacked)
        groups.append(_Group(np.array([*group]), shared, own))
    return groups
