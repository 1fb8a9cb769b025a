"""Works the real window with real mouse and key events. It runs under Xvfb, in a process of its own.

python -m tests.gui.by_hand TASK BOOK [FOLDER for screenshots]
"""

import subprocess
import sys
import time
from pathlib import Path

from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QApplication, QComboBox, QLineEdit, QPushButton

from sheetevolve.gui.application import Desk
from sheetevolve.workbook.address import Area


class Hand:
    def __init__(self, book, pictures=None, sheet=None):
        self.application, self.pictures = QApplication.instance() or QApplication([]), pictures
        self.application.setStyle("Fusion")
        self.desk = Desk()
        self.desk.open(Path(book), sheet)
        self.wait()
        self.window = self.desk.windows[0]
        self.session, self.tables = self.window.session, self.window.model_tab.tables
        self.window.move(0, 0)
        self.send("windowfocus", self.window.winId())

    def wait(self, seconds=0.08):
        until = time.monotonic() + seconds
        while time.monotonic() < until or self.desk.workers[0].pending:
            self.application.processEvents()
            time.sleep(0.005)

    def send(self, *words):
        subprocess.run(["xdotool", *map(str, words)], check=True)
        self.wait()

    def move(self, widget, point=None):
        place = widget.mapToGlobal(point or widget.rect().center()) * self.window.devicePixelRatio()
        self.send("mousemove", place.x(), place.y())

    def click(self, widget, point=None):
        self.move(widget, point)
        self.send("click", 1)

    def point(self, field, address):
        """Clicks a field, and then drags over cells."""
        self.click(field)
        view, area = self.window.grid.view, Area.from_address("", address)
        for (row, column), press in (((area.top, area.left), "mousedown"), ((area.bottom, area.right), "mouseup")):
            view.scrollTo(index := view.model().index(row - 1, column - 1))
            self.move(view.viewport(), view.visualRect(index).center())
            self.send(press, 1)

    def type(self, field, text):
        self.click(field)
        self.send("key", "ctrl+a")
        self.send("type", text)
        self.send("key", "Return")

    def choose(self, box, label):
        self.click(box)
        self.wait(0.45)  # Qt ignores a click that follows too soon
        items = box.view()
        self.click(items.viewport(), items.visualRect(items.model().index(box.findText(label), 0)).center())

    def add(self, table):
        self.click(self.tables[table].add_button)
        return self.tables[table].editors[-1].fields

    def limit(self, cells, relation, limit):
        self.point((row := self.add("constraints"))["cells"], cells)
        if relation:
            self.choose(row["relation"], relation)
        self.type(row["limit"], limit) if limit.isdigit() else self.point(row["limit"], limit)

    def picture(self, name):
        if self.pictures:
            self.wait(0.2)
            self.window.grab().save(str(Path(self.pictures, f"{name}.png")))

    def check_that_all_is_in_view(self):
        for widget in self.window.model_tab.findChildren(QComboBox) + self.window.findChildren(QPushButton):
            if widget.isVisible():
                text = widget.currentText() if isinstance(widget, QComboBox) else widget.text()
                assert (
                    widget.fontMetrics().horizontalAdvance(text) + (26 if isinstance(widget, QComboBox) else 8)
                    <= widget.width()
                ), text
        for field in filter(QLineEdit.isVisible, self.window.model_tab.findChildren(QLineEdit)):
            text = field.text() or field.placeholderText()
            assert field.visibleRegion().boundingRect() == field.rect()
            assert field.fontMetrics().horizontalAdvance(text) + 6 <= field.width(), text
        assert self.window.screen().geometry().contains(self.window.mapToGlobal(QPoint(0, self.window.height() + 25)))


def tutorial(hand):
    hand.picture("empty")
    hand.point((goal := hand.add("goals"))["cells"], "D5")
    hand.choose(goal["sense"], "Maximise")
    hand.picture("offer")
    hand.click(hand.window.model_tab.chips[0])
    hand.choose(hand.tables["genes"].editors[0].fields["kind"], "Integer")
    hand.limit("D3:D4", "", "E3:E4")
    hand.check_that_all_is_in_view()
    hand.picture("pointing")
    hand.send("key", "F5")
    hand.picture("answer")
    assert hand.session.run.result.cells == {"Sheet!B2": 24, "Sheet!C2": 14}


def roster(hand):
    hand.point(hand.add("goals")["cells"], "B5")
    for cells in ("B8:H10", "B11:H14"):
        hand.point((genes := hand.add("genes"))["cells"], cells)
        hand.choose(genes["kind"], "From a list")
        hand.type(genes["list"], "E, L, N, OFF")
    for row in range(17, 20):
        hand.limit(f"B{row}:H{row}", "\N{GREATER-THAN OR EQUAL TO}", f"B{row + 5}:H{row + 5}")
    for cells, limit in (("I8:I10", "5"), ("I11:I14", "5"), ("J8:J14", "0")):
        hand.limit(cells, "", limit)
    hand.check_that_all_is_in_view()
    hand.picture("roster")
    hand.click(hand.window.commands.buttons["start"])
    hand.picture("roster-answer")
    assert hand.session.run.result.status == "optimal"
    sys.stdout.write(f"{hand.session.run.result.fitness}\n")


if __name__ == "__main__":
    {"tutorial": tutorial, "roster": roster}[sys.argv[1]](Hand(*sys.argv[2:]))
