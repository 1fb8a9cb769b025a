"""What the sheet itself calls a cell, and how it shows its number."""

import re
from collections.abc import Sequence
from itertools import islice

from sheetevolve.workbook.address import Area, Cell
from sheetevolve.workbook.number_formats import precision_at, sections_of
from sheetevolve.workbook.snapshot import Workbook
from sheetevolve.workbook.values import Value

_REACH_LEFT, _REACH_UP = 40, 200
_LONGEST = 60
_MOST_DECIMALS_ADDED = 3
_LAST_DIGITS = re.compile(r'("[^"]*"|\[[^\]]*\])|0(\.0+)?(?![0#?.])')
_MOST_ROUNDING = 0.005
"""A format that would change a number by a larger share is not used."""


def label_of(book: Workbook, cell: Cell, adjustable: Sequence[Area] = (), is_in_a_row: bool = False) -> str:
    return ", ".join(_headings(book, cell, adjustable, is_in_a_row))


def label_of_range(book: Workbook, area: Area, adjustable: Sequence[Area] = ()) -> str:
    """What its first and last cell have in common, or else both their labels."""
    ends = area.first, Cell(area.sheet, area.bottom, area.right)
    first, last = (_headings(book, cell, adjustable, area.width > 1) for cell in ends)
    shared = [heading for heading in first if heading in last]
    return ", ".join(shared) or " to ".join(first[:1] + last[:1])


def _headings(book: Workbook, cell: Cell, adjustable: Sequence[Area], is_in_a_row: bool) -> list[str]:
    """The nearest typed text to the left of a cell, and above it. Text in an adjustable cell is no heading.

    An empty cell ends the search upward, unless the cell is one of a row that only headings can tell apart.
    """

    def is_heading(place: Cell) -> bool:
        if not isinstance(text := book.values.get(place), str):
            return False
        is_typed = place not in book.formulas and not any(area.holds(place) for area in adjustable)
        return is_typed and any(map(str.isalnum, text))

    to_the_left = (cell._replace(column=column) for column in range(cell.column - 1, 0, -1)[:_REACH_LEFT])
    found, is_past_a_gap = [*islice(filter(is_heading, to_the_left), 1)], False
    for above in (Cell(cell.sheet, row, cell.column) for row in range(cell.row - 1, 0, -1)[:_REACH_UP]):
        beside = (above._replace(column=above.column + side) for side in (-1, 1))
        if is_heading(above) and (not is_past_a_gap or any(map(is_heading, beside))):
            found.append(above)
            break
        if _is_empty(book, above) and not any(x.holds(above) for x in adjustable):
            is_past_a_gap = True
            if not is_in_a_row:
                break
    # A label from across an empty cell may belong to another table. The cell's own heading is the safer one.
    if len(found) == 2 and found[1].row == cell.row - 1 and _is_empty(book, cell._replace(column=cell.column - 1)):
        del found[0]
    return [" ".join(str(book.values[place]).split())[:_LONGEST] for place in found]


def _is_empty(book: Workbook, cell: Cell) -> bool:
    return cell not in book.values and cell not in book.formulas


def with_enough_digits(number_format: str, values: Sequence[Value]) -> str:
    """The format, with more decimals if it would hide too much of a value. Nothing if a few more will not do."""
    for _ in range(_MOST_DECIMALS_ADDED + 1):
        if all(_shows_enough(value, number_format) for value in values):
            return number_format
        number_format = _LAST_DIGITS.sub(lambda x: x[0] if x[1] else x[0] + ("0" if x[2] else ".0"), number_format)
    return ""


def _shows_enough(value: Value, number_format: str) -> bool:
    if not isinstance(value, float):
        return True
    precision = precision_at(sections_of(number_format), value)
    if precision is None or precision.exponent_step:
        return True
    return abs(round(value, precision.decimals) - value) <= _MOST_ROUNDING * abs(value)
