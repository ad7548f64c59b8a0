"""Checkpoints for any call that runs tasks under the driver.

Such a call is a fixed function of how each of its drives ends. So the journal keeps just that, and a resumed
call runs again from the top: each drive that is on record ends at once as it did, and the last one goes on.
"""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from populax._src.engine.budget import Budget
from populax._src.engine.checkpoints import Checkpoint, model_of
from populax._src.engine.driver import Loop, Run
from populax._src.engine.problem import Problem

Entry = dict[str, Any]
"""One drive's end, as arrays by name."""


class Journal:
    """The ends of a call's drives, of one run each.

    Only each run's last entry has its whole state, and of the others only the best keeps its candidate.
    """

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint, self._position, self._known = checkpoint, -1, 0
        found: dict[int, Entry] = {}
        for key, array in checkpoint.saved.items():
            number, name = key.split("/", 1)
            found.setdefault(int(number), {})[name] = array
        self._entries = [found[number] for number in sorted(found)]

    @property
    def is_replaying(self) -> bool:
        """Whether there are drives on record that the call has yet to come to."""
        return self._position + 1 < len(self._entries)

    def begin(self, run: Run, budget: Budget) -> bool:
        """Open the next drive, and say if it is on record. If so, the run and the budget become its."""
        self._known, is_recorded = len(run.errors), self.is_replaying
        self._position += 1
        if not is_recorded:
            return False
        entry = self._entries[self._position]
        run.loop = jax.device_put(self._restored(run.loop, entry, "loop"))
        if any(name.startswith("faulty") for name in entry):
            run.faulty = self._restored(run.loop.candidate, entry, "faulty")
        run.errors.append(entry["errors"])
        run.seconds.append(entry["seconds"])
        budget.continue_from(max(0, float(entry["seconds"][-1]) - budget.seconds), int(entry["evaluations"]))
        return True

    def note(self, run: Run, loop: Loop, budget: Budget) -> None:
        """Record how far the open drive has come."""
        entry = {"key": run.key, "evaluations": budget.evaluations, "rank": float(loop.best_error)}
        entry |= {name: np.concatenate(getattr(run, name)[self._known :]) for name in ("errors", "seconds")}
        self._entries[self._position :] = [entry | _named(loop, "loop") | _named(run.faulty, "faulty")]
        best = min(self._entries, key=lambda each: each["rank"])
        latest = {str(each["key"]): each for each in self._entries}
        for old in (each for each in self._entries if each is not latest[str(each["key"])]):
            for name in [name for name in old if name.startswith("loop") and np.ndim(old[name])]:
                if not (old is best and name.startswith("loop.best")):
                    del old[name]
        self._checkpoint.write_if_due(self._arrays)

    def close(self) -> None:
        if self._entries and not self.is_replaying:
            self._checkpoint.write(self._arrays())

    def _arrays(self) -> dict[str, Any]:
        return {f"{number}/{name}": each[name] for number, each in enumerate(self._entries) for name in each}

    def _restored(self, like: Any, entry: Entry, prefix: str) -> Any:
        def restore(path: Any, leaf: Any) -> Any:
            saved = entry.get(prefix + jax.tree_util.keystr(path))
            if not (self.is_replaying if saved is None else saved.shape == leaf.shape):
                raise self._checkpoint.refusal("holds the state of a method that has since changed")
            return leaf if saved is None else np.array(saved)

        return jax.tree.map_with_path(restore, like)


@contextlib.contextmanager
def checkpointing(
    budget: Budget, path: str | os.PathLike[str] | None, call: str, problem: Problem, **settings: Any
) -> Iterator[None]:
    """Keep the drives under `budget` in a checkpoint, and go on from any that a call like this one left.

    `settings` are all else that the path of the call depends on.
    """
    if path is None:
        yield
        return
    budget.journal = journal = Journal(Checkpoint(path, {"call": call, "model": model_of(problem)} | settings))
    yield
    journal.close()
    budget.journal = None


def _named(tree: Any, prefix: str) -> Entry:
    """Copies, since the driver overwrites its arrays."""
    return {
        prefix + jax.tree_util.keystr(path): np.array(leaf) for path, leaf in jax.tree.leaves_with_path(tree)
    }
