"""Colours and small pieces that follow the system's light or dark theme."""

import html
from collections.abc import Mapping
from typing import Any, TypeVar

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPalette, QWheelEvent
from PySide6.QtWidgets import QComboBox, QLabel, QSizePolicy, QWidget

W = TypeVar("W", bound=QWidget)
Index = QModelIndex | QPersistentModelIndex
NO_PARENT = QModelIndex()

BLUE, ORANGE = "#3D85D1", "#E08A1E"


def is_dark(widget: QWidget) -> bool:
    return widget.palette().color(QPalette.ColorRole.Window).lightness() < 128


def trouble_colour(widget: QWidget) -> QColor:
    return QColor("#FF8A80" if is_dark(widget) else "#B3261E")


def good_colour(widget: QWidget) -> QColor:
    return QColor("#7BD88F" if is_dark(widget) else "#1B7F37")


def quiet_colour(widget: QWidget) -> QColor:
    return QColor("#A8ADB5" if is_dark(widget) else "#5A606A")


def set_ink(label: QWidget, colour: QColor | None) -> None:
    if label.styleSheet() != (style := f"color: {colour.name()}" if colour else ""):
        label.setStyleSheet(style)


def with_properties(widget: W, **properties: object) -> W:
    """PySide takes Qt properties as keywords, but its type stubs know only a few of them."""
    for name, value in properties.items():
        widget.setProperty(name, value)
    return widget


def heading(text: str) -> QLabel:
    label = QLabel(text)
    font = label.font()
    font.setBold(True)
    label.setFont(font)
    return label


class Text(QLabel):
    """Plain text that wraps, and takes no room when empty. A cell's text is never read as HTML."""

    def __init__(self) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(True)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.hide()

    def say(self, text: str, trouble: bool = False) -> None:
        self.setText(text)
        set_ink(self, trouble_colour(self.window()) if trouble else None)
        self.setVisible(bool(text))


class Caption(QLabel):
    """One line of plain text that gives way to its neighbours. Its tooltip has all of it."""

    def __init__(self, text: str = "") -> None:
        super().__init__(text)
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def say(self, text: str) -> None:
        self.setText(text)
        self.setToolTip(as_tooltip(text))

    def paintEvent(self, event: QPaintEvent) -> None:
        shown = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width() - 2)
        with QPainter(self) as painter:
            painter.setPen(quiet_colour(self))
            painter.drawText(self.rect().adjusted(2, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, shown)


def as_tooltip(text: str) -> str:
    """Qt reads a tooltip as HTML if it looks like that."""
    return text and f"<p>{html.escape(text)}</p>"


class Choice(QComboBox):
    """A drop-down list that the wheel scrolls past, and never changes."""

    def __init__(self, choices: Mapping[Any, str] | None = None) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        for value, label in (choices or {}).items():
            self.addItem(label, value)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()
