"""The progress bar."""

import contextlib
import math
import sys
from collections.abc import Callable, Iterator

from populax._src.engine.budget import Budget, Progress

Watcher = bool | Callable[[Progress], None] | None


@contextlib.contextmanager
def watching(budget: Budget, progress: Watcher, title: str, measure: str = "exploitability") -> Iterator[None]:
    """Report a budget's spending to a function, or to a bar on stderr: by default if that is a terminal."""
    if callable(progress):
        budget.watch = progress
    elif progress is not None and not isinstance(progress, bool):
        raise ValueError(f"`progress` must be True, False, None or a function, not {progress!r}.")
    elif progress or (progress is None and sys.stderr is not None and sys.stderr.isatty()):
        with _bar(budget, title, measure):
            yield
        return
    yield


@contextlib.contextmanager
def _bar(budget: Budget, title: str, measure: str) -> Iterator[None]:
    import rich.console
    import rich.progress

    bar = rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(bar_width=24),
        rich.progress.TextColumn("{task.fields[status]}", markup=False),
        console=rich.console.Console(stderr=True),
        redirect_stdout=False,
    )
    task = bar.add_task(title, total=None, status="compiling")
    first: float | None = None

    def show(now: Progress) -> None:
        nonlocal first
        first = now.exploitability if first is None or math.isinf(first) else first
        shares = [
            now.iterations / (budget.max_iterations or math.inf),
            now.seconds / (budget.max_seconds or math.inf),
        ]
        if now.exploitability <= now.tol:
            shares.append(1)
        elif 0 < now.tol < first < math.inf:  # The way to the tolerance is measured in digits.
            shares.append(math.log(first / now.exploitability) / math.log(first / now.tol))
        status = f"{measure} {now.exploitability:.3g}, {now.iterations:,} iterations, {now.seconds:.1f} s"
        bar.update(task, total=1, completed=max(shares), status=status)

    budget.watch = show
    with bar:
        yield
