"""The options, which most users never need."""

from dataclasses import replace
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QCheckBox, QComboBox, QDoubleSpinBox, QFormLayout, QFrame, QScrollArea, QWidget

from sheetevolve.gui.look import Choice, heading, with_properties
from sheetevolve.model.options import Options
from sheetevolve.search.options import Option


class _Number(QDoubleSpinBox):
    """Shows as few decimals as the value needs."""

    def __init__(self, low: float, high: float, step: float, lowest_means: str = "") -> None:
        super().__init__()
        self.setDecimals(0 if step == 1 else 15)
        self.setRange(low, high)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setKeyboardTracking(False)
        self.setSingleStep(step)
        self.setSpecialValueText(lowest_means)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()

    def textFromValue(self, value: float) -> str:
        return f"{value:.15f}".rstrip("0").rstrip(".").replace(".", self.locale().decimalPoint())


def _field(default: object, declared: Option) -> tuple[str, QWidget]:
    """A label and its widget."""
    if declared.choices:
        return declared.label, Choice(dict(declared.choices))
    if isinstance(default, bool):
        return "", QCheckBox(declared.label)
    step = 1 if isinstance(default, int) else min(declared.high / 100, 10)
    return declared.label, _Number(declared.low, declared.high, step, declared.lowest_means)


class OptionsTab(QScrollArea):
    changed = Signal()

    def __init__(self, in_excel: bool) -> None:
        super().__init__()
        general: dict[str, tuple[str, QWidget]] = {}
        classic: dict[str, tuple[str, QWidget]] = {}
        for name, declared in Options.declared().items():
            if declared.label:
                (classic if declared.method else general)[name] = _field(getattr(Options, name), declared)
        self.fields = {name: widget for name, (_, widget) in (general | classic).items()}
        self.show_in_sheet = with_properties(QCheckBox("Show the best in the sheet as it improves"), checked=True)
        self.on_top = with_properties(QCheckBox("Keep this window above Excel"), checked=in_excel)
        self.replace_formulas = QCheckBox("Let adjustable cells that hold formulas be overwritten")
        self._options, self._classic = Options(), QWidget()
        form, classic_form = QFormLayout(content := QWidget()), QFormLayout(self._classic)
        classic_form.setContentsMargins(0, 8, 0, 0)
        classic_form.addRow(heading("The classic method"))
        for layout, rows in ((form, general), (classic_form, classic)):
            for label, widget in rows.values():
                layout.addRow(label, widget)
        for widget in (
            (self.show_in_sheet, self.on_top, self._classic) if in_excel else (self.replace_formulas, self._classic)
        ):
            form.addRow(widget)
        if isinstance(method := self.fields["method"], QComboBox):
            method.currentIndexChanged.connect(lambda: self._classic.setEnabled(method.currentData() == "classic"))
        self._classic.setEnabled(False)
        for widget in (*self.fields.values(), self.replace_formulas):
            if isinstance(widget, QComboBox):
                widget.currentIndexChanged.connect(self.changed)
            elif isinstance(widget, QCheckBox):
                widget.toggled.connect(self.changed)
            elif isinstance(widget, QDoubleSpinBox):
                widget.valueChanged.connect(self.changed)
        self.setWidget(content)
        self.setWidgetResizable(True)
        self.setFrameShape(QFrame.Shape.NoFrame)

    def set_options(self, options: Options) -> None:
        self._options = options
        for name, widget in self.fields.items():
            value = getattr(options, name)
            if isinstance(widget, QComboBox):
                widget.setCurrentIndex(widget.findData(value))
            elif isinstance(widget, QCheckBox):
                widget.setChecked(value)
            elif isinstance(widget, QDoubleSpinBox):
                widget.setValue(value)

    def options(self) -> Options:
        values: dict[str, Any] = {}
        for name, widget in self.fields.items():
            if isinstance(widget, QComboBox):
                values[name] = widget.currentData()
            elif isinstance(widget, QCheckBox):
                values[name] = widget.isChecked()
            elif isinstance(widget, QDoubleSpinBox):
                widget.interpretText()
                values[name] = type(getattr(Options, name))(widget.value())
        return replace(self._options, **values)
