"""The threads in which solvers work while the search goes on."""

import atexit
import time
from collections.abc import Callable, Sequence
from functools import cache
from multiprocessing.pool import AsyncResult, ThreadPool
from typing import Any, TypeVar

T = TypeVar("T")

THREADS = 48
LOOK_EVERY = 0.05
"""Seconds between looks at the clock, while waiting for a solver."""
SECONDS_TO_STOP = 0.5


@cache
def _pool() -> ThreadPool:
    """SCIP crashes the process once more than 64 different threads have used it, so the same few serve every run.

    These are daemons, so a solver that overruns does not hold up the exit.
    """
    pool = ThreadPool(THREADS)
    atexit.register(pool.terminate)
    return pool


def start(work: Callable[[], T]) -> AsyncResult[T]:
    return _pool().apply_async(work)


def interrupt(works: Sequence[AsyncResult[Any]], interrupts: list[Callable[[], None]]) -> None:
    """Waits a little for them to end. A solver that is only just starting misses a call, so the calls are repeated."""
    waited = time.monotonic() + SECONDS_TO_STOP
    for work in works:
        while not work.ready() and time.monotonic() < waited:
            for call in [*interrupts]:
                call()
            work.wait(LOOK_EVERY / 2)
