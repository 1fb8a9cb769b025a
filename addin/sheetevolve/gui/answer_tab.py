"""A run as it goes, and its answer: sentences, a chart and a table."""

from collections.abc import Sequence

from PySide6.QtCore import QAbstractTableModel, Qt, Signal
from PySide6.QtGui import QColor, QFont
from PySide6.QtWidgets import QCheckBox, QHBoxLayout, QHeaderView, QSizePolicy, QTableView, QVBoxLayout, QWidget

from sheetevolve.gui.charts import ChartView
from sheetevolve.gui.look import NO_PARENT, Choice, Index, Text, as_tooltip, trouble_colour, with_properties
from sheetevolve.session.views import Line, Plot, View

_NUMBERS, _WIDEST, _PADDING = (2, 3), 170, 12
_EMPTY = View(["Press Start, and the answer appears here."], (), Plot())
_STALE = "Out of date: the model has changed since this answer. Press Start, or undo the change."


class _Lines(QAbstractTableModel):
    def __init__(self, table: QTableView) -> None:
        super().__init__()
        self.lines: Sequence[Line] = ()
        self._table = table

    def set_lines(self, lines: Sequence[Line]) -> None:
        """In place where it can, so that the list does not jump while it is being read."""
        if len(lines) == len(self.lines):
            self.lines = lines
            self._table.viewport().update()
        else:
            self.beginResetModel()
            self.lines = lines
            self.endResetModel()

    def rowCount(self, parent: Index = NO_PARENT) -> int:
        return len(self.lines)

    def columnCount(self, parent: Index = NO_PARENT) -> int:
        return 5

    def data(self, index: Index, role: int = 0) -> object:
        texts, look = self.lines[index.row()]
        match role:
            case Qt.ItemDataRole.DisplayRole:
                return "   " * (index.column() > _NUMBERS[-1]) + texts[index.column()]
            case Qt.ItemDataRole.ToolTipRole:
                return as_tooltip(texts[index.column()])
            case Qt.ItemDataRole.TextAlignmentRole if index.column() in _NUMBERS:
                return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
            case Qt.ItemDataRole.FontRole if look in ("heading", "fitness"):
                font = QFont(self._table.font())
                font.setBold(True)
                return font
            case Qt.ItemDataRole.BackgroundRole if look in ("heading", "fitness"):
                return QColor(128, 136, 150, 55) if look == "heading" else QColor(40, 180, 60, 50)
            case Qt.ItemDataRole.ForegroundRole if look == "trouble":
                return trouble_colour(self._table)
        return None


class AnswerTab(QWidget):
    chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.headline, self.sentences, self.details = Text(), Text(), Text()
        font = self.headline.font()
        font.setBold(True)
        self.headline.setFont(font)
        self.chart = ChartView("The run's chart")
        self.alternatives = with_properties(Choice(), accessibleName="Other answers")
        self.alternatives.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.show_details = QCheckBox("Details")
        self.table = with_properties(QTableView(), showGrid=False, wordWrap=False, accessibleName="The answer")
        self.lines = _Lines(self.table)
        self.table.setModel(self.lines)
        self.table.setTabKeyNavigation(False)
        self.table.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.table.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.table.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 5)
        self.table.horizontalHeader().setStretchLastSection(True)
        self.table.horizontalHeader().setResizeContentsPrecision(100)
        for header in (self.table.horizontalHeader(), self.table.verticalHeader()):
            header.hide()
        top, layout = QHBoxLayout(), QVBoxLayout(self)
        top.addWidget(self.headline, 1)
        top.addWidget(self.show_details, alignment=Qt.AlignmentFlag.AlignTop)
        layout.setContentsMargins(0, 4, 0, 0)
        layout.setSpacing(4)
        layout.addLayout(top)
        for widget, stretch in (
            (self.sentences, 0),
            (self.details, 0),
            (self.alternatives, 0),
            (self.chart, 5),
            (self.table, 6),
        ):
            layout.addWidget(widget, stretch)
        self.show_details.toggled.connect(self._show_details)
        self.alternatives.activated.connect(self.chosen)
        self.chart.chosen.connect(self.chosen)
        self._view, self._is_stale = _EMPTY, True
        self.show_view(None, is_stale=False)

    def show_view(self, view: View | None, is_stale: bool) -> None:
        view = view or _EMPTY
        if view is self._view and is_stale == self._is_stale:
            return
        self._view, self._is_stale = view, is_stale
        first, *others = [_STALE] if is_stale else view.sentences
        self.headline.say(first, trouble=view.is_trouble or is_stale)
        self.sentences.say(" ".join(others))
        self.alternatives.clear()
        self.alternatives.addItems(view.alternatives)
        self.alternatives.setCurrentIndex(view.chosen)
        self.alternatives.setVisible(bool(view.alternatives))
        self.chart.draw(view.plot)
        self.lines.set_lines(view.lines)
        self.table.resizeColumnsToContents()
        for column in range(4):
            self.table.setColumnWidth(column, min(self.table.columnWidth(column) + _PADDING, _WIDEST))
        for widget in (self.table, self.chart, self.alternatives):
            widget.setEnabled(not is_stale)
        self.show_details.setVisible(bool(view.details))
        self._show_details()

    def _show_details(self) -> None:
        self.details.say(" ".join(self._view.details) if self.show_details.isChecked() else "")
