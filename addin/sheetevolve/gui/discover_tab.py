"""The page of the window on which formulas are discovered."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import (
    QCheckBox,
    QFormLayout,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from sheetevolve.discovery.functions import OPTIONAL
from sheetevolve.gui.charts import ChartView
from sheetevolve.gui.look import Choice, Text, with_properties
from sheetevolve.gui.pointing import Field, Pointer
from sheetevolve.session.session import Session
from sheetevolve.session.state import Phase
from sheetevolve.session.views import Curve, Plot

if TYPE_CHECKING:
    from sheetevolve.hosts.finding import Finding

_METHODS = {"auto": "Automatic", "gp": "Tree genetic programming", "gep": "Gene expression programming"}
_MOST_POINTS, _BOXES_IN_A_ROW = 2000, 8


class DiscoverTab(QWidget):
    def __init__(self, session: Session, pointer: Pointer) -> None:
        super().__init__()
        self._session = session
        self._finding: Finding | None = None
        self.target = Field("Its heading, its letter or its cells", pointer)
        self.inputs, self.cells = Field("All other columns", pointer), Field("The table on this sheet", pointer)
        self.method = Choice(_METHODS)
        self.functions = [with_properties(QCheckBox(name), checked=True) for name in OPTIONAL]
        self.start, self.stop = QPushButton("Discover"), QPushButton("Stop")
        self.write = QPushButton("Add formula sheet" if session.host.in_excel else "Save with formula sheet")
        self.formula, self.accuracy, self.chart = Text(), Text(), ChartView("Predicted against actual")
        font = self.formula.font()
        font.setBold(True)
        self.formula.setFont(font)
        self.front = with_properties(QTreeWidget(), rootIsDecorated=False, accessibleName="Formulas by size")
        self.front.setHeaderLabels(["Size", "Error", "Formula"])
        self.front.setColumnWidth(0, 40)
        self.front.setColumnWidth(1, 70)
        self._lay_out()
        self.start.clicked.connect(self._start)
        self.stop.clicked.connect(session.stop)
        self.write.clicked.connect(lambda: session.add_finding())
        self.front.currentItemChanged.connect(self._pick)
        self.chart.draw(Plot())

    def _lay_out(self) -> None:
        form, boxes, layout = QFormLayout(), QGridLayout(), QVBoxLayout(self)
        found, buttons, first, second = QHBoxLayout(), QHBoxLayout(), QHBoxLayout(), QHBoxLayout()
        for number, box in enumerate(self.functions):
            boxes.addWidget(box, *divmod(number, _BOXES_IN_A_ROW))
        for line, (left, label, right) in (
            (first, (self.target, "from", self.inputs)),
            (second, (self.cells, "by", self.method)),
        ):
            line.addWidget(left, 1)
            line.addWidget(word := QLabel(label))
            word.setFixedWidth(36)
            line.addWidget(right, 1)
        for field, name in (
            (self.target, "Predict"),
            (self.inputs, "From"),
            (self.cells, "Data"),
            (self.method, "Method"),
        ):
            field.setAccessibleName(name)
        form.addRow("Predict", first)
        form.addRow("Data", second)
        form.addRow("May use", boxes)
        found.addWidget(self.chart, 1)
        found.addWidget(self.front, 1)
        for button in (self.start, self.stop, self.write):
            buttons.addWidget(button)
        buttons.insertStretch(2)
        layout.setContentsMargins(0, 6, 0, 0)
        layout.addLayout(form)
        layout.addWidget(self.formula)
        layout.addWidget(self.accuracy)
        layout.addLayout(found, 1)
        layout.addLayout(buttons)

    def _start(self) -> None:
        if not self.target.text().strip():
            self.target.setFocus()
            return self.accuracy.say("Name the column to predict.", trouble=True)
        functions = ["+", "-", "*", *(box.text() for box in self.functions if box.isChecked())]
        texts = (field.text().strip() for field in (self.cells, self.target, self.inputs))
        self._session.discover(next(texts), next(texts), next(texts), self.method.currentData(), functions)

    def _pick(self, item: QTreeWidgetItem) -> None:
        self._session.pick_formula(self.front.indexOfTopLevelItem(item))

    def show_state(self) -> None:
        session = self._session
        self.start.setEnabled(session.phase is Phase.IDLE)
        self.stop.setEnabled(session.phase is Phase.RUNNING)
        self.write.setEnabled(session.phase is Phase.IDLE and session.finding is not None)
        self.front.setEnabled(session.phase is Phase.IDLE)
        if session.finding and session.finding is not self._finding:
            self._show(session.finding)

    def _show(self, finding: "Finding") -> None:
        is_new = self._finding is None or self._finding.found.forms is not finding.found.forms
        self._finding, found, data = finding, finding.found, finding.data
        self.formula.say(f"{data.target_name} = {found.formula}")
        ours, line = found.accuracy, found.line
        accuracy = (
            f"R\N{SUPERSCRIPT TWO} is {ours.held_out_r2:.4g} on rows that were held out; "
            f"a straight line gives {line.held_out_r2:.4g}."
        )
        self.accuracy.say(" ".join([accuracy, *finding.remarks]))
        every = slice(None, None, 1 + len(data.target) // _MOST_POINTS)
        rows = Curve(
            "Rows",
            data.target[every].tolist(),
            found.of_columns([x.values[every] for x in data.columns]).tolist(),
            is_joined=False,
        )
        self.chart.draw(Plot((data.target_name, "Predicted"), [rows]))
        with QSignalBlocker(self.front):
            if is_new:
                self.front.clear()
                for option in found.front:
                    QTreeWidgetItem(self.front, [str(option.size), f"{option.held_out_rmse:.4g}", option.formula])
            place = [option.chosen for option in found.front].index(True)
            self.front.setCurrentIndex(self.front.model().index(place, 0))
