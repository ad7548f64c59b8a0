"""Signs that a legal model is not the one that its author meant."""

import dataclasses
import difflib
import functools
import operator
import types
from collections.abc import Callable, Iterator
from typing import Any

import equinox as eqx
import jax
import numpy as np

from populax._src.model.blueprint import Blueprint
from populax._src.model.errors import ModelError, ModelWarning, warn
from populax._src.model.game import HOOK_ARGUMENTS, Game, defines
from populax._src.model.program import Program
from populax._src.model.rules import SITUATION, Rule, trace_rule


def lint(game: Game, blueprint: Blueprint) -> None:
    """Warn of misnamed methods, unread parameters and float32 constants; refuse traced sizes."""
    name = type(game).__name__
    _require_static_sizes(game)
    missing = tuple(hook for hook in HOOK_ARGUMENTS if not defines(game, hook))
    for method, hook in _misnamed(type(game), missing):
        warn(f"{name}.{method} is never called. Did you mean `{hook}`?", ModelWarning)
    for parameter in _unread(game, blueprint):
        warn(f"Nothing in {name} reads the parameter `{parameter}`, so it has no effect.", ModelWarning)
    for hook, rule in blueprint.rules.items():
        if any(array.dtype == np.float32 for array in _captured(game, rule)):
            warn(
                f"{name}.{hook} uses a float32 array, which holds 7 digits. JAX arrays made outside a model "
                "are float32: make it with NumPy, and call `jnp.asarray` on it inside the method.",
                ModelWarning,
            )


def _require_static_sizes(game: Game) -> None:
    for size in ("states", "actions", "horizon"):
        if isinstance(getattr(type(game), size, None), property):
            try:
                _trace_attribute(game, operator.attrgetter(size))
            except ModelError as error:
                raise ModelError(
                    f"{type(game).__name__}.{size} depends on the value of a `float` or array parameter. "
                    "Sizes may use static parameters only: annotate that parameter `int` or `tuple`."
                ) from error


def _trace_attribute(game: Game, read: Callable[[Any], Any]) -> Rule:
    def arrays(game: Game, *situation: Any) -> list[Any]:
        return [leaf for leaf in jax.tree.leaves(read(game)) if isinstance(leaf, jax.Array)]

    return trace_rule("", arrays, game, (1,), joint=None)


@functools.lru_cache(maxsize=256)
def _misnamed(cls: type, missing: tuple[str, ...]) -> list[tuple[str, str]]:
    """Methods that nothing in the class calls, named almost like a hook that the class lacks."""
    members = {
        name: member
        for base in reversed(cls.__mro__)
        if base not in Game.__mro__
        for name, member in vars(base).items()
    }
    functions = [getattr(member, "fget", member) for member in members.values()]
    used = {name for item in functions if hasattr(item, "__code__") for name in _names_in(item.__code__)}
    return [
        (name, hook)
        for name, member in members.items()
        if isinstance(member, types.FunctionType) and name not in used and not name.startswith("_")
        for hook in missing
        if hook in name.lower() or difflib.get_close_matches(name.lower(), [hook], cutoff=0.75)
    ]


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)


def _owners(game: Game) -> list[str]:
    """For each array in the game's pytree, the parameter that holds it."""
    return [path[0].name for path, leaf in jax.tree.leaves_with_path(game) if eqx.is_array(leaf)]


def _captured(game: Game, rule: Rule) -> tuple[Any, ...]:
    return rule.arrays[: len(rule.arrays) - len(_owners(game))]


def _unread(game: Game, blueprint: Blueprint) -> list[str]:
    owners = _owners(game)

    def read_by(program: Program) -> set[str]:
        sources = frozenset().union(*(program.sources[output] for output in program.outputs))
        variables = program.inputs[-len(SITUATION) - len(owners) : -len(SITUATION)]
        return {owner for owner, variable in zip(owners, variables, strict=True) if variable in sources}

    builders = [getattr(type(game), name, None) for name in ("__init__", "__post_init__")]
    codes = [
        builder.__code__
        for builder in builders
        if builder and not builder.__code__.co_filename.startswith("<string")
    ]
    unread = {*owners} - {"discount", "initial"} - {name for code in codes for name in _names_in(code)}
    unread = unread.difference(*(read_by(rule.program) for rule in blueprint.rules.values()))
    if unread and callable(game.initial):
        return []
    if unread:
        try:
            unread -= read_by(_trace_attribute(game, lambda game: (game.initial, game.discount)).program)
        except ModelError:  # `initial` hands a parameter to NumPy, which it may; there is no telling which.
            return []
    return [field.name for field in dataclasses.fields(game) if field.name in unread]
