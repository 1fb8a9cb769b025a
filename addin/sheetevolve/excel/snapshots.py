"""The open workbook as a snapshot."""

import io
from pathlib import Path

import openpyxl
from openpyxl.workbook.defined_name import DefinedName

from sheetevolve.errors import UserError
from sheetevolve.excel.live_book import LiveBook
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.patching import write_values
from sheetevolve.workbook.reading import parse_workbook
from sheetevolve.workbook.snapshot import Workbook
from sheetevolve.workbook.values import Value

# No engine but Excel knows this function, and INDIRECT says that it may read any cell.
_OPAQUE = '=EXCEL.ONLY(INDIRECT(""))'


def snapshot(live: LiveBook) -> tuple[Workbook, bool]:
    """And whether its formulas are the real ones. Those of .xls, .xlsb and encrypted files cannot be read."""
    content = live.copy_of_file()
    try:
        return parse_workbook(content, Path(live.name)), True
    except UserError:
        return _values_only(live), False


def _values_only(live: LiveBook) -> Workbook:
    outline = openpyxl.Workbook()
    outline.remove(outline.worksheets[0])
    values: dict[Cell, Value] = {}
    for area in live.used_areas():
        sheet = outline.create_sheet(area.sheet)
        values |= {cell: value for cell, value in zip(area.cells(), live.read(area)) if value is not None}
        for cell in live.formula_cells(area):
            sheet[cell.address] = _OPAQUE
            values.setdefault(cell, 0.0)
    for key, text in live.names().items():
        scope, _, name = key.rpartition("!")
        holder = outline[scope.strip("'").replace("''", "'")] if scope else outline
        holder.defined_names[name] = DefinedName(name, attr_text=text)
    outline.calculation.fullCalcOnLoad = False
    outline.save(buffer := io.BytesIO())
    book = parse_workbook(buffer.getvalue(), Path(live.name))
    write_values(book.package, book, values)
    return parse_workbook(book.package.to_bytes(), Path(live.name))
