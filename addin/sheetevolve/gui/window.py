"""The window: it ties the tabs and the run's buttons to a session."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QEvent, Qt, QTimer
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import (
    QComboBox,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QSplitter,
    QStackedWidget,
    QTabBar,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from sheetevolve.api.host import Host, Update, Watch
from sheetevolve.api.result import Result
from sheetevolve.errors import UserError
from sheetevolve.formula.references import References
from sheetevolve.gui.discover_tab import DiscoverTab
from sheetevolve.gui.draft import to_draft, to_model
from sheetevolve.gui.grid import Grid
from sheetevolve.gui.model_tab import ModelTab
from sheetevolve.gui.offer import Offer
from sheetevolve.gui.options_tab import OptionsTab
from sheetevolve.gui.run_panel import RunPanel
from sheetevolve.gui.worker import Worker
from sheetevolve.model.definition import Model
from sheetevolve.model.storage import Stored, has_model, load_model
from sheetevolve.output.record import read_record
from sheetevolve.workbook.address import Area
from sheetevolve.workbook.snapshot import Workbook

_LOOK_FOR_BOOK_EVERY = 2000  # ms


class Window(QWidget):
    def __init__(self, session: Host, worker: Worker, book: Workbook, sheet: str) -> None:
        super().__init__()
        self.session, self.worker, self.book = session, worker, book
        self.result: Result | None = None
        self.running = self._closing = False
        self._solver: Model | None = None
        self._drafts: dict[str, Stored] = {}
        self._as_run: Model | None = None
        """The model that the last run stored, while `book` is too old to show it."""
        self._sheet = ""
        self._build()
        self._connect()
        sheet = (
            sheet
            if sheet in book.sheets
            else next((x for x in book.sheets if has_model(book, x)), next(iter(book.sheets)))
        )
        self.sheets.addItems(list(book.sheets))
        self.sheets.setCurrentText(sheet)
        self._open_sheet(sheet)
        self.sheets.textActivated.connect(self._open_sheet)

    def _build(self) -> None:
        in_excel = self.session.in_excel
        self.setWindowTitle(f"{self.book.path.name} \N{EN DASH} sheetevolve")
        self.sheets, self.offer, self.grid = QComboBox(), Offer(), None if in_excel else Grid()
        self.model_tab, self.options_tab, self.panel = ModelTab(self.pick), OptionsTab(in_excel), RunPanel(in_excel)
        self.tabs = QTabWidget()
        self.tabs.addTab(self.model_tab, "&Model")
        self.tabs.addTab(self.options_tab, "&Options")
        label = QLabel("&Sheet")
        label.setBuddy(self.sheets)
        top, halves = QHBoxLayout(), QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        top.addWidget(label)
        top.addWidget(self.sheets, 1)
        halves.addWidget(self.tabs)
        halves.addWidget(self.panel)
        halves.setSizes([330, 470])
        halves.setHandleWidth(10)
        column = QVBoxLayout(controls := QWidget())
        column.setContentsMargins(0, 0, 0, 0)
        column.addLayout(top)
        column.addWidget(self.offer)
        self.discover_tab = DiscoverTab(self.session, self.worker, self.pick, lambda: self._sheet)
        self.pages, self.page_bar = QStackedWidget(), QTabBar(expanding=False, drawBase=False)
        for title, page in (("Optimise", halves), ("Discover a formula", self.discover_tab)):
            self.page_bar.addTab(title)
            self.pages.addWidget(page)
        self.page_bar.currentChanged.connect(self.pages.setCurrentIndex)
        top.insertWidget(0, self.page_bar)
        top.insertSpacing(1, 12)
        column.addWidget(self.pages, 1)
        whole = QSplitter(childrenCollapsible=False, handleWidth=10)
        for part in filter(None, (self.grid, controls)):
            whole.addWidget(part)
        whole.setSizes([740, 560])
        QVBoxLayout(self).addWidget(whole)
        room = self.screen().availableSize()
        self.resize(min(580 if in_excel else 1320, room.width()), min(860, room.height() - 60))
        self.setWindowFlag(Qt.WindowType.WindowStaysOnTopHint, in_excel)

    def _connect(self) -> None:
        panel, session, post = self.panel, self.session, self.worker.post
        session.watch = Watch(on_update=partial(post, self._show_update), on_status=partial(post, panel.status.say))
        self.worker.failed.connect(self._show_failure)
        self.model_tab.changed.connect(self._check)
        panel.start.clicked.connect(lambda: self._start(resume=False))
        panel.resume.clicked.connect(lambda: self._start(resume=True))
        panel.stop.clicked.connect(session.watch.stop.set)
        panel.reset.clicked.connect(self._reset)
        panel.keep.clicked.connect(lambda: self._keep(with_sheet=False))
        panel.keep_with_sheet.clicked.connect(lambda: self._keep(with_sheet=True))
        panel.restore.clicked.connect(lambda: self.worker.submit(session.restore, panel.status.say))
        panel.alternatives.activated.connect(self._choose)
        self.options_tab.show_in_sheet.toggled.connect(partial(setattr, session.watch, "show_in_sheet"))
        self.options_tab.on_top.toggled.connect(self._stay_on_top)
        self._timer = QTimer(self, interval=_LOOK_FOR_BOOK_EVERY)
        self._timer.timeout.connect(self._look_for_book)
        self._timer.start()

    @property
    def references(self) -> References:
        return References(self.book, self._sheet)

    def _stay_on_top(self, on: bool) -> None:
        self.setWindowFlag(Qt.WindowType.WindowStaysOnTopHint, on)
        self.show()

    def _look_for_book(self) -> None:
        if not self.worker.pending:
            self.worker.submit(self.session.is_open, self._close_unless)

    def _close_unless(self, book_is_open: bool) -> None:
        if not book_is_open:
            self.close()

    def _open_sheet(self, sheet: str) -> None:
        if sheet == self._sheet:
            return
        if self._sheet:
            self._drafts.pop(self._sheet, None)
            if (typed := self._read()[0]).model != self._stored_model(self.book):
                self._drafts[self._sheet] = typed
        self._sheet, self.result, self._as_run = sheet, None, None
        self.offer.hide()
        self.panel.clear()
        self.panel.status.say("")
        stored = Stored(Model(sheet), "")
        try:
            stored = self._drafts.get(sheet) or load_model(self.book, sheet)
        except UserError as error:
            self.panel.status.say(str(error).partition(" To start again")[0].partition(" Mend it")[0], trouble=True)
        if stored.source.startswith("Solver's model in"):
            self.offer.ask(
                "This sheet has a Solver model.",
                ("Use it", partial(self._set_model, stored)),
                ("Not now", lambda: None),
            )
            stored = Stored(Model(sheet), "")
        elif stored.source.startswith("Solver's"):
            self.panel.status.say("Solver's model on this sheet has changed, so it is shown here.")
        if self.grid:
            self.grid.set_book(self.book, sheet)
            self.grid.lay_over({})
        self._set_model(stored)
        self.worker.submit(self.session.has_leftovers, self._offer_originals)

    def _stored_model(self, book: Workbook) -> Model | None:
        try:
            return load_model(book, self._sheet).model
        except UserError:
            return None

    def _set_model(self, stored: Stored) -> None:
        self._solver = stored.solver
        self.model_tab.set_draft(to_draft(stored.model, self.references))
        self.options_tab.set_options(stored.model.options)
        self._check()
        self._set_running(False)

    def _offer_originals(self, left_over: bool) -> None:
        def recover(originals: bool) -> Callable[[], None]:
            return lambda: self.worker.submit(partial(self.session.recover, originals), self.panel.status.say)

        if left_over:
            text = "The last run on this workbook was cut off, so its cells may hold a trial."
            self.offer.ask(text, ("Restore originals", recover(True)), ("Leave them", recover(False)))

    def _read(self) -> tuple[Stored, str]:
        """The model as typed, with its mistakes marked; and what stands in the way of a run, if anything."""
        model, complaints = to_model(self.model_tab.draft(), self.options_tab.options(), self.references)
        self.model_tab.complain(complaints)
        obstacle = next((x.message if x.table < 0 else "Mend the marked field first." for x in complaints), "")
        return Stored(model, "the window", self._solver), obstacle

    def _check(self) -> None:
        stored, _ = self._read()
        if self.grid:
            self.grid.mark(stored.model)

    def pick(self, field: QLineEdit) -> None:
        def fill(areas: list[Area]) -> None:
            if not areas:
                return self.panel.status.say("Select some cells first.", trouble=True)
            field.setText(",".join(map(self.references.show, areas)))
            field.editingFinished.emit()

        fill(self.grid.selection()) if self.grid else self.worker.submit(self.session.selection, fill)

    def _set_running(self, running: bool) -> None:
        self.running = running
        self.model_tab.setEnabled(not running)
        self.sheets.setEnabled(not running)
        self.discover_tab.setEnabled(not running)
        self.panel.set_state(running, self.result is not None, bool(self.result or read_record(self.book, self._sheet)))

    def _adopt(self, book: Workbook | None) -> None:
        if book is None:
            return
        if list(book.sheets) != list(self.book.sheets):
            self.sheets.clear()
            self.sheets.addItems(list(book.sheets))
            self.sheets.setCurrentText(self._sheet)
        if self._sheet not in book.sheets:
            self._sheet, self.book = "", book
            self._open_sheet(self.sheets.currentText())
            return
        moved = self._moved_model(book)
        self.book, self._as_run = book, None
        if moved:
            self._set_model(moved)

    def _moved_model(self, book: Workbook) -> Stored | None:
        """Rows inserted in Excel move the stored model, and the window must follow, unless it has been edited."""
        before, typed = self._as_run or self._stored_model(self.book), self._read()[0].model
        if before is None or not typed.genes or replace(typed, options=before.options) != before:
            return None
        if self._stored_model(book) in (None, before):
            return None
        now = load_model(book, self._sheet)
        return now._replace(model=replace(now.model, options=typed.options))

    def _start(self, resume: bool) -> None:
        def search(book: Workbook) -> None:
            sheet = self._sheet
            self._adopt(book)
            stored, obstacle = self._read()
            if self._sheet != sheet:
                obstacle = f'The sheet "{sheet}" has been renamed or deleted. Choose a sheet, and press Start.'
            if obstacle or self._closing:
                self.tabs.setCurrentIndex(0)
                return self._show_failure(UserError(obstacle))
            self._set_running(True)
            self.worker.submit(partial(self.session.solve, book, stored, resume), self._finish)

        if self.discover_tab.running:
            return self.panel.status.say("A formula is being discovered. Stop that first.", trouble=True)
        self.session.watch.stop.clear()
        self.offer.hide()
        self._set_running(True)
        self.panel.status.say("Compiling the sheet\N{HORIZONTAL ELLIPSIS}")
        self.worker.submit(self.session.snapshot, search)

    def _show_update(self, update: Update) -> None:
        self.panel.status.say(f"Searching: {update.trials:,} trials in {update.seconds:.0f} s.")
        self.panel.show_update(update, self.references)

    def _finish(self, result: Result) -> None:
        self._as_run = result.stored.model if self.session.in_excel else None
        self.panel.list_alternatives(result)
        self._show_result(result)
        self._set_running(False)
        self.panel.keep.setFocus()
        self._refresh()

    def _show_result(self, result: Result) -> None:
        self.result = result
        self.panel.show_result(result)
        if self.grid:
            self.worker.submit(result.changed_cells, self.grid.lay_over)

    def _show_failure(self, error: UserError) -> None:
        if self.discover_tab.running or (self.pages.currentIndex() and not self.running):
            return self.discover_tab.show_failure(error)
        self._set_running(False)
        self.panel.status.say(str(error), trouble=True)
        if self._closing:
            self.close()
        else:
            self.worker.submit(self.session.has_leftovers, self._offer_originals)

    def _refresh(self) -> None:
        if self._closing:
            self.close()
        elif self.session.in_excel and not self.running:
            self.worker.submit(self.session.snapshot_if_free, self._adopt)

    def _choose(self, index: int) -> None:
        if result := self.result:
            self.worker.submit(
                partial(self.session.choose, result, (result.front or result.best)[index]), self._show_result
            )

    def _keep(self, with_sheet: bool) -> None:
        if self.result:
            self.worker.submit(partial(self.session.keep, self.result, with_sheet), self.panel.status.say)

    def _reset(self) -> None:
        self.result = None
        self.panel.clear()
        self._set_running(False)
        if self.grid:
            self.grid.lay_over({})
        self.worker.submit(self.session.reset, self.panel.status.say)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow() and not self.worker.pending:
            self._refresh()  # the user may have been editing in Excel
        super().changeEvent(event)

    def closeEvent(self, event: QCloseEvent) -> None:
        """During a run, the first close stops it and waits for the cells to be put right."""
        watch = self.session.watch
        if self.running and not self._closing:
            self._closing = True
            watch.stop.set()
            return event.ignore()
        self._timer.stop()
        stored, obstacle = self._read()
        watch.stop.set()
        watch.quit.set()
        self.worker.submit(partial(self.session.close, None if obstacle else stored))
        event.accept()
