"""What a sheet's author has forbidden: changing a locked cell, and a value that fails the cell's validation."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from openpyxl.utils.cell import range_boundaries

from sheetevolve.workbook.address import LAST_COLUMN, LAST_ROW, Area, Cell
from sheetevolve.workbook.cell_formats import CellFormats
from sheetevolve.workbook.package import MAIN, Element
from sheetevolve.workbook.sheet_settings import is_set, sheet_settings
from sheetevolve.workbook.snapshot import Workbook
from sheetevolve.workbook.values import Value, display

Evaluate = Callable[[str, Cell, Cell], Sequence[Value]]
"""A rule's formula, the cell that it was written for, and the cell in hand, to its values; none if unknown."""

_COMPARISONS: dict[str, Callable[..., bool]] = {
    "between": lambda x, low, high: low <= x <= high,
    "notBetween": lambda x, low, high: not low <= x <= high,
    "equal": operator.eq,
    "notEqual": operator.ne,
    "lessThan": operator.lt,
    "lessThanOrEqual": operator.le,
    "greaterThan": operator.gt,
    "greaterThanOrEqual": operator.ge,
}


def locked_cells(book: Workbook, cells: Sequence[Cell]) -> list[Cell]:
    """Those that are locked on a protected sheet."""
    protected = {
        sheet
        for sheet in {cell.sheet for cell in cells}
        if is_set(sheet_settings(book.package, book.sheets[sheet]).find(MAIN + "sheetProtection"), "sheet")
    }
    formats = CellFormats(book) if protected else None
    return [cell for cell in cells if formats and cell.sheet in protected and formats.is_locked(cell)]


def invalid_cells(book: Workbook, values: Mapping[Cell, Value], evaluate: Evaluate) -> Iterator[Cell]:
    """Those whose new value Excel would refuse if it were typed."""
    for sheet in dict.fromkeys(cell.sheet for cell in values):
        # Rules that read another sheet lie in a namespace of their own, with their texts in child elements.
        for rule in sheet_settings(book.package, book.sheets[sheet]).iter("{*}dataValidation"):
            areas = [*_areas(sheet, (rule.get("sqref") or rule.findtext("{*}sqref") or "").split())]
            texts = ["".join(map(str, x.itertext())) for x in rule.iterchildren("{*}formula1", "{*}formula2")]
            for cell, value in values.items():
                if texts and any(area.holds(cell) for area in areas):
                    operands = [evaluate(text, areas[0].first, cell) for text in texts]
                    if operands[0] and not _allows(rule, value, operands):
                        yield cell


def _areas(sheet: str, addresses: Iterable[str]) -> Iterator[Area]:
    for left, top, right, bottom in map(range_boundaries, addresses):
        yield Area(sheet, top or 1, left or 1, bottom or LAST_ROW, right or LAST_COLUMN)


def _allows(rule: Element, value: Value, operands: Sequence[Sequence[Value]]) -> bool:
    kind, first = rule.get("type", "none"), operands[0]
    if kind == "custom":
        return first[0] not in (False, 0)
    if kind == "list":
        typed = len(first) == 1 and isinstance(first[0], str)
        choices: Sequence[Value] = [text.strip() for text in str(first[0]).split(",")] if typed else first
        return display(value, 15).strip('"').lower() in {display(x, 15).strip('"').lower() for x in choices}
    if kind not in ("whole", "decimal", "date", "time"):
        return True
    if not isinstance(value, float) or (kind == "whole" and not value.is_integer()):
        return False
    comparison = rule.get("operator", "between")
    count = 2 if comparison in ("between", "notBetween") else 1
    limits = [found[0] for found in operands[:count] if found and isinstance(found[0], float)]
    return len(limits) < count or comparison not in _COMPARISONS or _COMPARISONS[comparison](value, *limits)
