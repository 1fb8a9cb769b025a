"""A sheet's cells as XML text. Matching text is several times as fast as building a tree of it.

That is safe only for XML in the plain form that spreadsheet programs write, so other XML is put into it first.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from xml.parsers import expat

import numpy as np
from lxml import etree
from numpy.typing import NDArray

from sheetevolve.errors import CellError
from sheetevolve.workbook.address import Cell, position_of
from sheetevolve.workbook.package import MAIN, Element, parse_xml
from sheetevolve.workbook.values import Value, number_text

CELL = re.compile(
    r'<c r="([A-Za-z]+)(\d+)"([^>/]*)(?:/>|>'
    r"(?:(<f[^>/]*/?>)([^<]*)(?:</f\s*>)?)?(?:<v[^>/]*/?(>[^<]*)(?:</v\s*>)?)?(.*?)</c\s*>)",
    re.DOTALL,
)
"""Column letters, row, other attributes, the formula's tag, its text, `>` and the value's text, and whatever else."""

_ATTRIBUTE = re.compile(r"""([\w:]+)\s*=\s*["']([^"']*)""")
_ENTITY = re.compile(r"&(?:#x(\w+)|#(\d+)|(\w+));|\r\n?")
_NAMED = {"lt": "<", "gt": ">", "amp": "&", "quot": '"', "apos": "'"}
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_IN_UTF8 = re.compile(rb"""(?:\xef\xbb\xbf)?(?:<\?xml(?:(?!encoding)[^>]|encoding=["']utf-8)*>)?\s*<worksheet""", re.I)
_AT_A_TIME = 1 << 20
_HOLD_TEXT = frozenset(MAIN + tag for tag in "tvf")


def plain_text(content: bytes) -> str:
    """A sheet's whole XML. Raises ValueError or an LxmlError if it is damaged."""
    first, end = content.find(b"<sheetData"), content.rfind(b"</sheetData>")
    if first > 0 and _IN_UTF8.match(content) and content.find(b"xmlns", first, end) < 0:
        data = np.frombuffer(content, np.uint8)
        if all(
            _has_plain_tags(data, start, min(start + _AT_A_TIME, end)) for start in range(first + 1, end, _AT_A_TIME)
        ):
            return content.decode()
    return _made_plain(parse_xml(content))


def _has_plain_tags(data: NDArray[np.uint8], first: int, end: int) -> bool:
    tags = np.flatnonzero(data[first:end] == ord("<")) + first
    letters = data[tags + 1]

    def continue_with(places: NDArray[np.intp], text: bytes) -> bool:
        return all((data[places + i] == letter).all() for i, letter in enumerate(text))

    return (
        not ((letters == ord("!")) | (letters == ord("?"))).any()
        and continue_with(tags[letters != ord("/")] - 1, b">")
        and continue_with(tags[letters == ord("c")] + 2, b' r="')
        and continue_with(tags[(letters == ord("r")) & (data[tags + 2] == ord("o"))] + 4, b' r="')
    )


def check_sound(content: bytes) -> None:
    try:
        expat.ParserCreate().Parse(content, True)
    except expat.ExpatError as error:
        raise ValueError(error) from None


def _made_plain(old: Element) -> str:
    """No prefixes, comments or spaces between tags, and every row and cell says first where it is."""
    others = {prefix: address for prefix, address in old.nsmap.items() if prefix and address != MAIN[1:-1]}
    root = etree.Element(old.tag, dict(old.attrib), {None: MAIN[1:-1], **others})  # type: ignore[misc]
    root.extend(old)
    etree.strip_tags(root, etree.Comment, etree.ProcessingInstruction, etree.Entity)
    number = 0
    for row in root.iterfind(f"{MAIN}sheetData/{MAIN}row"):
        number, column = int(row.get("r") or number + 1), 0
        _place(row, str(number))
        for cell in row.iterchildren(MAIN + "c"):
            column = position_of(address)[1] if (address := cell.get("r")) else column + 1
            _place(cell, Cell("", number, column).address)
        for element in row.iter():
            element.tail, element.text = None, element.text if element.tag in _HOLD_TEXT else None
    return etree.tostring(root, xml_declaration=True, encoding="UTF-8", standalone=True).decode()


def _place(element: Element, place: str) -> None:
    others = {name: value for name, value in element.items() if name != "r"}
    element.attrib.clear()
    element.attrib.update({"r": place, **others})


def stretches(text: str) -> Iterator[tuple[int, int]]:
    """The cells' part of a plain text, cut between rows, so that the matches never take much memory."""
    first, end = text.find("<sheetData"), text.rfind("</sheetData>")
    while first < end:
        following = text.find("<row ", first + _AT_A_TIME, end)
        yield first, (first := end if following < 0 else following)


@lru_cache(maxsize=4096)
def attributes(text: str) -> dict[str, str]:
    return dict(_ATTRIBUTE.findall(text))


def from_xml(text: str) -> str:
    def character(match: re.Match[str]) -> str:
        hexadecimal, decimal, name = match.groups()
        if hexadecimal or decimal:
            return chr(int(hexadecimal, 16) if hexadecimal else int(decimal))
        return _NAMED[name] if name else "\n"

    return _ENTITY.sub(character, text) if "&" in text or "\r" in text else text


def escape_text(text: str) -> str:
    """Text as a workbook stores it: what XML cannot hold becomes _xHHHH_."""
    return _NOT_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def to_xml(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def value_xml(value: Value, computed: bool) -> tuple[str, str]:
    """A cell's attribute and element for a constant or, if `computed`, a formula's result. Text stays text."""
    if isinstance(value, float) or type(value) is int:
        return "", f"<v>{number_text(value)}</v>"
    if value is None:
        return "", ""
    if isinstance(value, bool):
        return ' t="b"', f"<v>{value:d}</v>"
    if isinstance(value, CellError):
        # Files know the newer errors only through metadata; Excel itself saves them as #VALUE!.
        return ' t="e"', f"<v>{(value if value.code <= CellError.NA.code else CellError.VALUE).value}</v>"
    text = to_xml(escape_text(str(value)))
    return (
        (' t="str"', f"<v>{text}</v>")
        if computed
        else (' t="inlineStr"', f'<is><t xml:space="preserve">{text}</t></is>')
    )
