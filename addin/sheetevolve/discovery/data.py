"""Chooses the columns and rows to learn from, and says what was left out and why."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from openpyxl.utils.cell import get_column_letter

from sheetevolve.discovery.finder import FEWEST_ROWS
from sheetevolve.errors import UserError
from sheetevolve.formula.dependencies import Dependencies
from sheetevolve.formula.resolver import Resolver
from sheetevolve.search.space import Floats
from sheetevolve.tables.finding import DataTable, Source, find_table, loosely
from sheetevolve.workbook.address import Area, Cell
from sheetevolve.workbook.snapshot import Workbook
from sheetevolve.workbook.values import Value, display

_TOTAL = re.compile(r"\s*(grand |sub-?)?(totals?|summe|gesamt)\W*", re.IGNORECASE)
_STATISTIC = re.compile(
    r"\s*(sum|average|avg|mean|median|min(imum)?|max(imum)?|count|variance|"
    r"sd|st(an)?d(ard)?[ .]*(dev(iation)?)?|stdev)\W*",
    re.IGNORECASE,
)
_AGGREGATES = r"SUM|AVERAGE|SUBTOTAL|MEDIAN|MIN|MAX|COUNT|(?:_xlfn\.)?(?:STDEV|VAR)[.PS]*"
_TRUTHS = {"true": True, "false": False}


@dataclass(frozen=True)
class Data:
    sheet: str
    names: list[str]
    target_name: str
    inputs: Floats
    """(variables, rows)"""
    target: Floats
    rows: list[int]
    skipped_columns: dict[str, str]
    skipped_rows: dict[int, str]
    values: Mapping[Cell, Value]
    """The whole table, as it was read."""


def read_data(source: Source, region: Area, target: str, inputs: Sequence[str], exclude: Sequence[str]) -> Data:
    table = _with_truths(find_table(source, region, target))
    goal = table.column(target)
    asked, unwanted = _columns(table, inputs), _columns(table, exclude)
    if goal in asked or (flaw := _flaw(table, goal)):
        raise UserError(
            f'The target "{table.headings[goal]}" {"is also an input" if goal in asked else flaw}. '
            "Choose another column."
        )
    behind = Dependencies(Resolver(source.book), table.cells(goal))
    columns, skipped = [], {}
    for column in asked or [j for j in table.headings if j != goal and j not in unwanted]:
        derived = any(map(behind.surely_evolves, table.cells(column)[:20]))
        counter = "numbers the rows" if not asked and _is_index(table, column) else ""
        if flaw := "is computed from the target" if derived else counter or _flaw(table, column):
            skipped[table.headings[column]] = flaw
        elif column not in unwanted:
            columns.append(column)
    if not columns or (asked and skipped):
        reasons = "".join(f' "{name}" {flaw}.' for name, flaw in skipped.items())
        raise UserError(
            f"{'Not every input can be used' if columns else 'There is no column to predict from'}.{reasons} Choose "
            "columns of numbers."
        )
    left_out = _bad_rows(table, source.book, [*columns, goal])
    rows = [row for row in table.rows if row not in left_out]
    if len(rows) < FEWEST_ROWS:
        raise UserError(
            f'"{table.sheet}" has {len(rows)} complete rows, and at least {FEWEST_ROWS} are needed. '
            "Add rows, or exclude a column with gaps."
        )
    numbers = np.array(
        [[table.values[cell] for cell in table.cells(j) if cell.row not in left_out] for j in (*columns, goal)], float
    )
    names = [table.headings[j] for j in columns]
    names = [f"{name}_{get_column_letter(j)}" if names.count(name) > 1 else name for name, j in zip(names, columns)]
    return Data(
        table.sheet, names, table.headings[goal], numbers[:-1], numbers[-1], rows, skipped, left_out, table.values
    )


def _with_truths(table: DataTable) -> DataTable:
    """TRUE and FALSE count as 1 and 0 in a CSV file too."""
    texts = ((cell, x.strip().lower()) for cell, x in table.values.items() if isinstance(x, str))
    return replace(table, values={**table.values, **{cell: _TRUTHS[x] for cell, x in texts if x in _TRUTHS}})


def _is_index(table: DataTable, column: int) -> bool:
    """As pandas and R write one: it has no heading, and counts the rows."""
    if column not in table.unheaded or len(table.headings) <= 2:
        return False
    values = [table.values.get(cell) for cell in table.cells(column)]
    return any(values == [*range(first, first + len(values))] for first in (0, 1))


def _columns(table: DataTable, texts: Sequence[str]) -> list[int]:
    """A text is one heading, a list with commas, or a span such as B:F."""
    found = []
    for text in texts:
        for part in [text] if loosely(text) in map(loosely, table.headings.values()) else text.split(","):
            ends = [part] if loosely(part) in map(loosely, table.headings.values()) else part.split(":")
            found += table.span(ends[0].strip(), ends[-1].strip()) if len(ends) > 1 else [table.column(part)]
    return list(dict.fromkeys(found))


def _flaw(table: DataTable, column: int) -> str:
    values = [table.values.get(cell) for cell in table.cells(column)]
    numbers = [value for value in values if isinstance(value, float | bool)]
    if 2 * len(numbers) <= len(values):
        return "is text" if sum(isinstance(value, str) for value in values) > len(numbers) else "is mostly empty"
    return "is constant" if len(set(numbers)) == 1 and len(numbers) > 1 else ""


def _bad_rows(table: DataTable, book: Workbook, columns: Sequence[int]) -> dict[int, str]:
    reasons = {}
    for column in reversed(columns):
        for cell in table.cells(column):
            if not isinstance(value := table.values.get(cell), float | bool):
                reasons[cell.row] = f"{cell.address} is {display(value).strip('()')}"
    for column in table.headings:
        reasons |= dict.fromkeys(_summary_rows(table, book, column), "it is a total")
    return dict(sorted(reasons.items()))


def _summary_rows(table: DataTable, book: Workbook, column: int) -> list[int]:
    """By a label or a formula. "Average" may be a rating, so such a word counts only once, and at the foot."""
    cells, letter = table.cells(column), get_column_letter(column)
    labels = {cell.row: text for cell in cells if isinstance(text := table.values.get(cell), str)}
    counts = Counter(labels.values())
    foot = [row for row in table.rows[-8:] if counts[text := labels.get(row, "")] == 1 and _STATISTIC.fullmatch(text)]
    own_column = re.compile(rf"({_AGGREGATES})\((\d+,)?(\$?{letter}\$?\d+:\$?{letter}\$?\d+|\w*\[.*\])\)")
    sums = [cell.row for cell in cells if cell in book.formulas and own_column.fullmatch(book.formulas[cell].text)]
    totals = [row for row, text in labels.items() if _TOTAL.fullmatch(text)]
    return [*foot, *(row for rows in (sums, totals) if 2 * len(rows) < len(cells) for row in rows)]
