"""A sheet of our own, added to a package without touching the others."""

import hashlib
import itertools
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import chain, repeat
from typing import NamedTuple

from lxml import etree
from openpyxl.utils.cell import get_column_letter

from sheetevolve.formula.printer import formula_text, literal_text
from sheetevolve.formula.syntax import Reference
from sheetevolve.output.chart import Chart, add_charts
from sheetevolve.output.styles import Style, Styles
from sheetevolve.workbook.address import LAST_COLUMN, LAST_ROW, Area, Cell
from sheetevolve.workbook.package import MAIN, OFFICE, RELATIONSHIP_ID, Element, Package
from sheetevolve.workbook.patching import replace_names
from sheetevolve.workbook.sheet_text import to_xml, value_xml
from sheetevolve.workbook.snapshot import Workbook
from sheetevolve.workbook.values import Value, display

_MARK = "sheetevolve_made"
_PRINT_AREA = "_xlnm.Print_Area"
_CONTENT = _MARK + "_content"
_SHEET_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.worksheet+xml"
_MARGINS = "left", "right", "top", "bottom", "header", "footer"
_ROWS_AT_A_TIME = 10_000
_LONGEST_NAME, _LONGEST_TEXT = 31, 32_767


class Entry(NamedTuple):
    value: Value
    style: Style = Style.PLAIN
    formula: str = ""
    """Only this makes a formula. A value that looks like one stays text."""
    number_format: str = ""


class LongColumn(NamedTuple):
    """A column of a table that may have a million rows."""

    values: Sequence[Value]
    style: Style = Style.PLAIN
    formula: str = ""
    """That of its first row. It is filled down."""
    number_format: str = ""


@dataclass
class NewSheet:
    name: str
    widths: list[float]
    rows: list[list[Entry]] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)
    printed: Area | None = None
    """The part that fills one printed page."""
    table: Sequence[LongColumn] = ()
    """It follows the rows. A sheet that has one is never replaced."""

    def add(self, *entries: Entry | Value, style: Style = Style.PLAIN) -> int:
        """Appends a row, and returns its number."""
        self.rows.append([x if isinstance(x, Entry) else Entry(x, style) for x in entries[:LAST_COLUMN]])
        return len(self.rows)

    def skip_to(self, row: int) -> None:
        self.rows += [[] for _ in range(row - 1 - len(self.rows))]


def sheet_name(book: Workbook, subject: str, kind: str, replace: bool) -> str:
    """A name such as `Polynom results` that is free or, with `replace`, on a sheet that is still ours.

    A sheet stops being ours when it is renamed or copied, or when anything is typed on it.
    """
    taken = {tab.get("name", "").lower() for tab in book.package.xml(book.package.workbook_part).iter(MAIN + "sheet")}
    stem = re.sub(r"[\[\]:*?/\\]", " ", subject).strip(" '")
    for suffix in (f" {kind}" + (f" {n}" if n > 1 else "") for n in itertools.count(1)):
        room = (_LONGEST_NAME - len(suffix)) * 2
        name = (stem.encode("utf-16-le")[:room].decode("utf-16-le", "ignore").rstrip() + suffix).strip()
        ours = book.names.get((name, _MARK)) == _mark(name, subject) and _is_untouched(book, name)
        if name.lower() not in taken or (replace and ours):
            break
    return name


def _mark(name: str, subject: str) -> str:
    return literal_text(f"{name}/{subject}"[:200])


def _fingerprint(values: Iterable[tuple[Cell, Value]]) -> str:
    """Numbers count to nine digits, because other programs save fewer than we do."""
    entries = sorted((cell.row, cell.column, display(x, 9)) for cell, x in values if x is not None and x != "")
    return literal_text(hashlib.sha256(repr(entries).encode()).hexdigest()[:16])


def _is_untouched(book: Workbook, name: str) -> bool:
    cells = book.used.within(Area(name, 1, 1, LAST_ROW, LAST_COLUMN))
    has_comments = any("omment" in link.kind for link in book.package.links(book.sheets[name]))
    if has_comments or any(cell in book.formulas for cell in cells):
        return False
    return book.names.get((name, _CONTENT)) == _fingerprint((cell, book.values[cell]) for cell in cells)


def add_sheet(package: Package, book: Workbook, sheet: NewSheet, subject: str) -> None:
    root = _worksheet(sheet)
    if part := book.sheets.get(sheet.name):
        package.unlink(part)
    else:
        part, main = package.free_name("xl/worksheets/sheet{}.xml"), package.workbook_part
        link = package.add(part, root, _SHEET_TYPE, main, "worksheet")
        workbook = package.xml(main)
        tabs = workbook.findall(MAIN + "sheets")[0]
        number = 1 + max(int(tab.get("sheetId", 0)) for tab in tabs)
        etree.SubElement(tabs, MAIN + "sheet", {"name": sheet.name, "sheetId": str(number), RELATIONSHIP_ID: link})
        package.store(main, workbook)
    if sheet.charts:
        etree.SubElement(root, MAIN + "drawing", {RELATIONSHIP_ID: add_charts(package, part, sheet.charts)})
    package.store(part, root)
    write_cells(package, part, sheet)
    content = _fingerprint(
        (Cell(sheet.name, row, column), _storable(entry.value))
        for row, entries in enumerate(sheet.rows, 1)
        for column, entry in enumerate(entries, 1)
    )
    if sheet.printed:
        replace_names(
            package, sheet.name, _PRINT_AREA.lower(), {_PRINT_AREA: formula_text(Reference.to(sheet.printed))}
        )
    replace_names(package, sheet.name, _MARK, {_MARK: _mark(sheet.name, subject), _CONTENT: content, **sheet.names})


def _worksheet(sheet: NewSheet) -> Element:
    root = etree.Element(MAIN + "worksheet", nsmap={None: MAIN[1:-1], "r": OFFICE})
    etree.SubElement(etree.SubElement(root, MAIN + "sheetPr"), MAIN + "pageSetUpPr", fitToPage="1")
    views = etree.SubElement(root, MAIN + "sheetViews")
    etree.SubElement(views, MAIN + "sheetView", showGridLines="0", workbookViewId="0")
    columns = etree.SubElement(root, MAIN + "cols")
    for i, width in enumerate(sheet.widths, 1):
        etree.SubElement(columns, MAIN + "col", min=str(i), max=str(i), width=str(width), customWidth="1")
    etree.SubElement(root, MAIN + "sheetData")
    etree.SubElement(root, MAIN + "pageMargins", dict.fromkeys(_MARGINS, "0.4"))
    etree.SubElement(
        root,
        MAIN + "pageSetup",
        orientation="portrait" if sheet.printed else "landscape",
        fitToHeight="1" if sheet.printed else "0",
    )
    return root


def write_cells(package: Package, part: str, sheet: NewSheet) -> None:
    """Into a sheet that has none."""
    styles = Styles(package)
    index = cache(styles.index)

    def ending(value: Value, style: Style, formula: str, number_format: str) -> str:
        """All of a cell's XML that follows its address."""
        look = index(style, isinstance(value, str) and value.startswith(("=", "+", "-", "@")), number_format)
        kind, content = value_xml(_storable(value), computed=bool(formula))
        return f'" s="{look}"{kind}>{formula}{content}</c>'

    pieces = []
    for number, entries in enumerate(sheet.rows, 1):
        cells = (
            f'<c r="{get_column_letter(column)}{number}'
            + ending(value, style, formula and f"<f>{to_xml(formula)}</f>", code)
            for column, (value, style, formula, code) in enumerate(entries, 1)
            if (value is not None and value != "") or style is not Style.PLAIN
        )
        pieces.append(f'<row r="{number}">{"".join(cells)}</row>'.encode())
    first, height = len(sheet.rows) + 1, max((len(x.values) for x in sheet.table), default=0)
    for top in range(0, height, _ROWS_AT_A_TIME):
        numbers = [*map(str, range(first + top, first + min(top + _ROWS_AT_A_TIME, height)))]
        columns = [[f'<row r="{number}">' for number in numbers]]
        for place, (values, style, formula, code) in enumerate(sheet.table, 1):
            letter, follows = get_column_letter(place), f'<f t="shared" si="{place}"/>' * bool(formula)
            of_number = ending(0.0, style, follows, code).partition("<v>")[0]
            of_other = cache(partial(ending, style=style, formula=follows, number_format=code))
            column = [
                f'<c r="{letter}{number}{of_number}<v>{x!r}</v></c>'
                if type(x) is float and x - x == 0
                else ""
                if x is None
                else f'<c r="{letter}{number}{of_other(x)}'
                for number, x in zip(numbers, values[top : top + _ROWS_AT_A_TIME])
            ]
            if formula and not top:
                cells_filled = f"{letter}{first}:{letter}{first + height - 1}"
                leads = f'<f t="shared" ref="{cells_filled}" si="{place}">{to_xml(formula)}</f>'
                column[0] = column[0].replace(follows, leads)
            columns.append(column)
        pieces.append("".join(chain.from_iterable(zip(*columns, repeat("</row>")))).encode())
    styles.store()
    before, after = re.split(rb"<sheetData\s*/>|<sheetData></sheetData>", package.parts[part])
    package.parts[part] = b"".join(
        [re.sub(rb"<dimension [^>]*/>", b"", before), b"<sheetData>", *pieces, b"</sheetData>", after]
    )


def _storable(value: Value) -> Value:
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value[:_LONGEST_TEXT] or None if isinstance(value, str) else value
