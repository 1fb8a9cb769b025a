"""Blocks: formulas that were filled down a column, so that one of them stands for all."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count, groupby, repeat
from typing import NamedTuple

from sheetevolve.workbook.address import Area, Cell
from sheetevolve.workbook.snapshot import Formula, Workbook

TALL = 100
"""Rows. Shorter blocks are handled cell by cell, which costs little and shows more of each cell's range."""

_RELATIVE_ROW = re.compile(r"""("[^"]*"|'[^']*'|\[[^\]]*\])|(?<![\w.$\\?])(\$?[A-Z]{1,3})([1-9]\d*)(?![\w.(\[!])""")


@dataclass(frozen=True, eq=False)
class Block:
    area: Area
    cells: list[Cell]

    def rows(self, top: int, bottom: int) -> "Block":
        first = top - self.area.top
        return Block(self.area._replace(top=top, bottom=bottom), self.cells[first : first + bottom - top + 1])


class Column(NamedTuple):
    """The formulas in one column of a sheet."""

    blocks: list[Block]
    loose: list[Cell]


def find_blocks(book: Workbook, cells: list[Cell], tree_of: Callable[[Cell], object]) -> Column:
    """`cells` are a column's formulas. Only a block's ends are parsed: between them, the text is as foreseen."""
    found, first = Column([], []), 0
    formulas = [*map(book.formulas.__getitem__, cells)]
    while first < len(cells):
        may_be_tall = first + TALL <= len(cells) and cells[first + TALL - 1].row == cells[first].row + TALL - 1
        end = _end_of_run(cells, formulas, first, tree_of) if may_be_tall else first + 1
        run = cells[first:end]
        if len(run) >= TALL and tree_of(run[0]) == tree_of(run[-1]):
            found.blocks.append(Block(run[0].area.span(run[-1].area), run))
        else:
            found.loose.extend(run)
        first = end
    return found


def _end_of_run(cells: list[Cell], formulas: list[Formula], first: int, tree_of: Callable[[Cell], object]) -> int:
    last, row = formulas[first], cells[first].row
    if last.area:
        return first + 1
    foreseen = _filled_down(last.text, row - last.origin.row + 1)
    for place, text in zip(range(first + 1, len(cells)), foreseen):
        cell, formula, row = cells[place], formulas[place], row + 1
        if cell[1] != row or formula[2]:
            return place
        is_comparable = formula[1] == cell and last[1][2] == cell[2]  # each was written for a cell of this column
        if formula is not last and (formula[0] != text if is_comparable else tree_of(cell) != tree_of(cells[first])):
            return place
        last = formula
    return len(cells)


def _filled_down(text: str, shift: int) -> Iterator[str]:
    """The text moved down by `shift` rows, and then by each further row."""
    rows: dict[int, int] = {}

    def field(match: re.Match[str]) -> str:
        return match[1] or f"{match[2]}{{{rows.setdefault(int(match[3]), len(rows))}}}"

    template = _RELATIVE_ROW.sub(field, text.replace("{", "{{").replace("}", "}}"))
    return map(template.format, *(count(row + shift) for row in rows), repeat(None))


def runs_of(cells: Iterable[Cell], pattern: Callable[[Cell], Hashable]) -> list[Area]:
    """Runs of neighbouring cells in one column whose patterns are equal."""
    ordered = sorted(cells, key=lambda cell: (cell.sheet, cell.column, cell.row))
    runs = groupby(enumerate(ordered), lambda x: (x[1].sheet, x[1].column, x[1].row - x[0], pattern(x[1])))
    found = []
    for (sheet, column, _, _), run in runs:
        rows = [cell.row for _, cell in run]
        found.append(Area(sheet, rows[0], column, rows[-1], column))
    return found
