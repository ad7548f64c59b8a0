"""The loop for NumPy tasks keeps the best state, and ends for the right reason."""

import math
from typing import NamedTuple

import pytest

from populax._src.engine.budget import Budget
from populax._src.engine.host_driver import HostRun, drive_on_host
from populax._src.engine.status import Status


class Scripted(NamedTuple):
    errors: list

    def assess(self, state):
        return self.errors[state], state + 1

    def improve(self, state, findings):
        return findings if findings < len(self.errors) else None


@pytest.mark.parametrize(
    ("errors", "status", "best", "tried"),
    [
        ([3, 4, 0.5, 0], Status.CONVERGED, 2, 3),
        ([3, 2, 4], Status.STALLED, 1, 3),
        ([3] * 99, Status.STALLED, 0, 10),
        ([3, math.nan, 0], Status.FAULT, 0, 2),
    ],
)
def test_a_run_ends_with_its_best_state(errors, status, best, tried):
    drive_on_host(Scripted(errors), run := HostRun(0, tol=1), Budget(), patience=5)
    assert (run.status, run.best, len(run.errors), len(run.seconds)) == (status, best, tried, tried)


def test_a_run_goes_on_where_its_budget_stopped_it():
    task, run = Scripted([5, 4, 3, 2, 1]), HostRun(0, tol=1)
    drive_on_host(task, run, Budget(max_iterations=1))
    assert (run.status, run.errors) == (Status.RUNNING, [5, 4])
    drive_on_host(task, run, Budget())
    assert (run.status, run.errors) == (Status.CONVERGED, task.errors)
