"""A workbook as it was read: every value, formula, name and table. Nothing changes it afterwards."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, filterfalse, groupby
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sheetevolve.errors import UserError
from sheetevolve.workbook.address import LAST_COLUMN, LAST_ROW, Area, Cell
from sheetevolve.workbook.package import Package
from sheetevolve.workbook.values import Value

DATA_TABLE = "TABLE"
"""The function that stands for a data table's cells, as Excel shows it in the formula bar."""


_ROW = itemgetter(1)
_CHANGES_SIZE = re.compile(
    r"\b(?:FILTER|UNIQUE|SEQUENCE|TAKE|DROP|TOCOL|TOROW|WRAP\w+|EXPAND|MAKEARRAY|TEXTSPLIT|MODE\.MULT|TRIMRANGE"
    r"|OFFSET|INDIRECT|INDEX|ANCHORARRAY)\(",
    re.IGNORECASE,
)


class Formula(NamedTuple):
    text: str
    origin: Cell
    """The cell that the text was written for; a shared formula has one origin for many cells."""
    area: Area | None = None
    """Where the results of an array formula go. Every cell of the area holds this same Formula."""
    spills: bool = False


class Table(NamedTuple):
    area: Area
    columns: tuple[str, ...]
    header_rows: int
    total_rows: int


class CellIndex:
    """Finds the cells that lie in an area without walking the area, which may be a whole sheet."""

    def __init__(self, cells: Iterable[Cell]) -> None:
        self._cells: dict[str, dict[int, list[Cell]]] = defaultdict(lambda: defaultdict(list))
        for sheet, run in groupby(cells, itemgetter(0)):
            columns = self._cells[sheet]
            for cell in run:
                columns[cell[2]].append(cell)
        self._columns = {sheet: sorted(columns) for sheet, columns in self._cells.items()}
        self._sorted: set[tuple[str, int]] = set()

    def columns_in(self, area: Area) -> list[int]:
        columns = self._columns.get(area.sheet, [])
        return columns[bisect_left(columns, area.left) : bisect_right(columns, area.right)]

    def column(self, sheet: str, column: int) -> list[Cell]:
        """From the top down."""
        cells = self._cells[sheet][column]
        if (sheet, column) not in self._sorted:
            cells.sort(key=_ROW)
            self._sorted.add((sheet, column))
        return cells

    def runs(self, area: Area) -> Iterator["Run"]:
        return filter(None, (Run.of(self.column(area.sheet, column), area) for column in self.columns_in(area)))

    def within(self, area: Area) -> list[Cell]:
        return [*chain.from_iterable(cells[first:end] for cells, first, end in self.runs(area))]

    def clip(self, area: Area) -> Area:
        """The area without the empty rows and columns at its end. Its first cell always stays."""
        return clipped(area, self.runs(area))


class Run(NamedTuple):
    """Those of a column's cells that lie in an area."""

    cells: list[Cell]
    first: int
    end: int

    @classmethod
    def of(cls, cells: list[Cell], area: Area) -> "Run | None":
        first, end = bisect_left(cells, area.top, key=_ROW), bisect_right(cells, area.bottom, key=_ROW)
        return cls(cells, first, end) if first < end else None


def clipped(area: Area, runs: Iterable[Run]) -> Area:
    bottom, right = area.top, area.left
    for cells, _, end in runs:
        bottom, right = max(bottom, cells[end - 1].row), max(right, cells[end - 1].column)
    return Area(area.sheet, area.top, area.left, bottom, right)


@dataclass(frozen=True)
class Workbook:
    path: Path
    package: Package
    sheets: Mapping[str, str]
    """Worksheet names in order, each with its zip part."""
    values: Mapping[Cell, Value]
    """Constants, and the saved results of formulas. Blank cells and unsaved results are absent."""
    formulas: Mapping[Cell, Formula]
    names: Mapping[tuple[str | None, str], str]
    """(sheet or None for the whole workbook, name in lower case) to formula text."""
    tables: Mapping[str, Table] = field(default_factory=dict)
    manual_calculation: bool = False
    asks_recalculation: bool = False
    iterative: bool = False
    dates_from_1904: bool = False
    hidden_rows: frozenset[tuple[str, int]] = frozenset()
    filtered_rows: frozenset[tuple[str, int]] = frozenset()
    """Those of the hidden rows that a filter hides."""
    merged: tuple[Area, ...] = ()
    precision_as_displayed: bool = False
    linked_sheets: frozenset[str] = frozenset()
    """Sheets of other workbooks, named like `[1]prices`. Excel's saved copy of their cells is among `values`."""
    converted_from: str = ""
    """The file's own kind, such as .xls, if LibreOffice had to convert it."""
    changed: tuple[Cell, ...] = ()
    """Constants that were changed after the formulas' values were saved."""

    @property
    def suffix(self) -> str:
        """The extension that Excel expects for this content."""
        types = self.package.parts.get("[Content_Types].xml", b"")
        kinds = {
            b"sheet.macroEnabled.main": ".xlsm",
            b"template.macroEnabled.main": ".xltm",
            b"template.main": ".xltx",
        }
        return next((suffix for kind, suffix in kinds.items() if kind in types), ".xlsx")

    @cached_property
    def used(self) -> CellIndex:
        return CellIndex(chain(self.values, filterfalse(self.values.__contains__, self.formulas)))

    @cached_property
    def formula_index(self) -> CellIndex:
        return CellIndex(self.formulas)

    @cached_property
    def spill_room(self) -> dict[Cell, Area]:
        """For each spill whose size can change, the cells that it could grow over."""
        room = {}
        for text, cell, area, _ in dict.fromkeys(filter(attrgetter("spills"), self.formulas.values())):
            if area and _CHANGES_SIZE.search(text):
                below = area._replace(top=min(area.bottom + 1, LAST_ROW), bottom=LAST_ROW)
                beside = area._replace(left=min(area.right + 1, LAST_COLUMN), right=LAST_COLUMN)
                bottom = min((x.row - 1 for x in self.used.within(below)), default=LAST_ROW)
                right = min((x.column - 1 for x in self.used.within(beside)), default=LAST_COLUMN)
                room[cell] = area._replace(bottom=bottom, right=right if area.height == 1 else area.right)
        return room

    def spills_into(self, area: Area) -> list[Cell]:
        """The formulas whose spill could reach this area, which may be blank as yet."""
        if area.sheet not in self._rooms:
            return []
        anchors, (top, left, bottom, right) = self._rooms[area.sheet]
        reaches = (top <= area.bottom) & (bottom >= area.top) & (left <= area.right) & (right >= area.left)
        return [anchors[i] for i in np.flatnonzero(reaches)]

    @cached_property
    def _rooms(self) -> dict[str, tuple[list[Cell], np.ndarray]]:
        """`spill_room` by sheet, with the edges in an array."""
        anchors = {sheet: [*run] for sheet, run in groupby(sorted(self.spill_room), itemgetter(0))}
        return {sheet: (x, np.array([self.spill_room[cell][1:] for cell in x]).T) for sheet, x in anchors.items()}

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {_loosely(name): name for name in self.sheets} | {name: name for name in self.sheets}

    def find_sheet(self, name: str) -> str | None:
        """A sheet's own spelling, without regard to case or to spaces at the ends."""
        return self._spellings.get(name) or self._spellings.get(_loosely(name))

    def sheet_named(self, name: str) -> str:
        found = self.find_sheet(name)
        if found is None:
            choices = ", ".join(f'"{sheet}"' for sheet in self.sheets)
            raise UserError(f'{self.path.name} has no sheet "{name}". Choose one of: {choices}.')
        return found

    def definition(self, name: str, sheet: str | None) -> str | None:
        """A defined name's text as seen from a sheet, whose own names hide the workbook's."""
        return self.names.get((sheet, name.lower()), self.names.get((None, name.lower())))

    def with_values(self, values: Mapping[Cell, Value]) -> "Workbook":
        other = replace(self, values={**self.values, **values})
        if all(map(self.values.__contains__, filterfalse(self.formulas.__contains__, values))):
            vars(other).update(vars(self), values=other.values)  # the same cells are in use, so the indexes still hold
        return other

    def covered_by_merging(self, area: Area) -> set[Cell]:
        """The cells of an area that a merged cell hides. They can hold no value."""
        shared = ((merged, part) for merged in self.merged if (part := merged.overlap(area)))
        return {cell for merged, part in shared for cell in part.cells() if cell != merged.first}


def _loosely(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()
