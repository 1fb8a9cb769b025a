"""Solve the model of a file, or of a workbook that is open in Excel."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

from sheetevolve.hosts.job import Job
from sheetevolve.hosts.result import Result
from sheetevolve.solving.choosing import Setup


def solve(
    book: str | PathLike[str] | Any,
    sheet: str | None = None,
    *,
    resume: bool = False,
    evaluator: str = "auto",
    threads: int | None = None,
    cancelled: Callable[[], bool] = lambda: False,
    **settings: Any,
) -> Result:
    """Optimise the model on a sheet. `book` is a file's path, or an open xlwings Book.

    The answer goes into a file when you call `save` on the result, and into an open workbook when you call `write`.
    Keywords are the command line's flags, such as `minimize="H15"` or `real=["B14:F14=-7..7"]`;
    `resume` is `--continue`. The search ends early once `cancelled` returns True.
    Raises UserError for bad input.
    """
    if hasattr(book, "sheets"):
        # A run on a file need not wait for these.
        from sheetevolve.excel.live_book import LiveBook
        from sheetevolve.excel.native import for_this_system
        from sheetevolve.hosts.scripting import solve_open

        return solve_open(
            LiveBook(book, for_this_system()), sheet, settings, Setup(evaluator, threads), resume, cancelled
        )
    job = Job.open(Path(book), sheet, settings, evaluator, threads)
    return job.run(job.saved_memory() if resume else None, cancelled)
