import sys

import pytest

from tests.conftest import lacking
from tests.conftest import pytest_plugins as qt_plugin

# Xvfb and xdotool are for Linux. On Windows, tests/windows presses real keys.
collect_ignore = [] if sys.platform == "linux" else ["test_by_hand.py"]

if not qt_plugin:

    @pytest.fixture
    def qtbot():
        lacking("A library that Qt needs")


@pytest.fixture
def open_window(qtbot):
    from sheetevolve.gui.window import Window
    from sheetevolve.gui.worker import Worker
    from sheetevolve.session.session import Session

    drivers = []

    def show(host, sheet=""):
        window = Window(Session(host, worker := Worker(), host.snapshot(), sheet), lambda path: None)
        window.obey("show", "")
        qtbot.waitUntil(window.isActiveWindow)
        drivers.append(Driver(window, worker, qtbot))
        return drivers[-1]

    yield show
    for driver in drivers:
        driver.session.stop()
        driver.session.phase = driver.session.phase.CLOSED
        driver.window.close()
        driver.worker.finish()
        driver.session.on_change = lambda: None
        driver.window.picking.deleteLater()


class Driver:
    """Works the window by keys and clicks."""

    def __init__(self, window, worker, qtbot):
        self.window, self.session, self.worker, self.qtbot = window, window.session, worker, qtbot
        self.settle()

    def settle(self):
        self.qtbot.waitUntil(lambda: not self.worker.pending, timeout=120_000)

    def click(self, button, wait=True):
        button = self.window.commands.buttons.get(button, button)
        assert button.isEnabled()
        button.click()
        if wait:
            self.settle()

    def reply(self, label):
        self.click(next(button for button in self.window.offer.buttons if button.text() == label))

    def row(self, table, row=-1):
        return self.window.model_tab.tables[table].editors[row]

    def fill(self, field, text):
        if hasattr(field, "findText"):
            assert field.findText(text) >= 0
            field.setCurrentText(text)
        else:
            field.setFocus()
            field.clear()
            self.qtbot.keyClicks(field, text + "\r")
        self.settle()

    def type_row(self, table, **texts):
        self.click(self.window.model_tab.tables[table].add_button)
        for name, text in texts.items():
            self.fill(self.row(table).fields[name], text)

    def shown(self, row, column):
        return self.window.grid.view.model().index(row - 1, column - 1).data()

    @property
    def status(self):
        return self.window.status.text()

    @property
    def headline(self):
        return self.window.answer_tab.headline.text()
