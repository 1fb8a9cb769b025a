"""The page of the window on which formulas are discovered."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QPushButton,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from sheetevolve.api.host import Host
from sheetevolve.errors import UserError
from sheetevolve.gui.charts import ChartView
from sheetevolve.gui.look import Message, with_properties
from sheetevolve.gui.rows import Pick, cells_field
from sheetevolve.gui.worker import Worker

if TYPE_CHECKING:
    from sheetevolve.api.discover import Finding

_FUNCTIONS = ("/", "^", "SQRT", "EXP", "LN", "SIN", "COS")
_MOST_POINTS = 2000


class DiscoverTab(QWidget):
    def __init__(self, session: Host, worker: Worker, pick: Pick, sheet: Callable[[], str]) -> None:
        super().__init__()
        self._session, self._worker, self._sheet = session, worker, sheet
        self.finding: Finding | None = None
        self.running = False
        self.cells = cells_field(pick, "The table on this sheet")
        self.target, self.inputs = (
            QLineEdit(placeholderText="A heading, or a column's letter"),
            QLineEdit(placeholderText="All other columns"),
        )
        self.method = QComboBox()
        for value, label in {
            "auto": "Automatic",
            "gp": "Tree genetic programming",
            "gep": "Gene expression programming",
        }.items():
            self.method.addItem(label, value)
        self.functions = [with_properties(QCheckBox(name), checked=True) for name in _FUNCTIONS]
        self.start, self.stop, self.write = (
            QPushButton("&Discover"),
            QPushButton("Stop"),
            QPushButton("Add formula sheet" if session.in_excel else "Save with formula sheet"),
        )
        self.formula, self.status, self.chart = Message(), Message(), ChartView("Predicted against actual")
        font = self.formula.font()
        font.setPointSize(font.pointSize() + 3)
        self.formula.setFont(font)
        self.front = with_properties(QTreeWidget(), rootIsDecorated=False, accessibleName="Formulas by size")
        self.front.setHeaderLabels(["Size", "Held-out RMSE", "Formula"])
        self.front.setColumnWidth(0, 50)
        self.front.setColumnWidth(1, 120)
        self._lay_out()
        self.start.clicked.connect(self._start)
        self.stop.clicked.connect(lambda: session.watch.stop.set())
        self.write.clicked.connect(self._write)
        self.chart.draw(("Actual", "Predicted"), ())
        self._set_running(False)

    def _lay_out(self) -> None:
        form, boxes, buttons, layout = QFormLayout(), QHBoxLayout(), QHBoxLayout(), QVBoxLayout(self)
        for box in self.functions:
            boxes.addWidget(box)
        for label, field in (
            ("Data", self.cells),
            ("&Predict", self.target),
            ("&From", self.inputs),
            ("Method", self.method),
        ):
            form.addRow(label, field)
        form.addRow("Beside + - *", boxes)
        buttons.addWidget(self.start)
        buttons.addWidget(self.stop)
        buttons.addStretch()
        buttons.addWidget(self.write)
        layout.addLayout(form)
        layout.addLayout(buttons)
        layout.addWidget(self.formula)
        layout.addWidget(self.status)
        layout.addWidget(self.chart, 3)
        layout.addWidget(self.front, 2)

    def _set_running(self, running: bool) -> None:
        self.running = running
        self.start.setEnabled(not running)
        self.stop.setEnabled(running)
        self.write.setEnabled(self.finding is not None and not running)

    def _start(self) -> None:
        if not self.target.text().strip():
            return self.status.say("Name the column to predict.", trouble=True)
        functions = ["+", "-", "*", *(box.text() for box in self.functions if box.isChecked())]
        inputs = [self.inputs.text()] if self.inputs.text().strip() else []
        self._session.watch.stop.clear()
        self._set_running(True)
        self.status.say("Searching\N{HORIZONTAL ELLIPSIS}")
        request = (
            self._sheet(),
            self.cells.text().strip() or None,
            self.target.text(),
            inputs,
            self.method.currentData(),
            functions,
        )
        self._worker.submit(partial(self._session.discover, *request), self._show)

    def show_failure(self, error: UserError) -> None:
        self._set_running(False)
        self.status.say(str(error), trouble=True)

    def _show(self, finding: "Finding") -> None:
        self.finding, found, data = finding, finding.found, finding.data
        self._set_running(False)
        self.formula.say(f"{data.target_name} = {found.formula}")
        ours, line = found.accuracy, found.line
        ranges = ", ".join(f"{name} {low:.4g} to {high:.4g}" for name, (low, high) in zip(found.names, found.ranges))
        accuracy = (
            f"Held-out R\N{SUPERSCRIPT TWO} {ours.held_out_r2:.6g} (training {ours.training_r2:.6g}); "
            f"a straight line gives {line.held_out_r2:.4g}. Valid for {ranges}."
        )
        self.status.say("\n".join([accuracy, *finding.remarks]))
        rows = "Rows", data.target[:_MOST_POINTS].tolist(), found.tree(data.inputs[:, :_MOST_POINTS]).tolist()
        self.chart.draw((data.target_name, "Predicted"), [rows], points=True)
        self.front.clear()
        for option in found.front:
            item = QTreeWidgetItem(self.front, [str(option.size), f"{option.held_out_rmse:.4g}", option.formula])
            item.setSelected(option.chosen)

    def _write(self) -> None:
        if finding := self.finding:
            self._worker.submit(
                partial(self._session.add_sheet, finding.sheet, finding.data.target_name), self.status.say
            )
