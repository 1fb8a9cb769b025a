"""The window's menus and buttons."""

from collections.abc import Callable
from functools import partial

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QHBoxLayout, QMainWindow, QMenu, QPushButton, QWidget

from sheetevolve.gui import files
from sheetevolve.hosts.result import output_path
from sheetevolve.session.session import Session
from sheetevolve.session.state import Phase

Action = Callable[[], object]


class Commands:
    def __init__(
        self, window: QMainWindow, session: Session, with_edits: Callable[[Action], None], open_file: files.Open
    ) -> None:
        """`with_edits` runs an action once the session has all that was typed."""
        self._window, self._session, self._with_edits = window, session, with_edits
        self.actions: dict[str, QAction] = {}
        in_excel, keep = session.host.in_excel, "Keep" if session.host.in_excel else "Save"
        file_menu, edit_menu, run_menu, help_menu = map(window.menuBar().addMenu, ("&File", "&Edit", "&Run", "&Help"))
        if not in_excel:
            files.add_file_choices(file_menu, open_file)
            file_menu.addSeparator()
        self._add(file_menu, "save", keep, "Ctrl+S", session.save)
        if not in_excel:
            self._add(file_menu, "save_as", "Save As\N{HORIZONTAL ELLIPSIS}", "F12", self._save_as)
        self._add(file_menu, "report", f"{keep} with results sheet", "", partial(session.save, with_sheet=True))
        file_menu.addSeparator()
        file_menu.addAction("&Close", "Ctrl+W", window.close)
        self._add(edit_menu, "undo", "Undo the last change to the model", "Ctrl+Z", session.undo)
        self._add(run_menu, "start", "Start", "F5", session.start)
        self._add(run_menu, "stop", "Stop", "Esc", session.stop)
        self._add(run_menu, "continue", "Continue", "F6", partial(session.start, resume=True))
        self._add(run_menu, "restore", "Restore originals", "F8", session.restore)
        self._add(run_menu, "reset", "Restore, and forget the population", "", session.reset)
        help_menu.addAction("&Manual", "F1", files.open_manual)
        self.buttons = {name: self._button(name) for name in ("start", "stop", "continue", "restore", "report", "save")}
        self.buttons["start"].setDefault(True)
        self.buttons["report"].setText("With results sheet")
        self.buttons["restore"].setText("Restore")
        line = QHBoxLayout(bar := QWidget())
        line.setContentsMargins(0, 0, 0, 0)
        for name in ("start", "stop", "continue", "restore", "save", "report"):
            line.addWidget(self.buttons[name])
        line.insertStretch(3)
        self.bar = bar

    def _add(self, menu: QMenu, name: str, text: str, keys: str, action: Action) -> None:
        self.actions[name] = menu.addAction(text, QKeySequence(keys), lambda: self._with_edits(action))

    def _button(self, name: str) -> QPushButton:
        action = self.actions[name]
        button, keys = QPushButton(action.text()), action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        button.setToolTip(f"{action.text()} ({keys})" if keys else action.text())
        button.clicked.connect(action.trigger)
        return button

    def _save_as(self) -> None:
        if path := files.ask_where_to_save(self._window, output_path(self._session.book, None)):
            self._session.save(path=path)

    def show_state(self, is_discovering: bool) -> None:
        session = self._session
        is_idle = session.phase is Phase.IDLE
        allowed = {
            "start": is_idle and not is_discovering,
            "stop": session.phase is Phase.RUNNING,
            "continue": is_idle and session.can_continue and not is_discovering,
            "restore": is_idle and session.can_restore,
            "reset": is_idle and session.run is not None,
            "save": is_idle and session.can_save,
            "save_as": is_idle,
            "report": is_idle and session.can_report,
            "undo": is_idle and bool(session.page.earlier),
        }
        for name, action in self.actions.items():
            action.setEnabled(allowed[name])
        for name, button in self.buttons.items():
            button.setEnabled(allowed[name])
        self.bar.setVisible(not is_discovering)
