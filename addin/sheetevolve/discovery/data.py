"""Chooses the columns and rows to learn from, and says what was left out and why."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from openpyxl.utils.cell import get_column_letter

from sheetevolve.discovery.columns import Unusable, numbers_the_rows, read_column
from sheetevolve.discovery.features import Column
from sheetevolve.discovery.finder import FEWEST_ROWS
from sheetevolve.errors import UserError
from sheetevolve.formula.dependencies import Dependencies
from sheetevolve.formula.resolver import Resolver
from sheetevolve.formulation.space import Floats
from sheetevolve.tables.finding import DataTable, Source, find_table, loosely
from sheetevolve.tables.totals import summary_rows
from sheetevolve.workbook.address import Area
from sheetevolve.workbook.cell_formats import CellFormats
from sheetevolve.workbook.snapshot import Workbook
from sheetevolve.workbook.values import display


@dataclass(frozen=True)
class Data:
    table: DataTable
    """As it was read."""
    columns: list[Column]
    target_name: str
    target: Floats
    rows: list[int]
    skipped_columns: dict[str, str]
    skipped_rows: dict[int, str]


def read_data(source: Source, region: Area, target: str, inputs: Sequence[str], exclude: Sequence[str]) -> Data:
    table, formats = find_table(source, region, target), CellFormats(source.book)
    goal = table.column(target)
    asked, unwanted = _columns(table, inputs), _columns(table, exclude)
    wanted = read_column(source, table, goal, formats)
    if goal in asked or isinstance(wanted, Unusable) or wanted.is_text:
        flaw = "is also an input" if goal in asked else wanted.reason if isinstance(wanted, Unusable) else "is text"
        raise UserError(f'The target "{table.headings[goal]}" {flaw}. Choose another column.')
    has_formulas = bool(source.book.formulas)
    behind = (
        Dependencies(Resolver(source.book), [table.cell(i, goal) for i in range(len(table.rows))])
        if has_formulas
        else None
    )
    columns, skipped = {}, {}
    for j in (j for j in asked or table.headings if j != goal and j not in unwanted):
        found = read_column(source, table, j, formats)
        if behind and any(behind.surely_evolves(table.cell(i, j)) for i in range(min(20, len(table.rows)))):
            skipped[table.headings[j]] = "is computed from the target"
        elif isinstance(found, Unusable):
            skipped[table.headings[j]] = found.reason
        elif not asked and numbers_the_rows(table, j, found):
            skipped[table.headings[j]] = "numbers the rows"
        else:
            columns[j] = found
    if not columns or (asked and skipped):
        reasons = "".join(f' "{name}" {flaw}.' for name, flaw in skipped.items())
        raise UserError(
            f"{'Not every input can be used' if columns else 'There is no column to predict from'}.{reasons} Choose "
            "columns of numbers, dates, or texts with few values."
        )
    left_out = _bad_rows(table, source.book, {**columns, goal: wanted})
    is_kept = np.isin(table.rows, [*left_out], invert=True)
    if is_kept.sum() < FEWEST_ROWS:
        raise UserError(
            f'"{table.sheet}" has {is_kept.sum()} complete rows, and at least {FEWEST_ROWS} are needed. '
            "Add rows, or exclude a column with gaps."
        )
    names = Counter(x.name for x in columns.values())
    kept = [
        Column(f"{x.name}_{get_column_letter(j)}" if names[x.name] > 1 else x.name, x.values[is_kept], x.day_zero)
        for j, x in columns.items()
    ]
    return Data(table, kept, wanted.name, wanted.values[is_kept], [*compress(table.rows, is_kept)], skipped, left_out)


def _columns(table: DataTable, texts: Sequence[str]) -> list[int]:
    """A text is one heading, a list with commas, or a span such as B:F."""
    found = []
    for text in texts:
        for part in [text] if loosely(text) in map(loosely, table.headings.values()) else text.split(","):
            ends = [part] if loosely(part) in map(loosely, table.headings.values()) else part.split(":")
            found += table.span(ends[0].strip(), ends[-1].strip()) if len(ends) > 1 else [table.column(part)]
    return list(dict.fromkeys(found))


def _bad_rows(table: DataTable, book: Workbook, columns: Mapping[int, Column]) -> dict[int, str]:
    reasons = {}
    for j, column in reversed([*columns.items()]):
        is_bad = [x is None for x in column.values] if column.is_text else np.isnan(column.values)
        for i in np.flatnonzero(is_bad).tolist():
            reasons[table.rows[i]] = f"{table.cell(i, j).address} is {display(table.columns[j][i]).strip('()')}"
    for j in table.headings:
        reasons |= dict.fromkeys(summary_rows(table, book, j), "it is a total")
    numbers = np.array([x.values for x in columns.values() if not (x.is_text or x.day_zero)]).reshape(
        -1, len(table.rows)
    )
    others = np.isin(table.rows[:-1], [row for row in reasons if reasons[row] == "it is a total"], invert=True)
    is_a_sum = np.isclose(numbers[:, -1], np.nansum(numbers[:, :-1][:, others], axis=1), rtol=1e-3, atol=0.0)
    # The target comes last. One column alone could double from row to row.
    if len(table.rows) > FEWEST_ROWS and is_a_sum[-1:].all() and is_a_sum.sum() > 1:
        reasons[table.rows[-1]] = "it is a total"
    return dict(sorted(reasons.items()))
