"""The one table that sums up a batch, as a workbook, CSV or JSON."""

import csv
import io
import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from sheetevolve.batching.task import Row
from sheetevolve.output.sheet import NewSheet, add_sheet
from sheetevolve.output.styles import Style
from sheetevolve.workbook.reading import blank_workbook

SUFFIXES = (".xlsx", ".csv", ".json")
_MOST_CELL_COLUMNS = 200


def as_json(rows: Sequence[Row]) -> dict[str, object]:
    return {
        "succeeded": sum(row.succeeded for row in rows),
        "failed": sum(not row.succeeded for row in rows),
        "jobs": [*map(asdict, rows)],
    }


def _table(rows: Sequence[Row]) -> list[list[Any]]:
    """The adjustable cells get columns where all rows are of one model."""
    inputs = list(dict.fromkeys(key for row in rows for key in row.inputs))
    models = {tuple(row.cells) for row in rows if row.cells}
    cells = list(models.pop()[:_MOST_CELL_COLUMNS]) if len(models) == 1 else []
    table: list[list[Any]] = [
        ["Workbook", "Sheet", "Scenario", "Seed", *inputs, "Status", "Fitness", *cells, "Seconds", "Output", "Message"]
    ]
    for x in rows:
        found = [x.status, x.fitness, *map(x.cells.get, cells), round(x.seconds, 2), x.output, x.message]
        table.append([x.book, x.sheet, x.scenario, x.seed, *map(x.inputs.get, inputs), *found])
    return table


def summary_bytes(rows: Sequence[Row], suffix: str) -> bytes:
    if suffix == ".json":
        return json.dumps(as_json(rows), indent=2).encode()
    headings, *lines = table = _table(rows)
    if suffix == ".csv":
        # An apostrophe keeps Excel from running a name that begins with = as a formula.
        safe = (
            [f"'{x}" if isinstance(x, str) and x.startswith(tuple("=+-@\t\r")) else x for x in line] for line in table
        )
        csv.writer(text := io.StringIO()).writerows(safe)
        return text.getvalue().encode("utf-8-sig")
    widths = [
        min(60.0, max(14 if isinstance(x, float) else len(str(x or "")) + 4 for x in column)) for column in zip(*table)
    ]
    sheet, book = NewSheet("Summary", widths), blank_workbook("Summary")
    sheet.add(*headings, style=Style.HEADER)
    for row, line in zip(rows, lines):
        sheet.add(
            *(float(x) if type(x) is int else x for x in line), style=Style.NOTE if row.succeeded else Style.MISSED
        )
    add_sheet(book.package, book, sheet, "batch")
    return book.package.to_bytes()
