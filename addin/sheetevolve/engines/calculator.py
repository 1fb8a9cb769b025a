"""Recalculation by IronCalc, an engine that shares no code with the mirror."""

import os
import sys
import tempfile
import threading
import zipfile
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import ironcalc
from lxml import etree

from sheetevolve.errors import CellError, UserError
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.package import MAIN, Package
from sheetevolve.workbook.patching import editing_sheets
from sheetevolve.workbook.snapshot import DATA_TABLE, Workbook
from sheetevolve.workbook.values import Value

CIRCULAR = "#CIRC!"
_ONE_AT_A_TIME = threading.Lock()  # all threads share one standard output


@contextmanager
def _silenced() -> Iterator[None]:
    """IronCalc prints notices and panics from Rust, straight to the process's own streams."""
    streams = [stream for stream in (sys.__stdout__, sys.__stderr__) if stream is not None]
    with ExitStack() as undo, Path(os.devnull).open("wb") as sink:
        for stream in streams:
            stream.flush()
            undo.callback(os.close, original := os.dup(stream.fileno()))
            undo.callback(os.dup2, original, stream.fileno())
            os.dup2(sink.fileno(), stream.fileno())
        yield


def _keep_only_worksheets(package: Package, book: Workbook) -> None:
    """IronCalc numbers chart sheets otherwise than names do, and panics at a name whose sheet is missing."""
    root = package.xml(package.workbook_part)
    tabs = list(root.iter(MAIN + "sheet"))
    kept = [tab for tab in tabs if tab.get("name") in book.sheets]
    places = {str(tabs.index(tab)): str(place) for place, tab in enumerate(kept)}
    root.findall(MAIN + "sheets")[0][:] = kept
    for names in root.findall(MAIN + "definedNames"):
        names[:] = [name for name in names if name.get("localSheetId") in (None, *places)]
        for name in names.findall("*[@localSheetId]"):
            name.set("localSheetId", places[name.attrib["localSheetId"]])
    package.store(package.workbook_part, root)


class Calculator:
    def __init__(self, model: ironcalc.Model) -> None:
        self._model = model
        self._sheets = {sheet["name"]: i for i, sheet in enumerate(model.get_worksheets_properties())}

    @classmethod
    def empty(cls) -> "Calculator":
        return cls(ironcalc.create("scratch"))

    @classmethod
    def load(cls, book: Workbook, rewritten: Mapping[Cell, str]) -> "Calculator":
        """The workbook's own file, with some formulas rewritten and data tables as plain values."""
        _keep_only_worksheets(package := book.package.copy(), book)
        with editing_sheets(package, book.sheets) as editors:
            for cell, formula in book.formulas.items():
                is_table = formula.area is not None and formula.text.startswith(DATA_TABLE + "(")
                if cell in rewritten or (is_table and cell == formula.origin):
                    element = editors[cell.sheet].cell(cell)
                    old = element.findall(MAIN + "f")[0]
                    element.remove(old)
                    if not is_table:
                        array = {"t": "array", "ref": formula.area.address} if formula.area else {}
                        element.insert(0, etree.Element(MAIN + "f", array))
                        element[0].text = rewritten[cell]
        with tempfile.TemporaryDirectory() as folder, _ONE_AT_A_TIME, _silenced():
            copy = Path(folder, "copy.xlsx")
            copy.write_bytes(package.to_bytes(zipfile.ZIP_STORED))
            try:
                return cls(ironcalc.load_from_xlsx(str(copy)))
            except BaseException as error:
                # A Rust panic arrives as a BaseException whose class cannot be imported.
                if not isinstance(error, ironcalc.WorkbookError) and type(error).__name__ != "PanicException":
                    raise
                raise UserError(
                    f"{book.path.name} cannot be recalculated ({error}). "
                    "Open it in Excel and save it as an Excel Workbook (.xlsx)."
                ) from None

    def _place(self, cell: Cell) -> tuple[int, int, int]:
        if cell.sheet not in self._sheets:
            self.add_sheet(cell.sheet)
        return self._sheets[cell.sheet], cell.row, cell.column

    def add_sheet(self, name: str) -> None:
        if name.upper() not in map(str.upper, self._sheets):
            self._model.add_sheet(name)
        sheets = [sheet["name"].upper() for sheet in self._model.get_worksheets_properties()]
        self._sheets[name] = sheets.index(name.upper())

    def set(self, cell: Cell, value: Value) -> None:
        place = self._place(cell)
        if isinstance(value, bool):
            self._model.update_cell_with_bool(*place, value)
        elif isinstance(value, float):
            self._model.update_cell_with_number(*place, value)
        elif isinstance(value, str):
            self._model.update_cell_with_text(*place, value)
        elif value is None:
            self._model.clear_cell_contents(*place)
        else:
            self._model.update_cell_with_formula(*place, "=" + value.value)

    def set_formula(self, cell: Cell, text: str) -> None:
        self._model.update_cell_with_formula(*self._place(cell), "=" + text)

    def copy(self) -> "Calculator":
        return Calculator(ironcalc.load_from_bytes(self._model.to_bytes()))

    def freeze(self, cells: Iterable[Cell], book: Workbook, spare: Container[Cell] = ()) -> None:
        """Replace formulas by the book's values. An array goes as a whole, unless a part of it is to be spared."""
        for area in {book.formulas[cell].area or cell.area for cell in cells}:
            if area.size > 1:
                if any(cell in spare for cell in area.cells()):
                    continue
                self._model.range_clear_contents(*self._place(area.first), area.bottom, area.right)
            for cell in area.cells():
                self.set(cell, book.values.get(cell))

    def calculate(self, inputs: Iterable[tuple[Cell, Value]], outputs: Iterable[Cell]) -> list[Value]:
        for cell, value in inputs:
            self.set(cell, value)
        self.recalculate()
        return [*map(self.value, outputs)]

    def recalculate(self) -> None:
        self._model.evaluate()

    def value(self, cell: Cell) -> Value:
        place = self._place(cell)
        value = self._model.get_cell_value(*place)
        if isinstance(value, str) and self._model.get_cell_type(*place) == ironcalc.CellType.ErrorValue:
            return CellError(value)
        if isinstance(value, float) and value - value != 0:
            return CellError.NUM
        return value

    def is_circular(self, cell: Cell) -> bool:
        return self._model.get_cell_value(*self._place(cell)) == CIRCULAR


@cache
def knows_function(name: str) -> bool:
    calculator, cell = Calculator.empty(), Cell("Sheet1", 1, 1)
    calculator.set_formula(cell, f"{name}()")
    calculator.recalculate()
    return calculator.value(cell) is not CellError.NAME
