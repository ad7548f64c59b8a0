"""Pickling a job for workers that have populax, but not the user's script or files."""

import abc
import dataclasses
import functools
import inspect
import io
import sys
import sysconfig
import types
from pathlib import Path
from typing import Any

import cloudpickle
import equinox as eqx

_CODE = (types.FunctionType, property, functools.cached_property, staticmethod, classmethod)
_MADE_WITH_THE_CLASS = (
    "__dataclass_",
    "__abstract",
    "_abc_",
    "__annotat",
    "__dict__",
    "__weakref__",
    "__replace__",
)
_FIELD_OPTIONS = ("default", "default_factory", "init", "repr", "kw_only")


def packed(value: Any) -> bytes:
    """A pickle that holds the user's own classes and functions whole, and not by name."""
    registered = cloudpickle.list_registry_pickle_by_value()
    own = [
        module
        for name, module in [*sys.modules.items()]
        if name not in registered and is_users_module(name) and getattr(module, "__name__", None) == name
    ]
    try:
        for module in own:
            cloudpickle.register_pickle_by_value(module)
        _Pickler(content := io.BytesIO()).dump(value)
    except Exception as error:
        raise ValueError(f"The sweep cannot be sent to workers, since a part has no pickle: {error}") from error
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)
    return content.getvalue()


def is_users_module(name: str) -> bool:
    """Whether a module is a script, a notebook or a Python file that is not installed."""
    if name == "__main__" or name not in sys.modules:
        return True
    file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
    return name.partition(".")[0] != "populax" and isinstance(file, str) and _is_loose(file)


@functools.cache
def _is_loose(file: str) -> bool:
    is_installed = {"site-packages", "dist-packages"} & {*Path(file).parts}
    return file.endswith(".py") and not is_installed and not file.startswith(sysconfig.get_path("stdlib"))


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Cloudpickle would make a class empty and fill it later. Equinox must see a class's fields at once."""

    def reducer_override(self, value: Any) -> Any:
        if not (
            isinstance(value, type) and issubclass(value, eqx.Module) and is_users_module(value.__module__)
        ):
            return super().reducer_override(value)
        declared = {
            name: vars(value)["__dataclass_fields__"].get(name) for name in inspect.get_annotations(value)
        }
        fields = {
            name: field for name, field in declared.items() if field and field in dataclasses.fields(value)
        }
        members = {
            name: member
            for name, member in vars(value).items()
            if name not in fields and not name.startswith(_MADE_WITH_THE_CLASS)
        }
        if value.__dataclass_params__.init:  # type: ignore[attr-defined]
            members.pop("__init__", None)
        # Methods come after the class is made, since they may refer to it.
        code = {name: member for name, member in members.items() if isinstance(member, _CODE)}
        body = members | dict.fromkeys(code, _pending) | {"__qualname__": value.__qualname__}
        body["__annotations__"] = {name: field.type for name, field in declared.items() if field}
        options = {name: _options(field) for name, field in fields.items()}
        return _make_class, (value.__name__, value.__bases__, body, options), code, None, None, _add_code


def _options(field: dataclasses.Field) -> dict[str, Any]:
    given = {name: getattr(field, name) for name in _FIELD_OPTIONS} | {"metadata": dict(field.metadata)}
    return {name: value for name, value in given.items() if value is not dataclasses.MISSING}


def _pending(*_: Any) -> None:
    """Stands for a method while its class is made."""


def _make_class(name: str, bases: tuple[type, ...], body: dict[str, Any], fields: dict[str, Any]) -> type:
    body = body | {field: dataclasses.field(**options) for field, options in fields.items()}
    return types.new_class(name, bases, exec_body=lambda namespace: namespace.update(body))


def _add_code(cls: type, code: dict[str, Any]) -> None:
    for name, member in code.items():
        setattr(cls, name, member)
    abc.update_abstractmethods(cls)
