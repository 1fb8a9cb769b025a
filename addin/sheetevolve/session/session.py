"""The window's state machine. It owns the models, the run and the unsaved work; the window only shows it.

Its methods return at once. What takes time goes to the worker, and `on_change` tells of each new state.
There is at most one answer at a time, and it belongs to the sheet in view.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from sheetevolve.api.host import Host, Update, Watch
from sheetevolve.api.job import edited, texts_of
from sheetevolve.api.result import Result
from sheetevolve.errors import UserError
from sheetevolve.formula.references import References
from sheetevolve.model.definition import Model, with_choices
from sheetevolve.model.storage import Stored, has_model, load_model
from sheetevolve.output.record import record_key
from sheetevolve.search.stopping import Moment
from sheetevolve.session.draft import Draft, to_draft
from sheetevolve.session.hints import Hints, hints_for, with_every_value
from sheetevolve.session.reading import Reading, read_draft
from sheetevolve.session.state import Message, Page, Phase, Question, Run, Worker
from sheetevolve.session.views import View, after, answer_view, progress_view
from sheetevolve.workbook.address import Area
from sheetevolve.workbook.labels import label_of
from sheetevolve.workbook.snapshot import Workbook

if TYPE_CHECKING:
    from sheetevolve.api.discover import Finding

T = TypeVar("T")
Action = Callable[[], object]


def _nothing() -> None:
    """The reply to a question that changes nothing."""


class Session:
    def __init__(self, host: Host, worker: Worker, book: Workbook, sheet: str = "", decimal_mark: str = ".") -> None:
        self.host, self._worker, self._decimal_mark = host, worker, decimal_mark
        self.on_change: Action = _nothing
        self.book = self.shown = book
        """As the host has it; and with the values that the user sees."""
        self.phase, self.message, self.hints = Phase.IDLE, Message(), Hints()
        self.question: Question | None = None
        self.run: Run | None = None
        self.progress: View | None = None
        self.finding: Finding | None = None
        self._pages: dict[str, Page] = {}
        self._after_work: Action | None = None
        self._finding_is_settled, self._stores_unasked, self._is_polling = True, True, False
        self._filled: tuple[Workbook, Workbook] | None = None
        host.watch = Watch(on_status=lambda text: worker.post(partial(self._say, text)))
        self._open(sheet if sheet in book.sheets else self._first_sheet())
        self._look_for_leftovers()

    # What the window shows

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
        """One that can be kept."""
        return self.run is not None and not self.is_stale and self.run.result.is_feasible

    @property
    def can_save(self) -> bool:
        return self.has_answer or bool(self._changed_pages())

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
        return self.run is not None and self.run.is_in_cells and (self.host.in_excel or not self.run.is_settled)

    @property
    def has_unsaved_work(self) -> bool:
        return self._has_unsettled_answer or bool(self._changed_pages() and not self.host.in_excel)

    # Editing

    def edit(self, draft: Draft) -> None:
        if self.phase in (Phase.IDLE, Phase.BUSY) and draft != self.page.draft:
            self.page.earlier.append(self.page.draft)
            self._set_draft(draft)

    def undo(self) -> None:
        if self.phase is Phase.IDLE and self.page.earlier:
            self._set_draft(self.page.earlier.pop())

    def switch(self, sheet: str) -> None:
        if self.phase is not Phase.IDLE or sheet == self.sheet or sheet not in self.book.sheets:
            self.on_change()
        elif self._has_unsettled_answer:
            self._ask_about_the_answer(partial(self.switch, sheet))
        else:
            self._open(sheet)

    def reply(self, label: str) -> None:
        if self.question and self.phase is Phase.IDLE:
            action, self.question = self.question.replies[label], None
            action()
            self.on_change()

    def _first_sheet(self) -> str:
        return next((x for x in self.book.sheets if has_model(self.book, x)), next(iter(self.book.sheets)))

    def _stored(self) -> Stored:
        """The workbook's own model of the sheet in view. The message tells of Solver's, or of a broken one."""
        try:
            stored = load_model(self.book, self.sheet)
        except UserError as error:
            self.message = Message(str(error).partition(" To start again")[0].partition(" Mend it")[0], True)
            return Stored(Model(self.sheet), "")
        if stored.solver and stored.solver == replace(stored.model, options=stored.solver.options):
            self.message = Message("This is the sheet's Solver model.")
        return stored

    def _open(self, sheet: str) -> None:
        self.sheet, self.run, self.question, self.message, self.hints = sheet, None, None, Message(), Hints()
        self._follow_the_workbook()
        self._renew_hints()

    def _follow_the_workbook(self) -> None:
        """Rows inserted in Excel move the stored model. The page follows, unless it has been edited."""
        page, message = self._pages.get(self.sheet), self.message
        stored = self._stored()
        draft = to_draft(stored.model, self.references, self._decimal_mark)
        saved = self._read(draft).model
        if page is None:
            self._pages[self.sheet] = Page(draft, self._read(draft), saved, stored.solver)
            return
        if page.reading.is_whole and not page.is_changed and saved != page.saved:
            tables = {**draft.tables, "inputs": page.draft.tables["inputs"]}
            page.draft, page.earlier = replace(page.draft, tables=tables, options=draft.options), []
            page.saved, page.solver = saved, stored.solver
        page.reading, self.message = self._read(page.draft), message

    def _read(self, draft: Draft) -> Reading:
        return read_draft(draft, self.references, self._decimal_mark)

    def _set_draft(self, draft: Draft) -> None:
        self.page.draft, self.page.reading = draft, self._read(draft)
        self.message = Message()
        self._renew_hints()

    def _renew_hints(self) -> None:
        book, reading, run = self.book, self.page.reading, self.run

        def work() -> tuple[Workbook, Hints] | None:
            if reading is not self.page.reading:
                return None  # a later edit has asked again
            if self._filled is None or self._filled[0] is not book:
                self._filled = book, with_every_value(book)
            _, filled = self._filled
            shown = filled.with_values(run.view.cells) if run and run.is_in_cells and run.view.cells else filled
            return shown, hints_for(reading, shown)

        def show(found: tuple[Workbook, Hints] | None) -> None:
            if found and reading is self.page.reading:
                self.shown, self.hints = found
                self.on_change()

        self._worker.submit(work, show, self._complain)
        self.on_change()

    # Running

    def start(self, resume: bool = False) -> None:
        # In Excel a search starts from the answer in the cells. On a file it starts afresh, and may end worse.
        would_lose_it = self.has_answer and self._has_unsettled_answer and not (resume or self.host.in_excel)
        if self.phase is Phase.IDLE and would_lose_it:
            replies = {"Save": partial(self.save, then=self.start), "Discard": partial(self.restore, self.start)}
            self._ask("The answer has not been saved, and a new search would replace it.", replies)
        elif self.phase is Phase.IDLE:
            self.host.watch.stop.clear()
            self._work(self.host.snapshot, partial(self._search, resume), "Reading the workbook", Phase.RUNNING)

    def stop(self) -> None:
        self.host.watch.stop.set()

    def _search(self, resume: bool, book: Workbook) -> None:
        sheet = self.sheet
        self._adopt(book)
        page, earlier = self.page, self.run.history if resume and self.run else ()
        reading, stored = page.reading, Stored(page.reading.model, "the window", page.solver)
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

        def work() -> Run:
            self.host.watch.on_update = on_update
            result = self.host.solve(
                edited(book, stored.model, reading.edits), stored, resume, texts_of(reading.edits, "vary")
            )
            return self._as_run(result, reading, after(earlier, result.history))

        self._work(work, self._finish, "Preparing the model", Phase.RUNNING)

    def _as_run(self, result: Result, reading: Reading, history: Sequence[Moment]) -> Run:
        is_news = result.improved and result.is_feasible
        holds_an_earlier_one = self.host.in_excel and self._has_unsettled_answer
        return Run(result, answer_view(result, history), reading, history, not (is_news or holds_an_earlier_one))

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
        if self.phase is Phase.IDLE and self.has_answer and (run := self.run):
            option = (run.result.front or run.result.best)[index]
            self._work(
                lambda: self._as_run(self.host.choose(run.result, option), run.reading, run.history), self._finish
            )

    def discover(self, cells: str, target: str, inputs: str, method: str, functions: list[str]) -> None:
        def found(finding: "Finding") -> None:
            self.finding, self._finding_is_settled = finding, False

        if self.phase is Phase.IDLE:
            self.host.watch.stop.clear()
            request = self.sheet, cells or None, target, [inputs] if inputs else [], method, functions
            self._work(partial(self.host.discover, *request), found, "Searching for a formula", Phase.RUNNING)

    # Keeping and leaving

    def save(self, with_sheet: bool = False, path: Path | None = None, then: Action = _nothing) -> None:
        """The answer, if it is current, and every model that has changed."""
        if self.phase is not Phase.IDLE:
            return
        run = self.run if self.has_answer or (with_sheet and self.can_report) else None
        result = run.result if run else None
        pages = [page for page in self._pages.values() if page.is_changed or (result and page.was_saved)]
        pages = [page for page in pages if page.reading.is_whole and page.saved.sheet in self.book.sheets]
        models = [Stored(page.reading.model, "the window", page.solver) for page in pages]
        if result:
            model = with_choices(self.page.reading.model, result.problem.layout.choices)
            result = replace(result, stored=result.stored._replace(model=model))

        def saved(outcome: tuple[str, Workbook | None]) -> None:
            for page, stored in zip(pages, models):
                page.saved, page.was_saved = stored.model, not self.host.in_excel
            if self.run and result:
                self.run = replace(self.run, is_settled=True, is_in_cells=True)
            self._adopt(outcome[1])
            self.message = Message(outcome[0] + self._left_out())
            then()

        def work() -> tuple[str, Workbook | None]:
            said = self.host.save(models, result, with_sheet, path)
            return said, self.host.snapshot_if_free() if self.host.in_excel else self.host.snapshot()

        self._work(work, saved, "Saving")

    def _left_out(self) -> str:
        broken = next((sheet for sheet, page in self._pages.items() if not page.reading.is_whole), None)
        return f' The model on "{broken}" was not saved, because a row cannot be read.' if broken else ""

    def restore(self, then: Action = _nothing) -> None:
        def restored(said: str) -> None:
            self.run = self.run and replace(self.run, is_settled=True, is_in_cells=False)
            self.run = self.run if self.host.in_excel else None
            self._look_again()
            self.message = Message(said)
            then()

        if self.phase is Phase.IDLE and self.run:
            self._work(self.host.restore, restored)

    def reset(self) -> None:
        """Restores, and forgets the population too."""

        def forget() -> None:
            self.run = self.host.result = None

        self.restore(forget)

    def add_finding(self, then: Action = _nothing) -> None:
        def added(said: str) -> None:
            self.message, self._finding_is_settled = Message(said), True
            then()

        if self.phase is Phase.IDLE and (finding := self.finding):
            self._work(partial(self.host.add_sheet, finding.sheet, finding.data.target_name), added, "Saving")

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
            self._ask_about_the_answer(self.close)
        elif broken := [sheet for sheet, page in self._pages.items() if not page.reading.is_whole]:
            text = f'The model on "{broken[0]}" has a row that cannot be read, so its changes cannot be saved.'
            self._ask(text, {"Discard changes": partial(self._discard_models, broken[:1])})
        elif self._changed_pages() and self.host.in_excel and self._stores_unasked:
            # If Excel refuses, the next pass asks.
            self.run, self._stores_unasked, self._after_work = None, False, self.close
            self.save()
        elif changed := self._changed_pages():
            replies = {"Save": partial(self.save, then=self.close), "Discard": partial(self._discard_models, changed)}
            self._ask(f'The model on "{changed[0]}" has not been saved.', replies)
        elif not self._finding_is_settled:
            add = partial(self.add_finding, self.close)
            self._ask(
                "The discovered formula has not been saved.", {"Add its sheet": add, "Discard": self._discard_finding}
            )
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

    def _changed_pages(self) -> list[str]:
        return [sheet for sheet, page in self._pages.items() if page.is_changed and sheet in self.book.sheets]

    def _discard_models(self, sheets: Sequence[str]) -> None:
        for sheet in sheets:
            del self._pages[sheet]
        self._open(self.sheet)
        self.close()

    def _discard_finding(self) -> None:
        self._finding_is_settled = True
        self.close()

    def _ask(self, text: str, replies: Mapping[str, Action]) -> None:
        self.question = Question(text, {**replies, "Cancel": _nothing})
        self.on_change()

    def _ask_about_the_answer(self, then: Action) -> None:
        def kept(_: object) -> None:
            self.run = self.run and replace(self.run, is_settled=True)
            then()

        if self.host.in_excel:
            keep = partial(self._work, self.host.leave_cells, kept)
            self._ask("Keep the answer in the cells?", {"Keep": keep, "Restore originals": partial(self.restore, then)})
        elif self.has_answer:
            self._ask(
                "The answer has not been saved.",
                {"Save": partial(self.save, then=then), "Discard": partial(self.restore, then)},
            )
        else:
            self._ask("The last answer is out of date, and was not saved.", {"Discard": partial(self.restore, then)})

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
        gone, new = ([x for x in a.sheets if x not in b.sheets] for a, b in ((self.book, book), (book, self.book)))
        self.book = book
        if len(gone) == len(new) == 1:
            self._follow_renaming(gone[0], new[0])
        if self.sheet in book.sheets:
            self._follow_the_workbook()
            self._renew_hints()
        else:
            self._open(self._first_sheet())

    def _follow_renaming(self, old: str, new: str) -> None:
        """What was typed goes with the sheet. An answer under the old name is then out of date."""
        self.sheet = new if self.sheet == old else self.sheet
        page = self._pages.pop(old, None)
        if page and (page.is_changed or not page.reading.is_whole):
            page.saved = Model(new)
            page.reading = read_draft(page.draft, References(self.book, new), self._decimal_mark)
            self._pages[new] = page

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
