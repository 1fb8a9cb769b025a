"""Finds a table of numbers on a sheet or in a CSV file, as people really lay them out."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, islice, pairwise
from pathlib import Path

from openpyxl.utils.cell import get_column_letter

from sheetevolve.errors import UserError
from sheetevolve.formula.references import References
from sheetevolve.formula.syntax import Reference
from sheetevolve.workbook.address import LAST_COLUMN, LAST_ROW, Area, Cell
from sheetevolve.workbook.csv_files import SUFFIXES, read_csv
from sheetevolve.workbook.number_texts import decimal_mark, read_number
from sheetevolve.workbook.reading import read_workbook
from sheetevolve.workbook.snapshot import Workbook
from sheetevolve.workbook.values import Value, display

Grid = dict[int, dict[int, Value]]
"""By row, then by column."""
_ROWS_SEARCHED = 5000
"""For a heading. A table that starts lower needs its range."""


def loosely(text: object) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(text)).casefold().replace("_", " ").split())


@dataclass(frozen=True)
class Source:
    book: Workbook
    separator: str | None = None
    """Set if it was a CSV file."""
    decimal: str | None = None

    @classmethod
    def open(cls, path: Path, decimal: str | None = None) -> "Source":
        if decimal not in (None, ".", ","):
            raise UserError(f'The decimal mark is "{decimal}". Make it . or ,')
        return (
            cls(*read_csv(path), decimal)
            if path.suffix.lower() in SUFFIXES
            else cls(read_workbook(path), None, decimal)
        )

    def region(self, sheet: str | None, cells: str | None, heading: str = "") -> Area:
        """Without a sheet's name: the only sheet that has cells, or the only one with that heading."""
        book = self.book
        if cells:
            references = References(book, book.sheet_named(sheet) if sheet else next(iter(book.sheets)))
            tree = references.closed(references.expression(cells))
            if not isinstance(tree, Reference):
                raise UserError(f'"{cells}" is not one range. Give the table with its headings, such as A1:F51.')
            if len(book.sheets) > 1 and not sheet and re.fullmatch(r"[$\w]+:[$\w]+", cells):
                return tree.area(self.region(None, None, heading).sheet, references.home)
            return tree.area(tree.sheet or "", references.home)
        found = (
            [book.sheet_named(sheet)]
            if sheet
            else list(dict.fromkeys(x.sheet for x in book.values if x.sheet in book.sheets))
        )
        if len(found) > 1:
            headed = {
                cell.sheet for cell, x in book.values.items() if isinstance(x, str) and loosely(x) == loosely(heading)
            }
            found = [name for name in found if name in headed] or found
        if len(found) != 1:
            listed = ", ".join(f'"{name}"' for name in found or book.sheets)
            raise UserError(
                f"It is not clear which sheet of {book.path.name} holds the table. Choose one with --sheet: {listed}."
            )
        return Area(found[0], 1, 1, LAST_ROW, LAST_COLUMN)


@dataclass(frozen=True)
class DataTable:
    sheet: str
    headings: dict[int, str]
    """By column number. A column without a heading goes by its letter."""
    rows: list[int]
    """Without the empty ones."""
    columns: dict[int, list[Value]]
    """A value for each row, with text that spells a number read as one."""
    unheaded: frozenset[int]
    """The columns that the header leaves blank."""

    def cell(self, index: int, column: int) -> Cell:
        return Cell(self.sheet, self.rows[index], column)

    def span(self, first: str, last: str) -> list[int]:
        """As in B:F, where letters come before headings."""
        letters = {get_column_letter(j): j for j in self.headings}
        ends = (
            [letters[first], letters[last]] if {first, last} <= letters.keys() else [*map(self.column, (first, last))]
        )
        return [j for j in self.headings if min(ends) <= j <= max(ends)]

    def column(self, name: str) -> int:
        """By heading, or else by letter."""
        matches = [j for j, heading in self.headings.items() if heading == name.strip()]
        matches = matches or [
            j
            for j, heading in self.headings.items()
            if loosely(name) in (loosely(heading), get_column_letter(j).lower())
        ]
        if len(matches) != 1:
            listed = ", ".join(f'{get_column_letter(j)} "{heading}"' for j, heading in self.headings.items())
            raise UserError(
                f'{"Several columns could be" if matches else "No column is"} called "{name}". '
                f"Give its exact heading, or its letter: {listed}."
            )
        return matches[0]


def is_number(value: Value) -> bool:
    if isinstance(value, str):
        return read_number(value, ".") is not None or read_number(value, ",") is not None
    return type(value) is float


def find_table(source: Source, region: Area, key: str | None) -> DataTable:
    """The table around the column `key`, a heading or a letter; with no key, the first table."""
    book, sheet = source.book, region.sheet
    grid: Grid = defaultdict(dict)
    for (own, row, column), value in book.values.items():
        is_inside = own == sheet and region.top <= row <= region.bottom and region.left <= column <= region.right
        if is_inside and not (isinstance(value, str) and not value.strip()):
            grid[row][column] = value
    grid = dict(sorted(grid.items()))
    header, first, anchor = _locate(grid, key, sheet)
    top = grid[header] if header else {}
    below = [row for row in grid if row >= first]
    columns = _block(
        {*top, *(j for row in below[:50] for j in grid[row])}, anchor, key is not None and region.width == LAST_COLUMN
    )
    headings = {j: _heading(top[j]) if j in top else get_column_letter(j) for j in columns}
    rows = [row for row in below if not grid[row].keys().isdisjoint(columns)]
    if source.separator and header and region.width == LAST_COLUMN:
        _refuse_extra_fields(grid, rows, [j for j in columns if j > max(top)], book.path.name)
    if key is not None and region.height == LAST_ROW:
        _refuse_second_table(grid, rows, headings, sheet)
    values = {j: [grid[row].get(j) for row in rows] for j in columns}
    values |= _as_numbers(values, source, lambda i, j: Cell(sheet, rows[i], j))
    return DataTable(sheet, headings, rows, values, frozenset(j for j in columns if header and j not in top))


def _as_numbers(
    columns: Mapping[int, list[Value]], source: Source, cell_at: Callable[[int, int], Cell]
) -> dict[int, list[Value]]:
    """Those of the columns that are mostly numbers, with the texts that spell one converted."""
    firsts = {j: [*islice((x for x in values if x is not None), 200)] for j, values in columns.items()}
    numeric = {j: values for j, values in columns.items() if 2 * sum(map(is_number, firsts[j])) >= len(firsts[j])}
    texts = (x for values in numeric.values() for x in dict.fromkeys(values) if isinstance(x, str))

    def where(text: str) -> Cell:
        return next(cell_at(values.index(text), j) for j, values in numeric.items() if text in values)

    mark = source.decimal or decimal_mark(texts, where, None if source.separator == ";" else ".")

    def converted(values: list[Value]) -> list[Value]:
        numbers = {
            x: number for x in set(values) if isinstance(x, str) and (number := read_number(x, mark)) is not None
        }
        return [numbers.get(x, x) if isinstance(x, str) else x for x in values]

    return {j: converted(values) for j, values in numeric.items()}


def _refuse_extra_fields(grid: Grid, rows: list[int], beyond: list[int], name: str) -> None:
    """An unquoted 1,000 shifts the rest of its line under the wrong headings."""
    if row := next((row for row in rows for j in beyond if is_number(grid[row].get(j))), None):
        raise UserError(
            f"Line {row:,} of {name} has more numbers than there are headings. "
            "Give each column a heading, and put quotes around numbers that contain the separator."
        )


def _refuse_second_table(grid: Grid, rows: list[int], headings: dict[int, str], sheet: str) -> None:
    """It shows as a full row of other headings, after a gap or a title, with numbers below."""

    def has_numbers(row: int) -> bool:
        return row in grid and any(is_number(grid[row].get(j)) for j in likeliest_first)

    likeliest_first = sorted(headings, key=lambda j: not (rows and is_number(grid[rows[0]].get(j))))
    known = {*map(loosely, headings.values())}
    for row, after in pairwise(rows[2:]):
        if not has_numbers(row) and not has_numbers(row - 1) and has_numbers(after):
            texts = {loosely(x) for j in headings if isinstance(x := grid[row].get(j), str)}
            if len(texts) > max(1, len(headings) // 2) and not texts <= known:
                raise UserError(
                    f'Another table seems to start in row {row:,} of "{sheet}". Give the range of the one you mean.'
                )


def _is_header_of_numbers(first: Mapping[int, Value], following: Sequence[Mapping[int, Value]]) -> bool:
    """A run of years, or a word above a column of numbers where no other row has one."""

    def is_years(row: Mapping[int, Value]) -> bool:
        texts = [_heading(x) for x in row.values() if is_number(x)]
        years = [int(text) for text in texts if re.fullmatch(r"(19|20)\d\d", text)]
        return len(years) == len(texts) > 1 and len({b - a for a, b in pairwise(years)} - {0}) == 1

    words = [j for j, x in first.items() if isinstance(x, str) and not is_number(x)]
    return (is_years(first) and not any(map(is_years, following))) or any(
        all(is_number(row.get(j)) for row in following) for j in words
    )


def _heading(value: Value) -> str:
    return " ".join(value.split()) if isinstance(value, str) else display(value)


def _block(columns: Iterable[int], anchor: int, may_cut: bool) -> list[int]:
    """Two empty columns part a table from its neighbour."""
    blocks: list[list[int]] = []
    for column in sorted(columns):
        if not blocks or (may_cut and column - blocks[-1][-1] > 2):
            blocks.append([])
        blocks[-1].append(column)
    return next(block for block in blocks if anchor in block)


def _locate(grid: Grid, key: str | None, sheet: str) -> tuple[int | None, int, int]:
    """The header's row if there is one, the first row of data, and a column of the table."""
    rows = list(grid)

    def numeric_share(column: int, following: Sequence[int]) -> float:
        return sum(is_number(grid[row].get(column)) for row in following) / max(len(following), 1)

    def under(i: int) -> Sequence[int]:
        return rows[i + 1 : i + 11]

    if key is None:
        if len(rows) < 2:
            raise UserError(f'"{sheet}" holds no table. Give a row of headings with rows of values under it.')
        # The widest row of words: a blank corner, or a note, can make a row of values wider still.
        top = rows[: min(50, len(rows) - 1)]
        widest = max(top, key=lambda row: len(grid[row]))
        words = [row for row in top if row <= widest and not any(map(is_number, grid[row].values()))]
        header = max(words or top, key=lambda row: len(grid[row]))
        return header, header + 1, min(grid[header])
    named = [
        (i, j)
        for i, row in enumerate(rows[:_ROWS_SEARCHED])
        for j, x in grid[row].items()
        if isinstance(x, str) and loosely(x) == loosely(key)
    ]
    if is_number(key):  # a heading such as 2024 tops its column; further down it is a value
        named = [
            (i, j)
            for i, row in enumerate(rows[:30])
            for j, x in grid[row].items()
            if _heading(x) == key.strip()
            and not any(j in grid[above] and len(grid[above]) >= len(grid[row]) for above in rows[:i])
        ]
    if named:
        i, column = max(
            named,
            key=lambda place: (
                round(numeric_share(place[1], under(place[0])), 1) > 0.6,
                len(grid[rows[place[0]]]) > 1,
                is_number(grid[rows[min(place[0] + 1, len(rows) - 1)]].get(place[1])),
            ),
        )
        return rows[i], rows[i] + 1, column
    letters = {get_column_letter(j): j for row in rows[:200] for j in grid[row]}
    column = letters.get(key.strip().upper(), 0) if re.fullmatch(r"\s*[A-Za-z]{1,3}\s*", key) else 0
    runs = [
        [*run] for numeric, run in groupby(range(len(rows)), lambda i: is_number(grid[rows[i]].get(column))) if numeric
    ]
    if not runs:
        headings = max(
            ([x for x in grid[row].values() if isinstance(x, str) and not is_number(x)] for row in rows[:30]),
            key=len,
            default=[],
        )
        listed = ", ".join(f'"{heading.strip()[:30]}"' for heading in headings[:20])
        raise UserError(
            f'"{sheet}" has no column of numbers called "{key}". Give a heading or a letter. '
            f"Headings found: {listed or 'none'}."
        )
    first = next(run for run in runs if len(run) >= min(4, max(map(len, runs))))[0]
    while (
        first
        and sum(map(is_number, grid[rows[first - 1]].values())) * 2 >= len(grid[rows[first]]) - 1
        and any(map(is_number, grid[rows[first - 1]].values()))
    ):
        first -= 1
    bare = not first or len(grid[rows[first - 1]]) < len(grid[rows[first]]) - 1 or len(grid[rows[first - 1]]) == 1
    if bare and under(first) and _is_header_of_numbers(grid[rows[first]], [grid[row] for row in under(first)]):
        first += 1
    has_header = first > 0 and column in grid[rows[first - 1]] and len(grid[rows[first - 1]]) > 1
    return rows[first - 1] if has_header else None, rows[first], column
