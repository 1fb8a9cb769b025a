"""Cells and rectangles of cells. Rows and columns count from 1, as in Excel."""

import re
from collections.abc import Iterable, Iterator
from itertools import product, repeat
from typing import NamedTuple

from openpyxl.utils.cell import column_index_from_string, get_column_letter

LAST_ROW = 1_048_576
LAST_COLUMN = 16_384

Position = tuple[int, int]

_PLAIN_SHEET = re.compile(r"(?![A-Z]{1,3}\d+$|[RC]\d|RC\d|(?:R|C|RC|TRUE|FALSE)$)[A-Z_]\w*", re.A | re.I)
"""Excel quotes a name that is a cell's address, or that only begins like one in R1C1 style, as R2_model does."""


def quote_sheet(name: str) -> str:
    return name if _PLAIN_SHEET.fullmatch(name) else "'" + name.replace("'", "''") + "'"


def position_of(address: str) -> Position:
    """(row, column) of an address such as B14."""
    letters = address.rstrip("0123456789")
    return int(address[len(letters) :]), column_index_from_string(letters)


class Cell(NamedTuple):
    sheet: str
    row: int
    column: int

    @property
    def address(self) -> str:
        return f"{get_column_letter(self.column)}{self.row}"

    @property
    def key(self) -> str:
        """`Sheet!B14` with no quotes, as results and JSON name a cell."""
        return f"{self.sheet}!{self.address}"

    @property
    def area(self) -> "Area":
        return Area(self.sheet, self.row, self.column, self.row, self.column)

    def __str__(self) -> str:
        return f"{quote_sheet(self.sheet)}!{self.address}"


def as_cells(triples: Iterable[tuple[str, int, int]]) -> Iterator[Cell]:
    """Three times as fast as calling Cell for each."""
    return map(tuple.__new__, repeat(Cell), triples)


class Area(NamedTuple):
    sheet: str
    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def from_address(cls, sheet: str, address: str) -> "Area":
        """From `B14` or `B14:F15`, as files store them."""
        first, _, last = address.replace("$", "").partition(":")
        return cls(sheet, *position_of(first), *position_of(last or first))

    @property
    def height(self) -> int:
        return self.bottom - self.top + 1

    @property
    def width(self) -> int:
        return self.right - self.left + 1

    @property
    def size(self) -> int:
        return self.height * self.width

    @property
    def first(self) -> Cell:
        return Cell(self.sheet, self.top, self.left)

    @property
    def address(self) -> str:
        last = Cell(self.sheet, self.bottom, self.right)
        return last.address if self.size == 1 else f"{self.first.address}:{last.address}"

    def cells(self) -> Iterator[Cell]:
        """Row by row."""
        return as_cells(product([self.sheet], range(self.top, self.bottom + 1), range(self.left, self.right + 1)))

    def holds(self, cell: Cell) -> bool:
        return (
            cell.sheet == self.sheet and self.top <= cell.row <= self.bottom and self.left <= cell.column <= self.right
        )

    def overlap(self, other: "Area") -> "Area | None":
        top, left = max(self.top, other.top), max(self.left, other.left)
        bottom, right = min(self.bottom, other.bottom), min(self.right, other.right)
        if self.sheet != other.sheet or top > bottom or left > right:
            return None
        return Area(self.sheet, top, left, bottom, right)

    def span(self, other: "Area") -> "Area":
        """The smallest rectangle around both."""
        top, left = min(self.top, other.top), min(self.left, other.left)
        return Area(self.sheet, top, left, max(self.bottom, other.bottom), max(self.right, other.right))

    def without(self, other: "Area") -> list["Area"]:
        """What is left of this rectangle, as up to four others."""
        hole = self.overlap(other)
        if hole is None:
            return [self]
        around = (
            self._replace(bottom=hole.top - 1),
            hole._replace(left=self.left, right=hole.left - 1),
            hole._replace(left=hole.right + 1, right=self.right),
            self._replace(top=hole.bottom + 1),
        )
        return [area for area in around if area.height > 0 and area.width > 0]

    def halves(self) -> tuple["Area", "Area"]:
        """Cut at the roundest binary row, so that overlapping ranges (running totals) share pieces."""
        shift = ((self.top - 1) ^ (self.bottom - 1)).bit_length() - 1
        cut = (self.bottom - 1) >> shift << shift
        return self._replace(bottom=cut), self._replace(top=cut + 1)

    def __str__(self) -> str:
        return f"{quote_sheet(self.sheet)}!{self.address}"


def whole_sheet(sheet: str) -> Area:
    return Area(sheet, 1, 1, LAST_ROW, LAST_COLUMN)
