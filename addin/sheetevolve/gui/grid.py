"""A read-only view of a workbook to point at, for when there is no Excel."""

from collections.abc import Mapping
from contextlib import suppress

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QMouseEvent, QWheelEvent
from PySide6.QtWidgets import QHBoxLayout, QLineEdit, QTabBar, QTableView, QVBoxLayout, QWidget

from sheetevolve.errors import UserError
from sheetevolve.formula.printer import formula_text
from sheetevolve.formula.resolver import Resolver
from sheetevolve.gui.cells import CellPainter, Cells
from sheetevolve.gui.look import with_properties
from sheetevolve.model.definition import Model
from sheetevolve.workbook.address import Area, Cell
from sheetevolve.workbook.cell_formats import CellFormats
from sheetevolve.workbook.sheet_settings import column_widths, sheet_settings
from sheetevolve.workbook.snapshot import Workbook
from sheetevolve.workbook.values import Value, display

_USUAL_WIDTH = 9.14
"""Of a column, in characters."""


class _View(QTableView):
    released = Signal()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        self.released.emit()


class _Tabs(QTabBar):
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


class Grid(QWidget):
    selected = Signal(bool)
    """With whether the mouse has let go."""
    sheet_chosen = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.view = with_properties(
            _View(), wordWrap=False, showGrid=False, accessibleName="Cells", tabKeyNavigation=False
        )
        self.view.setItemDelegate(CellPainter(self.view))
        self.view.setStyleSheet("QTableView { selection-background-color: transparent }")  # the painter tints it
        self.view.verticalHeader().setMinimumSectionSize(1)
        self.view.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 5)
        self.view.horizontalHeader().setDefaultSectionSize(self._pixels(_USUAL_WIDTH))
        self.view.released.connect(lambda: self.selected.emit(True))
        for bar in (self.view.horizontalScrollBar(), self.view.verticalScrollBar()):
            bar.valueChanged.connect(self._repaint)
        self.tabs = _Tabs(shape=QTabBar.Shape.RoundedSouth, expanding=False)
        self.tabs.tabBarClicked.connect(self._choose_sheet)
        self.address, self.formula = QLineEdit(readOnly=True), QLineEdit(readOnly=True)
        self.address.setFixedWidth(self._pixels(10))
        for widget in (self.tabs, self.address, self.formula):
            widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.cells: Cells | None = None
        bar_line, layout = QHBoxLayout(), QVBoxLayout(self)
        bar_line.addWidget(self.address)
        bar_line.addWidget(self.formula)
        bar_line.setSpacing(4)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addLayout(bar_line)
        layout.addSpacing(4)
        layout.addWidget(self.view)
        layout.addWidget(self.tabs)

    def _pixels(self, characters: float) -> int:
        return round(self.fontMetrics().horizontalAdvance("0") * characters) + 4

    def _repaint(self) -> None:
        """All of it, because text runs on from cell to cell."""
        self.view.viewport().update()

    def _choose_sheet(self, index: int) -> None:
        if self.cells and index >= 0:
            self.sheet_chosen.emit([*self.cells.book.sheets][index])

    def set_pointing(self, is_pointing: bool) -> None:
        """Meanwhile a click leaves the focus in the field that it fills."""
        self.view.setFocusPolicy(Qt.FocusPolicy.NoFocus if is_pointing else Qt.FocusPolicy.StrongFocus)

    def show_book(self, book: Workbook, sheet: str, model: Model, overlay: Mapping[Cell, Value]) -> None:
        cells = self.cells
        if cells is None or cells.sheet != sheet or cells.book.package is not book.package:
            formats = cells.formats if cells and cells.book.package is book.package else CellFormats(book)
            cells = self._lay_out(Cells(book, sheet, formats))
        cells.book, cells.marked, cells.overlay = book, model.active(), overlay
        self._show_formula()
        self._repaint()

    def _lay_out(self, cells: Cells) -> Cells:
        book, old, place = cells.book, self.cells, self.view.verticalScrollBar().value()
        self.cells = cells
        self.view.setModel(None)  # this forgets the last sheet's widths
        self.view.setModel(cells)
        self.view.selectionModel().selectionChanged.connect(self._show_selection)
        for columns, width in column_widths(sheet_settings(book.package, book.sheets[cells.sheet])):
            for column in range(columns.start, min(columns.stop, cells.columnCount() + 1)):
                self.view.setColumnWidth(column - 1, self._pixels(width))
                self.view.setColumnHidden(column - 1, not width)
        self.view.verticalScrollBar().setValue(place if old and old.sheet == cells.sheet else 0)
        if old is None or [*old.book.sheets] != [*book.sheets]:
            while self.tabs.count():
                self.tabs.removeTab(0)
            for name in book.sheets:
                self.tabs.addTab(name.replace("&", "&&"))
        return cells

    def show_tab(self) -> None:
        if self.cells:
            self.tabs.setCurrentIndex([*self.cells.book.sheets].index(self.cells.sheet))

    def _show_selection(self) -> None:
        self._show_formula()
        self._repaint()
        self.selected.emit(False)

    def _show_formula(self) -> None:
        index, cells = self.view.currentIndex(), self.cells
        if cells is None or not index.isValid():
            self.address.clear()
            self.formula.clear()
            return
        cell = cells.cell(index)
        value = cells.value(cell)
        text = value or "" if isinstance(value, str | None) else display(value, 15)
        if formula := cells.book.formulas.get(cell):
            text = "=" + formula.text
            with suppress(UserError):
                is_filled = formula.origin != cell and not formula.area
                text = "=" + formula_text(Resolver(cells.book).tree(cell), cell) if is_filled else text
        self.address.setText(cell.address)
        self.formula.setText(text.replace("_xlfn.", "").replace("_xlws.", "").replace("_xlpm.", ""))
        self.formula.setCursorPosition(0)

    def selection(self) -> list[Area]:
        ranges, sheet = self.view.selectionModel().selection().toList(), self.cells.sheet if self.cells else ""
        return [Area(sheet, x.top() + 1, x.left() + 1, x.bottom() + 1, x.right() + 1) for x in ranges]
