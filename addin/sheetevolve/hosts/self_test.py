"""Tries in Excel itself each thing that the add-in assumes of it. It uses only our own sample workbook."""

import platform
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from sheetevolve.errors import UserError
from sheetevolve.excel.calling import call_excel
from sheetevolve.excel.doctor import Finding
from sheetevolve.excel.live_book import LiveBook, scratch_file
from sheetevolve.excel.native import Com
from sheetevolve.hosts.examples import sample_files
from sheetevolve.hosts.excel_host import ExcelHost
from sheetevolve.hosts.job import build_model
from sheetevolve.model.storage import load_model
from sheetevolve.output.sheet import NewSheet
from sheetevolve.workbook.address import Cell

_SHEET = "Polynom"
_SPARE, _FITNESS = Cell(_SHEET, 90, 20), Cell(_SHEET, 15, 8)


def _copy_holds_edits(host: ExcelHost) -> bool:
    host.live.write(_SPARE.area, [2.5])
    book = host.snapshot()
    return book.values.get(_SPARE) == 2.5 and book.formulas[_FITNESS].text.startswith("SUM")


def _text_stays_text(host: ExcelHost) -> bool:
    host.live.write(_SPARE.area, ["=1+1"])
    return host.live.read(_SPARE.area) == ["=1+1"]


def _names_come_back(host: ExcelHost) -> bool:
    flags = {"subject_to": "MAX(B14,0.5)<=7.25", "group": "T91=1.5,2.5,x", "time_limit": 12.5}
    original, changed = (build_model(host.snapshot(), _SHEET, x) for x in ({}, flags))
    host.store(changed)
    found = load_model(host.snapshot(), _SHEET)
    host.store(original)
    return found.model == changed.model


def _evaluates(formula: str, expected: float) -> Callable[[ExcelHost], bool]:
    return lambda host: host.live.evaluate(_SHEET, formula) == expected


def _adds_a_sheet(host: ExcelHost) -> bool:
    sheet = NewSheet("Added", [10])
    sheet.add(1.5)
    host.add_sheet(lambda _: sheet, _SHEET)
    return host.live.read(Cell("Added", 1, 1).area) == [1.5]


def _solves(host: ExcelHost) -> bool:
    book = host.snapshot()
    host.keep(host.solve(book, load_model(book, _SHEET), resume=False), with_sheet=False)
    [error] = host.live.read(_FITNESS.area)
    return isinstance(error, float) and error < 1e-9


_TRIALS = {
    "SaveCopyAs gives the formulas and unsaved edits": _copy_holds_edits,
    "Text that looks like a formula stays text": _text_stays_text,
    "Names with decimals, lists and functions are read back": _names_come_back,
    "Evaluate takes decimals and functions": _evaluates("MAX(0.5,0.25)", 0.5),
    "Evaluate gives an array of one item": _evaluates("MMULT({1,2},{3;4})", 11),
    "A formula of over 255 characters is evaluated": _evaluates("+".join(["0.25"] * 80), 20),
    "A sheet is added": _adds_a_sheet,
    "Polynom is solved in Excel": _solves,
}


def self_test(app: Any, native: Com, while_busy: Callable[[], None] = lambda: None) -> Iterator[Finding]:
    """`app` is an xlwings App."""

    @contextmanager
    def opened(path: Path) -> Iterator[Any]:
        book = call_excel(lambda: app.books.open(path), while_busy)
        try:
            yield book
        finally:
            call_excel(lambda: native.close(book), while_busy)

    def attempt(text: str, trial: Callable[[ExcelHost], bool], book: Any) -> Finding:
        try:
            return Finding(trial(ExcelHost(LiveBook(book, native))), text)
        except Exception as error:  # the report is there to show us faults of any kind
            return Finding(False, text, str(error) if isinstance(error, UserError) else repr(error))

    excel, separators = call_excel(lambda: (str(app.version), native.separators(app)), while_busy)
    ours = f"sheetevolve {version('sheetevolve')}, Python {platform.python_version()}, {platform.system()}"
    yield Finding(True, f"{ours}, Excel {excel}, separators {' '.join(separators)}")
    with scratch_file(native, ".xlsx") as path:
        shutil.copyfile(next(sample for sample in sample_files() if sample.name == "GHSAMPLE.xlsx"), path)
        with opened(path) as book:
            yield from (attempt(text, trial, book) for text, trial in _TRIALS.items())
