"""Blocks: formulas that were filled down a column, so that one of them stands for all."""

from collections.abc import Callable, Hashable, Iterable
from itertools import groupby

from sheetevolve.workbook.address import Area, Cell


def blocks_of(cells: Iterable[Cell], pattern: Callable[[Cell], Hashable]) -> list[Area]:
    """Runs of neighbouring cells in one column whose patterns are equal."""
    ordered = sorted(cells, key=lambda cell: (cell.sheet, cell.column, cell.row))
    runs = groupby(enumerate(ordered), lambda x: (x[1].sheet, x[1].column, x[1].row - x[0], pattern(x[1])))
    found = []
    for (sheet, column, _, _), run in runs:
        rows = [cell.row for _, cell in run]
        found.append(Area(sheet, rows[0], column, rows[-1], column))
    return found
