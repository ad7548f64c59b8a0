"""Handing blocks to an executor."""

import functools
import pickle
import queue
import warnings
from collections.abc import Generator, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from populax._src.model.errors import ConvergenceWarning
from populax._src.sweeps.job import Block, Job
from populax._src.sweeps.table import Row, failed

# The blocks that are handed out at one time are limited in number, and in the size of their jobs.
_FEWEST_AT_ONCE, _MOST_AT_ONCE, _BYTES_AT_ONCE = 16, 2048, 2**28
_LONGEST_WAIT = 0.25


def read_executor(executor: Any) -> Executor:
    """The executor that a caller means, which may be that of a Dask client."""
    executor = executor.get_executor() if hasattr(executor, "get_executor") else executor
    if not isinstance(executor, Executor):
        raise ValueError(f"`executor` is a concurrent.futures.Executor or a Dask client, not {executor!r}.")
    if (context := getattr(executor, "_mp_context", None)) and context.get_start_method() == "fork":
        raise ValueError(
            'JAX hangs in a forked process. Give the pool `mp_context=multiprocessing.get_context("spawn")`.'
        )
    return executor


def rows_from(executor: Executor, job: Job, blocks: Iterator[Block]) -> Generator[dict[int, Row], None, None]:
    """Each block's rows as it ends, and no rows a few times a second. A lost block's points have failed."""
    from populax._src.sweeps.shipping import packed

    is_shared = isinstance(executor, ThreadPoolExecutor)
    parcel = b"" if is_shared else packed(job)
    most = np.clip(_BYTES_AT_ONCE // (len(parcel) + 1), _FEWEST_AT_ONCE, _MOST_AT_ONCE)
    pending: dict[Future, list[int]] = {}
    ended: queue.SimpleQueue[Future] = queue.SimpleQueue()
    try:
        while (block := next(blocks, None) if len(pending) < most else None) or pending:
            if block:
                task = (_work, job, block) if is_shared else (_work_elsewhere, parcel, packed(block))
                pending[future := _submitted(executor, *task)] = [*block.points]
                future.add_done_callback(ended.put)
            try:
                future = ended.get(timeout=0 if block else _LONGEST_WAIT)
            except queue.Empty:
                yield {}
            else:
                yield _outcome(future, pending.pop(future))
    finally:
        for future in pending:
            future.cancel()


def _submitted(executor: Executor, *task: Any) -> Future:
    try:
        return executor.submit(*task)
    except Exception as error:  # The pool has broken, and what is already done must still be returned.
        (future := Future[Any]()).set_exception(error)
        return future


def _outcome(future: Future, indices: list[int]) -> dict[int, Row]:
    error = CancelledError("the executor dropped it.") if future.cancelled() else future.exception()
    return future.result() if error is None else dict.fromkeys(indices, failed(error))


def _work(job: Job, block: Block) -> dict[int, Row]:
    return {index: row for rows in job.rows(block) for index, row in rows.items()}


def _work_elsewhere(parcel: bytes, block: bytes) -> dict[int, Row]:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return _work(_unpacked(parcel), pickle.loads(block))


_unpacked = functools.lru_cache(maxsize=1)(pickle.loads)
