"""A cell's format, as far as it bears on a run: whether the cell is locked, and how many digits it shows."""

import re
from collections.abc import Iterable
from functools import cache
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from openpyxl.styles.numbers import BUILTIN_FORMATS

from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.package import MAIN, Element
from sheetevolve.workbook.patching import SheetEditor
from sheetevolve.workbook.sheet_text import attributes, plain_text
from sheetevolve.workbook.snapshot import Workbook

_DECORATION = re.compile(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]', re.IGNORECASE)
_DIGITS = re.compile(r"[0#?,]*(?:\.([0#?]*))?(,*)")


class Precision(NamedTuple):
    decimals: int
    """Below 0 for a format in thousands or millions."""
    scientific: bool = False
    """If so, `decimals` are those after the first digit."""


def bare_format(number_format: str) -> str:
    """Without quoted text, colours, currencies and padding."""
    return _DECORATION.sub("", number_format)


def shown_precision(number_format: str) -> Precision | None:
    """Of one section of a format. None where all digits are kept: General, text, dates, times and fractions."""
    bare = bare_format(number_format)
    if not re.search("[0#?]", bare) or re.search("[dmyhs/@]", bare, re.IGNORECASE):
        return None
    digits = next(match[0] for match in _DIGITS.finditer(bare) if re.search("[0#?]", match[0]))
    decimals = len(digits.rstrip(",").partition(".")[2])
    if re.search("E[-+]", bare, re.IGNORECASE):
        return Precision(decimals, scientific=True)
    thousands = len(digits) - len(digits.rstrip(","))
    return Precision(decimals + 2 * bare.count("%") - 3 * thousands)


class CellFormats:
    """A sheet's XML is parsed when one of its cells is first asked about."""

    def __init__(self, book: Workbook) -> None:
        package, self._book = book.package, book
        self._sheet = cache(lambda sheet: SheetEditor(package.parts[book.sheets[sheet]]))
        roots = [package.xml(link.part) for link in package.links(package.workbook_part, "styles")]
        self._styles = {str(i): x for root in roots for i, x in enumerate(root.iterfind(f"{MAIN}cellXfs/*"))}
        self._number_formats = {str(number): code for number, code in BUILTIN_FORMATS.items()}
        for custom in (x for root in roots for x in root.iterfind(f"{MAIN}numFmts/*")):
            self._number_formats[custom.get("numFmtId", "")] = custom.get("formatCode", "")

    def _style(self, cell: Cell) -> Element | None:
        return self._styles.get(self._sheet(cell.sheet).cell(cell).get("s", "0"))

    def number_formats(self, cells: Iterable[Cell]) -> dict[Cell, str]:
        """Of those that the file lists. It does not parse their sheets, which may be large."""
        found = {}
        for sheet, run in groupby(sorted(cell for cell in cells if cell.sheet in self._book.sheets), itemgetter(0)):
            text, place = plain_text(self._book.package.parts[self._book.sheets[sheet]]), 0
            for cell in run:
                if (first := text.find(f'<c r="{cell.address}"', place)) >= 0:
                    place, style = first, attributes(text[first : text.index(">", first)]).get("s", "0")
                    number = self._styles[style].get("numFmtId", "0") if style in self._styles else "0"
                    found[cell] = self._number_formats.get(number, "General")
        return found

    def is_locked(self, cell: Cell) -> bool:
        style = self._style(cell)
        protection = None if style is None else style.find(MAIN + "protection")
        return protection is None or protection.get("locked") not in ("0", "false")

    def precisions(self, cell: Cell) -> tuple[Precision | None, Precision | None]:
        """For positive numbers and for negative ones."""
        style = self._style(cell)
        code = "" if style is None else self._number_formats.get(style.get("numFmtId", "0"), "")
        positive, *others = bare_format(code).split(";")
        return shown_precision(positive), shown_precision(others[0] if others else positive)
