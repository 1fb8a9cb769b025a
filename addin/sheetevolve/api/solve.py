"""Solve a workbook's model."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any, TypedDict, Unpack

from sheetevolve.api.result import Result
from sheetevolve.formula.references import References
from sheetevolve.model.definition import Model
from sheetevolve.model.flags import Flags, apply_flags
from sheetevolve.model.storage import Stored, choose_sheet, load_model
from sheetevolve.output.record import cannot_continue, read_record
from sheetevolve.search.driver import Progress
from sheetevolve.search.protocol import Memory
from sheetevolve.solving.layout import Choices
from sheetevolve.solving.problem import LiveSheet, Problem
from sheetevolve.solving.run import run
from sheetevolve.solving.sweep import Sweep
from sheetevolve.workbook.reading import read_workbook
from sheetevolve.workbook.snapshot import Workbook

Texts = str | Sequence[str]


class Settings(TypedDict, total=False):
    """The command line's flags, with _ for -. An option that is None keeps its stored or default value."""

    minimize: Texts
    maximize: Texts
    target: Texts
    real: Texts
    integer: Texts
    binary: Texts
    order: Texts
    group: Texts
    budget: Texts
    subject_to: Texts
    prefer: Texts
    fresh: bool
    method: str | None
    seed: int | None
    time_limit: float | None
    tolerance: float | None
    generations: int | None
    unchanged: int | None
    keep_best: int | None
    results_sheet: bool | None
    population: int | None
    bits: int | None
    crossover: float | None
    mutation: float | None
    generation_gap: float | None
    elitism: bool | None
    diversity: bool | None
    diversity_rate: float | None
    diversity_radius: float | None
    extinction: int | None


def build_model(book: Workbook, sheet: str | None, settings: Settings) -> Stored:
    """The stored model, unless `fresh`, with the settings laid over it."""
    if unknown := settings.keys() - Settings.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    sheet = choose_sheet(book, sheet)
    given: dict[str, Any] = {name: value for name, value in settings.items() if value is not None}
    stored = Stored(Model(sheet), "") if given.pop("fresh", False) else load_model(book, sheet)
    texts = {item.name: given.pop(item.name, ()) for item in fields(Flags)}
    flags = Flags(**{name: [value] if isinstance(value, str) else value for name, value in texts.items()})
    model = apply_flags(stored.model, flags, References(book, sheet))
    source = " and ".join(filter(None, [stored.source, "the flags" if any(texts.values()) else ""]))
    return Stored(replace(model, options=replace(model.options, **given)), source, stored.solver)


@dataclass
class Job:
    """A model that has been checked and compiled, and can be run."""

    book: Workbook
    stored: Stored
    evaluator: str = "auto"
    threads: int | None = None
    live: LiveSheet | None = None
    choices: Mapping[int, Choices] | None = None
    """The values of orders and groups in an earlier run, if that is not the one on record."""
    sweep: Sweep | None = None
    seconds: dict[str, float] = field(default_factory=lambda: {"load": 0.0})

    def __post_init__(self) -> None:
        started = time.perf_counter()
        model = self.stored.model
        self.record = record = read_record(self.book, model.sheet)
        cells = [cell for genes in model.active().genes for cell in genes.area.cells()]
        untouched = record and record.written == [self.book.values.get(cell) for cell in cells]
        choices = record.choices if record and untouched else self.choices
        self.problem = Problem(self.book, model, self.evaluator, self.threads, choices, self.live, self.sweep)
        self.seconds["compile"] = time.perf_counter() - started

    @classmethod
    def open(
        cls,
        path: Path,
        sheet: str | None,
        settings: Settings,
        evaluator: str = "auto",
        threads: int | None = None,
    ) -> "Job":
        started = time.perf_counter()
        book = read_workbook(path)
        stored = build_model(book, sheet, settings)
        return cls(book, stored, evaluator, threads, seconds={"load": time.perf_counter() - started})

    def saved_memory(self) -> Memory:
        model = self.stored.model
        if self.record is None:
            raise cannot_continue(f'{self.book.path.name} holds no saved run of "{model.sheet}"')
        if [x.area for x in load_model(self.book, model.sheet).model.active().genes] != [
            x.area for x in model.active().genes
        ]:
            raise cannot_continue("the adjustable cells have changed")
        return self.record.memory_for(self.problem.layout)

    def run(
        self,
        memory: Memory | None = None,
        cancelled: Callable[[], bool] = lambda: False,
        on_progress: Callable[[Progress], None] | None = None,
    ) -> Result:
        started = time.perf_counter()
        outcome, memory = run(self.problem, memory, cancelled, on_progress)
        seconds = self.seconds | {"search": time.perf_counter() - started, "save": 0.0}
        return Result(**vars(outcome), seconds=seconds, problem=self.problem, stored=self.stored, memory=memory)


def solve(
    book: str | PathLike[str],
    sheet: str | None = None,
    *,
    resume: bool = False,
    evaluator: str = "auto",
    threads: int | None = None,
    cancelled: Callable[[], bool] = lambda: False,
    **settings: Unpack[Settings],
) -> Result:
    """Optimise the model on a sheet. No file changes until you call `save` on the result.

    Keywords are the command line's flags, such as `minimize="H15"` or `real=["B14:F14=-7..7"]`;
    `resume` is `--continue`. The search ends early once `cancelled` returns True.
    Raises UserError for bad input.
    """
    job = Job.open(Path(book), sheet, settings, evaluator, threads)
    return job.run(job.saved_memory() if resume else None, cancelled)
