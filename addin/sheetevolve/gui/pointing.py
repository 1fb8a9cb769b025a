"""Point and click: while a reference field has the focus, selecting cells fills it."""

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent
from PySide6.QtWidgets import QLineEdit

from sheetevolve.gui.look import BLUE

_KEEPS_POINTING = Qt.FocusReason.ActiveWindowFocusReason, Qt.FocusReason.PopupFocusReason
"""Going over to Excel is how one points there."""


class Pointer(QObject):
    changed = Signal()
    wants_selection = Signal()
    """For Ctrl+E, which takes the cells that are selected already."""

    def __init__(self) -> None:
        super().__init__()
        self.field: Field | None = None
        self.has_filled = False
        """Since it began to point."""

    def begin(self, field: "Field") -> None:
        if field is not self.field:
            self.field, self.has_filled = field, False
            self.changed.emit()

    def end(self) -> None:
        if field := self.field:
            self.field = None
            field.restyle()
            self.changed.emit()

    def fill(self, text: str, is_final: bool) -> None:
        if self.field and text:
            self.has_filled = True
            self.field.setText(text)
            if is_final:
                self.field.editingFinished.emit()


class Field(QLineEdit):
    """With a pointer, it takes references."""

    def __init__(self, hint: str = "", pointer: Pointer | None = None) -> None:
        super().__init__(placeholderText=hint)
        self._pointer, self._before, self._trouble = pointer, "", ""

    def mark(self, colour: str) -> None:
        self._trouble = colour
        self.restyle()

    def restyle(self) -> None:
        is_pointing = self._pointer is not None and self._pointer.field is self
        border = f"2px dashed {BLUE}" if is_pointing else f"2px solid {self._trouble}" if self._trouble else ""
        if self.styleSheet() != (
            style := border and f"QLineEdit {{ border: {border}; border-radius: 3px; padding: 1px }}"
        ):
            self.setStyleSheet(style)

    def focusInEvent(self, event: QFocusEvent) -> None:
        super().focusInEvent(event)
        if self._pointer and self._pointer.field is not self:
            self._before = self.text()
            self._pointer.begin(self)
            self.restyle()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        self.setCursorPosition(0)
        if self._pointer and self._pointer.field is self and event.reason() not in _KEEPS_POINTING:
            self._pointer.end()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self._pointer and event.key() == Qt.Key.Key_E and event.modifiers() == Qt.KeyboardModifier.ControlModifier:
            self._pointer.wants_selection.emit()
        elif self._pointer and event.key() == Qt.Key.Key_Escape:
            self.setText(self._before)
            self.editingFinished.emit()
            self.clearFocus()
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.clearFocus()
        else:
            super().keyPressEvent(event)
