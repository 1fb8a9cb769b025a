"""What runs are made on, one after another: a file, or (see `excel_host`) a workbook that is open in Excel."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sheetevolve.calculation.numbers import as_values
from sheetevolve.engines.live import LiveSheet
from sheetevolve.errors import UserError
from sheetevolve.formulation.space import Floats
from sheetevolve.graph.memory import without_collection
from sheetevolve.hosts.job import Job
from sheetevolve.hosts.result import Result, may_replace, output_path
from sheetevolve.model.storage import PREFIX, Stored, model_names
from sheetevolve.output.record import cannot_continue
from sheetevolve.output.sheet import NewSheet, add_sheet
from sheetevolve.search.driver import Progress
from sheetevolve.search.protocol import Memory
from sheetevolve.search.stopping import Moment
from sheetevolve.solving.choosing import Setup
from sheetevolve.solving.compiled import Compiled
from sheetevolve.solving.outcome import Alternative, Answer, describe_answer, in_sheet_terms
from sheetevolve.tables.finding import Source
from sheetevolve.workbook.address import Area, Cell
from sheetevolve.workbook.package import Package, read_file
from sheetevolve.workbook.patching import replace_names
from sheetevolve.workbook.reading import parse_workbook, read_workbook
from sheetevolve.workbook.saving import write_file
from sheetevolve.workbook.snapshot import Workbook
from sheetevolve.workbook.values import Value

if TYPE_CHECKING:
    from sheetevolve.hosts.finding import Finding

_MOST_SHOWN_DURING_A_RUN = 3000


@dataclass(frozen=True)
class Update:
    trials: int
    seconds: float
    history: tuple[Moment, ...]
    answer: Answer | None
    cells: Mapping[Cell, Value]
    """What the sheet would show with that answer, as far as that is quick to tell."""


@dataclass
class Watch:
    """How another thread follows and steers the work."""

    stop: threading.Event = field(default_factory=threading.Event)
    quit: threading.Event = field(default_factory=threading.Event)
    """Set when the window closes: do not wait for a busy Excel any longer."""
    show_in_sheet: bool = True
    on_update: Callable[[Update], None] = lambda update: None
    on_status: Callable[[str], None] = lambda text: None


class Host(ABC):
    """Methods that change the workbook return a sentence for the user."""

    in_excel: bool
    identity: str
    """Equal for two hosts on one workbook."""

    def __init__(self, setup: Setup | None = None) -> None:
        self.watch, self._setup = Watch(), setup or Setup()
        self.result: Result | None = None

    @abstractmethod
    def snapshot(self) -> Workbook: ...

    @abstractmethod
    def solve(self, book: Workbook, stored: Stored, resume: bool, vary: Sequence[str] = ()) -> Result:
        """`book` is a fresh snapshot. With `resume`, go on from the last result's population."""

    @abstractmethod
    def save(self, models: Sequence[Stored], result: Result | None, with_sheet: bool, path: Path | None) -> str:
        """Keeps the models, and the answer if one is given. Only a file can go to another `path`."""

    @abstractmethod
    def save_aside(self, models: Sequence[Stored], result: Result) -> str:
        """Where putting the originals back will not touch it: on a results sheet in Excel, or else in another file."""

    @abstractmethod
    def add_sheet(
        self,
        make: Callable[[Workbook], NewSheet],
        subject: str,
        models: Sequence[Stored] = (),
        result: Result | None = None,
    ) -> str:
        """A file's copy also gets these models, and this result's values."""

    def discover(
        self,
        shown: Mapping[Cell, Value],
        sheet: str,
        cells: str | None,
        target: str,
        inputs: list[str],
        method: str,
        functions: list[str],
    ) -> "Finding":
        """`shown` are values that the user sees in place of the workbook's own."""
        # These kernels take a while to load, and most sessions never need them.
        from sheetevolve.discovery.finder import find
        from sheetevolve.discovery.request import Request
        from sheetevolve.hosts.finding import Finding, read_table

        source = Source(self.snapshot().with_values(shown))
        data = read_table(source, sheet, cells, target, inputs, ())
        request = Request(method, functions, cancelled=self.watch.stop.is_set)
        return Finding(source, data, find(data.columns, data.target, request))

    def restore(self) -> str:
        return "The cells show their values in the file again."

    def leave_cells(self) -> None:
        """What they hold now becomes their originals."""
        self.result = None

    def choose(self, result: Result, alternative: Alternative) -> Result:
        """Try another of the best answers, without keeping it yet."""
        return result.choose(alternative)

    def snapshot_if_free(self) -> Workbook | None:
        """For looking only: it neither waits nor takes long."""
        return None

    def has_leftovers(self) -> bool:
        """Whether a run that was killed left its trials in the cells."""
        return False

    def recover(self, originals: bool) -> str:
        return self.restore()

    def is_open(self) -> bool:
        return True

    def close(self) -> None:
        self.result = None

    def selection_if_free(self) -> list[Area]:
        return []

    def _job(self, book: Workbook, stored: Stored, live: LiveSheet | None = None) -> Job:
        last = self.result
        same_genes = last is not None and last.problem.model.genes == stored.model.active().genes
        as_left = last and same_genes and all(book.values.get(x.cell) in (x.before, x.after) for x in last.answer.genes)
        return Job.prepare(
            book, stored, replace(self._setup, live=live), last.problem.layout.choices if last and as_left else None
        )

    def _memory(self, job: Job, resume: bool) -> Memory | None:
        if not resume:
            return None
        if self.result is None or self.result.problem.model.sheet != job.problem.model.sheet:
            return job.saved_memory()
        now, then = job.problem, self.result.problem
        alike = now.layout.choices == then.layout.choices and np.array_equal(now.layout.declared, then.layout.declared)
        if now.model.genes != then.model.genes or now.space.chromosomes != then.space.chromosomes or not alike:
            raise cannot_continue("the adjustable cells have changed")
        return self.result.memory._replace(population=np.clip(self.result.memory.population, *now.space.box))

    def _run(
        self, job: Job, memory: Memory | None, on_better: Callable[[Answer], None] = lambda answer: None
    ) -> Result:
        problem = job.problem
        latest: list[object] = [None]
        answer: Answer | None = None
        cells: dict[Cell, Value] = {}

        def report(compiled: Compiled, progress: Progress) -> None:
            nonlocal answer, cells
            if progress.best is not latest[0] and np.isfinite(progress.best.cost):
                latest[0], genes = progress.best, progress.best.genes
                [found] = compiled.assess(genes)
                answer = describe_answer(problem, problem.layout.values(genes), as_values(found.outputs), found)
                cells = {} if self.in_excel else _cells_at(compiled, genes, answer)
            if answer:
                on_better(answer)
            history = in_sheet_terms(progress.history, compiled)
            self.watch.on_update(Update(progress.evaluations, progress.seconds, history, answer, cells))

        return job.run(memory, self.watch.stop.is_set, report)


def _cells_at(compiled: Compiled, genes: Floats, answer: Answer) -> dict[Cell, Value]:
    cells = {x.cell: x.after for x in answer.genes} | {x.goal.cell: x.after for x in answer.goals}
    if (mirror := compiled.evaluator.mirror) and len(mirror.cells) <= _MOST_SHOWN_DURING_A_RUN:
        cells.update(compiled.evaluator.calculate(genes).values)
    return cells


class FileHost(Host):
    """The user's file changes only if it is named. Work goes on in the copy that was saved, as after Save As."""

    in_excel = False

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.identity, self._path = str(path.resolve()), path
        self._read: tuple[bytes, Workbook] | None = None
        self._written: bytes | None = None
        self._answered: bytes | None = None
        """The file as it was when the last answer was found, or saved."""

    def snapshot(self) -> Workbook:
        content = read_file(self._path)
        if self._read is None or self._read[0] != content or self._read[1].path != self._path:
            with without_collection():
                self._read = content, read_workbook(self._path)
        return self._read[1]

    def solve(self, book: Workbook, stored: Stored, resume: bool, vary: Sequence[str] = ()) -> Result:
        job = self._job(book, stored).varied(vary)
        self.result = self._run(job, self._memory(job, resume))
        self._answered = self._read[0] if self._read else None
        return self.result

    def _on_disk(self) -> bytes | None:
        return read_file(self._path) if self._path.is_file() else None

    def _refuse_if_changed(self, result: Result | None, on_disk: bytes | None) -> None:
        """If the file has gone, what was last read from it counts."""
        latest = on_disk or (self._read and self._read[0])
        if result and latest != self._answered:
            raise UserError(
                f"{self._path.name} has changed since this answer was found. "
                "Press Continue to bring it up to date, or Restore to save it in a copy as it is."
            )

    def _package(self, models: Sequence[Stored], result: Result | None, with_sheet: bool) -> tuple[Workbook, Package]:
        """The workbook that it is made from, and the file with these models and this result."""
        if result:
            book, model = result.problem.book, result.stored.model
            options = replace(model.options, results_sheet=with_sheet or model.options.results_sheet)
            package = replace(result, stored=result.stored._replace(model=replace(model, options=options))).to_package()
        else:
            book = self._read[1] if self._read and not self._path.is_file() else self.snapshot()
            package = book.package.copy()
        for stored in models:
            if not result or stored.model.sheet != result.stored.model.sheet:
                replace_names(package, stored.model.sheet, PREFIX, model_names(stored.model, stored.solver))
        return book, package

    def save(self, models: Sequence[Stored], result: Result | None, with_sheet: bool, path: Path | None) -> str:
        on_disk = self._on_disk()
        self._refuse_if_changed(result, on_disk)
        book, package = self._package(models, result, with_sheet)
        is_our_own = on_disk is not None and on_disk == self._written
        target = output_path(book, path or (self._path if is_our_own else None))
        content, is_an_answer = package.to_bytes(), result is None or result.is_feasible
        may_overwrite = (is_our_own and target == self._path) or may_replace(book, path, is_an_answer)
        self._path = write_file(target, content, may_overwrite)
        self._written, self._answered = content, content if on_disk in (None, self._answered) else None
        return f"Saved {self._path}"

    def save_aside(self, models: Sequence[Stored], result: Result) -> str:
        book, package = self._package(models, result, with_sheet=False)
        return f"Saved {write_file(output_path(book, None), package.to_bytes(), replace=False)}"

    def add_sheet(
        self,
        make: Callable[[Workbook], NewSheet],
        subject: str,
        models: Sequence[Stored] = (),
        result: Result | None = None,
    ) -> str:
        self._refuse_if_changed(result, self._on_disk())
        book = self.snapshot()
        if models or result:  # it is read again, since the result may have added a sheet
            book = parse_workbook(self._package(models, result, with_sheet=False)[1].to_bytes(), self._path)
        add_sheet(package := book.package.copy(), book, make(book), subject)
        target = self._path.with_name(f"{self._path.stem}.discovered{book.suffix}")
        return f"Saved {write_file(target, package.to_bytes(), replace=False)}"
