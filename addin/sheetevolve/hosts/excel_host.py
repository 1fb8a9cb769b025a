"""Runs on a workbook that is open in Excel.

However a run ends, the cells hold the answer or their originals, and Excel's settings are as they were.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from sheetevolve.calculation.numbers import as_number
from sheetevolve.calculation.slice import random_cells
from sheetevolve.calculation.verdict import Confirmed, Disagrees
from sheetevolve.errors import CellError, UserError
from sheetevolve.excel.adjustable import AdjustableCells, Edited, put_back
from sheetevolve.excel.calling import WAITING
from sheetevolve.excel.journal import Journal, discard_journal, read_journal, state_folder, write_journal
from sheetevolve.excel.live_book import BookClosed, LiveBook
from sheetevolve.excel.snapshots import snapshot
from sheetevolve.hosts.host import Host
from sheetevolve.hosts.result import Result
from sheetevolve.model.storage import PREFIX, Stored, model_names
from sheetevolve.output.results import results_sheet
from sheetevolve.output.sheet import NewSheet, add_sheet
from sheetevolve.search.protocol import Conclusion, Stop, Stopped
from sheetevolve.solving.choosing import Setup, after_dispute, live_outputs
from sheetevolve.solving.notes import ON_OTHER_PRODUCTS, Note, Topic
from sheetevolve.solving.outcome import Alternative, Answer, describe_answer
from sheetevolve.workbook.address import LAST_COLUMN, LAST_ROW, Area, Cell
from sheetevolve.workbook.reading import blank_workbook
from sheetevolve.workbook.snapshot import Workbook
from sheetevolve.workbook.values import Value, agree

_PREVIEW_EVERY = 0.3
_ONE_READ = 5000


class _Busy(Exception):
    pass


class ExcelHost(Host):
    in_excel = True

    def __init__(self, live: LiveBook, setup: Setup | None = None, stores_model: bool = True) -> None:
        super().__init__(setup)
        self.live, self.identity, self._stores_model = live, live.location, stores_model
        live.while_busy = self._wait
        self._runs: dict[str, list[AdjustableCells]] = {}
        """By sheet: the runs since an answer was last kept, which Restore undoes from last to first."""
        self._kept: list[AdjustableCells] = []
        """Those behind the answer that was kept last, which can be undone until the next run."""
        self._cells: AdjustableCells | None = None
        self._readable = self._quick_to_copy = True
        self._may_stop = self._manual = self._owns_journal = False
        self._previewed = 0.0

    def _wait(self) -> None:
        """Stop ends the search even now, but putting the cells right must outwait Excel."""
        self.watch.on_status(WAITING)
        if self.watch.quit.is_set():
            raise UserError("Excel stayed busy. The next start offers the original values.")
        if self._may_stop and self.watch.stop.is_set():
            self._may_stop = False
            raise Stopped(Conclusion(Stop.INTERRUPTED))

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
        self._quick_to_copy = time.monotonic() - started < 1
        return book

    def selection_if_free(self) -> list[Area]:
        with self._unless_busy(quietly=True):
            return self.live.selection()
        return []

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

    def solve(self, book: Workbook, stored: Stored, resume: bool, vary: Sequence[str] = ()) -> Result:
        if self.has_leftovers():
            raise UserError(
                "The last run was cut off. First choose, in the window, whether to restore its original values."
            )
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
            if self._stores_model:
                self.store(stored)
            cells.mark([*runs, *self._kept])
            self.result = self._with_notes(self._search(book, stored, resume, vary))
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

    def _search(self, book: Workbook, stored: Stored, resume: bool, vary: Sequence[str]) -> Result:
        self._may_stop = True
        job = self._job(book, stored, live=self).varied(vary)
        if job.problem.layout.choices and self._stores_model:
            self.store(job.stored)  # now with the lists of its groups
        result = self._run(job, self._memory(job, resume), self._preview)
        self._may_stop = False
        self.refuse_edits(result)
        answer = self._as_excel_has_it(result)
        if random_cells(result.problem.slice):
            return result  # Excel has drawn other numbers
        if not result.compiled.evaluator.is_live and (dispute := _dispute(result.answer, answer)):
            self._may_stop = True
            result = self._run(replace(job, compiled=after_dispute(job.problem, job.setup, dispute)), result.memory)
            self._may_stop = False
            answer = self._as_excel_has_it(result)
        status = result.status if answer.feasible or result.status == "unbounded" else "infeasible"
        return replace(result, answer=answer, status=status, verdict=Confirmed("Excel"))

    def _as_excel_has_it(self, result: Result) -> Answer:
        """An answer that is not feasible is only shown in the window."""
        problem, values = result.problem, result.answer.values
        [assessment] = result.compiled.assess(
            problem.layout.candidate(values) if result.improved else problem.space.start
        )
        outputs = live_outputs(problem, self, values)
        if result.status in ("infeasible", "unbounded"):
            live_outputs(problem, self, problem.layout.originals)
        prices = {x.rule: x.shadow_price for x in result.answer.constraints if x.shadow_price is not None}
        return describe_answer(problem, values, outputs, assessment, prices)

    def _with_notes(self, result: Result) -> Result:
        notes = list(result.noted)
        if not self._readable:  # the other notes would speak of the formulas that stand in for the real ones
            notes = [Note(Topic.UNREADABLE_FILE), *(note for note in notes if note.topic in ON_OTHER_PRODUCTS)]
        if not (said := state_folder() / "undo-was-mentioned").exists():
            said.touch()
            notes.append(Note(Topic.UNDO_IS_CLEARED))
        return replace(result, noted=tuple(notes))

    def refuse_edits(self, result: Result) -> None:
        """The answer holds only for the formulas and data that it was found on."""
        then, now, adjustable = result.problem.book, self.snapshot(), set(result.problem.layout.cells)
        edited = [
            cell
            for cell in (*then.values, *then.formulas, *now.values, *now.formulas)
            if cell not in adjustable and _content(then, cell) != _content(now, cell)
        ]
        of, outputs = result.problem.slice, result.problem.cells.outputs
        upstream = of.dependencies.upstream(outputs) if edited else []
        read = {cell.area for cell in upstream}
        for cell in (cell for cell in upstream if cell in of.resolver.book.formulas):
            references, roaming = of.dependencies.cell_reads(cell)
            read.update(area for reference in references for area in of.resolver.areas(reference, cell))
            read.update([Area(cell.sheet, 1, 1, LAST_ROW, LAST_COLUMN)] if roaming else [])
        for cell in edited:
            if any(area.holds(cell) for area in read):
                raise Edited(cell)

    def _preview(self, answer: Answer) -> None:
        cells = self._cells
        due = self.watch.show_in_sheet and not self._manual and time.monotonic() - self._previewed >= _PREVIEW_EVERY
        if cells and due and answer.values != cells.values:
            with self._unless_busy():
                cells.write(_by_cell(answer))
            self._previewed = time.monotonic()

    def calculate(self, inputs: Sequence[tuple[Cell, Value]], outputs: Sequence[Cell | str | float]) -> list[Value]:
        """One trial in Excel itself."""
        assert self._cells
        if not self._manual:
            self._manual = True
            self.live.apply({"calculation": "manual", "events": False})
        self._cells.write(dict(inputs))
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
        self._cells.write(_by_cell(result.answer))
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
        self.leave_cells()
        if with_sheet or result.swept:  # the cells cannot hold a sweep
            return self.save_aside((), result)
        return "The answer stays in the cells. Save the workbook in Excel to keep it."

    def leave_cells(self) -> None:
        if self._cells:
            self._kept = self._runs.pop(self._cells.sheet, self._kept)
        self._discard_own_journal()

    def restore(self) -> str:
        if self._cells is None:
            return "There is nothing to restore."
        cells = self._cells
        if not any(self.live.named_area(cells.sheet, name) for name in cells.held):
            raise UserError(
                f'The cells of that run are no longer on "{cells.sheet}". If you renamed the sheet, name it back.'
            )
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

    def close(self) -> None:
        """The cells stay as they are. The originals are forgotten only if the last run ended in good order."""
        if self.live.is_open():
            self._discard_own_journal()

    def save(self, models: Sequence[Stored], result: Result | None, with_sheet: bool, path: Path | None) -> str:
        if result:
            self.refuse_edits(result)
        for stored in models:
            self.store(stored)
        return (
            self.keep(result, with_sheet) if result else "The model is in the workbook. Save that in Excel to keep it."
        )

    def save_aside(self, models: Sequence[Stored], result: Result) -> str:
        return self.add_sheet(lambda book: results_sheet(result.report, book), result.problem.model.sheet)

    def add_sheet(
        self,
        make: Callable[[Workbook], NewSheet],
        subject: str,
        models: Sequence[Stored] = (),
        result: Result | None = None,
    ) -> str:
        sheet, carrier = make(self.snapshot()), blank_workbook()
        add_sheet(package := carrier.package.copy(), carrier, sheet, subject)
        self.live.import_sheet(package.to_bytes(), sheet.name)
        return f'Added the sheet "{sheet.name}".'


def _content(book: Workbook, cell: Cell) -> object:
    return book.formulas[cell][:2] if cell in book.formulas else book.values.get(cell)


def _by_cell(answer: Answer) -> dict[Cell, Value]:
    return {gene.cell: gene.after for gene in answer.genes}


def _dispute(ours: Answer, excel: Answer) -> Disagrees | None:
    """Between Excel's values of the goals and constraints and ours."""
    for expected, found in zip(ours.goals, excel.goals):
        both_failed = isinstance(expected.after, CellError) and isinstance(found.after, CellError)
        if not both_failed and not agree(as_number(expected.after), as_number(found.after)):
            return Disagrees(found.goal.cell, expected.after, found.after, "Excel")
    states = {x.rule: x for x in ours.constraints}
    for new in excel.constraints:
        rule, old = new.rule, states.get(new.rule, new._replace(state="met"))
        if new.state == "missed" != old.state:
            sides = (rule.left, old.value, new.value) if old.value != new.value else (rule.right, old.limit, new.limit)
            return Disagrees(*sides, "Excel")
    return None
