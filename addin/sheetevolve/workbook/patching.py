"""Changes cells and names inside a package's XML, and leaves everything else as it was."""

import re
from bisect import bisect_left
from collections.abc import Container, Mapping
from functools import cache, partial
from itertools import groupby
from operator import itemgetter

from lxml import etree
from openpyxl.utils.cell import get_column_letter

from sheetevolve.workbook.address import Area, Cell, position_of
from sheetevolve.workbook.package import MAIN, Element, Package, not_a_workbook, parse_xml
from sheetevolve.workbook.sheet_text import CELL, plain_text, value_xml
from sheetevolve.workbook.snapshot import Workbook
from sheetevolve.workbook.values import Value

# The schema fixes the order of a workbook's children, and Excel refuses any other.
_WORKBOOK_ORDER = ("sheets", "functionGroups", "externalReferences", "definedNames", "calcPr")
_OLD_VALUE = re.compile(r"<(is|v)\b[^>/]*(?:/>|>.*?</\1>)", re.DOTALL)
_OF_THE_VALUE = re.compile(r"""\s(?:t|vm)\s*=\s*["'][^"']*["']""")


class SheetEditor:
    """Finds or creates the cell elements of one worksheet."""

    def __init__(self, content: bytes) -> None:
        self.root = parse_xml(plain_text(content).encode())
        self.data = self.root.findall(MAIN + "sheetData")[0]
        self._rows = {int(row.attrib["r"]): row for row in self.data.iterchildren(MAIN + "row")}
        self._cells: dict[int, dict[int, Element]] = {}

    def cell(self, cell: Cell) -> Element:
        if cell.row not in self._rows:
            _insert(self.data, self._rows, cell.row, etree.Element(MAIN + "row", r=str(cell.row)))
        row = self._rows[cell.row]
        if cell.row not in self._cells:
            self._cells[cell.row] = {position_of(x.attrib["r"])[1]: x for x in row.iterchildren(MAIN + "c")}
        cells = self._cells[cell.row]
        if cell.column not in cells:
            element = etree.Element(MAIN + "c", r=cell.address)
            if style := self._inherited_style(row, cell.column):
                element.set("s", style)
            _insert(row, cells, cell.column, element)
            row.attrib.pop("spans", "")
            for dimension in self.root.iterchildren(MAIN + "dimension"):
                if re.fullmatch(r"[A-Z]+\d+(:[A-Z]+\d+)?", extent := dimension.get("ref", "")):
                    dimension.set("ref", Area.from_address(cell.sheet, extent).span(cell.area).address)
        return cells[cell.column]

    def _inherited_style(self, row: Element, column: int) -> str | None:
        if row.get("customFormat") in ("1", "true"):
            return row.get("s")
        for columns in self.root.iterfind(f"{MAIN}cols/{MAIN}col"):
            if int(columns.get("min", 0)) <= column <= int(columns.get("max", 0)):
                return columns.get("style")
        return None


def _insert(parent: Element, siblings: dict[int, Element], number: int, element: Element) -> None:
    if siblings and number < next(reversed(siblings)):
        parent.insert(bisect_left(sorted(siblings), number), element)
        ordered = sorted([*siblings.items(), (number, element)], key=lambda item: item[0])
        siblings.clear()
        siblings.update(ordered)
    elif siblings:
        next(reversed(siblings.values())).addnext(element)
    else:
        parent.insert(0, element)
    siblings[number] = element


def write_values(package: Package, book: Workbook, values: Mapping[Cell, Value]) -> None:
    """Constants, and the saved results of formulas."""
    for sheet, run in groupby(sorted(values), itemgetter(0)):
        part, cells = book.sheets[sheet], [*run]
        text = _with_values(plain_text(package.parts[part]), cells, values, book.formulas)
        if text is None:
            editor = SheetEditor(package.parts[part])
            for cell in cells:
                editor.cell(cell)
            for row in editor.root.iter(MAIN + "row"):
                row[:] = sorted(row, key=lambda x: position_of(x.get("r", "XFD1"))[1])
            editor.data[:] = sorted(editor.data, key=lambda row: int(row.attrib["r"]))
            package.store(part, editor.root)
            text = _with_values(package.parts[part].decode(), cells, values, book.formulas)
        if text is None:
            raise not_a_workbook(book.path.name)
        package.parts[part] = text.encode()


def _with_values(text: str, cells: list[Cell], values: Mapping[Cell, Value], formulas: Container[Cell]) -> str | None:
    """None unless the text has all the cells, and in this order."""
    pieces, done = [], 0
    without_value = cache(partial(_OF_THE_VALUE.sub, ""))
    for cell in cells:
        opening = f'<c r="{get_column_letter(cell[2])}{cell[1]}"'
        if (first := text.find(opening, done)) < 0 or not (match := CELL.match(text, first)):
            return None
        _, _, settings, tag, formula, _, rest = match.groups("")
        formula = tag and (tag if tag[-2] == "/" else f"{tag}{formula}</f>")
        kind, content = value_xml(values[cell], cell in formulas)
        rest = rest and _OLD_VALUE.sub("", rest)
        pieces.append(f"{text[done:first]}{opening}{without_value(settings)}{kind}>{formula}{content}{rest}</c>")
        done = match.end()
    return "".join([*pieces, text[done:]])


def workbook_child(root: Element, name: str) -> Element:
    """A child of workbook.xml, created in its proper place if need be."""
    child = root.find(MAIN + name)
    if child is None:
        child = etree.Element(MAIN + name)
        earlier = [MAIN + tag for tag in _WORKBOOK_ORDER[: _WORKBOOK_ORDER.index(name)]]
        [element for element in root if element.tag in earlier][-1].addnext(child)
    return child


def replace_names(package: Package, sheet: str, prefix: str, names: Mapping[str, str]) -> None:
    """Replace a sheet's names that begin with `prefix` by these, hidden from the Name Manager."""
    root = package.xml(package.workbook_part)
    scope = str([tab.get("name") for tab in root.iter(MAIN + "sheet")].index(sheet))
    defined = workbook_child(root, "definedNames")
    for old in list(defined):
        if old.get("localSheetId") == scope and old.get("name", "").lower().startswith(prefix):
            defined.remove(old)
    for name, text in names.items():
        etree.SubElement(defined, MAIN + "definedName", name=name, localSheetId=scope, hidden="1").text = text
    package.store(package.workbook_part, root)


def request_recalculation(package: Package) -> None:
    root = package.xml(package.workbook_part)
    workbook_child(root, "calcPr").set("fullCalcOnLoad", "1")
    package.store(package.workbook_part, root)
