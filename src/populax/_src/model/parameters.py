"""A game's parameters: which are traced, and how their values are held.

The annotation decides, never the value. `float` and array fields are leaves of the pytree, so that
changing them recompiles nothing; all others are static.
"""

import collections
import contextlib
import copy
import dataclasses
import difflib
import enum
import inspect
import numbers
import sys
import types
import typing
from collections.abc import Collection, Iterable
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import numpy.typing as npt

from populax._src.model.errors import ModelError


class ParameterError(ValueError):
    """An unknown name, or a value of the wrong kind."""

    def __init__(self, message: str, name: str = "") -> None:
        super().__init__(message)
        self.name = name


class Nested:
    """A module whose parameters are those of the modules inside it, and so are not its fields."""

    def parameters(self) -> dict[str, Any]:
        """For `parameters_of`."""
        raise NotImplementedError

    def settable(self) -> list[str]:
        """For `settable`."""
        raise NotImplementedError

    def changed(self, values: dict[str, Any]) -> Any:
        """For `with_parameters`."""
        raise NotImplementedError


class Kind(enum.Enum):
    """What a parameter's annotation promises."""

    FLOAT = "a number"
    ARRAY = "an array of numbers"
    MODULE = "an Equinox module"
    INT = "a whole number"
    BOOL = "true or false"
    OTHER = "any value"

    @property
    def is_traced(self) -> bool:
        return self in (Kind.FLOAT, Kind.ARRAY, Kind.MODULE)


# For annotations kept as text whose imports are local, or under TYPE_CHECKING.
_USUAL_NAMES = {"np": np, "numpy": np, "npt": npt, "jax": jax, "jnp": jnp, "typing": typing} | {
    "Array": jax.Array,
    "ndarray": np.ndarray,
    "NDArray": npt.NDArray,
    "ArrayLike": np.ndarray,
    "ClassVar": ClassVar,
    "Optional": typing.Optional,
}


def declare_parameters(cls: type, hooks: Collection[str]) -> None:
    """Turn the body of a `Game` subclass into Equinox fields, before Equinox makes it a dataclass."""
    annotations = dict(inspect.get_annotations(cls))
    inherited = {
        name: field
        for base in reversed(cls.__mro__[1:])
        for name, field in getattr(base, "__dataclass_fields__", {}).items()
        if "kind" in field.metadata
    }
    for name in [name for name in inherited if name not in annotations]:
        # A dataclass would take an inherited default from the first base, wherever that base got it.
        owner = next(
            base for base in cls.__mro__ if name in vars(base) or name in inspect.get_annotations(base)
        )
        field = vars(owner).get("__dataclass_fields__", {}).get(name)
        if field is None:
            annotations[name] = ClassVar if hasattr(vars(owner)[name], "fget") else inherited[name].type
        elif field is not inherited[name] or "kind" not in field.metadata:
            annotations[name] = field.type
            if "kind" in field.metadata:
                setattr(cls, name, copy.copy(field))
    after_default = any(_has_default(field) and not field.kw_only for field in inherited.values())
    for name, annotation in annotations.items():
        annotation = annotations[name] = _resolve(annotation, cls)
        if _is_not_a_field(annotation):
            continue
        default = (
            vars(cls).get(name, dataclasses.MISSING)
            if name in hooks
            else getattr(cls, name, dataclasses.MISSING)
        )
        field = _as_field(name, annotation, default)
        if name in hooks and field.metadata["kind"] is not Kind.MODULE:
            raise ModelError(
                f"{cls.__name__} has a parameter `{name}`, but that is the name of a method. Rename it."
            )
        # A dataclass refuses a required field after an optional one, unless it is passed by keyword.
        if (name in inherited and inherited[name].kw_only) or (after_default and not _has_default(field)):
            field.kw_only = True
        after_default |= _has_default(field) and field.kw_only is not True
        setattr(cls, name, field)
    cls.__annotations__ = annotations


def _is_not_a_field(annotation: Any) -> bool:
    markers = (ClassVar, dataclasses.KW_ONLY, eqx.AbstractVar, eqx.AbstractClassVar)
    origin = typing.get_origin(annotation) or annotation
    return any(origin is marker for marker in markers) or isinstance(annotation, dataclasses.InitVar)


def _has_default(field: dataclasses.Field) -> bool:
    return field.default is not dataclasses.MISSING or field.default_factory is not dataclasses.MISSING


def _resolve(annotation: Any, cls: type) -> Any:
    module = getattr(sys.modules.get(cls.__module__), "__dict__", {})
    with contextlib.suppress(NameError, AttributeError, TypeError, SyntaxError):
        for _ in range(2):  # Quotes under `from __future__ import annotations` make text of text.
            if isinstance(annotation, str):
                annotation = eval(annotation, {}, collections.ChainMap(module, _USUAL_NAMES))
    return annotation


def _options(annotation: Any) -> list[Any]:
    """The classes that an annotation admits."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        return [option for argument in arguments for option in _options(argument)]
    if origin in (typing.Annotated, typing.Final):
        return _options(arguments[0])
    annotation = origin or annotation
    for wrapped in ("__value__", "array_type"):  # A `type` alias; a jaxtyping annotation.
        if hasattr(annotation, wrapped):
            return _options(getattr(annotation, wrapped))
    return [annotation]


def _kind(options: list[Any], default: Any) -> Kind:
    classes = [option for option in options if isinstance(option, type) and option is not type(None)]
    is_unresolved = any(isinstance(option, str) for option in options)
    arrays = [cls for cls in classes if cls is jax.Array or hasattr(cls, "__array__")]
    if any(not issubclass(cls, np.generic) for cls in arrays) or (is_unresolved and eqx.is_array(default)):
        return Kind.ARRAY
    if any(issubclass(cls, float | np.floating) for cls in classes):
        return Kind.FLOAT
    if any(issubclass(cls, eqx.Module) for cls in classes):
        return Kind.MODULE
    return Kind.INT if classes == [int] else Kind.BOOL if classes == [bool] else Kind.OTHER


def _as_field(name: str, annotation: Any, default: Any) -> dataclasses.Field:
    field: Any
    if isinstance(default, dataclasses.Field):
        field = default
    elif type(default).__hash__ is None:
        field = dataclasses.field(default_factory=lambda: default)
    else:
        field = dataclasses.field(default=default)
    options = _options(annotation)
    kind = Kind.OTHER if field.metadata.get("static") else _kind(options, default)
    # `horizon = None` is how any game, however it annotates the horizon, asks for an infinite one.
    takes_none = type(None) in options or field.default is None or name == "horizon"
    users_converter = field.metadata.get("converter", lambda value: value)
    field.metadata = {
        **field.metadata,
        "kind": kind,
        "static": not kind.is_traced,
        "converter": lambda value: _convert(name, kind, takes_none, users_converter(value)),
    }
    return field


def _convert(name: str, kind: Kind, takes_none: bool, value: Any) -> Any:
    if (value is None and takes_none) or kind is Kind.MODULE:
        return value
    if kind is Kind.OTHER:
        return as_tuples(value)
    if kind is Kind.BOOL and isinstance(value, bool | np.bool_ | int) and value in (0, 1):
        return bool(value)
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if kind is Kind.INT and is_number and float(value).is_integer():
        return int(value)
    if kind.is_traced:
        with contextlib.suppress(TypeError, ValueError):
            array = as_numbers(value)
            if kind is Kind.ARRAY:
                return array
            if array.ndim == 0:
                return array.astype(float)[()]
    cure = " Annotate it `float` if it may be any number." if kind is Kind.INT and is_number else ""
    raise ParameterError(f"The parameter `{name}` must be {kind.value}, not {value!r}.{cure}", name)


def as_numbers(value: Any) -> Any:
    """A private NumPy copy of an array-like, with floats as float64. Traced values stay traced."""
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value)):
        return jnp.asarray(value)
    array = np.array(value)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"expected numbers, got {value!r}")
    return array.astype(np.float64, copy=False) if array.dtype.kind == "f" else array


def as_tuples(value: Any) -> Any:
    """Lists as tuples, at every depth, so that a static value is immutable and hashable."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    return tuple(map(as_tuples, value)) if type(value) in (list, tuple) else value


def parameter_fields(cls: type) -> list[dataclasses.Field]:
    """The fields that a caller may set, with the inherited `discount` last."""
    fields = [field for field in dataclasses.fields(cls) if field.init]
    return sorted(fields, key=lambda field: field.name == "discount")


def parameters_of(module: Any) -> dict[str, Any]:
    """The parameters of a game, or the settings of a solver, by name."""
    if isinstance(module, Nested):
        return module.parameters()
    return {field.name: getattr(module, field.name) for field in parameter_fields(type(module))}


def require_known(given: Iterable[str], known: Collection[str], what: str) -> None:
    """Raise a `ValueError` that lists the known names if a given one is not among them."""
    for name in given:
        if name not in known:
            guess = "".join(f" Did you mean {near!r}?" for near in difflib.get_close_matches(name, known, 1))
            raise ParameterError(f"Unknown {what} {name!r}.{guess} Known: {', '.join(known) or 'none'}.", name)


def settable(module: Any) -> list[str]:
    """The names that `with_parameters` takes for a module."""
    return module.settable() if isinstance(module, Nested) else list(inspect.signature(type(module)).parameters)


def with_parameters(source: Any, values: dict[str, Any], what: str = "parameter") -> Any:
    """Call a class or function with keywords, or copy a module with some fields changed.

    A name that a function does not take is passed on to the game of several parts that it returns.
    """
    is_instance = isinstance(source, eqx.Module)
    if is_instance and not values:
        return source
    if isinstance(source, Nested):
        return source.changed(values)
    accepted = inspect.signature(type(source) if is_instance else source).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in accepted.values())
    others = {} if takes_any else {name: value for name, value in values.items() if name not in accepted}
    if is_instance or isinstance(source, type):
        require_known(others, accepted, what)
    if is_instance:
        return dataclasses.replace(source, **values)
    for name, parameter in accepted.items():
        is_named = parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        if is_named and parameter.default is parameter.empty and name not in values:
            require_known(others, accepted, what)
            raise ParameterError(f"The {what} `{name}` has no default, and so needs a value.")
    made = source(**{name: value for name, value in values.items() if name not in others})
    require_known(
        others, dict.fromkeys([*accepted, *(made.settable() if isinstance(made, Nested) else ())]), what
    )
    return made.changed(others) if others else made
