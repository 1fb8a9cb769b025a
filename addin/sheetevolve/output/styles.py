"""Cell formats for our sheets, appended to the workbook's own so that no existing index moves."""

from enum import Enum

from lxml import etree
from openpyxl.styles.numbers import BUILTIN_FORMATS_MAX_SIZE, BUILTIN_FORMATS_REVERSE

from sheetevolve.errors import UserError
from sheetevolve.workbook.package import MAIN, Package, parse_xml

_STYLES_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.styles+xml"
_BARE = (
    f'<styleSheet xmlns="{MAIN[1:-1]}"><fonts><font/></fonts><fills><fill><patternFill patternType="none"/></fill>'
    '<fill><patternFill patternType="gray125"/></fill></fills><borders><border/></borders>'
    "<cellStyleXfs><xf/></cellStyleXfs><cellXfs><xf/></cellXfs></styleSheet>"
)


class Style(Enum):
    """Bold, size, fill and alignment."""

    PLAIN = False, 11, "", ""
    TITLE = True, 16, "", ""
    BOLD = True, 11, "", ""
    NOTE = False, 11, "", "left"
    HEADER = True, 11, "F0F2F5", "left"
    NUMBER_HEADER = True, 11, "F0F2F5", "right"
    ADJUSTABLE = False, 11, "FFF2B3", "right"
    FITNESS = True, 11, "C8EBC8", ""
    REMARK = False, 11, "", "right"
    SMALL = False, 9, "", ""
    MISSED = False, 11, "F8D0D0", "left"


class Styles:
    def __init__(self, package: Package) -> None:
        main = package.workbook_part
        if not package.links(main, "styles"):
            package.add("xl/styles.xml", parse_xml(_BARE.encode()), _STYLES_TYPE, main, "styles")
        self._package, self._part = package, package.links(main, "styles")[0].part
        self._root = package.xml(self._part)
        self._indices: dict[tuple[Style, bool, str], int] = {}

    def index(self, style: Style, quoted: bool = False, number_format: str = "") -> int:
        """`quoted` keeps text that looks like a formula as text, even when the user edits it."""
        if (key := (style, quoted, number_format)) not in self._indices:
            bold, size, colour, alignment = style.value
            font = self._find_or_add("fonts", f'<font>{"<b/>" * bold}<sz val="{size}"/><name val="Calibri"/></font>')
            pattern = f'<fill><patternFill patternType="solid"><fgColor rgb="FF{colour}"/></patternFill></fill>'
            fill = self._find_or_add("fills", pattern) if colour else 0
            flags = (
                ' applyNumberFormat="1" applyFont="1" applyFill="1" applyAlignment="1"' + ' quotePrefix="1"' * quoted
            )
            inside = f'<alignment horizontal="{alignment}" indent="{int(alignment == "left")}"/>' if alignment else ""
            cell_format = (
                f'<xf numFmtId="{self._number(number_format)}" fontId="{font}" fillId="{fill}" '
                f'borderId="0" xfId="0"{flags}>{inside}</xf>'
            )
            self._indices[key] = self._find_or_add("cellXfs", cell_format)
        return self._indices[key]

    def _number(self, code: str) -> int:
        if not code or code in BUILTIN_FORMATS_REVERSE:
            return int(BUILTIN_FORMATS_REVERSE.get(code, 0))
        if (table := self._root.find(MAIN + "numFmts")) is None:
            self._root.insert(0, table := etree.Element(MAIN + "numFmts"))
        known = {item.get("formatCode"): int(item.get("numFmtId", 0)) for item in table}
        if code not in known:
            taken = (int(item.get("numFmtId", 0)) for item in self._root.iter(MAIN + "numFmt"))
            known[code] = 1 + max([BUILTIN_FORMATS_MAX_SIZE - 1, *taken])
            etree.SubElement(table, MAIN + "numFmt", numFmtId=str(known[code]), formatCode=code)
            table.set("count", str(len(table)))
        return known[code]

    def _find_or_add(self, table: str, xml: str) -> int:
        parent = self._root.find(MAIN + table)
        if parent is None:
            raise UserError("The workbook's formats are damaged, so no sheet can be added. Save it again from Excel.")
        wanted = parse_xml(f'<all xmlns="{MAIN[1:-1]}">{xml}</all>'.encode())[0]
        texts = [etree.tostring(item, method="c14n", exclusive=True) for item in (*parent, wanted)]
        index = texts.index(texts[-1])
        if index == len(parent):
            parent.append(wanted)
            parent.set("count", str(len(parent)))
        return index

    def store(self) -> None:
        self._package.store(self._part, self._root)
