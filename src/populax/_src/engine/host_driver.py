"""The driver's loop for tasks that run in NumPy and SciPy, whose arrays may change shape. It imports no JAX."""

import dataclasses
import math
from typing import Any, Protocol

from populax._src.engine.budget import Budget
from populax._src.engine.status import Status, has_stalled


class HostTask(Protocol):
    """An iteration that lowers an error. All that changes is in its state, which no method alters in place."""

    def assess(self, state: Any) -> tuple[float, Any]:
        """The state's error (not finite if it met a fault), and whatever `improve` can use of that work."""

    def improve(self, state: Any, findings: Any) -> Any:
        """The next state, or None if the method has nothing more to try."""


@dataclasses.dataclass
class HostRun:
    """All that is needed to go on with a task, with its error and the budget's clock at each evaluation."""

    state: Any
    tol: float
    findings: Any = None
    best: Any = None
    best_error: float = math.inf
    halved_error: float = math.inf
    halved_at: int = 0
    status: Status = Status.RUNNING
    errors: list[float] = dataclasses.field(default_factory=list)
    seconds: list[float] = dataclasses.field(default_factory=list)


def drive_on_host(task: HostTask, run: HostRun, budget: Budget, patience: int | None = None) -> None:
    """Advance a run until it ends or the budget is spent. With no `patience`, it never counts as stalled."""
    while run.status == Status.RUNNING and budget.verdict() is None:
        if run.errors:
            if (state := task.improve(run.state, run.findings)) is None:
                run.status = Status.STALLED
                return
            run.state, run.findings = state, None
        error, run.findings = task.assess(run.state)
        _note(run, error if math.isfinite(error) else math.inf, patience)
        run.seconds.append(budget.seconds)
        budget.spend(1, run.best_error, run.tol)


def _note(run: HostRun, error: float, patience: int | None) -> None:
    run.errors.append(error)
    if error < run.best_error:
        run.best, run.best_error = run.state, error
    if error < run.halved_error / 2:
        run.halved_error, run.halved_at = error, len(run.errors)
    if error == math.inf:
        run.status = Status.FAULT
    elif error <= run.tol:
        run.status = Status.CONVERGED
    elif patience is not None and has_stalled(len(run.errors), run.halved_at, patience):
        run.status = Status.STALLED
