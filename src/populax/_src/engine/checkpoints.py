"""The checkpoint file: named arrays, and the identity of the call that they belong to. It holds data only."""

import hashlib
import io
import os
import re
import time
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from populax._src.engine.files import require_writable, write_atomically
from populax._src.engine.problem import Problem
from populax._src.model.errors import DataError

CHECKPOINT_FORMAT = 1
# A checkpoint is written at most once a second, and writing takes at most a twentieth of a run.
_LEAST_PAUSE, _PAUSE_FACTOR = 1.0, 20


class Checkpoint:
    """A file that only a call of the same `identity` may read or replace.

    Attributes:
        saved: what the file held when it was opened; empty if there was none.
    """

    def __init__(self, path: str | os.PathLike[str], identity: Mapping[str, Any]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise ValueError(f"`checkpoint` is the name of a file, not {path!r}.")
        self.path, self._due = path, time.perf_counter() + _LEAST_PAUSE
        self._identity: dict[str, Any] = {f"identity/{name}": digest(value) for name, value in identity.items()}
        target = require_writable(path)
        self.saved = self._read(target) if target.exists() and target.stat().st_size else {}

    def write(self, arrays: Mapping[str, Any]) -> None:
        """Replace the file, whole or not at all."""
        began, content = time.perf_counter(), io.BytesIO()
        np.savez(content, populax_checkpoint=CHECKPOINT_FORMAT, **self._identity, **arrays)
        write_atomically(self.path, content.getbuffer())
        now = time.perf_counter()
        self._due = now + max(_LEAST_PAUSE, _PAUSE_FACTOR * (now - began))

    def write_if_due(self, arrays: Callable[[], Mapping[str, Any]]) -> None:
        if time.perf_counter() >= self._due:
            self.write(arrays())

    def refusal(self, cause: str) -> DataError:
        return DataError(f"{self.path} {cause}, and is left as it is. Give another name, or delete it.")

    def _read(self, target: Path) -> dict[str, np.ndarray]:
        try:
            with target.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                arrays = dict(archive)
            version = int(arrays.pop("populax_checkpoint"))
        except (zipfile.BadZipFile, EOFError, KeyError, NotImplementedError, OSError, TypeError, ValueError):
            raise self.refusal("is not a populax checkpoint, or is damaged") from None
        if version > CHECKPOINT_FORMAT:
            raise self.refusal(f"is a checkpoint of a newer populax (format {version})")
        for key, own in self._identity.items():
            if arrays.pop(key, None) != own:
                raise self.refusal(f"is the checkpoint of a run with another `{key.removeprefix('identity/')}`")
        return arrays


def digest(value: Any) -> str:
    """A hash of plain data, arrays and pytrees of them, which is the same in every process."""
    total = hashlib.sha256()
    for leaf in jax.tree.leaves(value, is_leaf=lambda node: node is None):
        if isinstance(leaf, np.ndarray | np.generic | jax.Array | float | int):
            array = np.asarray(leaf)
            array = array.astype(float) if array.ndim == 0 else array  # 1 and 1.0 are one setting.
            total.update(repr(array.shape).encode() + array.tobytes())
        else:
            total.update(re.sub(r"0x[0-9a-f]{6,}", "", repr(leaf)).encode())
    return total.hexdigest()


def model_of(problem: Problem) -> Any:
    """All that tells a model from another, for a checkpoint's identity: its sizes, arrays and traced code."""
    code = [
        {hook: repr(rule.program.key) for hook, rule in each.rules.items()}
        for each in problem.design.blueprints
    ]
    sizes = [(part.states.size, part.actions.size, part.horizon) for part in problem.layout.parts]
    return sizes, code, problem.design
