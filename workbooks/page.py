"""The look that every sample sheet shares, and the step that stores its model and saved values."""

import io
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import xlsxwriter
from xlsxwriter.utility import xl_cell_to_rowcol

from sheetevolve.calculation.slice import cut_slice
from sheetevolve.hosts.job import Settings, build_model
from sheetevolve.model.storage import PREFIX, model_names
from sheetevolve.workbook.patching import replace_names, workbook_child, write_values
from sheetevolve.workbook.reading import parse_workbook

BLUE, ORANGE = "#2F6FB2", "#E08A1E"
_STYLES: dict[str, dict[str, Any]] = {
    "plain": {},
    "title": {"bold": True, "font_size": 16, "font_color": "#1F3A5F"},
    "note": {"font_color": "#444444"},
    "label": {"bold": True},
    "right": {"bold": True, "align": "right"},
    "right plain": {"align": "right"},
    "header": {"bold": True, "bottom": 1, "align": "right", "bg_color": "#F0F2F5"},
    "left header": {"bold": True, "bottom": 1, "bg_color": "#F0F2F5"},
    "gene": {"bg_color": "#FFF2B3", "border": 1, "border_color": "#C9B458"},
    "fitness": {"bg_color": "#C8EBC8", "border": 1, "border_color": "#5E9E5E", "bold": True},
}
_KEY = "Yellow cells are adjustable and green is the fitness. All data here is made up."


class Page:
    def __init__(self, book: xlsxwriter.Workbook) -> None:
        self.book, self.sheet = book, book.add_worksheet()
        self.model: Settings = {}
        self.iterates = False

    def begin(self, name: str, title: str, *lines: str, key: str = _KEY) -> None:
        self.sheet.name = name
        self.sheet.hide_gridlines(2)
        self.sheet.set_landscape()
        self.sheet.fit_to_pages(1, 0)
        self.sheet.set_column(0, 30, 12)
        self.row("A1", [title], "title")
        self.column("A2", [*lines, key], "note")

    def block(
        self, corner: str, rows: Iterable[Iterable[object]], style: str = "plain", digits: str = "General"
    ) -> None:
        """In a formula, {r} stands for its own row."""
        top, left = xl_cell_to_rowcol(corner)
        look = self.book.add_format({**_STYLES[style], "num_format": digits})
        for row, values in enumerate(rows, top):
            for column, value in enumerate(values, left):
                text = value.replace("{r}", str(row + 1)) if isinstance(value, str) else value
                self.sheet.write(row, column, text, look)

    def row(self, corner: str, values: Iterable[object], style: str = "plain", digits: str = "General") -> None:
        self.block(corner, [values], style, digits)

    def column(self, corner: str, values: Iterable[object], style: str = "plain", digits: str = "General") -> None:
        self.block(corner, ([value] for value in values), style, digits)

    def chart(
        self,
        corner: str,
        kind: str,
        title: str,
        axes: tuple[str, str],
        series: Sequence[tuple[str, str, str]],
        height: int = 300,
    ) -> None:
        """`kind` is points, path, line, path line or column; each series is a name, its x range and its y range."""
        scatter = {"points": {"type": "scatter"}, "path": {"type": "scatter", "subtype": "straight_with_markers"}}
        scatter["path line"] = {"type": "scatter", "subtype": "straight"}
        chart = self.book.add_chart(scatter.get(kind, {"type": kind}))
        for (name, xs, ys), colour in zip(series, (BLUE, ORANGE)):
            look: dict[str, Any] = {"fill": {"color": colour}} if kind == "column" else {}
            if kind in ("points", "path"):
                look["marker"] = {"type": "circle", "size": 6, "fill": {"color": colour}, "border": {"color": colour}}
            if kind in ("path", "line", "path line"):
                look["line"] = {"color": colour, "width": 1.5}
            chart.add_series(
                {
                    "name": name,
                    "categories": f"='{self.sheet.name}'!{xs}",
                    "values": f"='{self.sheet.name}'!{ys}",
                    **look,
                }
            )
        grid = {"visible": True, "line": {"color": "#E4E4E4"}}
        chart.set_title({"name": title, "name_font": {"size": 12}})
        chart.set_x_axis({"name": axes[0], "num_format": "General", "label_position": "low"})
        chart.set_y_axis(
            {
                "name": axes[1],
                "major_gridlines": grid,
                "label_position": "low",
                "num_format": "0%" if "hare" in axes[1] else "General",
            }
        )
        chart.set_legend({"position": "bottom"} if len(series) > 1 else {"none": True})
        chart.set_size({"width": 520, "height": height})
        self.sheet.insert_chart(corner, chart)


def build(path: Path, sheets: Sequence[Callable[[Page], None]]) -> Path:
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as target:
        target.set_properties({"created": datetime(2026, 1, 1)})
        pages = [Page(target) for _ in sheets]
        for fill, page in zip(sheets, pages):
            fill(page)
    book = parse_workbook(buffer.getvalue(), path)
    if any(page.iterates for page in pages):  # XlsxWriter has no setting for this
        root = book.package.xml(book.package.workbook_part)
        workbook_child(root, "calcPr").set("iterate", "1")
        book.package.store(book.package.workbook_part, root)
        book = replace(book, iterative=True)
    calculated, package = cut_slice(book, (), list(book.formulas)), book.package.copy()
    write_values(package, book, {cell: calculated.value(cell) for cell in book.formulas})
    for page in pages:
        if page.model:
            replace_names(
                package, page.sheet.name, PREFIX, model_names(build_model(book, page.sheet.name, page.model).model)
            )
    path.write_bytes(package.to_bytes())
    return path
