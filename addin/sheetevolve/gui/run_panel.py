"""The run's buttons, its chart and values as they improve, and the choice at its end."""

import html
from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import (
    QComboBox,
    QHBoxLayout,
    QHeaderView,
    QLabel,
    QPushButton,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from sheetevolve.api.host import Update
from sheetevolve.api.result import Result
from sheetevolve.formula.references import References
from sheetevolve.gui.charts import ChartView
from sheetevolve.gui.look import Message, trouble_colour, with_properties
from sheetevolve.output.wording import headline, history_label, remarks, state_text
from sheetevolve.search.stopping import Moment
from sheetevolve.solving.layout import as_number
from sheetevolve.solving.outcome import Answer
from sheetevolve.workbook.values import display

_MOST_ROWS = 500


def _button(text: str, tip: str, shortcut: str = "") -> QPushButton:
    button = with_properties(QPushButton(text), toolTip=f"{tip} ({shortcut})" if shortcut else tip)
    if shortcut:
        button.setShortcut(QKeySequence(shortcut))
    return button


class RunPanel(QWidget):
    def __init__(self, in_excel: bool) -> None:
        super().__init__()
        self.start = _button("Start", "Begin a new search", "F5")
        self.stop = _button("Stop", "End the search and keep its best", "Esc")
        self.resume = _button("Continue", "Go on with the same population", "F6")
        self.reset = _button("R&eset", "Forget the population, and put the original values back")
        self.keep = _button("&Keep" if in_excel else "Sa&ve a copy", "Keep this answer")
        self.keep_with_sheet = _button(
            ("Keep" if in_excel else "Save") + " &with results sheet", "Also add a sheet with a report and a chart"
        )
        self.restore = _button("&Restore originals", "Put the original values back")
        self.alternatives = with_properties(QComboBox(), accessibleName="Answer")
        self.speed, self.status = (
            QLabel(alignment=Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter),
            Message(),
        )
        self.chart = ChartView("Best and mean fitness by generation")
        self.values = with_properties(
            QTreeWidget(), rootIsDecorated=False, uniformRowHeights=True, accessibleName="Best values"
        )
        self.values.setHeaderLabels(["Cell", "Original", "Best", "   State"])
        self.values.header().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.values.setAlternatingRowColors(True)
        self.values.setMinimumHeight(110)
        for column in (1, 2):
            self.values.headerItem().setTextAlignment(column, Qt.AlignmentFlag.AlignRight)
        self.start.setDefault(True)
        buttons, ending, layout = QHBoxLayout(), QHBoxLayout(), QVBoxLayout(self)
        for button in (self.start, self.stop, self.resume, self.reset):
            buttons.addWidget(button)
        buttons.addWidget(self.speed, 1)
        ending.addWidget(self.alternatives, 1)
        ending.addStretch()
        for button in (self.keep, self.keep_with_sheet, self.restore):
            ending.addWidget(button)
        self.restore.setVisible(in_excel)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addLayout(buttons)
        layout.addWidget(self.status)
        layout.addWidget(self.chart, 1)
        layout.addWidget(self.values, 1)
        layout.addLayout(ending)
        self.clear()

    def set_state(self, running: bool, has_result: bool, can_continue: bool) -> None:
        self.start.setEnabled(not running)
        self.stop.setEnabled(running)
        self.resume.setEnabled(can_continue and not running)
        for widget in (self.reset, self.keep, self.keep_with_sheet, self.restore, self.alternatives):
            widget.setEnabled(has_result and not running)

    def clear(self) -> None:
        self.values.clear()
        self.speed.clear()
        self.alternatives.hide()
        self.chart.draw(("Generation", "Fitness"), ())

    def show_update(self, update: Update, references: References) -> None:
        self._show_speed(update.trials, update.seconds)
        self._show_history(update.history, "Fitness")
        if update.answer:
            self._show_answer(update.answer, references)

    def list_alternatives(self, result: Result) -> None:
        self.alternatives.clear()
        for rank, option in enumerate(result.front or result.best, 1):
            fitness = ", ".join(display(value, 5) for value in option.fitness)
            self.alternatives.addItem(f"{rank}:  {fitness}" + ("" if option.feasible else " (not feasible)"))
            if option.values == result.answer.values:
                self.alternatives.setCurrentIndex(rank - 1)
        self.alternatives.setVisible(self.alternatives.count() > 1)

    def show_result(self, result: Result) -> None:
        self._show_speed(result.evaluations, result.seconds["search"])
        self._show_answer(result.answer, result.problem.references)
        self.status.say("\n".join([headline(result), remarks(result)[0], *result.notes]), trouble=not result.succeeded)
        self.status.setToolTip(html.escape(" ".join(remarks(result)[1:])))
        if not result.front:
            return self._show_history(result.history, history_label(result.problem.model).partition(",")[0])
        first, second = result.answer.goals[:2]
        front = "Pareto front", [x.fitness[0] for x in result.front], [x.fitness[1] for x in result.front]
        chosen = "Chosen", [as_number(first.after)], [as_number(second.after)]
        self.chart.draw((first.goal.cell.address, second.goal.cell.address), (front, chosen), points=True)

    def _show_speed(self, trials: int, seconds: float) -> None:
        self.speed.setText(f"{float(f'{trials / max(seconds, 1e-3):.2g}'):,.0f} trials a second")

    def _show_history(self, history: Sequence[Moment], label: str) -> None:
        generations = [x.generation for x in history]
        curves = ("Best", generations, [x.best for x in history]), ("Mean", generations, [x.mean for x in history])
        self.chart.draw(("Generation", label), curves if history else ())

    def _show_answer(self, answer: Answer, references: References) -> None:
        rows = [
            (references.show(x.goal.cell.area), display(x.before, 8), display(x.after, 8), "fitness")
            for x in answer.goals
        ]
        rows += [(x.text, "", display(x.value, 8), state_text(x)) for x in answer.constraints if x.state == "missed"][
            :_MOST_ROWS
        ]
        rows += [
            (references.show(x.cell.area), display(x.before, 8), display(x.after, 8), x.bound and f"{x.bound} bound")
            for x in answer.genes[:_MOST_ROWS]
        ]
        rows += [(x.text, "", display(x.value, 8), state_text(x)) for x in answer.constraints if x.state != "missed"][
            :_MOST_ROWS
        ]
        while self.values.topLevelItemCount() > len(rows):
            self.values.takeTopLevelItem(len(rows))
        for number, row in enumerate(rows):  # in place, so that the list does not jump while it is being read
            item = self.values.topLevelItem(number) or QTreeWidgetItem(self.values)
            for column, text in enumerate(row):
                font = item.font(column)
                font.setBold(number < len(answer.goals))
                item.setText(column, "   " * (column == 3) + text)
                item.setFont(column, font)
                item.setData(
                    column,
                    Qt.ItemDataRole.ForegroundRole,
                    trouble_colour(self) if row[3].startswith("missed") else None,
                )
                if column in (1, 2):
                    item.setTextAlignment(column, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
