"""Starts the window, on a file or on Excel's active workbook. It shows its own errors."""

import hashlib
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QLocale
from PySide6.QtNetwork import QLocalServer, QLocalSocket
from PySide6.QtWidgets import QApplication, QLabel

from sheetevolve.errors import UserError
from sheetevolve.excel.place import Place
from sheetevolve.gui.worker import Worker

if TYPE_CHECKING:
    from sheetevolve.gui.welcome import Welcome
    from sheetevolve.gui.window import Window
    from sheetevolve.hosts.host import Host
    from sheetevolve.workbook.snapshot import Workbook

_OPENING = "Opening\N{HORIZONTAL ELLIPSIS}\nThe first start takes up to a minute."


def _open_host(source: Path | Place, while_busy: Callable[[], None]) -> "tuple[Host, Workbook, str]":
    """On the worker's thread, where the slow imports cannot freeze the splash."""
    from sheetevolve.hosts.excel_host import ExcelHost
    from sheetevolve.hosts.host import FileHost

    host: Host
    if isinstance(source, Path):
        host, sheet = FileHost(source), ""
    else:
        from sheetevolve.excel.connection import book_at

        live = book_at(source, while_busy)
        sheet = source.sheet or live.active_sheet()
        host = ExcelHost(live)
    host.watch.on_status = lambda _: while_busy()
    book = host.snapshot()
    _ = book.used  # this index takes a while for a large sheet
    return host, book, sheet


def claim(identity: str, request: str, on_request: Callable[[str], object]) -> QLocalServer | None:
    """One window for each workbook: None if another has it, and that one has been given the request."""
    name = "sheetevolve-" + hashlib.sha256(f"{Path.home()}|{identity}".encode()).hexdigest()[:16]
    other = QLocalSocket()
    other.connectToServer(name)
    if other.waitForConnected(500):
        other.write(request.encode())
        other.waitForBytesWritten(500)
        other.waitForDisconnected(2000)  # Windows would drop a request that has not been read
        return None
    QLocalServer.removeServer(name)  # left by a window that was killed
    server = QLocalServer()

    def listen() -> None:
        caller = server.nextPendingConnection()
        if caller.bytesAvailable() or caller.waitForReadyRead(500):
            on_request(bytes(caller.readAll().data()).decode(errors="replace"))
        caller.close()

    server.setSocketOptions(QLocalServer.SocketOption.UserAccessOption)
    server.newConnection.connect(listen)
    server.listen(name)
    return server


class Desk:
    """The windows of this process. Each workbook has its own, with a worker of its own."""

    def __init__(self) -> None:
        # Each cell that is painted must win the interpreter back from the worker. By default that takes 5 ms.
        sys.setswitchinterval(0.0002)
        self.windows: list[Window] = []
        self.workers: list[Worker] = []
        self.welcome: Welcome | None = None
        self.splash = QLabel(margin=28)
        self.splash.setWindowTitle("sheetevolve")

    def open(self, source: Path | Place, sheet: str | None = None, action: str = "show") -> None:
        """A file, or a workbook in Excel. `action` is show, start or discover."""
        self.workers.append(worker := Worker())

        def while_busy() -> None:
            from sheetevolve.excel.calling import WAITING

            if self.splash.isHidden():
                raise UserError("Excel stayed busy.")
            worker.post(partial(self.splash.setText, WAITING))

        self.splash.setText(_OPENING)
        self.splash.show()
        worker.submit(partial(_open_host, source, while_busy), partial(self._show, worker, sheet, action), self._greet)

    def _show(self, worker: Worker, sheet: str | None, action: str, opened: "tuple[Host, Workbook, str]") -> None:
        from sheetevolve.gui.window import Window
        from sheetevolve.session.session import Session

        host, book, active = opened
        wanted = book.find_sheet(sheet or active) or sheet or active
        if server := claim(host.identity, f"{action} {wanted}", lambda request: window.obey(*request.split(" ", 1))):
            session = Session(host, worker, book, wanted, QLocale().decimalPoint())
            self.windows.append(window := Window(session, self.open))
            window.closed.connect(server.close)
            server.setParent(window)
            window.obey(action, wanted)
            if self.welcome:
                self.welcome.close()
        self.splash.close()

    def _greet(self, error: UserError) -> None:
        """No workbook could be opened, so it says why, and offers others."""
        from sheetevolve.gui.welcome import Welcome

        if self.splash.isVisible():
            self.welcome = self.welcome or Welcome(self.open)
            self.welcome.message.say(str(error))
            self.welcome.show()
            self.splash.close()


def run_window(source: Path | Place, sheet: str | None, action: str) -> None:
    application = QApplication(["sheetevolve"])
    application.setStyle("Fusion")  # it follows dark mode on every system
    desk = Desk()
    desk.open(source, sheet, action)
    application.exec()
    for worker in desk.workers:
        worker.finish()
