"""The window's state machine. It owns the models, the run and the unsaved work; the window only shows it.

Its methods return at once. What takes time goes to the worker, and `on_change` tells of each new state.
There is at most one answer at a time, and it belongs to the sheet in view. Two rules hold throughout: a file that is
saved holds the values that the grid shows, and no result is lost without a question.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from sheetevolve.errors import UserError
from sheetevolve.formula.references import References
from sheetevolve.hosts.host import Host, Update, Watch
from sheetevolve.hosts.job import edited, texts_of
from sheetevolve.hosts.result import Result
from sheetevolve.model.other_products import own_sheets
from sheetevolve.model.storage import Stored, has_model
from sheetevolve.output.record import record_key
from sheetevolve.search.stopping import Moment
from sheetevolve.session import keeping
from sheetevolve.session.draft import Draft
from sheetevolve.session.hints import Hints, hints_for, with_every_value
from sheetevolve.session.pages import Page, Pages
from sheetevolve.session.reading import Reading
from sheetevolve.session.state import Message, Phase, Question, Run, Worker
from sheetevolve.session.views import View, after, answer_view, progress_view
from sheetevolve.workbook.address import Area, Cell
from sheetevolve.workbook.labels import label_of
from sheetevolve.workbook.snapshot import Workbook
from sheetevolve.workbook.values import Value

if TYPE_CHECKING:
    from sheetevolve.hosts.finding import Finding

T = TypeVar("T")
Action = Callable[[], object]


def _nothing() -> None:
    """The reply to a question that changes nothing."""


class Session:
    def __init__(self, host: Host, worker: Worker, book: Workbook, sheet: str = "", decimal_mark: str = ".") -> None:
        self.host, self._worker, self._pages = host, worker, Pages(book, decimal_mark)
        self.on_change: Action = _nothing
        self.shown = book
        """The workbook with the values that the user sees."""
        self.phase, self.message, self.hints = Phase.IDLE, Message(), Hints()
        self.question: Question | None = None
        self.run: Run | None = None
        self.progress: View | None = None
        self.finding: Finding | None = None
        self._after_work: Action | None = None
        """What to do once the worker is free: closing waits here for a run to stop."""
        self._finding_is_unsaved = self._has_tried_to_store = self._is_polling = False
        self._filled: tuple[Workbook, Workbook] | None = None
        """The last snapshot, and the same with a value for every formula."""
        host.watch = Watch(on_status=lambda text: worker.post(partial(self._say, text)))
        self._open(sheet if sheet in book.sheets else self._first_sheet())
        self._look_for_leftovers()

    # What the window shows

    @property
    def book(self) -> Workbook:
        """As the host has it."""
        return self._pages.book

    @property
    def page(self) -> Page:
        return self._pages[self.sheet]

    @property
    def references(self) -> References:
        return References(self.book, self.sheet)

    @property
    def is_stale(self) -> bool:
        return self.run is not None and not self.run.answers(self.page.reading)

    @property
    def has_answer(self) -> bool:
        """Whether there is a feasible answer to the model as it now stands."""
        return self.run is not None and not self.is_stale and self.run.result.is_feasible

    @property
    def can_save(self) -> bool:
        has_file_to_save = self._has_unsettled_answer and not self.host.in_excel
        return self.has_answer or bool(self._unsaved_cells or self._pages.changed()) or has_file_to_save

    @property
    def can_report(self) -> bool:
        """A file's results sheet can also say why there is no answer."""
        is_infeasible = self.run is not None and not self.is_stale and self.run.result.status == "infeasible"
        return self.has_answer or (is_infeasible and not self.host.in_excel)

    @property
    def can_continue(self) -> bool:
        return self.run is not None or bool(record_key(self.book, self.sheet))

    @property
    def can_restore(self) -> bool:
        return self.run is not None and self.run.is_in_cells and (self.host.in_excel or not self.run.is_saved)

    @property
    def _unsaved_cells(self) -> Mapping[Cell, Value]:
        """For a file: where the grid differs from it."""
        return self.run.cells if self.run and not self.run.is_saved else {}

    @property
    def has_unsaved_work(self) -> bool:
        return self._has_unsettled_answer or bool(self._pages.changed() and not self.host.in_excel)

    # Editing

    def edit(self, draft: Draft) -> None:
        if self.phase in (Phase.IDLE, Phase.BUSY) and draft != self.page.draft:
            self.page.earlier.append(self.page.draft)
            self._set_draft(draft)

    def undo(self) -> None:
        if self.phase is Phase.IDLE and self.page.earlier:
            self._set_draft(self.page.earlier.pop())

    def switch(self, sheet: str) -> None:
        if self.phase is not Phase.IDLE or sheet == self.sheet:
            self.on_change()
        elif sheet not in self.book.sheets:
            self._say(f'No worksheet called "{sheet}" was found. Choose one in the list.', is_trouble=True)
        elif self._has_unsettled_answer:
            self._ask_about_the_result(partial(self.switch, sheet))
        else:
            self._open(sheet)

    def reply(self, label: str) -> None:
        if self.question and self.phase is Phase.IDLE:
            action, self.question = self.question.replies[label], None
            action()
            self.on_change()

    def _first_sheet(self) -> str:
        return next((x for x in self.book.sheets if has_model(self.book, x)), own_sheets(self.book)[0])

    def _open(self, sheet: str) -> None:
        self.sheet, self.run, self.question, self.message, self.hints = sheet, None, None, Message(), Hints()
        self._follow_the_workbook()

    def _follow_the_workbook(self) -> None:
        self.message = self._pages.follow_workbook(self.sheet) or self.message
        self._renew_hints()

    def _set_draft(self, draft: Draft) -> None:
        self._pages.set_draft(self.sheet, draft)
        self.message = Message()
        self._renew_hints()

    def _renew_hints(self) -> None:
        book, reading, cells = self.book, self.page.reading, self._unsaved_cells

        def work() -> tuple[Workbook, Hints] | None:
            if reading is not self.page.reading:
                return None  # a later edit has asked again
            if self._filled is None or self._filled[0] is not book:
                self._filled = book, with_every_value(book)
            _, filled = self._filled
            shown = filled.with_values(cells) if cells else filled
            return shown, hints_for(reading, shown)

        def show(found: tuple[Workbook, Hints] | None) -> None:
            if found and reading is self.page.reading:
                self.shown, self.hints = found
                self.on_change()

        self._worker.submit(work, show, self._complain)
        self.on_change()

    # Running

    def start(self, resume: bool = False) -> None:
        if self.phase is not Phase.IDLE:
            return
        run = self.run
        if run is None or run.is_settled or keeping.survives_search(run, self.page.reading, resume, self.host.in_excel):
            self.host.watch.stop.clear()
            self._work(self.host.snapshot, partial(self._search, resume), "Reading the workbook", Phase.RUNNING)
        elif obstacle := self.page.reading.obstacle:
            self._say(obstacle, is_trouble=True)
        else:
            self._ask_about_the_result(partial(self.start, resume), "A new search would replace it.")

    def stop(self) -> None:
        self.host.watch.stop.set()

    def _search(self, resume: bool, book: Workbook) -> None:
        sheet = self.sheet
        self._adopt(book)
        page, earlier = self.page, self.run.history if resume and self.run else ()
        reading, stored = page.reading, page.stored
        if self.sheet != sheet:
            return self._say(
                f'The sheet "{sheet}" has been renamed or deleted. Check the model, and press Start.', True
            )
        if reading.obstacle or self._after_work:
            return self._say(reading.obstacle, True)
        references, adjustable = self.references, [genes.area for genes in stored.model.genes]
        label = cache(lambda cell: label_of(book, cell, adjustable))

        def on_update(update: Update) -> None:
            self._worker.post(partial(self._show_progress, progress_view(update, earlier, references, label)))

        # An unsaved result is still here only if this search goes on from it. In Excel it is the start.
        unsaved = self.run if self._has_unsettled_answer and not self.host.in_excel else None

        def work() -> Run:
            self.host.watch.on_update = on_update
            result = self.host.solve(
                edited(book, stored.model, reading.edits), stored, resume, texts_of(reading.edits, "vary")
            )
            if unsaved and result.fell_short_of(unsaved.result):
                self.host.result = unsaved.result
                raise UserError("The search ended before it got back to the last answer, so that one stays.")
            return self._as_run(result, reading, after(earlier, result.history))

        self._work(work, self._finish, "Preparing the model", Phase.RUNNING)

    def _as_run(self, result: Result, reading: Reading, history: Sequence[Moment]) -> Run:
        holds_an_earlier_one = self.host.in_excel and self._has_unsettled_answer
        is_settled = not (keeping.is_worth_keeping(result) or holds_an_earlier_one)
        view = answer_view(result, history)
        return Run(result, view, reading, history, view.cells, is_settled)

    def _show_progress(self, view: View) -> None:
        if self.phase is Phase.RUNNING:
            self.progress, self.message = view, Message()
            self.on_change()

    def _finish(self, run: Run) -> None:
        self.run = run
        if self.host.in_excel:
            self.page.saved = run.reading.model
        self._look_again()

    def choose(self, index: int) -> None:
        """Another of the best answers, or another point of the front."""
        run = self.run
        if self.phase is not Phase.IDLE or run is None or not self.has_answer:
            return

        def work() -> Run:
            result = self.host.choose(run.result, run.result.alternatives[index])
            picked = self._as_run(result, run.reading, run.history)
            # The file may hold the last pick by now, so what only that one changed goes back.
            cells = {cell: result.problem.book.values.get(cell) for cell in run.cells} | dict(picked.cells)
            return replace(picked, cells=cells, has_sheet=run.has_sheet)

        self._work(work, self._finish)

    def discover(self, cells: str, target: str, inputs: str, method: str, functions: list[str]) -> None:
        def found(finding: "Finding") -> None:
            self.finding, self._finding_is_unsaved = finding, True

        if self.phase is Phase.IDLE and self._finding_is_unsaved:
            self._ask_about_the_formula(partial(self.discover, cells, target, inputs, method, functions))
        elif self.phase is Phase.IDLE:
            self.host.watch.stop.clear()
            request = self._unsaved_cells, self.sheet, cells or None, target, [inputs] if inputs else []
            work = partial(self.host.discover, *request, method, functions)
            self._work(work, found, "Searching for a formula", Phase.RUNNING)

    def pick_formula(self, place: int) -> None:
        """Another of the front that was discovered."""
        if self.phase is Phase.IDLE and self.finding and not self.finding.found.front[place].chosen:
            self.finding, self._finding_is_unsaved = replace(self.finding, found=self.finding.found.pick(place)), True
            self.on_change()

    # Keeping and leaving

    def save(self, with_sheet: bool = False, path: Path | None = None, then: Action = _nothing) -> None:
        """What the cells show, and every model that has changed."""
        if self.phase is not Phase.IDLE:
            return
        result = self._result_to_save(with_sheet)
        with_sheet = with_sheet or (self.run is not None and self.run.has_sheet)
        pages = self._pages.to_save(with_answer=result is not None)
        models = [page.stored for page in pages]

        def saved(outcome: tuple[str, Workbook | None]) -> None:
            for page, stored in zip(pages, models):
                page.saved, page.was_saved = stored.model, not self.host.in_excel
            if self.run and result:
                self.run = replace(self.run, is_settled=True, is_in_cells=True, is_saved=True, has_sheet=with_sheet)
            self._adopt(outcome[1])
            warning = keeping.warning_on_saving(result, self.is_stale) if result else ""
            self.message = Message(outcome[0] + warning + self._left_out())
            then()

        def work() -> tuple[str, Workbook | None]:
            said = self.host.save(models, result, with_sheet, path)
            return said, self.host.snapshot_if_free() if self.host.in_excel else self.host.snapshot()

        self._work(work, saved, "Saving")

    def _result_to_save(self, with_sheet: bool) -> Result | None:
        """Excel's cells are there to see. A file gets the values in the grid, even if the model has changed since."""
        run = self.run
        if run is None or (self.host.in_excel and not self.has_answer):
            return None
        if run.is_saved and not self.host.in_excel and not (with_sheet and self.can_report):
            return None  # the file has these values already
        return keeping.with_latest_model(run, self.page.reading)

    def _models_to_save(self) -> list[Stored]:
        return [page.stored for page in self._pages.to_save(with_answer=True)]

    def _left_out(self) -> str:
        broken = self._pages.first_unreadable()
        return f' The model on "{broken}" was not saved, because a row cannot be read.' if broken else ""

    def restore(self, then: Action = _nothing) -> None:
        run = self.run
        if self.phase is not Phase.IDLE or run is None:
            return
        if keeping.survives_restore(run, self.host.in_excel):
            return self._put_originals_back(then)

        def save() -> None:
            result = self._result_to_save(with_sheet=False) or run.result
            work = partial(self.host.save_aside, self._models_to_save(), result)
            self._work(work, partial(self._put_originals_back, then), "Saving")

        where = "on a results sheet" if self.host.in_excel else "in a copy"
        replies: dict[str, Action] = {"Save": save, "Discard": partial(self._put_originals_back, then)}
        self._ask(f"Save the result {where} before the originals are restored?", replies)

    def _put_originals_back(self, then: Action, said_before: str = "") -> None:
        def restored(said: str) -> None:
            self.run = self.run and replace(self.run, is_settled=True, is_in_cells=False, is_saved=False)
            self.run = self.run if self.host.in_excel else None
            self._look_again()
            self.message = Message(f"{said} {said_before}".strip())
            then()

        self._work(self.host.restore, restored)

    def reset(self) -> None:
        """Restores, and forgets the population too."""

        def forget() -> None:
            self.run = self.host.result = None

        self.restore(forget)

    def add_finding(self, then: Action = _nothing) -> None:
        def added(said: str) -> None:
            self.message, self._finding_is_unsaved = Message(said), False
            then()

        if self.phase is Phase.IDLE and (finding := self.finding):
            shown = self._models_to_save(), self._result_to_save(with_sheet=False)
            self._work(partial(self.host.add_sheet, finding.sheet, finding.data.target_name, *shown), added, "Saving")

    def close(self) -> None:
        """It stops a run, and asks about whatever would be lost. `phase` tells when it has closed."""
        if self.phase in (Phase.RUNNING, Phase.BUSY):
            if self._after_work:
                self.host.watch.quit.set()  # asked twice, so do not wait for a busy Excel
            self._after_work = self.close
            self.stop()
        elif self.phase is Phase.CLOSED:
            return
        elif self._has_unsettled_answer:
            self._ask_about_the_result(self.close)
        elif broken := self._pages.first_unreadable():
            text = f'The model on "{broken}" has a row that cannot be read, so its changes cannot be saved.'
            self._ask(text, {"Discard changes": partial(self._discard_models, [broken])})
        elif self._pages.changed() and self.host.in_excel and not self._has_tried_to_store:
            # The models are stored without asking. If Excel refuses them, the next call of `close` asks.
            self.run, self._has_tried_to_store, self._after_work = None, True, self.close
            self.save()
        elif changed := self._pages.changed():
            replies = {"Save": partial(self.save, then=self.close), "Discard": partial(self._discard_models, changed)}
            self._ask(f'The model on "{changed[0]}" has not been saved.', replies)
        elif self._finding_is_unsaved:
            self._ask_about_the_formula(self.close)
        else:
            self._end()

    def _end(self) -> None:
        self.phase = Phase.CLOSED
        self.host.watch.quit.set()
        self._worker.submit(self.host.close, lambda _: None, lambda _: None)
        self.on_change()

    @property
    def _has_unsettled_answer(self) -> bool:
        return self.run is not None and not self.run.is_settled

    def _discard_models(self, sheets: Sequence[str]) -> None:
        for sheet in sheets:
            self._pages.discard(sheet)
        self._open(self.sheet)
        self.close()

    def _ask(self, text: str, replies: Mapping[str, Action]) -> None:
        self.question = Question(text, {**replies, "Cancel": _nothing})
        self.on_change()

    def _ask_about_the_result(self, then: Action, reason: str = "") -> None:
        assert self.run
        result, discard = self.run.result, partial(self._put_originals_back, then)

        def keep() -> None:
            if result.swept:  # the cells cannot hold it
                self.host.save_aside((), result)
            self.host.leave_cells()

        def kept(_: object) -> None:
            self.run = self.run and replace(self.run, is_settled=True)
            then()

        replies: dict[str, Action]
        if self.host.in_excel:
            text = "Keep the answer in the cells" + (", and the sweep on a results sheet?" if result.swept else "?")
            replies = {"Keep": partial(self._work, keep, kept), "Restore originals": discard}
        else:
            text = "The answer has not been saved."
            replies = {"Save": partial(self.save, then=then), "Discard": discard}
        self._ask(f"{text} {reason}".strip(), replies)

    def _ask_about_the_formula(self, then: Action) -> None:
        def discard() -> None:
            self._finding_is_unsaved = False
            then()

        replies: dict[str, Action] = {"Save": partial(self.add_finding, then), "Discard": discard}
        self._ask("The discovered formula has not been saved.", replies)

    # Following the workbook

    def refresh(self) -> None:
        """The user may have been editing in Excel."""
        if self.phase is Phase.IDLE and self.host.in_excel:
            self._worker.submit(self.host.snapshot_if_free, self._adopt_if_idle, self._complain)

    def poll(self, on_selection: Callable[[list[Area]], object] | None = None) -> None:
        """Closes if the workbook has gone. Meanwhile it can tell what is selected in Excel."""

        def look() -> list[Area] | None:
            return None if not self.host.is_open() else self.host.selection_if_free() if on_selection else []

        def looked(areas: list[Area] | None) -> None:
            self._is_polling = False
            if areas is None and self.phase is Phase.IDLE:
                self._end()
            elif areas and on_selection:
                on_selection(areas)

        if self.phase is Phase.IDLE and self.host.in_excel and not self._is_polling:
            self._is_polling = True
            self._worker.submit(look, looked, lambda _: looked([]))

    def _look_again(self) -> None:
        self.refresh()
        self._renew_hints()

    def _adopt_if_idle(self, book: Workbook | None) -> None:
        if self.phase is Phase.IDLE:
            self._adopt(book)

    def _adopt(self, book: Workbook | None) -> None:
        if book is None:
            return
        self.sheet = self._pages.take_snapshot(book).get(self.sheet, self.sheet)
        if self.sheet in book.sheets:
            self._follow_the_workbook()
        else:
            self._open(self._first_sheet())

    def _look_for_leftovers(self) -> None:
        def recover(originals: bool) -> None:
            self._work(partial(self.host.recover, originals), self._say)

        def ask(has_leftovers: bool) -> None:
            if has_leftovers:
                replies = {"Restore originals": partial(recover, True), "Leave them": partial(recover, False)}
                self.question = Question(
                    "The last run on this workbook was cut off, so its cells may hold a trial.", replies
                )
                self.on_change()

        self._worker.submit(self.host.has_leftovers, ask, self._complain)

    # Work

    def _work(
        self, work: Callable[[], T], done: Callable[[T], object], doing: str = "", phase: Phase = Phase.BUSY
    ) -> None:
        """Runs `work` on the worker, in `phase` and with `doing` as the message. Then the session is idle again."""

        def ended(outcome: Action) -> None:
            self.phase, self.progress, self.message = Phase.IDLE, None, Message()
            outcome()
            if self.phase is Phase.IDLE and (waiting := self._after_work):
                self._after_work = None
                waiting()
            self.on_change()

        def failed(error: UserError) -> None:
            self._complain(error)
            self._look_for_leftovers()

        self.phase, self.question = phase, None
        self._say(doing and doing + "\N{HORIZONTAL ELLIPSIS}")
        self._worker.submit(
            work, lambda found: ended(partial(done, found)), lambda error: ended(partial(failed, error))
        )

    def _complain(self, error: UserError) -> None:
        self._say(str(error), True)

    def _say(self, text: str, is_trouble: bool = False) -> None:
        self.message = Message(text, is_trouble)
        self.on_change()
