"""One run on an open workbook with no window, for scripts and macros."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from sheetevolve.errors import UserError
from sheetevolve.excel.live_book import LiveBook
from sheetevolve.formula.references import References
from sheetevolve.hosts.excel_host import ExcelHost
from sheetevolve.hosts.host import Watch
from sheetevolve.hosts.job import Settings, build_model, texts_of
from sheetevolve.hosts.result import Result
from sheetevolve.model.flags import read_inputs
from sheetevolve.solving.choosing import Setup
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.values import Value


def solve_open(
    live: LiveBook,
    sheet: str | None,
    settings: Settings,
    setup: Setup,
    resume: bool = False,
    cancelled: Callable[[], bool] = lambda: False,
) -> Result:
    """Excel confirms the answer, and the cells then get their values back until the result's `write` is called."""
    if settings.get("replace_formulas"):
        raise UserError("A formula in an open workbook could not be restored. Type a number over it in Excel.")
    host = ExcelHost(live, setup, stores_model=False)
    host.watch = Watch(show_in_sheet=False, on_update=lambda _: host.watch.stop.set() if cancelled() else None)
    book = host.snapshot()
    stored = build_model(book, sheet or live.active_sheet(), settings)
    inputs = read_inputs(texts_of(settings, "set"), References(book, stored.model.sheet))
    earlier = {cell: book.values.get(cell) for cell in inputs}

    def enter(values: Mapping[Cell, Value]) -> None:
        for cell, value in values.items():
            live.write(cell.area, [value])
        live.calculate()

    def write(result: Result) -> None:
        enter(inputs)
        try:
            host.refuse_edits(result)
            host.keep(result, result.wants_results_sheet)
        except UserError:
            enter(earlier)
            raise
        host.store(result.stored)

    try:
        enter(inputs)
        result = host.solve(host.snapshot() if inputs else book, stored, resume, texts_of(settings, "vary"))
        host.restore()
    finally:
        enter(earlier)
    return replace(result, to_excel=write)
