"""Reads .xlsx and .xlsm files into a snapshot.

openpyxl's own cell reader gives formulas or saved values but never both, and turns numbers with a
date format into dates, so the cells are read here in one pass.
"""

import io
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import repeat
from pathlib import Path

import openpyxl
from lxml import etree
from openpyxl.utils.cell import column_index_from_string
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_ISO8601, to_excel
from openpyxl.utils.escape import unescape

from sheetevolve.errors import CellError, UserError
from sheetevolve.workbook.address import LAST_COLUMN, LAST_ROW, Area, Cell, as_cells, position_of
from sheetevolve.workbook.converting import as_xlsx, other_kind
from sheetevolve.workbook.package import (
    MAIN,
    RELATIONSHIP_ID,
    TYPES_PART,
    Element,
    Package,
    not_a_workbook,
    parse_xml,
    read_file,
    unzip,
)
from sheetevolve.workbook.sheet_settings import filtered_areas, is_set, merged_areas, sheet_settings
from sheetevolve.workbook.sheet_text import CELL, attributes, check_sound, from_xml, plain_text, stretches
from sheetevolve.workbook.snapshot import DATA_TABLE, Formula, Table, Workbook
from sheetevolve.workbook.values import Value

MOST_CELLS = 5_000_000

_ROW = re.compile(r"<row ([^>]*)>")
_ONE_RUN = re.compile(r"<is><t[^>/]*>([^<]*)</t></is>")


def read_workbook(path: Path) -> Workbook:
    content = read_file(path)
    return replace(parse_workbook(as_xlsx(content, path.name), path), converted_from=other_kind(content) or "")


def parse_workbook(content: bytes, path: Path) -> Workbook:
    """A snapshot of a file's bytes; `path` is where messages and default outputs say it lies."""
    package = unzip(content, path.name)
    try:
        return _read(package, path)
    except (etree.LxmlError, LookupError, ValueError):
        raise not_a_workbook(path.name) from None


def blank_workbook(sheet: str = "Sheet") -> Workbook:
    blank = openpyxl.Workbook()
    blank.worksheets[0].title = sheet
    blank.save(buffer := io.BytesIO())
    return parse_workbook(buffer.getvalue(), Path("blank.xlsx"))


def _linked_values(package: Package, reader: "_CellReader") -> dict[Cell, Value]:
    """Excel's saved copy of each linked workbook's sheets, which are named like `[1]prices`, in lower case."""
    found: dict[Cell, Value] = {}
    parts = {link.id: link.part for link in package.links(package.workbook_part, "externalLink")}
    for number, reference in enumerate(package.xml(package.workbook_part).iter(MAIN + "externalReference"), 1):
        root = package.xml(parts[reference.attrib[RELATIONSHIP_ID]])
        names = [f"[{number}]{name.get('val')}".lower() for name in root.iter(MAIN + "sheetName")]
        for data in root.iter(MAIN + "sheetData"):
            name = names[int(data.attrib["sheetId"])]
            for cell in filter(len, data.iter(MAIN + "cell")):
                found[Cell(name, *position_of(cell.attrib["r"]))] = reader.value(cell.get("t"), cell[0].text)
    return found


def _read(package: Package, path: Path) -> Workbook:
    for part in (TYPES_PART, *(name for name in package.parts if name.endswith((".rels", "styles.xml")))):
        package.xml(part)  # damage to the parts that saving needs should show now, not after the search
    main = package.workbook_part
    root = package.xml(main)
    parts = {link.id: link.part for link in package.links(main, "worksheet")}
    tabs = [(tab.attrib["name"], tab.get(RELATIONSHIP_ID, "")) for tab in root.iter(MAIN + "sheet")]
    other_tabs = {link.id for link in package.links(main)} - parts.keys()
    sheets = {name: parts[link] for name, link in tabs if link not in other_tabs}
    if not sheets:
        raise not_a_workbook(path.name)
    names = {}
    for name in root.iter(MAIN + "definedName"):
        scope = name.get("localSheetId")
        if not scope or int(scope) < len(tabs):  # LibreOffice counts scenarios as sheets, and overshoots
            names[tabs[int(scope)][0] if scope else None, name.attrib["name"].lower()] = name.text or ""
    strings = [_text(item) for link in package.links(main, "sharedStrings") for item in package.xml(link.part)]
    dates_from_1904 = is_set(root.find(MAIN + "workbookPr"), "date1904")
    reader = _CellReader(strings, dates_from_1904)
    merged: list[Area] = []
    filtered: list[Area] = []
    for sheet, part in sheets.items():
        reader.read_sheet(sheet, package.parts[part])
        settings = sheet_settings(package, part)
        merged += merged_areas(sheet, settings)
        filtered += filtered_areas(package, sheet, part, settings)
    linked = _linked_values(package, reader)
    reader.values.update(linked)
    calculation = root.find(MAIN + "calcPr")
    return Workbook(
        path,
        package,
        sheets,
        reader.values,
        reader.formulas,
        names,
        dict(_tables(package, sheets)),
        manual_calculation=calculation is not None and calculation.get("calcMode") == "manual",
        asks_recalculation=is_set(calculation, "fullCalcOnLoad"),
        iterative=is_set(calculation, "iterate"),
        dates_from_1904=dates_from_1904,
        hidden_rows=frozenset(reader.hidden_rows),
        filtered_rows=frozenset(
            (sheet, row)
            for sheet, row in reader.hidden_rows
            if any(area.sheet == sheet and area.top <= row <= area.bottom for area in filtered)
        ),
        merged=tuple(merged),
        precision_as_displayed=calculation is not None and calculation.get("fullPrecision") in ("0", "false"),
        linked_sheets=frozenset(cell.sheet for cell in linked),
    )


def _tables(package: Package, sheets: dict[str, str]) -> Iterator[tuple[str, Table]]:
    for sheet, part in sheets.items():
        for link in package.links(part, "table"):
            root = package.xml(link.part)
            columns = tuple(unescape(item.attrib["name"]).lower() for item in root.iter(MAIN + "tableColumn"))
            area = Area.from_address(sheet, root.attrib["ref"])
            rows = int(root.get("headerRowCount", 1)), int(root.get("totalsRowCount", 0))
            yield root.attrib["displayName"].lower(), Table(area, columns, *rows)


def _text(item: Element) -> str:
    """A string item's runs, without the phonetic guides that Japanese text carries."""
    if len(item) == 1 and item[0].tag == MAIN + "t":
        return _unescaped(item[0].text or "")
    runs = item.findall(MAIN + "t") + item.findall(f"{MAIN}r/{MAIN}t")
    return unescape("".join(run.text or "" for run in runs))


def _unescaped(text: str) -> str:
    return str(unescape(text)) if "_x" in text else text


def _inline_text(xml: str) -> str:
    if match := _ONE_RUN.fullmatch(xml):
        return _unescaped(from_xml(match[1]))
    item = "".join(xml.partition("</is>")[:2])
    return _text(parse_xml(f'<c xmlns="{MAIN[1:-1]}">{item}</c>'.encode())[0])


class _CellReader:
    def __init__(self, strings: list[str], dates_from_1904: bool) -> None:
        self.strings = strings
        self.epoch = MAC_EPOCH if dates_from_1904 else WINDOWS_EPOCH
        self.values: dict[Cell, Value] = {}
        self.formulas: dict[Cell, Formula] = {}
        self.hidden_rows: set[tuple[str, int]] = set()

    def read_sheet(self, sheet: str, content: bytes) -> None:
        if len(content) > MOST_CELLS * len("<c><v></v></c>"):
            self._make_room(Cell(sheet, 1, 1), content.count(b"<v>") + content.count(b"<is>"))
        text = plain_text(content)
        check_sound(content)
        shared: dict[str, Formula] = {}
        for first, end in stretches(text):
            if text.find("hidden", first, end) >= 0:
                rows = map(attributes, _ROW.findall(text, first, end))
                self.hidden_rows.update((sheet, int(row["r"])) for row in rows if row.get("hidden") in ("1", "true"))
            if found := CELL.findall(text, first, end):
                self._read_cells(sheet, found, shared)

    def _read_cells(self, sheet: str, found: list[tuple[str, ...]], shared: dict[str, Formula]) -> None:
        letters, digits, *parts = zip(*found)
        rows, columns = [*map(int, digits)], [*map(column_index_from_string, letters)]
        if not (min(rows) > 0 and max(rows) <= LAST_ROW and max(columns) <= LAST_COLUMN):
            raise ValueError("a cell beyond the edge of the sheet")
        values, formulas = self.values, self.formulas
        kinds = {settings: attributes(settings).get("t", "n") for settings in set(parts[0])}
        tags = {tag: attributes(tag) for tag in set(parts[1])}
        ordinary = {tag for tag, x in tags.items() if x.get("t", "normal") == "normal"}
        followers = {tag: x["si"] for tag, x in tags.items() if x.get("t") == "shared" and tag.endswith("/>")}
        for cell, settings, tag, formula, text, rest in zip(as_cells(zip(repeat(sheet), rows, columns)), *parts):
            if formula and tag in ordinary:
                formulas[cell] = tuple.__new__(Formula, (from_xml(formula), cell, None, False))
            elif tag in followers:
                formulas[cell] = shared[followers[tag]]
            elif tag:
                self._read_formula(cell, attributes(tag), from_xml(formula), "cm" in attributes(settings), shared)
            if kinds[settings] == "n" and len(text) > 1:
                number = float(text[1:])
                values[cell] = number if number - number == 0 else CellError.NUM
            elif rest.startswith("<is"):
                values[cell] = _inline_text(rest)
            elif text and (value := self.value(kinds[settings], from_xml(text[1:]))) is not None:
                # #SPILL!, #CALC! or a picture: the file hides which.
                is_hidden = value is CellError.VALUE and "vm" in attributes(settings)
                values[cell] = CellError.UNKNOWN if is_hidden else value
        self._make_room(Cell(sheet, rows[-1], 1), 0)

    def _make_room(self, cell: Cell, count: int) -> None:
        if max(len(self.values), len(self.formulas)) + count > MOST_CELLS:
            raise UserError(
                f"At {cell} the workbook passes {MOST_CELLS:,} cells, which is our limit. "
                "Save the sheets that the model needs in a workbook of their own."
            )

    def value(self, kind: str | None, text: str | None) -> Value:
        if kind == "str":
            return unescape(text or "")
        if not text:
            return None
        match kind:
            case "s":
                return self.strings[int(text)]
            case "b":
                return text in ("1", "true")
            case "e":
                return CellError(text)
            case "d":
                return float(to_excel(from_ISO8601(text), self.epoch))
        number = float(text)
        return number if math.isfinite(number) else CellError.NUM

    def _read_formula(
        self, cell: Cell, element: dict[str, str], text: str, spills: bool, shared: dict[str, Formula]
    ) -> None:
        kind = element.get("t")
        if kind == "shared":
            if text:
                shared[element["si"]] = Formula(text, cell)
            self.formulas[cell] = shared[element["si"]]
        elif kind in ("array", "dataTable"):
            area = Area.from_address(cell.sheet, element.get("ref") or cell.address)
            if kind == "dataTable":
                above, beside = max(1, area.top - 1), max(1, area.left - 1)
                top = area._replace(top=above, bottom=above, left=beside)
                side = area._replace(left=beside, right=beside)
                text = f"{DATA_TABLE}({top.address},{side.address})"
            self._make_room(cell, area.size)
            self.formulas.update(dict.fromkeys(area.cells(), Formula(text or "", cell, area, spills)))
