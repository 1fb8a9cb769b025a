"""What a sheet holds besides its cells: filters, merged cells, protection and validation."""

import re
from collections.abc import Iterator

from sheetevolve.workbook.address import LAST_COLUMN, LAST_ROW, Area
from sheetevolve.workbook.package import MAIN, Element, Package, parse_xml

_DATA_START = re.compile(rb"<((?:\w+:)?sheetData)>")


def is_set(element: Element | None, attribute: str) -> bool:
    return element is not None and element.get(attribute) in ("1", "true")


def sheet_settings(package: Package, part: str) -> Element:
    """The sheet's XML without its cells, which are nearly all of its size."""
    content = package.parts[part]
    if start := _DATA_START.search(content):
        content = content[: start.end()] + content[content.rindex(b"</" + start[1]) :]
    return parse_xml(content)


def merged_areas(sheet: str, settings: Element) -> list[Area]:
    return [Area.from_address(sheet, merged.attrib["ref"]) for merged in settings.iter(MAIN + "mergeCell")]


def column_widths(settings: Element) -> list[tuple[range, float]]:
    """In characters, by the columns' numbers. A hidden column has none."""
    return [
        (
            range(int(x.attrib["min"]), int(x.attrib["max"]) + 1),
            0.0 if is_set(x, "hidden") else float(x.attrib["width"]),
        )
        for x in settings.iterfind(f"{MAIN}cols/*[@width]")
    ]


def filtered_areas(package: Package, sheet: str, part: str, settings: Element) -> Iterator[Area]:
    """Where a hidden row was hidden by a filter, and not by hand."""
    tables = [package.xml(link.part) for link in package.links(part, "table")]
    filters = [found for root in (settings, *tables) for found in root.findall(MAIN + "autoFilter")]
    active = [found for found in filters if any(len(column) for column in found.findall(MAIN + "filterColumn"))]
    yield from (Area.from_address(sheet, found.attrib["ref"]) for found in active)
    if not active and is_set(settings.find(MAIN + "sheetPr"), "filterMode"):  # an advanced filter names no range here
        yield Area(sheet, 1, 1, LAST_ROW, LAST_COLUMN)
