"""A finished run, which can be saved."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

import numpy as np

from sheetevolve.errors import CellError, UserError
from sheetevolve.model.flags import describe
from sheetevolve.model.storage import Stored, model_names
from sheetevolve.output.record import record_text
from sheetevolve.output.results import results_sheet
from sheetevolve.output.sheet import add_sheet
from sheetevolve.output.writing import refreshed_values, solved_package
from sheetevolve.search.protocol import Memory
from sheetevolve.search.stopping import INTERRUPTED
from sheetevolve.solving.layout import as_number
from sheetevolve.solving.outcome import Alternative, Outcome, history_label
from sheetevolve.solving.problem import Problem
from sheetevolve.solving.run import answer_at
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.package import read_file, unzip
from sheetevolve.workbook.saving import check_writable, write_file
from sheetevolve.workbook.snapshot import Workbook
from sheetevolve.workbook.values import Value


def output_path(book: Workbook, output: Path | None, tag: str = "solved") -> Path:
    """Where an answer will go. Raises UserError now for what would fail later."""
    suffix = book.suffix
    path = output or book.path.with_name(f"{book.path.stem.removesuffix('.' + tag)}.{tag}{suffix}")
    if path.suffix.lower() != suffix:
        raise UserError(
            f"Excel would not open {path.name}, because the workbook is of type {suffix}. End the name in {suffix}."
        )
    check_writable(path)
    return path


def may_replace(book: Workbook, output: Path | None, with_an_answer: bool = True) -> bool:
    """Never under a default name; and the input only by an answer, and if it is still as we read it."""
    if output and output.exists() and book.path.exists() and output.samefile(book.path):
        return with_an_answer and unzip(read_file(output), output.name) == book.package
    return output is not None


def plot_path(path: Path) -> Path:
    if path.suffix.lower() != ".png":
        raise UserError(f"A plot is a PNG picture, so {path.name} will not do. End its name in .png.")
    check_writable(path)
    return path


def plain(value: Value) -> object:
    """As JSON can hold it."""
    return value.value if isinstance(value, CellError) else None if value != value else value


@dataclass(frozen=True)
class Result(Outcome):
    seconds: dict[str, float]
    problem: Problem = field(repr=False)
    stored: Stored = field(repr=False)
    memory: Memory = field(repr=False)

    @property
    def fitness(self) -> float | None:
        """The first fitness cell's value, or None if there is no goal or it is an error."""
        number = as_number(self.answer.goals[0].after) if self.answer.goals else math.nan
        return None if math.isnan(number) else number

    @property
    def cells(self) -> dict[str, Value]:
        """`"Sheet!B14"` to its value, for each adjustable cell."""
        return {gene.cell.key: gene.after for gene in self.answer.genes}

    @property
    def succeeded(self) -> bool:
        """Whether the answer is feasible and hits its targets."""
        return self.status in ("optimal", "feasible") and all(goal.met for goal in self.answer.goals)

    @property
    def interrupted(self) -> bool:
        return self.stop_reason == INTERRUPTED

    @property
    def wants_results_sheet(self) -> bool:
        options = self.stored.model.options
        return options.results_sheet or options.keep_best > 0 or bool(self.front)

    def choose(self, alternative: Alternative) -> "Result":
        """This result with one of `best` or `front` as its answer."""
        if alternative.values == self.answer.values:
            return self
        answer = answer_at(self.problem, np.array(self.problem.layout.genes_of(alternative.values), float))
        return replace(self, answer=answer, improved=True, status="feasible" if answer.feasible else "infeasible")

    def changed_cells(self) -> dict[Cell, Value]:
        """Every cell that this answer changes, formulas included."""
        return {gene.cell: gene.after for gene in self.answer.genes} | refreshed_values(
            self.problem, self.answer.values
        )

    def plot(self, path: str | PathLike[str]) -> Path:
        """Draw the best and mean fitness by generation, as a PNG file."""
        from sheetevolve.output.plot import plot_png  # matplotlib takes half a second to import

        curves: dict[str, Sequence[float]] = {
            "Best": [x.best for x in self.history],
            "Mean": [x.mean for x in self.history],
        }
        model = self.problem.model
        picture = plot_png(model.sheet, [x.generation for x in self.history], {history_label(model): curves})
        return write_file(plot_path(Path(path)), picture)

    def save(self, output: str | PathLike[str] | None = None) -> Path:
        """Write the workbook with the answer in it.

        Returns where it went, which is a numbered name beside `output` if that is open in Excel, or if
        it is the input and has changed since it was read. With no `output` it is NAME.solved.xlsx, and
        never replaces a file.
        """
        started, book = time.perf_counter(), self.problem.baseline.original
        path = output_path(book, None if output is None else Path(output))
        overwrite = may_replace(book, None if output is None else path, self.status in ("optimal", "feasible"))
        written = write_file(path, self.to_bytes(), overwrite)
        self.seconds["save"] = time.perf_counter() - started
        return written

    def to_bytes(self) -> bytes:
        """The file that `save` writes."""
        problem, book = self.problem, self.problem.baseline.original
        values = self.answer.values
        record = record_text(problem.layout, self, values, self.memory)
        package = solved_package(problem, values, model_names(self.stored.model, self.stored.solver), record)
        if self.wants_results_sheet:
            add_sheet(package, book, results_sheet(problem, self, book), problem.model.sheet)
        return package.to_bytes()

    def as_json(self, output: Path | None = None) -> dict[str, object]:
        """What `--json` prints."""
        return {
            "status": self.status,
            "fitness": self.fitness,
            "cells": {key: plain(value) for key, value in self.cells.items()},
            "method": self.method,
            "evaluator": self.evaluator,
            "evaluations": self.evaluations,
            "failed_evaluations": self.failures,
            "stop_reason": self.stop_reason,
            "seed": self.seed,
            "output": output and str(output),
            "seconds": self.seconds,
            "improved": self.improved,
            "gap": self.gap,
            "restarts": {"agreed": self.restarts[0], "made": self.restarts[1]},
            "goals": [
                {
                    "cell": x.goal.cell.key,
                    "sense": x.goal.sense,
                    "before": plain(x.before),
                    "after": plain(x.after),
                    "met": x.met,
                }
                for x in self.answer.goals
            ],
            "constraints": [{key: plain(value) for key, value in x._asdict().items()} for x in self.answer.constraints],
            "on_bounds": {gene.cell.key: gene.bound for gene in self.answer.genes if gene.bound},
            "best": [x._asdict() for x in self.best],
            "front": [x._asdict() for x in self.front],
            "model": [f"--{flag} {text}" for flag, text in describe(self.problem.model, self.problem.references)],
            "model_source": self.stored.source,
            "checks": self.checks,
            "notes": self.notes,
        }
