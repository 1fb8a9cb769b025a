"""Starts the window, on a file or on Excel's active workbook. It shows its own errors."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtNetwork import QLocalServer, QLocalSocket
from PySide6.QtWidgets import QApplication, QLabel, QMessageBox, QWidget

from sheetevolve.errors import UserError
from sheetevolve.gui.worker import Worker

if TYPE_CHECKING:
    from sheetevolve.api.host import Host
    from sheetevolve.workbook.snapshot import Workbook


def _open_session(path: Path | None) -> "tuple[Host, Workbook, str]":
    """On the worker's thread, where the slow imports cannot freeze the splash."""
    from sheetevolve.api.host import FileHost

    session: Host
    if path:
        session = FileHost(path)
    else:
        from sheetevolve.api.excel_host import ExcelHost
        from sheetevolve.excel.connection import active_book

        session = ExcelHost(active_book())
    return session, session.snapshot(), session.active_sheet()


def claim(identity: str, on_knock: Callable[[], None]) -> QLocalServer | None:
    """One window for each workbook: None if another has it, and that one has been asked to come forward."""
    name = "sheetevolve-" + hashlib.sha256(f"{Path.home()}|{identity}".encode()).hexdigest()[:16]
    other = QLocalSocket()
    other.connectToServer(name)
    if other.waitForConnected(500):
        return None
    QLocalServer.removeServer(name)  # left by a window that was killed
    server = QLocalServer()
    server.setSocketOptions(QLocalServer.SocketOption.UserAccessOption)
    server.newConnection.connect(on_knock)
    server.listen(name)
    return server


class Launch:
    def __init__(self, path: Path | None, sheet: str | None, action: str) -> None:
        self._sheet, self._action = sheet, action
        self.worker, self.failure = Worker(), ""
        self.window: QWidget | None = None
        self.splash = QLabel(
            "Starting sheetevolve\N{HORIZONTAL ELLIPSIS}\nThe first start takes up to a minute.", margin=28
        )
        self.splash.setWindowFlag(Qt.WindowType.SplashScreen)
        self.splash.show()
        self.worker.failed.connect(self._fail)
        self.worker.submit(lambda: _open_session(path), self._show)

    def _show(self, opened: "tuple[Host, Workbook, str]") -> None:
        from sheetevolve.gui.window import Window

        session, book, active = opened
        self._server = claim(session.identity, self._come_forward)
        if self._server is None:
            return QApplication.quit()
        self.worker.failed.disconnect(self._fail)
        self.window = window = Window(session, self.worker, book, book.find_sheet(self._sheet or active) or "")
        window.page_bar.setCurrentIndex(int(self._action == "discover"))
        if self._action == "start":
            window.panel.start.click()
        window.show()
        self.splash.close()

    def _come_forward(self) -> None:
        if self.window:
            self.window.showNormal()
            self.window.raise_()
            self.window.activateWindow()

    def _fail(self, error: UserError) -> None:
        self.splash.close()
        self.failure = str(error)
        self.box = QMessageBox(
            QMessageBox.Icon.Warning, "sheetevolve", self.failure, textFormat=Qt.TextFormat.PlainText
        )
        self.box.finished.connect(QApplication.quit)
        self.box.show()


def run_window(path: Path | None, sheet: str | None, action: str) -> None:
    application = QApplication(["sheetevolve"])
    application.setStyle("Fusion")  # it follows dark mode on every system
    launch = Launch(path, sheet, action)
    application.exec()
    launch.worker.finish()
    if launch.failure:
        raise UserError(launch.failure)
