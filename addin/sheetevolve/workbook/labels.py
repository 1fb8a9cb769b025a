"""What the sheet itself calls a cell, and how it shows its number."""

from collections.abc import Sequence

from sheetevolve.workbook.address import Area, Cell
from sheetevolve.workbook.cell_formats import bare_format, shown_precision
from sheetevolve.workbook.snapshot import Workbook
from sheetevolve.workbook.values import Value, display

_REACH_LEFT, _REACH_UP = 40, 200
_LONGEST = 60
_MOST_ROUNDING = 0.005
"""A format that would change a number by a larger share is not used."""


def label_of(book: Workbook, cell: Cell, adjustable: Sequence[Area] = ()) -> str:
    """The nearest typed text to the left of a cell, and above it. Text in an adjustable cell is no heading."""
    found = []
    for down, across, reach in ((0, 1, _REACH_LEFT), (1, 0, _REACH_UP)):
        for n in range(1, reach):
            neighbour = Cell(cell.sheet, cell.row - n * down, cell.column - n * across)
            text, is_formula = book.values.get(neighbour), neighbour in book.formulas
            if isinstance(text, float) or any(area.holds(neighbour) for area in adjustable):
                continue
            if isinstance(text, str) and not is_formula and any(map(str.isalnum, text)):
                found.append(" ".join(text.split())[:_LONGEST])
                break
            if text is None and not is_formula and (down or neighbour.column < 1):
                break
    return ", ".join(found)


def shows_enough(value: Value, number_format: str) -> bool:
    precision = shown_precision(bare_format(number_format).split(";")[0])
    if not isinstance(value, float) or precision is None or precision.scientific:
        return True
    return abs(round(value, precision.decimals) - value) <= _MOST_ROUNDING * abs(value)


def as_shown(value: Value, number_format: str) -> str:
    """With its format's decimals, separators and percent sign."""
    code = bare_format(number_format).split(";")[0]
    precision = shown_precision(code)
    if not isinstance(value, float) or precision is None or precision.scientific or precision.decimals < 0:
        return display(value)
    commas = "," * ("," in code)
    return f"{value:{commas}.{precision.decimals - 2}%}" if "%" in code else f"{value:{commas}.{precision.decimals}f}"
