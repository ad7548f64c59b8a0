"""What may stop a run from outside: its limits, the clock and Ctrl-C. None of them changes its path."""

import contextlib
import dataclasses
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from populax._src.engine.arguments import read_amount
from populax._src.model.errors import ConvergenceWarning, warn
from populax._src.model.spaces import is_count


class Progress(NamedTuple):
    """What a `progress` function is told, a few times a second."""

    iterations: int
    seconds: float
    exploitability: float
    """The lowest so far. For a call that has none, it is the number that the call lowers."""
    tol: float


@dataclasses.dataclass
class Budget:
    """The limits of one call, shared by all its stages. The clock starts when this is made."""

    max_iterations: int | None = None
    max_seconds: float | None = None
    watch: Callable[[Progress], None] = lambda progress: None
    evaluations: int = 0
    lowest: float = math.inf
    is_interrupted: bool = False
    journal: Any = None
    """The `Journal` of a call that has a checkpoint."""
    started: float = dataclasses.field(default_factory=time.perf_counter)

    def __post_init__(self) -> None:
        if self.max_iterations is not None and not is_count(self.max_iterations, least=0):
            raise ValueError(
                f"`max_iterations` must be a whole number, 0 or more, not {self.max_iterations!r}."
            )
        if self.max_seconds is not None:
            read_amount("max_seconds", self.max_seconds)

    @property
    def is_limited(self) -> bool:
        return self.max_iterations is not None or self.seconds_left < math.inf

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.started

    @property
    def seconds_left(self) -> float:
        return math.inf if self.max_seconds is None else self.max_seconds - self.seconds

    @property
    def evaluations_left(self) -> float:
        """The start is evaluated too, so k iterations are k + 1 evaluations."""
        return math.inf if self.max_iterations is None else self.max_iterations + 1 - self.evaluations

    def continue_from(self, seconds: float, evaluations: int = 1) -> None:
        """Go on with a run that has taken this much longer. Those seconds do not count against the limit."""
        self.evaluations, self.started = evaluations, self.started - seconds
        self.max_seconds = None if self.max_seconds is None else self.max_seconds + seconds

    def verdict(self) -> str | None:
        """Why the run must stop, if it must. Every run gets to evaluate its start."""
        if self.evaluations == 0 or (self.journal is not None and self.journal.is_replaying):
            return None
        if self.is_interrupted:
            return "interrupted"
        if self.evaluations_left <= 0:
            return "max_iterations"
        return "max_seconds" if self.seconds_left <= 0 else None

    def spend(self, evaluations: int, error: float, tol: float) -> None:
        """Count a chunk of work, and tell whoever is watching."""
        self.evaluations += evaluations
        self.lowest = min(self.lowest, error)
        try:
            self.watch(Progress(max(self.evaluations - 1, 0), self.seconds, self.lowest, tol))
        except KeyboardInterrupt:
            self.is_interrupted = True

    @contextlib.contextmanager
    def catching_interrupt(self) -> Iterator[None]:
        """Make Ctrl-C end the run between two chunks, when its state is whole. A second one is raised."""

        def note(*_: Any) -> None:
            self.is_interrupted = True
            signal.signal(signal.SIGINT, signal.default_int_handler)

        is_main = threading.current_thread() is threading.main_thread()
        if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield
            return
        signal.signal(signal.SIGINT, note)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)


def warn_unless_finished(game: str, status: str, done: int, planned: int, unit: str, advice: str = "") -> None:
    """Warn of a training that did not run its whole length."""
    if status != "finished":
        warn(
            f"The training on {game} ended ({status}) after {done} of {planned} {unit}. {advice}".strip(),
            ConvergenceWarning,
        )
