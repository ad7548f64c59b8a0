"""Running a user's code under JAX, and saying in their terms what went wrong in it."""

import contextlib
import enum
import linecache
import sys
import threading
import traceback
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import equinox as eqx
import jax
import numpy as np

from populax._src.model.errors import PACKAGE_FOLDER, ModelError

_LIBRARY_FOLDERS = (
    *(str(Path(module.__path__[0])) + "/" for module in (jax, eqx, np)),
    *(str(layer) for layer in Path(PACKAGE_FOLDER, "_src").iterdir() if layer.name != "games"),
    contextlib.__file__,
    "<frozen",
)
_TRACER_LOCK = threading.RLock()
_TRACED = "`t`, `state`, `action`, `field` and the `float` and array parameters are traced by JAX"
_NUMBERS_CURE = "Use `jnp` functions in place of `math`, NumPy, `float`, `int` and `range`."
_INDEX_CURE = "Index a JAX array, as in `jnp.asarray(values)[state]`, or make it an array parameter."
# The first match is taken, so a subclass comes before its base.
_CURES: dict[type[Exception], str] = {
    jax.errors.TracerBoolConversionError: (
        "Use `jnp.where(condition, a, b)` for `if`; `jnp.maximum` and `jnp.minimum` for `max` and `min`; "
        "and `&`, `|`, `~` for `and`, `or`, `not`."
    ),
    jax.errors.TracerIntegerConversionError: f"{_INDEX_CURE} A size must be a parameter annotated `int`.",
    jax.errors.TracerArrayConversionError: f"Use `jnp` functions in place of NumPy's. {_INDEX_CURE}",
    jax.errors.NonConcreteBooleanIndexError: "Use `jnp.where(mask, values, 0)` in place of `values[mask]`.",
    jax.errors.ConcretizationTypeError: _NUMBERS_CURE,
}


def is_users(file: str) -> bool:
    """Whether a source file is a model's, and not a library's."""
    return not file.startswith(_LIBRARY_FOLDERS)


def users_line(frames: Iterable[tuple[str, int | None]]) -> str:
    """The first of some (file, line) frames that is not a library's, as the end of a message."""
    for file, line in frames:
        if is_users(file):
            return f"\n  {file}, line {line}: {linecache.getline(file, line or 0).strip()}".rstrip(": ")
    return ""


def explain(error: Exception, what: str, traced: str = _TRACED) -> ModelError:
    """Restate an exception from the user's code with its cause, its cure and the user's line."""
    cause = error
    while cause.__context__ and not isinstance(cause, tuple(_CURES)):  # NumPy wraps JAX's errors.
        cause = cause.__context__  # type: ignore[assignment]
    cure = next((cure for kind, cure in _CURES.items() if isinstance(cause, kind)), None)
    if "unhashable type" in str(error) and "Tracer" in str(error):
        cure = _INDEX_CURE
    if cure is not None:
        text = f"{what} uses a traced value where Python needs a plain one: {traced}. {cure}"
    elif isinstance(error, ModelError):
        text = f"{what}: {error}"
    else:
        text = f"{what} raised {type(error).__name__}: {error}"
    frames = reversed(traceback.extract_tb(error.__traceback__))
    return ModelError(text + users_line((frame.filename, frame.lineno) for frame in frames))


@contextlib.contextmanager
def blaming(what: str, traced: str = _TRACED) -> Iterator[None]:
    """Turn any exception into a `ModelError` about `what`. `traced` says which values are traced there."""
    try:
        yield
    except Exception as error:
        raise explain(error, what, traced) from error


@contextlib.contextmanager
def refusing_names(actions: Collection[str]) -> Iterator[None]:
    """Make `state == "ill"` an error while a model is traced. To JAX it is silently false.

    The compared value may be any that the model computed, so the check has to be on JAX's tracer class.
    """
    thread = threading.get_ident()

    def guarded(comparison: Any) -> Any:
        def compare(self: Any, other: Any) -> Any:
            is_name = isinstance(other, str | enum.Enum) and not isinstance(other, int)
            if is_name and threading.get_ident() == thread and is_users(sys._getframe(1).f_code.co_filename):
                raise ModelError(
                    f"an index is compared with the name {other!r}, which it never equals. Compare it with "
                    f"`self.{'actions' if str(other) in actions else 'states'}.index({other!r})`."
                )
            return comparison(self, other)

        return compare

    with _TRACER_LOCK:
        plain = {name: getattr(jax.core.Tracer, name) for name in ("__eq__", "__ne__")}
        try:
            for name, comparison in plain.items():
                setattr(jax.core.Tracer, name, guarded(comparison))
            yield
        finally:
            for name, comparison in plain.items():
                setattr(jax.core.Tracer, name, comparison)
