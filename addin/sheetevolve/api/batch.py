"""Many workbooks, seeds or scenarios in one go."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from sheetevolve.batching.executors import cluster, local_processes, run_all
from sheetevolve.batching.ledger import Ledger
from sheetevolve.batching.planning import plan, workbooks_in
from sheetevolve.batching.summary import SUFFIXES, summary_bytes
from sheetevolve.batching.task import Row, Task
from sheetevolve.errors import UserError
from sheetevolve.workbook.saving import check_writable


class Batch(NamedTuple):
    rows: list[Row]
    summary: Path
    reused: int
    """How many jobs an earlier, interrupted call had finished."""
    notes: list[str]


def batch(
    books: Sequence[str | PathLike[str]],
    output: str | PathLike[str],
    *,
    sheet: str | None = None,
    seeds: int = 1,
    scenarios: str | PathLike[str] | None = None,
    decimal: str | None = None,
    summary: str | PathLike[str] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    cancelled: Callable[[], bool] = lambda: False,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    **settings: Any,
) -> Batch:
    """Solve every sheet that has a model, into the folder `output`. A job that fails becomes a row that says why.

    Called again with the same folder, it skips what is finished. Workers are spawned processes, so a
    script must call it under `if __name__ == "__main__":`. Other keywords are those of `solve`.
    """
    folder, paths = (
        Path(output),
        workbooks_in([Path(book) for book in ([books] if isinstance(books, str | PathLike) else books)]),
    )
    table = Path(summary) if summary else folder / "summary.xlsx"
    sources = {path.resolve() for path in (*paths, *([Path(scenarios)] if scenarios else []))}
    if table.suffix.lower() not in SUFFIXES:
        raise UserError(f"The summary cannot be {table.name}. End its name in {' or '.join(SUFFIXES)}.")
    if summary and table.resolve() in sources:
        raise UserError(f"{table} is one of the inputs. Give the summary another name.")
    if jobs is not None and jobs < 1:
        raise UserError(f"The number of jobs is {jobs}. Make it at least 1.")
    planned = list(plan(paths, sheet, seeds, Path(scenarios) if scenarios else None, decimal, settings))
    ledger = Ledger(folder)
    check_writable(table)
    tasks = [item for item in planned if isinstance(item, Task)]
    done = {task.file_name: row for task in tasks if (row := ledger.finished(task))}
    pending, reused = [task for task in tasks if task.file_name not in done], len(done)
    pool = (
        partial(cluster, scheduler)
        if scheduler
        else partial(local_processes, min(jobs or os.cpu_count() or 1, len(pending), 61))
    )
    on_progress(len(done), len(tasks))
    for task, row, content in run_all(pending, pool, cancelled):
        done[task.file_name] = ledger.finish(task, row, content)
        on_progress(len(done), len(tasks))
    notes = [x for x in planned if isinstance(x, str)]
    jobs_planned = [x for x in planned if not isinstance(x, str)]
    rows = [done.get(x.file_name, replace(x.row, status="not run")) if isinstance(x, Task) else x for x in jobs_planned]
    written = ledger.write_summary(table, summary_bytes(rows, table.suffix.lower()), bool(summary))
    return Batch(rows, written, reused, notes)
