"""Changes cells and names inside a package's XML, and leaves everything else as it was."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from lxml import etree

from sheetevolve.errors import CellError
from sheetevolve.workbook.address import Area, Cell
from sheetevolve.workbook.package import MAIN, Element, Package
from sheetevolve.workbook.reading import numbered_cells
from sheetevolve.workbook.values import Value, number_text

# The schema fixes the order of a workbook's children, and Excel refuses any other.
_WORKBOOK_ORDER = ("sheets", "functionGroups", "externalReferences", "definedNames", "calcPr")
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def escape_text(text: str) -> str:
    """Text as a workbook stores it: what XML cannot hold becomes _xHHHH_."""
    return _NOT_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


class SheetEditor:
    """Finds or creates the cell elements of one worksheet."""

    def __init__(self, root: Element) -> None:
        self.root = root
        self._data = root.findall(MAIN + "sheetData")[0]
        self._rows: dict[int, Element] = {}
        self._cells: dict[int, dict[int, Element]] = {}
        number = 0
        for row in self._data.iterchildren(MAIN + "row"):
            number = int(row.get("r") or number + 1)
            row.set("r", str(number))
            self._rows[number] = row

    def cell(self, cell: Cell) -> Element:
        if cell.row not in self._rows:
            _insert(self._data, self._rows, cell.row, etree.Element(MAIN + "row", r=str(cell.row)))
        row = self._rows[cell.row]
        if cell.row not in self._cells:
            self._cells[cell.row] = dict(numbered_cells(row))
        cells = self._cells[cell.row]
        if cell.column not in cells:
            for column, neighbour in cells.items():
                if "r" not in neighbour.attrib:
                    neighbour.set("r", cell._replace(column=column).address)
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


@contextmanager
def editing_sheets(package: Package, parts: Mapping[str, str]) -> Iterator["SheetEditors"]:
    """Gives an editor for each sheet that is asked for, and stores just those afterwards."""
    editors = SheetEditors(package, parts)
    yield editors
    for sheet, editor in editors.items():
        package.store(parts[sheet], editor.root)


class SheetEditors(dict[str, SheetEditor]):
    def __init__(self, package: Package, parts: Mapping[str, str]) -> None:
        self._package, self._parts = package, parts

    def __missing__(self, sheet: str) -> SheetEditor:
        return self.setdefault(sheet, SheetEditor(self._package.xml(self._parts[sheet])))


def set_value(element: Element, value: Value, computed: bool) -> None:
    """Write a constant or, if `computed`, a formula's saved result. Text always stays text."""
    for child in element.findall(MAIN + "v") + element.findall(MAIN + "is"):
        element.remove(child)
    element.attrib.pop("t", "")
    element.attrib.pop("vm", "")
    if value is None:
        return
    content = etree.Element(MAIN + "v")
    if isinstance(value, bool):
        kind, content.text = "b", str(int(value))
    elif isinstance(value, CellError):
        # Files know the newer errors only through metadata; Excel itself saves them as #VALUE!.
        kind, content.text = "e", (value if value.code <= CellError.NA.code else CellError.VALUE).value
    elif isinstance(value, str) and computed:
        kind, content.text = "str", escape_text(value)
    elif isinstance(value, str):
        kind, content = "inlineStr", etree.Element(MAIN + "is")
        text = etree.SubElement(content, MAIN + "t", {"{http://www.w3.org/XML/1998/namespace}space": "preserve"})
        text.text = escape_text(value)
    else:
        kind, content.text = "", number_text(value)
    if kind:
        element.set("t", kind)
    element.insert(len(element.findall(MAIN + "f")), content)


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
