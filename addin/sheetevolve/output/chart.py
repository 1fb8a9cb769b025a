"""Native Excel scatter charts, built by openpyxl and patched into a package."""

from collections.abc import Sequence
from typing import NamedTuple

from lxml import etree
from openpyxl.chart import ScatterChart
from openpyxl.chart.data_source import AxDataSource, NumDataSource, NumRef
from openpyxl.chart.legend import Legend
from openpyxl.chart.marker import Marker
from openpyxl.chart.series import SeriesLabel, XYSeries
from openpyxl.chart.shapes import GraphicalProperties
from openpyxl.drawing.line import LineProperties
from openpyxl.drawing.spreadsheet_drawing import SpreadsheetDrawing

from sheetevolve.formula.printer import formula_text
from sheetevolve.formula.syntax import Reference
from sheetevolve.workbook.address import Area, Cell
from sheetevolve.workbook.package import Package, parse_xml
from sheetevolve.workbook.sheet_text import escape_text

COLOURS = ("2F6FB2", "E08A1E")
ROWS_COVERED = 19
_TYPES = "application/vnd.openxmlformats-officedocument."


class Curve(NamedTuple):
    name: str
    xs: Area
    ys: Area
    line: bool
    """Else points."""


class Chart(NamedTuple):
    corner: Cell
    title: str
    axes: tuple[str, str]
    curves: Sequence[Curve]
    logarithmic: bool = False


def wants_log_scale(values: Sequence[float]) -> bool:
    return min(values, default=0) > 0 and max(values) > 1000 * min(values)


def add_charts(package: Package, sheet_part: str, charts: Sequence[Chart]) -> str:
    """Returns the id of the sheet's link to their drawing."""
    drawing = SpreadsheetDrawing()
    drawing.charts = [*map(_scatter, charts)]
    part = package.free_name("xl/drawings/drawing{}.xml")
    # openpyxl numbers the drawing's links rId1, rId2, ..., as Package.add does.
    link = package.add(part, parse_xml(etree.tostring(drawing._write())), _TYPES + "drawing+xml", sheet_part, "drawing")  # type: ignore[attr-defined]
    for chart in drawing.charts:
        root = parse_xml(etree.tostring(chart._write()))
        package.add(package.free_name("xl/charts/chart{}.xml"), root, _TYPES + "drawingml.chart+xml", part, "chart")
    return link


def _scatter(chart: Chart) -> ScatterChart:
    scatter = ScatterChart(scatterStyle="lineMarker", varyColors=False)
    scatter.anchor, scatter.width, scatter.height = chart.corner.address, 11, 8
    scatter.roundedCorners = False
    for holder, text in zip((scatter, scatter.x_axis, scatter.y_axis), (chart.title, *chart.axes)):
        holder.title = escape_text(text)
        holder.title.overlay = False  # type: ignore[union-attr]
    for axis in (scatter.x_axis, scatter.y_axis):
        axis.delete, axis.crosses = False, "min"
        axis.majorGridlines.spPr = GraphicalProperties(ln=LineProperties(solidFill="E4E4E4"))  # type: ignore[union-attr]
    scatter.y_axis.scaling.logBase = 10 if chart.logarithmic else None
    scatter.y_axis.number_format = "0E+00" if chart.logarithmic else "General"
    scatter.legend = Legend("b") if len(chart.curves) > 1 else None
    for curve, colour in zip(chart.curves, COLOURS):
        xs, ys = (NumRef(f=formula_text(Reference.to(area))) for area in (curve.xs, curve.ys))
        paint = GraphicalProperties(solidFill=colour, ln=LineProperties(solidFill=colour))
        line = LineProperties(solidFill=colour, w=19050) if curve.line else LineProperties(noFill=True)
        marker = Marker("none") if curve.line else Marker("circle", 9 if curve.xs.size == 1 else 5, paint)
        series = XYSeries(tx=SeriesLabel(v=curve.name), xVal=AxDataSource(xs), yVal=NumDataSource(ys), marker=marker)
        series.spPr, series.smooth = GraphicalProperties(ln=line), False
        scatter.series = [*scatter.series, series]
    return scatter
