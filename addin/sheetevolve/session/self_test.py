"""Solves the Polynom sample in Excel itself."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sheetevolve.api.examples import sample_files
from sheetevolve.errors import UserError
from sheetevolve.excel.doctor import Finding
from sheetevolve.excel.live_book import LiveBook
from sheetevolve.excel.native import Com
from sheetevolve.model.storage import load_model
from sheetevolve.session.live import LiveSession
from sheetevolve.workbook.address import Cell


def self_test(open_book: Callable[[Path], Any], native: Com) -> Finding:
    sample = next(path for path in sample_files() if path.name == "GHSAMPLE.xlsx")
    with tempfile.TemporaryDirectory(dir=native.scratch_folder, ignore_cleanup_errors=True) as folder:
        scratch = open_book(Path(shutil.copy(sample, Path(folder, "sheetevolve self-test.xlsx"))))
        try:
            session = LiveSession(LiveBook(scratch, native))
            book = session.snapshot()
            session.keep(session.solve(book, load_model(book, "Polynom"), resume=False), with_sheet=False)
            [error] = session.live.read(Cell("Polynom", 15, 8).area)
        except UserError as problem:
            return Finding(False, "The self-test in Excel failed", str(problem))
        finally:
            scratch.close()
    if isinstance(error, float) and error < 1e-9:
        return Finding(True, "Polynom was solved in Excel")
    return Finding(False, f"Polynom's error in Excel is {error}, not 0", "Please report this.")
