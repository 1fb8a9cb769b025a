"""A table of editable rows, each with a switch, a label, and its mistake beneath it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QHBoxLayout, QLabel, QSizePolicy, QToolButton, QVBoxLayout, QWidget

from sheetevolve.gui.look import (
    Caption,
    Choice,
    Text,
    as_tooltip,
    good_colour,
    heading,
    set_ink,
    trouble_colour,
    with_properties,
)
from sheetevolve.gui.pointing import Field, Pointer
from sheetevolve.session.draft import Row
from sheetevolve.session.hints import Holding
from sheetevolve.session.reading import Complaint

_SPACING, _EDGE, _MARK, _WIDEST_LIST = 3, 20, 46, 150
"""Pixels: between two fields; for a row's switch or Delete button; for whether it holds; and for a drop-down list."""
CELLS_STRETCH, LABEL_STRETCH = 9, 11


class Column(NamedTuple):
    name: str
    title: str
    stretch: int
    hint: str = ""
    choices: Mapping[str, str] | None = None
    takes_cells: bool = False
    applies: Callable[[Row], bool] = lambda row: True
    """The fields that apply to a row share the room that is left."""


def _tool(text: str, tip: str) -> QToolButton:
    return with_properties(QToolButton(), autoRaise=True, text=text, toolTip=tip, accessibleName=tip)


def _line(
    switch: QWidget, first: Sequence[tuple[QWidget, int]], rest: Sequence[tuple[QWidget, int]], ends: Sequence[QWidget]
) -> QHBoxLayout:
    """The same skeleton serves a table's headings and its rows, so that they line up."""
    line, room = QHBoxLayout(), QHBoxLayout()
    for layout, widgets in ((line, first), (room, rest)):
        layout.setSpacing(_SPACING)
        for widget, stretch in widgets:
            widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            layout.addWidget(widget, stretch)
    line.insertWidget(0, switch)
    line.addLayout(room, 35)
    room.addStretch()
    for widget, width in zip((switch, *ends), (_EDGE, _MARK, _EDGE)):
        widget.setFixedWidth(width)
    for widget in ends:
        line.addWidget(widget)
    return line


class RowEditor(QWidget):
    changed = Signal()

    def __init__(self, columns: Sequence[Column], row: Row, pointer: Pointer) -> None:
        super().__init__()
        self._columns, self._row = columns, row
        self.switch = with_properties(QCheckBox(), checked=row.enabled, accessibleName="Use this row")
        self.switch.setToolTip("Switch this row off without deleting it")
        self.label, self.mark, self.message = Caption(), QLabel(alignment=Qt.AlignmentFlag.AlignCenter), Text()
        self.remove = _tool("\N{MULTIPLICATION SIGN}", "Delete this row")
        self.fields = {column.name: self._field(column, row.texts[column.name], pointer) for column in columns}
        if row.stored and row.stored.non_negative and isinstance(low := self.fields["low"], Field):
            low.setPlaceholderText("0")
            low.setToolTip("As in Solver: 0, unless a constraint sets another minimum")
        cells, *others = ((self.fields[column.name], column.stretch) for column in columns)
        whole = QVBoxLayout(self)
        whole.setContentsMargins(0, 0, 0, 0)
        whole.setSpacing(1)
        whole.addLayout(_line(self.switch, [cells, (self.label, LABEL_STRETCH)], others, [self.mark, self.remove]))
        whole.addWidget(self.message)
        self.message.setIndent(_EDGE + _SPACING)
        self.switch.toggled.connect(self.changed)
        self.changed.connect(self._show_fields)
        self._show_fields()

    def _field(self, column: Column, text: str, pointer: Pointer) -> Field | Choice:
        field: Field | Choice
        if column.choices:
            field = Choice({str(text): text} | dict(column.choices) if text not in column.choices else column.choices)
            field.setMaximumWidth(_WIDEST_LIST)
            field.setCurrentIndex(field.findData(str(text)))
            field.currentIndexChanged.connect(self.changed)
        else:
            field = Field(column.hint, pointer if column.takes_cells else None)
            field.setText(text)
            field.setCursorPosition(0)
            field.editingFinished.connect(self.changed)
        field.setAccessibleName(column.title or column.name)
        return field

    def _show_fields(self) -> None:
        row = self.row()
        for column in self._columns:
            self.fields[column.name].setVisible(column.applies(row))
            self.fields[column.name].setEnabled(row.enabled)

    def row(self) -> Row:
        texts = {name: x.currentData() if isinstance(x, Choice) else x.text() for name, x in self.fields.items()}
        return replace(self._row.having(**texts), enabled=self.switch.isChecked())

    def annotate(self, label: str, holding: Holding | None, complaint: Complaint | None) -> None:
        self.label.say(label)
        self.mark.setText("" if holding is None else "holds" if holding.holds else "missed")
        self.mark.setToolTip(as_tooltip(holding.figures if holding else ""))
        set_ink(self.mark, good_colour(self) if holding and holding.holds else trouble_colour(self))
        self.message.say(complaint.message if complaint else "", trouble=True)
        for name, field in self.fields.items():
            if isinstance(field, Field):
                field.mark(trouble_colour(self).name() if complaint and complaint.field == name else "")
        self._show_fields()

    def tab_order(self) -> list[QWidget]:
        return [self.switch, *self.fields.values(), self.remove]


class RowTable(QWidget):
    changed = Signal()
    added = Signal(QWidget)

    def __init__(self, title: str, columns: Sequence[Column], blank: Row, pointer: Pointer) -> None:
        super().__init__()
        self._columns, self._blank, self._pointer = columns, blank, pointer
        self.editors: list[RowEditor] = []
        self.add_button = _tool("+ Add", f"Add a row to: {title}")
        self.add_button.clicked.connect(self.add_blank)
        name = QHBoxLayout(first := QWidget())
        name.setContentsMargins(0, 0, 0, 0)
        name.addWidget(heading(title))
        name.addWidget(self.add_button)
        name.addStretch()
        self._titles = {column.name: Caption(column.title) for column in columns[1:]}
        for column in (column for column in columns if column.choices):
            self._titles[column.name].setMaximumWidth(_WIDEST_LIST)
        titles = [(self._titles[column.name], column.stretch) for column in columns[1:]]
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setSpacing(2)
        top = _line(QWidget(), [(first, CELLS_STRETCH + LABEL_STRETCH)], titles, [QWidget(), QWidget()])
        self._layout.addLayout(top)

    def rows(self) -> tuple[Row, ...]:
        return tuple(editor.row() for editor in self.editors)

    def add_blank(self) -> None:
        """A row that is still blank serves."""
        editor = self.editors[-1] if self.editors and not self.editors[-1].row()["cells"] else self._add(self._blank)
        editor.show()
        editor.fields["cells"].setFocus()
        self.changed.emit()
        self.added.emit(editor)

    def show_titles(self) -> None:
        """Those of the first row's fields."""
        for column in self._columns[1:]:
            self._titles[column.name].setVisible(bool(self.editors) and column.applies(self.editors[0].row()))

    def _add(self, row: Row) -> RowEditor:
        editor = RowEditor(self._columns, row, self._pointer)
        editor.changed.connect(self.changed)
        editor.remove.clicked.connect(lambda: self._remove(editor))
        self._layout.addWidget(editor)
        previous: QWidget = self.editors[-1].remove if self.editors else self.add_button
        for widget in editor.tab_order():
            QWidget.setTabOrder(previous, previous := widget)
        self.editors.append(editor)
        return editor

    def _remove(self, editor: RowEditor) -> None:
        self._discard(editor)
        self.changed.emit()

    def _discard(self, editor: RowEditor) -> None:
        self.editors.remove(editor)
        editor.blockSignals(True)
        # Or the focus would pass to a field of another row, which would then take the next cell that is clicked.
        for widget in editor.tab_order():
            widget.clearFocus()
        if self._pointer.field in editor.tab_order():
            self._pointer.end()
        editor.hide()
        editor.deleteLater()

    def set_rows(self, rows: Sequence[Row]) -> None:
        for editor in [*self.editors]:
            self._discard(editor)
        for row in rows:
            self._add(row)
