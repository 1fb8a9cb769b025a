"""One sheet's cells for a Qt table, as the sheet formats them."""

from collections.abc import Mapping

from openpyxl.utils.cell import get_column_letter
from PySide6.QtCore import QAbstractTableModel, Qt
from PySide6.QtGui import QColor, QPainter, QPalette
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from sheetevolve.gui.look import NO_PARENT, Index
from sheetevolve.model.definition import Model
from sheetevolve.output.numbers import as_shown
from sheetevolve.workbook.address import LAST_COLUMN, LAST_ROW, Area, Cell
from sheetevolve.workbook.cell_formats import CellFormats
from sheetevolve.workbook.snapshot import Workbook
from sheetevolve.workbook.values import Value

_ADJUSTABLE, _FITNESS, _SELECTED = QColor(255, 214, 0, 70), QColor(40, 180, 60, 80), QColor(61, 133, 209, 90)
_LINES = QColor(128, 128, 128, 45)
_ALIGNMENTS = {
    "left": Qt.AlignmentFlag.AlignLeft,
    "center": Qt.AlignmentFlag.AlignHCenter,
    "right": Qt.AlignmentFlag.AlignRight,
}
_FARTHEST_OVERFLOW, _PADDING = 15, 3


class Cells(QAbstractTableModel):
    def __init__(self, book: Workbook, sheet: str, formats: CellFormats) -> None:
        super().__init__()
        self.book, self.sheet, self.formats = book, sheet, formats
        self.marked = Model("")
        self.overlay: Mapping[Cell, Value] = {}
        used = book.used.clip(Area(sheet, 1, 1, LAST_ROW, LAST_COLUMN))
        self._size = min(LAST_ROW, used.bottom + 50), min(LAST_COLUMN, used.right + 12)

    def rowCount(self, parent: Index = NO_PARENT) -> int:
        return self._size[0]

    def columnCount(self, parent: Index = NO_PARENT) -> int:
        return self._size[1]

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> str | None:
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        return get_column_letter(section + 1) if orientation == Qt.Orientation.Horizontal else str(section + 1)

    def cell(self, index: Index) -> Cell:
        return Cell(self.sheet, index.row() + 1, index.column() + 1)

    def value(self, cell: Cell) -> Value:
        return self.overlay.get(cell, self.book.values.get(cell))

    def text(self, cell: Cell, digits: int = 10) -> str:
        value = self.value(cell)
        if isinstance(value, str | None):
            return value or ""
        return as_shown(value, self.formats.look(cell).number_format, self.book.dates_from_1904, digits)

    def data(self, index: Index, role: int = 0) -> object:
        return self.text(self.cell(index)) if role == Qt.ItemDataRole.DisplayRole else None


class CellPainter(QStyledItemDelegate):
    """As in Excel, text runs on into empty cells, and a number gives up digits to fit."""

    def __init__(self, view: QTableView) -> None:
        super().__init__(view)
        self._view = view

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        cells = self._view.model()
        assert isinstance(cells, Cells)
        cell, room = cells.cell(index), self._view.visualRect(index)
        if any(genes.area.holds(cell) for genes in cells.marked.genes):
            painter.fillRect(room, _ADJUSTABLE)
        elif any(goal.area.holds(cell) for goal in cells.marked.goals):
            painter.fillRect(room, _FITNESS)
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(room, _SELECTED)
        # The view's own lines would cut through text that runs on.
        painter.setPen(_LINES)
        painter.drawPolyline([room.topRight(), room.bottomRight(), room.bottomLeft()])
        if (value := cells.value(cell)) is None:
            return
        look, font = cells.formats.look(cell), self._view.font()
        font.setBold(look.is_bold)
        painter.setFont(font)
        painter.setPen(self._view.palette().color(QPalette.ColorRole.Text))
        alignment = _ALIGNMENTS.get(look.alignment, _ALIGNMENTS["left" if isinstance(value, str) else "right"])
        room, width = room.adjusted(_PADDING, 0, -_PADDING, 0), painter.fontMetrics().horizontalAdvance
        if isinstance(value, str):
            text = " ".join(value[:300].splitlines())
            alignment = alignment if width(text) <= room.width() else Qt.AlignmentFlag.AlignLeft
            for column in range(cell.column + 1, cell.column + _FARTHEST_OVERFLOW):
                if width(text) <= room.width() or cells.value(cell._replace(column=column)) is not None:
                    break
                room.setWidth(room.width() + self._view.columnWidth(column - 1))
        else:
            texts = (cells.text(cell, digits) for digits in range(10, 0, -1))
            text = next((text for text in texts if width(text) <= room.width() + _PADDING), "###")
            room.setLeft(room.left() - _PADDING * (alignment == Qt.AlignmentFlag.AlignRight))
        shown = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, room.width() + 1)
        painter.drawText(room, alignment | Qt.AlignmentFlag.AlignVCenter, shown)
