"""Runs on a workbook that is open in Excel.

However a run ends, the cells hold the answer or their originals, and Excel's settings are as they were.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from sheetevolve.api.result import Result
from sheetevolve.errors import CellError, UserError
from sheetevolve.excel.adjustable import AdjustableCells, Edited, put_back
from sheetevolve.excel.journal import Journal, discard_journal, read_journal, state_folder, write_journal
from sheetevolve.excel.live_book import BookClosed, LiveBook
from sheetevolve.excel.snapshots import snapshot
from sheetevolve.model.storage import PREFIX, Stored, load_model, model_names
from sheetevolve.output.results import results_sheet
from sheetevolve.output.sheet import NewSheet, add_sheet
from sheetevolve.search.protocol import Stopped
from sheetevolve.search.stopping import INTERRUPTED
from sheetevolve.session.base import Session
from sheetevolve.solving.layout import as_number
from sheetevolve.solving.outcome import Alternative, Answer, describe_answer
from sheetevolve.workbook.address import LAST_COLUMN, LAST_ROW, Area, Cell
from sheetevolve.workbook.reading import blank_workbook
from sheetevolve.workbook.snapshot import Workbook
from sheetevolve.workbook.values import Value, agree, display

WAITING = "Waiting for Excel. Finish editing the cell, or close its dialog."
_PREVIEW_EVERY = 0.3
_ONE_READ = 5000


class _Busy(Exception):
    pass


class LiveSession(Session):
    in_excel = True

    def __init__(self, live: LiveBook) -> None:
        super().__init__()
        self.live, self.identity = live, live.location
        live.while_busy = self._wait
        self._runs: dict[str, list[AdjustableCells]] = {}
        """By sheet: the runs since an answer was last kept, which Restore undoes from last to first."""
        self._kept: list[AdjustableCells] = []
        """Those behind the answer that was kept last, which can be undone until the next run."""
        self._cells: AdjustableCells | None = None
        self._readable = self._quick_to_copy = True
        self._book: Workbook | None = None
        self._may_stop = self._manual = self._owns_journal = False
        self._previewed = 0.0

    def _wait(self) -> None:
        """Stop ends the search even now, but putting the cells right must outwait Excel."""
        self.watch.on_status(WAITING)
        if self.watch.quit.is_set():
            raise UserError("Excel stayed busy. The next start offers the original values.")
        if self._may_stop and self.watch.stop.is_set():
            self._may_stop = False
            raise Stopped(INTERRUPTED)

    @contextmanager
    def _unless_busy(self, quietly: bool = False) -> Iterator[None]:
        def give_up() -> None:
            if not quietly:
                self.watch.on_status(WAITING)
            raise _Busy

        self.live.while_busy = give_up
        try:
            with suppress(_Busy):
                yield
        finally:
            self.live.while_busy = self._wait

    def snapshot(self) -> Workbook:
        started = time.monotonic()
        book, self._readable = snapshot(self.live)
        self._quick_to_copy, self._book = time.monotonic() - started < 1, book
        return book

    def active_sheet(self) -> str:
        return self.live.active_sheet()

    def selection(self) -> list[Area]:
        return self.live.selection()

    def store(self, stored: Stored) -> None:
        self.live.replace_names(stored.model.sheet, PREFIX, model_names(stored.model, stored.solver))

    def snapshot_if_free(self) -> Workbook | None:
        with self._unless_busy(quietly=True), suppress(BookClosed):
            return self.snapshot() if self._quick_to_copy else None
        return None

    def is_open(self) -> bool:
        return self.live.is_open()

    def has_leftovers(self) -> bool:
        return not self._owns_journal and read_journal(self.live.location) is not None

    def recover(self, originals: bool) -> str:
        journal = read_journal(self.live.location)
        if journal is None:
            return "There is nothing to restore."
        marked = any(self.live.named_area(journal.sheet, name) for found, _ in journal.runs for name in found)
        for found, left in reversed(journal.runs if originals else []):
            put_back(self.live, journal.sheet, found, left)
        self.live.apply(journal.settings)
        self._discard_journal()
        if originals and not marked:
            return "This workbook shows no trace of that run, so the cells stay as they are."
        return "The original values are back." if originals else "The cells stay as they are."

    def solve(self, book: Workbook, stored: Stored, resume: bool) -> Result:
        if self.has_leftovers():
            raise UserError("The last run was cut off. First choose whether to restore its original values.")
        sheet, cells, settings = stored.model.sheet, AdjustableCells(self.live, stored.model), self.live.settings()
        earlier, last = self._runs.get(sheet, []), self._cells
        if earlier and cells.follows(earlier[-1]):
            cells, runs = earlier[-1], earlier
        else:
            runs = [*earlier, cells]
        self._cells, before, in_order = cells, dict(cells.held), False
        journal = [(run.originals, None if run is cells else run.held) for run in runs]
        write_journal(self.live.location, Journal(sheet, journal, settings))
        self._owns_journal = False  # until the cells and settings are right again, it is offered as after a kill
        try:
            self.live.apply({"autosave": False})
            self.store(stored)
            cells.mark([*runs, *self._kept])
            self.result = self._with_notes(self._search(book, stored, resume))
            self._runs[sheet], self._kept, in_order = runs, [], True
        except BaseException as failure:
            self._may_stop, self._cells = False, last
            with suppress(BookClosed):
                cells.put_back(before)
                in_order = True
            if isinstance(failure, Stopped):
                raise UserError("Stopped before the search began. The cells are as they were.") from None
            raise
        finally:
            self._may_stop = self._manual = False
            with suppress(BookClosed):
                self.live.apply(settings if in_order else settings | {"autosave": False})  # or it would share a trial
                self._owns_journal = in_order
            if self._owns_journal and sheet not in self._runs:
                self._discard_journal()
        return self.result

    def _search(self, book: Workbook, stored: Stored, resume: bool) -> Result:
        self._may_stop = True
        job = self._job(book, stored, live=self)
        result = self._run(job, self._memory(job, resume), self._preview)
        self._may_stop = False
        self._refuse_edits(result)
        outputs = self._confirm(result)
        problem = result.problem
        if result.evaluator != "excel" and not problem.baseline.random and (cause := _difference(result, outputs)):
            problem.hand_to_excel(cause)
            self._may_stop = True
            result = self._run(job, result.memory)
            self._may_stop = False
            outputs = self._confirm(result)
        return self._as_excel_has_it(result, outputs)

    def _confirm(self, result: Result) -> list[Value]:
        """An answer that is not feasible is only shown in the window."""
        problem = result.problem
        outputs = problem.live_outputs(result.answer.values)
        if result.status in ("infeasible", "unbounded"):
            problem.live_outputs(problem.layout.originals)
        return outputs

    def _as_excel_has_it(self, result: Result, outputs: list[Value]) -> Result:
        problem = result.problem
        if problem.baseline.random:
            return result
        prices = {
            rule: x.shadow_price
            for rule, x in zip(problem.cells.rules, result.answer.constraints)
            if x.shadow_price is not None
        }
        answer = describe_answer(problem, result.answer.values, outputs, prices)
        status = result.status if answer.feasible or result.status == "unbounded" else "infeasible"
        return replace(result, answer=answer, status=status, checks=(*result.checks, "Excel confirms the answer"))

    def _with_notes(self, result: Result) -> Result:
        notes = (
            list(result.notes)
            if self._readable
            else [
                "This file's formulas cannot be read, so Excel recalculated each trial. "
                "Save it as .xlsx or .xlsm, with no password, for far more speed."
            ]
        )
        if not (said := state_folder() / "undo-was-mentioned").exists():
            said.touch()
            notes.append("Writing to cells clears Excel's Undo list. Use Restore originals instead.")
        return replace(result, notes=tuple(notes))

    def _refuse_edits(self, result: Result) -> None:
        """The answer holds only for the formulas and data that it was found on."""
        then, now, adjustable = result.problem.baseline.original, self.snapshot(), set(result.problem.layout.cells)
        edited = [
            cell
            for cell in (*then.values, *then.formulas, *now.values, *now.formulas)
            if cell not in adjustable and _content(then, cell) != _content(now, cell)
        ]
        baseline, outputs = result.problem.baseline, result.problem.cells.outputs
        upstream = baseline.dependencies.upstream(outputs) if edited else []
        read = {cell.area for cell in upstream}
        for cell in (cell for cell in upstream if cell in baseline.book.formulas):
            references, roaming = baseline.dependencies.cell_reads(cell)
            read.update(area for reference in references for area in baseline.resolver.areas(reference, cell))
            read.update([Area(cell.sheet, 1, 1, LAST_ROW, LAST_COLUMN)] if roaming else [])
        for cell in edited:
            if any(area.holds(cell) for area in read):
                raise Edited(cell)

    def _preview(self, answer: Answer) -> None:
        cells = self._cells
        due = self.watch.show_in_sheet and not self._manual and time.monotonic() - self._previewed >= _PREVIEW_EVERY
        if cells and due and answer.values != cells.values:
            with self._unless_busy():
                cells.write(answer.values)
            self._previewed = time.monotonic()

    def calculate(self, values: Sequence[Value], outputs: Sequence[Cell | str | float]) -> list[Value]:
        """One trial in Excel itself."""
        assert self._cells
        if not self._manual:
            self._manual = True
            self.live.apply({"calculation": "manual", "events": False})
        self._cells.write(values)
        self.live.calculate()
        found = self._read([item for item in outputs if isinstance(item, Cell)])
        sheet = self._cells.sheet
        return [
            found[x] if isinstance(x, Cell) else self.live.evaluate(sheet, x) if isinstance(x, str) else x
            for x in outputs
        ]

    def _read(self, cells: list[Cell]) -> dict[Cell, Value]:
        """Each call to Excel is slow, so cells that lie near each other are read as one block."""
        blocks: list[Area] = []
        for cell in sorted(cells):
            joins = blocks and blocks[-1].sheet == cell.sheet and blocks[-1].span(cell.area).size <= _ONE_READ
            blocks[len(blocks) - bool(joins) :] = [blocks[-1].span(cell.area) if joins else cell.area]
        return {cell: value for block in blocks for cell, value in zip(block.cells(), self.live.read(block))}

    def _put(self, result: Result) -> Result:
        if self._cells is None:
            raise UserError("That answer built on an earlier one, which has been undone. Press Start to search again.")
        self._cells.write(result.answer.values)
        self.live.calculate()
        return result

    def choose(self, result: Result, alternative: Alternative) -> Result:
        settings = self.live.settings()
        try:
            return self._put(result.choose(alternative))
        finally:
            self._manual = False
            self.live.apply(settings)

    def keep(self, result: Result, with_sheet: bool) -> str:
        if result.status == "unbounded":
            raise UserError("There is no answer to keep. Add the missing bound or constraint.")
        self._put(result)
        self._kept = self._runs.pop(result.problem.model.sheet, self._kept)
        self._discard_own_journal()
        if with_sheet:
            return self.add_sheet(lambda book: results_sheet(result.problem, result, book), result.problem.model.sheet)
        return "The answer stays in the cells. Save the workbook in Excel to keep it."

    def restore(self) -> str:
        if self._cells is None:
            return "There is nothing to restore."
        cells = self._cells
        runs = self._runs.get(cells.sheet) or self._kept
        for run in reversed(runs):
            run.put_back(run.originals)
        self.live.calculate()
        self._runs[cells.sheet], self._kept = [cells], []
        cells.look()
        if any(run.cells - cells.cells for run in runs):
            self._cells = None
        self._discard_own_journal()
        return "The original values are back."

    def _discard_journal(self) -> None:
        self._owns_journal = False
        discard_journal(self.live.location)

    def _discard_own_journal(self) -> None:
        if self._owns_journal:
            self._discard_journal()

    def close(self, stored: Stored | None) -> None:
        """The cells stay as they are. The originals are forgotten only if the last run ended in good order."""
        if self.live.is_open():
            self._discard_own_journal()
        with suppress(UserError):
            if stored and self._book and stored.model != load_model(self._book, stored.model.sheet).model:
                self.store(stored)

    def add_sheet(self, make: Callable[[Workbook], NewSheet], subject: str) -> str:
        sheet, carrier = make(self.snapshot()), blank_workbook()
        add_sheet(package := carrier.package.copy(), carrier, sheet, subject)
        self.live.import_sheet(package.to_bytes(), sheet.name)
        return f'Added the sheet "{sheet.name}".'


def attach() -> LiveSession:
    """To Excel's active workbook, from the thread that will use it."""
    from sheetevolve.excel import connection, native

    connection.enter_thread()
    return LiveSession(LiveBook(connection.active_book(), native.for_this_system()))


def _content(book: Workbook, cell: Cell) -> object:
    return book.formulas[cell][:2] if cell in book.formulas else book.values.get(cell)


def _difference(result: Result, outputs: list[Value]) -> str:
    """Between Excel's values of the goals and constraints and ours, in words."""
    ours, excel = result.answer, describe_answer(result.problem, result.answer.values, outputs)
    for expected, found in zip(ours.goals, excel.goals):
        both_failed = isinstance(expected.after, CellError) and isinstance(found.after, CellError)
        if not both_failed and not agree(as_number(expected.after), as_number(found.after)):
            return f"{found.goal.cell} is {display(found.after, 15)} in Excel but {display(expected.after, 15)} here"
    missed = [new.text for old, new in zip(ours.constraints, excel.constraints) if new.state == "missed" != old.state]
    return f"{missed[0]} is met here but not in Excel" if missed else ""
