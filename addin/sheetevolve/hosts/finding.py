"""A table read for discovery, and what was found in it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from operator import itemgetter
from os import PathLike
from pathlib import Path

from openpyxl.utils.cell import get_column_letter

from sheetevolve.calculation.slice import cut_slice
from sheetevolve.discovery.data import Data, read_data
from sheetevolve.discovery.finder import Discovery
from sheetevolve.errors import CellError, UserError
from sheetevolve.graph.memory import without_collection
from sheetevolve.hosts.result import may_replace, output_path, plot_path
from sheetevolve.output.discovered import FormulaSheet, remarks
from sheetevolve.output.sheet import LongColumn, NewSheet, add_sheet, write_cells
from sheetevolve.output.stops import stop_reason
from sheetevolve.tables.finding import Source, is_number, loosely
from sheetevolve.workbook.address import LAST_COLUMN, LAST_ROW, Area
from sheetevolve.workbook.patching import request_recalculation
from sheetevolve.workbook.saving import write_file
from sheetevolve.workbook.snapshot import Workbook
from sheetevolve.workbook.values import Value

_CELLS = re.compile(r"(?:[^!]+!)?\$?([A-Za-z]{1,3})\$?\d+(?::\$?([A-Za-z]{1,3})\$?\d+)?")
_CELLS_SEARCHED = 50_000


def read_table(
    source: Source, sheet: str | None, cells: str | None, target: str, inputs: Sequence[str], exclude: Sequence[str]
) -> Data:
    if not cells and (pointed := _pointed_at(source, sheet, target)):
        region, target = pointed
    else:
        region = source.region(sheet, cells, target)
    inputs, exclude = ([_as_letters(source, text) for text in texts] for texts in (inputs, exclude))
    if formulas := source.book.formula_index.within(region):  # their saved values may be stale, or absent
        of = cut_slice(source.book, (), formulas)
        unknown = dict.fromkeys(of.baseline.failures, CellError.NA)
        source = replace(source, book=of.resolver.book.with_values(unknown))
    with without_collection():
        return read_data(source, region, target, inputs, exclude)


def _is_heading(source: Source, text: str) -> bool:
    """A heading such as Q1 or CO2 looks like an address."""
    return any(
        isinstance(x, str) and loosely(x) == loosely(text) for x in islice(source.book.values.values(), _CELLS_SEARCHED)
    )


def _pointed_at(source: Source, sheet: str | None, target: str) -> tuple[Area, str] | None:
    """For a target that is given by its cells or its heading's cell: the table's rows, and the heading or letter."""
    if not _CELLS.fullmatch(target.strip()) or _is_heading(source, target):
        return None
    book = source.book
    area = source.region(sheet, target if ":" in target else f"{target}:{target}")
    if area.width > 1:
        raise UserError(f"{target} is more than one column. Choose the one to predict.")
    ends = (book.values.get(area.first._replace(row=row)) for row in (area.top, area.top - 1))
    above, heading = next(((i, x) for i, x in enumerate(ends) if isinstance(x, str) and not is_number(x)), (0, None))
    if area.height > 1:
        top, bottom = area.top - above, area.bottom
    else:  # one cell names a column, which then starts at that cell if it is the heading
        top, bottom = area.top if heading and not above else 1, LAST_ROW
    return Area(area.sheet, top, 1, bottom, LAST_COLUMN), heading or get_column_letter(area.left)


def _as_letters(source: Source, text: str) -> str:
    """Cells stand for their columns."""

    def letters(part: str) -> str:
        match = _CELLS.fullmatch(part.strip())
        return f"{match[1]}:{match[2] or match[1]}".upper() if match and not _is_heading(source, part) else part

    return ",".join(map(letters, text.split(",")))


@dataclass(frozen=True)
class Finding:
    """A discovery, with the file that its data came from."""

    source: Source
    data: Data
    found: Discovery

    @property
    def remarks(self) -> list[str]:
        return remarks(self.found, self.data)

    def sheet(self, book: Workbook) -> NewSheet:
        return FormulaSheet(self.found, self.data, book).sheet

    def save(self, output: Path | None) -> tuple[Path, str]:
        """Where it went, and the first row's formula. A CSV file's rows become a sheet of their own."""
        book, written = self.source.book, FormulaSheet(self.found, self.data, self.source.book)
        package = book.package.copy()
        if self.source.separator:
            write_cells(package, book.sheets[self.data.table.sheet], self._as_a_sheet())
        add_sheet(package, book, written.sheet, self.data.target_name)
        request_recalculation(package)
        path = output_path(book, output, "discovered")
        return write_file(path, package.to_bytes(), may_replace(book, output)), written.formula

    def _as_a_sheet(self) -> NewSheet:
        """A CSV file's fields, with those of its table as they were read."""
        fields, table = self.source.book.values, self.data.table
        height, width = (max(map(itemgetter(axis), fields)) for axis in (1, 2))
        columns: list[list[Value]] = [[None] * height for _ in range(width)]
        for (_, row, column), text in fields.items():
            columns[column - 1][row - 1] = text
        for column, values in table.columns.items():
            for row, value in zip(table.rows, values):
                columns[column - 1][row - 1] = value
        return NewSheet(table.sheet, [], table=[*map(LongColumn, columns)])

    def plot(self, path: str | PathLike[str]) -> Path:
        from sheetevolve.output.plot import plot_png  # matplotlib takes half a second to import

        history, diversity = self.found.history, self.found.diversity
        panels: dict[str, dict[str, Sequence[float]]] = {"Error": {"Best": [x.best for x in history]}}
        measures = diversity[0]._fields if diversity else ()
        for field in measures:
            label = field.replace("_", " ").capitalize()
            panels[label] = {label: [getattr(diversity[x.generation], field) for x in history]}
        return write_file(
            plot_path(Path(path)), plot_png(self.data.target_name, [x.generation for x in history], panels)
        )

    def as_json(self, output: Path, formula: str) -> dict[str, object]:
        found = self.found
        return {
            "formula": formula,
            "readable": found.formula,
            "expression": found.expression,
            "front": [option._asdict() for option in found.front],
            "exact": found.exact,
            "accuracy": found.accuracy._asdict(),
            "straight_line": found.line._asdict(),
            "beats_straight_line": found.beats_line,
            "ranges": found.ranges,
            "indicators": {
                symbol: {"column": found.inputs.names[x.column], "value": x.value}
                | ({"part": x.part} if x.part else {})
                for symbol, x in zip(found.inputs.symbols, found.inputs.features)
                if x.value is not None
            },
            "rows": len(self.data.rows),
            "skipped_rows": self.data.skipped_rows,
            "skipped_columns": self.data.skipped_columns,
            "notes": self.remarks,
            "method": found.method,
            "seed": found.seed,
            "stop_reason": stop_reason(found.conclusion),
            "output": str(output),
        }
