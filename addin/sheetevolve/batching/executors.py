"""Runs tasks through `concurrent.futures`, on local processes or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ProcessPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace

from sheetevolve.batching.task import Row, Task, perform
from sheetevolve.errors import UserError

Pool = Callable[[], AbstractContextManager[tuple[Executor, int]]]
"""Opens an executor, and says how many tasks to keep in flight."""
Done = tuple[Task, Row, bytes | None]


def _start_worker() -> None:
    """Ctrl-C is the parent's to handle, and a worker must not outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()


@contextmanager
def local_processes(jobs: int) -> Iterator[tuple[Executor, int]]:
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _start_worker) as executor:
        try:
            yield executor, jobs
        finally:
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()


@contextmanager
def cluster(address: str) -> Iterator[tuple[Executor, int]]:
    from distributed import Client

    try:
        client = Client(address, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"No Dask scheduler answers at {address} ({error}). Check the address, and that it is running."
        ) from None
    with client:
        yield client.get_executor(pure=False), 2 * max(1, sum(client.nthreads().values()))


def run_all(tasks: Sequence[Task], pool: Pool, cancelled: Callable[[], bool]) -> Iterator[Done]:
    """In the order they finish. If a process dies, the tasks it may have held are each tried once alone."""
    waiting = deque(tasks)
    suspects: deque[Task] = deque()
    while (waiting or suspects) and not cancelled():
        alone = bool(suspects)
        with pool() as (executor, width):
            lost = yield from _until_broken(executor, suspects if alone else waiting, 1 if alone else width, cancelled)
        if alone:
            yield from (
                (task, replace(task.row, message="Its process died. It may have run out of memory."), None)
                for task in lost
            )
        else:
            suspects += lost


def _until_broken(
    executor: Executor, waiting: deque[Task], width: int, cancelled: Callable[[], bool]
) -> Generator[Done, None, list[Task]]:
    flying: dict[Future[tuple[Row, bytes | None]], Task] = {}
    try:
        while (waiting or flying) and not cancelled():
            while waiting and len(flying) < width:
                flying[executor.submit(perform, waiting[0])] = waiting[0]
                waiting.popleft()
            for future in wait(flying, 0.2, FIRST_COMPLETED).done:
                task = flying[future]
                try:
                    row, content = future.result()
                except BrokenExecutor:
                    raise
                except Exception as error:  # one job's fault, even a bug of ours, must not end the others
                    row, content = replace(task.row, message=f"It failed unexpectedly: {error!r}"), None
                del flying[future]
                yield task, row, content
    except BrokenExecutor:
        return list(flying.values())
    return []
