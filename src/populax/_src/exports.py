"""Lazy re-exports, so that importing populax, or asking the command for help, does not import JAX."""

import importlib
import sys
from collections.abc import Callable
from typing import Any


def lazy(module: str, homes: dict[str, str]) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """A public module's `__getattr__`, `__dir__` and `__all__`.

    `homes` gives each name's module under `populax._src`, or "" for a public submodule.
    """

    def get(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        if not homes[name]:
            return importlib.import_module(f"{module}.{name}")
        value = getattr(importlib.import_module(f"populax._src.{homes[name]}"), name)
        setattr(sys.modules[module], name, value)
        return value

    return get, lambda: sorted(homes), sorted(homes)
