"""A model with its settings laid over it, compiled and ready to run."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from sheetevolve.errors import UserError
from sheetevolve.evaluators.sweep import Sweep, with_inputs
from sheetevolve.formula.references import References
from sheetevolve.graph.memory import without_collection
from sheetevolve.hosts.result import Result
from sheetevolve.model.definition import Model, with_choices
from sheetevolve.model.flags import apply_flags, read_inputs, read_variation, without
from sheetevolve.model.options import Edits, Flags, Options
from sheetevolve.model.storage import Stored, choose_sheet, load_model
from sheetevolve.output.record import Record, cannot_continue, read_record
from sheetevolve.output.report import SweepPoint, Swept
from sheetevolve.search.driver import Progress
from sheetevolve.search.protocol import Memory
from sheetevolve.solving.choosing import Setup
from sheetevolve.solving.compiled import Compiled
from sheetevolve.solving.layout import Choices
from sheetevolve.solving.pipeline import prepare, run
from sheetevolve.solving.problem import Problem, bind
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.reading import read_workbook
from sheetevolve.workbook.replacing import without_formulas
from sheetevolve.workbook.snapshot import Workbook

Settings = Mapping[str, Any]
"""The command line's flags, with _ for -. One that is None keeps its stored or default value."""


_EDITS = ("replace_formulas", *Edits.declared())


def texts_of(settings: Settings, name: str) -> Sequence[str]:
    given = settings.get(name) or ()
    return [given] if isinstance(given, str) else given


def edited(book: Workbook, model: Model, settings: Settings) -> Workbook:
    """With what `set` and `replace_formulas` ask for."""
    if settings.get("replace_formulas"):
        book = without_formulas(book, [cell for genes in model.active().genes for cell in genes.area.cells()])
    inputs = read_inputs(texts_of(settings, "set"), References(book, model.sheet))
    return with_inputs(book, inputs) if inputs else book


def build_model(book: Workbook, sheet: str | None, settings: Settings) -> Stored:
    """The stored model, unless `fresh`, with the settings laid over it."""
    if unknown := settings.keys() - {"fresh", *_EDITS, *Flags.declared(), *Options.declared()}:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    sheet = choose_sheet(book, sheet)
    given = {name: value for name, value in settings.items() if value is not None and name not in _EDITS}
    stored = Stored(Model(sheet), "") if given.pop("fresh", False) else load_model(book, sheet)
    texts = {name: texts_of(given, name) for name in Flags.declared()}
    options = {name: value for name, value in given.items() if name not in texts}
    references = References(book, sheet)
    kept = reduce(lambda model, text: without(model, text, references), texts_of(settings, "drop"), stored.model)
    model = apply_flags(kept, Flags(**texts), references)
    source = " and ".join(filter(None, [stored.source, "the flags" if any(texts.values()) else ""]))
    return Stored(replace(model, options=replace(model.options, **options)), source, stored.solver)


@dataclass(frozen=True)
class Job:
    """A model that has been bound, compiled and verified, and can be run."""

    stored: Stored
    setup: Setup
    compiled: Compiled
    record: Record | None
    seconds: dict[str, float]
    variation: tuple[Cell, list[float]] | None = None
    """An input, and other values of it to solve at."""

    @property
    def problem(self) -> Problem:
        return self.compiled.problem

    @classmethod
    def prepare(
        cls,
        book: Workbook,
        stored: Stored,
        setup: Setup | None = None,
        choices: Mapping[int, Choices] | None = None,
        given: Iterable[str] = (),
    ) -> "Job":
        """`choices` are the values of orders and groups in an earlier run, if that is not the one on record."""
        started, model, setup = time.perf_counter(), stored.model, setup or Setup()
        record = read_record(book, model.sheet)
        cells = [cell for genes in model.active().genes for cell in genes.area.cells()]
        if record and record.written == [book.values.get(cell) for cell in cells]:
            choices = record.choices
        with without_collection():
            compiled = prepare(bind(book, model, choices, given), setup)
        stored = stored._replace(model=with_choices(model, compiled.problem.layout.choices))
        return cls(stored, setup, compiled, record, {"load": 0.0, "compile": time.perf_counter() - started})

    @classmethod
    def open(
        cls,
        path: Path,
        sheet: str | None,
        settings: Settings,
        evaluator: str = "auto",
        threads: int | None = None,
        on_stage: Callable[[str], None] = lambda _: None,
    ) -> "Job":
        started = time.perf_counter()
        on_stage(f"Reading {path.name}")
        with without_collection():
            book = read_workbook(path)
        stored, loading = build_model(book, sheet, settings), time.perf_counter() - started
        on_stage(f"Compiling the model, in a workbook of {len(book.formulas):,} formulas")
        given = [name for name in Options.declared() if settings.get(name) is not None]
        job = cls.prepare(edited(book, stored.model, settings), stored, Setup(evaluator, threads), given=given)
        return replace(job, seconds=job.seconds | {"load": loading}).varied(texts_of(settings, "vary"))

    def varied(self, texts: Sequence[str]) -> "Job":
        """With the sweep that `--vary` asks for."""
        if not texts:
            return self
        problem, (cell, values) = self.problem, read_variation(texts[0], self.problem.references)
        if len(texts) > 1 or len(problem.model.goals) != 1:
            raise UserError("--vary takes one input, and a model with one goal. Leave out the others.")
        if cell in problem.cells.inputs:
            raise UserError(f"{cell} is adjustable, so it cannot be varied too. Take it out with --drop.")
        return replace(self, variation=(cell, values))

    def _sweep(self, cell: Cell, values: list[float], memory: Memory, cancelled: Callable[[], bool]) -> Swept:
        """Each solve starts from the answer of the one before."""
        is_verified = self.compiled.evaluator.mirror is not None
        sweep = Sweep({cell: (min(values), max(values))})
        setup, points = replace(self.setup, sweep=sweep, is_verified=is_verified, live=None), []
        book = self.problem.book.with_values(self.problem.slice.baseline.values)
        for value in takewhile(lambda _: not cancelled(), values):
            job = Job.prepare(with_inputs(book, {cell: value}), self.stored, setup, self.problem.layout.choices)
            seeds = np.clip(memory.population[:1], *job.problem.space.box)
            found = job.run(Memory(seeds, {}), cancelled)
            points.append(SweepPoint(value, found.status, found.fitness if found.is_feasible else None, found.cells))
            memory = found.memory
        return Swept(cell, points)

    def saved_memory(self) -> Memory:
        model, book = self.problem.model, self.problem.book
        if self.record is None:
            raise cannot_continue(f'{book.path.name} holds no saved run of "{model.sheet}"')
        if [x.area for x in load_model(book, model.sheet).model.active().genes] != [x.area for x in model.genes]:
            raise cannot_continue("the adjustable cells have changed")
        return self.record.memory_for(self.problem.layout)

    def run(
        self,
        memory: Memory | None = None,
        cancelled: Callable[[], bool] = lambda: False,
        on_progress: Callable[[Compiled, Progress], None] | None = None,
    ) -> Result:
        started = time.perf_counter()
        outcome = run(self.compiled, self.setup, memory, cancelled, on_progress)
        swept = self.variation and self._sweep(*self.variation, outcome.memory, cancelled)
        seconds = self.seconds | {"search": time.perf_counter() - started, "save": 0.0}
        return Result(
            **vars(outcome), seconds=seconds, stored=self.stored, in_excel=self.setup.live is not None, swept=swept
        )
