"""One run of a batch. It carries its workbook and returns its output, so a worker needs no shared disk."""

import hashlib
import threading
import time
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path

from sheetevolve.errors import UserError
from sheetevolve.evaluators.sweep import Ranges, Sweep, with_inputs
from sheetevolve.hosts.job import Job, Settings, build_model, edited
from sheetevolve.hosts.result import plain
from sheetevolve.output.wording import headline, note_text
from sheetevolve.solving.choosing import Setup
from sheetevolve.solving.notes import ON_OTHER_PRODUCTS, Note, Topic
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.reading import parse_workbook
from sheetevolve.workbook.snapshot import Workbook
from sheetevolve.workbook.values import Value


@dataclass(frozen=True)
class Row:
    """A line of the summary."""

    book: str
    sheet: str = ""
    scenario: str = ""
    seed: int | None = None
    status: str = "error"
    """As for one run; or `error`, or `not run` after an interruption."""
    succeeded: bool = False
    fitness: float | None = None
    seconds: float = 0.0
    output: str | None = None
    message: str = ""
    inputs: dict[str, object] = field(default_factory=dict)
    cells: dict[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Task:
    row: Row
    content: bytes = field(repr=False)
    digest: str
    settings: Settings
    inputs: dict[Cell, Value]
    ranges: Ranges
    file_name: str

    @property
    def key(self) -> str:
        """Changes with anything that could change the result."""
        settings = sorted((name, value) for name, value in self.settings.items() if value is not None)
        described = version("sheetevolve"), self.digest, self.file_name, self.row.sheet, settings, self.inputs
        return hashlib.sha256(repr(described).encode()).hexdigest()[:24]


class _LastBook(threading.local):
    key: object = None
    book: Workbook
    sweep: Sweep | None


_last = _LastBook()


def perform(task: Task) -> tuple[Row, bytes | None]:
    """On one thread, so that jobs do not fight over the cores and results do not depend on the worker."""
    started = time.perf_counter()
    try:
        if _last.key != (
            key := (task.digest, task.row.book, task.row.sheet, task.ranges, {**task.settings, "seed": None})
        ):
            _last.book = parse_workbook(task.content, Path(task.row.book))
            _last.key, _last.sweep = key, Sweep(task.ranges) if task.ranges else None
        book = with_inputs(_last.book, task.inputs) if task.inputs else _last.book
        stored = build_model(book, task.row.sheet, task.settings)
        result = Job.prepare(
            edited(book, stored.model, task.settings), stored, Setup(threads=1, sweep=_last.sweep)
        ).run()
        content = None if result.status == "unbounded" else result.to_bytes()
    except UserError as error:
        return replace(task.row, message=str(error)), None
    cells = {key: plain(value) for key, value in result.cells.items()}
    message = f"Stopped because {result.stop_reason}." if result.succeeded else headline(result)
    if Path(task.row.book).suffix.lower() in (".xls", ".xlsb", ".ods"):
        message += " " + note_text(Note(Topic.CONVERTED, text=Path(task.row.book).suffix.lower()))
    for note in result.noted:
        if note.topic in ON_OTHER_PRODUCTS:
            message += " " + note_text(note)
    outcome = {"status": result.status, "succeeded": result.succeeded, "fitness": result.fitness, "seed": result.seed}
    return replace(task.row, **outcome, seconds=time.perf_counter() - started, message=message, cells=cells), content  # type: ignore[arg-type]
