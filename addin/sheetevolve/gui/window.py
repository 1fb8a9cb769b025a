"""The window. It shows a session, and passes on to it what the user does."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QHBoxLayout, QLabel, QMainWindow, QSplitter, QTabWidget, QVBoxLayout, QWidget

from sheetevolve.gui import files
from sheetevolve.gui.answer_tab import AnswerTab
from sheetevolve.gui.commands import Commands
from sheetevolve.gui.discover_tab import DiscoverTab
from sheetevolve.gui.grid import Grid
from sheetevolve.gui.look import Choice, Text
from sheetevolve.gui.model_tab import ModelTab
from sheetevolve.gui.offer import Offer
from sheetevolve.gui.options_tab import OptionsTab
from sheetevolve.gui.picking import ExcelPicking, GridPicking
from sheetevolve.gui.pointing import Pointer
from sheetevolve.session.draft import Draft
from sheetevolve.session.session import Session
from sheetevolve.session.state import Phase

_POINTING = "Select cells {} to fill this field, or type. Enter ends, and Esc cancels."

# Sizes in pixels. The whole fits a screen of 1366 by 768 at 125%.
_PANEL_WIDTH, _NARROWEST_PANEL, _SHEET_LIST_WIDTH = 670, 660, 170
_WIDEST_WINDOW, _TALLEST_WINDOW, _TITLE_BAR = 1400, 760, 40
_MARGIN, _SPLITTER_WIDTH = 8, 10


class Window(QMainWindow):
    closed = Signal()

    def __init__(self, session: Session, open_file: files.Open) -> None:
        super().__init__()
        self.session, self.pointer, in_excel = session, Pointer(), session.host.in_excel
        self.model_tab, self.options_tab = ModelTab(self.pointer, in_excel), OptionsTab(in_excel)
        self.answer_tab, self.discover_tab = AnswerTab(), DiscoverTab(session, self.pointer)
        self.tabs, self.sheets, self.offer, self.status = QTabWidget(documentMode=True), Choice(), Offer(), Text()
        self.grid = None if in_excel else Grid()
        self.picking = (
            GridPicking(session, self.pointer, self.grid) if self.grid else ExcelPicking(session, self.pointer)
        )
        self.commands = Commands(self, session, self._with_edits, open_file)
        self._draft: Draft | None = None
        """What the fields show. They are filled again only when the session's draft differs from it."""
        self._is_filling = self._was_running = False
        self._message = session.message
        self._lay_out()
        self._connect()
        self.show_state()

    def _lay_out(self) -> None:
        pages = self.model_tab, self.answer_tab, self.options_tab, self.discover_tab
        for page, title in zip(pages, ("&Model", "&Answer", "&Options", "&Discover a formula")):
            self.tabs.addTab(page, title)
        chooser = QHBoxLayout(corner := QWidget())
        chooser.setContentsMargins(0, 0, 0, 2)
        chooser.addWidget(QLabel("Sheet"))
        chooser.addWidget(self.sheets)
        self.sheets.setAccessibleName("Sheet")
        self.sheets.setFixedWidth(_SHEET_LIST_WIDTH)
        self.tabs.setCornerWidget(corner)
        column = QVBoxLayout(panel := QWidget())
        column.setContentsMargins(0, 0, 0, 0)
        for widget in (self.tabs, self.offer, self.status, self.commands.bar):
            column.addWidget(widget, widget is self.tabs)
        panel.setMinimumWidth(_NARROWEST_PANEL)
        halves = QSplitter(childrenCollapsible=False, handleWidth=_SPLITTER_WIDTH)
        halves.setContentsMargins(_MARGIN, _MARGIN // 2, _MARGIN, _MARGIN)
        for part in filter(None, (self.grid, panel)):
            halves.addWidget(part)
        self.setCentralWidget(halves)
        room = self.screen().availableSize()
        width = min(_WIDEST_WINDOW if self.grid else _PANEL_WIDTH + 2 * _MARGIN, room.width())
        self.resize(width, min(_TALLEST_WINDOW, room.height() - _TITLE_BAR))
        halves.setStretchFactor(0, 1)
        halves.setSizes([width - _PANEL_WIDTH - 2 * _MARGIN - _SPLITTER_WIDTH, _PANEL_WIDTH])
        self.setWindowFlag(Qt.WindowType.WindowStaysOnTopHint, self.grid is None)
        self.tabs.setFocus()

    def _connect(self) -> None:
        session = self.session
        session.on_change = self.show_state
        self.model_tab.changed.connect(self._pass_on_edits)
        self.options_tab.changed.connect(self._pass_on_edits)
        self.options_tab.show_in_sheet.toggled.connect(partial(setattr, session.host.watch, "show_in_sheet"))
        self.options_tab.on_top.toggled.connect(self._stay_on_top)
        self.answer_tab.chosen.connect(session.choose)
        self.offer.replied.connect(session.reply)
        self.sheets.textActivated.connect(lambda sheet: self._with_edits(partial(session.switch, sheet)))
        self.pointer.changed.connect(self._show_status)
        self.tabs.currentChanged.connect(self._turn_page)

    def obey(self, action: str, sheet: str) -> None:
        """For a ribbon button: show, start or discover."""
        self.showNormal()
        self.raise_()
        self.activateWindow()
        if sheet:
            self._with_edits(partial(self.session.switch, sheet))
        if action == "discover":
            self.tabs.setCurrentWidget(self.discover_tab)
        elif action == "start" and sheet in ("", self.session.sheet):
            self._with_edits(self.session.start)

    def _pass_on_edits(self) -> None:
        if self._draft and not self._is_filling:
            options, overwrites = self.options_tab.options(), self.options_tab.replace_formulas.isChecked()
            self._draft = replace(
                self._draft, tables=self.model_tab.rows(), options=options, replaces_formulas=overwrites
            )
            self.session.edit(self._draft)

    def _with_edits(self, action: Callable[[], object]) -> None:
        """Runs an action once the session has all that was typed, since F5 may come in the middle of a field.

        Leaving a field that points at another sheet may raise a question. The action is then dropped.
        """
        self._pass_on_edits()
        question = self.session.question
        if field := self.pointer.field:
            field.clearFocus()
            self.pointer.end()
        if self.session.question is question:
            action()

    def _turn_page(self) -> None:
        """Qt would give the focus to the page's first field, which would then take the next cell that is clicked."""
        self.tabs.setFocus()
        self.show_state()

    def _stay_on_top(self, on: bool) -> None:
        self.setWindowFlag(Qt.WindowType.WindowStaysOnTopHint, on)
        self.show()

    def show_state(self) -> None:
        session = self.session
        if session.phase is Phase.CLOSED:
            self.close()
            return
        self._show_model()
        self._follow_the_run()
        self.answer_tab.show_view(
            session.progress or (session.run.view if session.run else None), session.is_stale and not session.progress
        )
        self.discover_tab.show_state()
        self.commands.show_state(is_discovering=self.tabs.currentWidget() is self.discover_tab)
        self.offer.ask(session.question)
        self._show_status()
        if self.grid and isinstance(self.picking, GridPicking):
            overlay = session.progress.cells if session.progress else {}
            shown = session.shown if [*session.shown.sheets] == [*session.book.sheets] else session.book
            self.grid.show_book(shown, self.picking.sheet, session.page.reading.model, overlay)
            self.grid.show_tab()
            if self.windowFilePath() != str(session.book.path):
                self.setWindowFilePath(str(session.book.path))
                files.remember(session.book.path)
        mark = "\N{BULLET} " if session.has_unsaved_work and self.grid else ""
        self.setWindowTitle(f"{mark}{session.book.path.name} \N{EN DASH} sheetevolve")

    def _show_model(self) -> None:
        session, page = self.session, self.session.page
        if page.draft != self._draft:
            self._is_filling, self._draft = True, page.draft
            self.model_tab.set_rows(page.draft.tables)
            self.options_tab.set_options(page.draft.options)
            self.options_tab.replace_formulas.setChecked(page.draft.replaces_formulas)
            self._is_filling = False
        if not session.progress:
            self.model_tab.annotate(page.reading, session.hints)
        if [self.sheets.itemText(i) for i in range(self.sheets.count())] != [*session.book.sheets]:
            self.sheets.clear()
            self.sheets.addItems([*session.book.sheets])
        self.sheets.setCurrentText(session.sheet)
        for widget in (self.model_tab, self.options_tab, self.sheets):
            widget.setEnabled(session.phase is not Phase.RUNNING)
        self.tabs.setTabText(
            self.tabs.indexOf(self.answer_tab), "&Answer (out of date)" if session.is_stale else "&Answer"
        )

    def _follow_the_run(self) -> None:
        """The room goes to the answer while it runs, and back to the model if that needs mending."""
        session, is_running = self.session, self.session.phase is Phase.RUNNING
        has_begun, self._was_running = is_running and not self._was_running, is_running
        has_failed, self._message = session.message.is_trouble and session.message is not self._message, session.message
        if self.tabs.currentWidget() is self.discover_tab:
            return
        if has_failed and (session.page.reading.obstacle or not session.has_answer):
            self.tabs.setCurrentWidget(self.model_tab)
            self.model_tab.show_first_complaint(session.page.reading)
        elif has_begun:
            self.tabs.setCurrentWidget(self.answer_tab)

    def _show_status(self) -> None:
        text, is_trouble = self.session.message
        if self.pointer.field and not is_trouble:
            text = _POINTING.format("in the grid" if self.grid else "in Excel")
        self.status.say(text, is_trouble)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow():
            self.session.refresh()
        elif event.type() == QEvent.Type.PaletteChange and self.isVisible():
            self.show_state()
        super().changeEvent(event)

    def closeEvent(self, event: QCloseEvent) -> None:
        """The session decides, and may first ask or stop a run."""
        if self.session.phase is not Phase.CLOSED:
            self._with_edits(self.session.close)
        event.setAccepted(self.session.phase is Phase.CLOSED)
        if event.isAccepted():
            self.closed.emit()
