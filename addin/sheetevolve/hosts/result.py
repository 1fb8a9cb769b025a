"""A finished run, which can be saved."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import starmap
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from sheetevolve.calculation.numbers import as_number
from sheetevolve.errors import EXIT_INTERRUPTED, EXIT_NO_ANSWER, CellError, UserError
from sheetevolve.graph.memory import without_collection
from sheetevolve.model.flags import describe
from sheetevolve.model.storage import Stored, model_names
from sheetevolve.output.record import record_text
from sheetevolve.output.report import Report, Swept
from sheetevolve.output.results import results_sheet
from sheetevolve.output.sheet import add_sheet
from sheetevolve.output.stops import stop_reason
from sheetevolve.output.wording import checks_of, history_label, note_text
from sheetevolve.output.writing import Changes, changes_for, solved_package
from sheetevolve.search.protocol import Stop
from sheetevolve.solving.notes import Note, Obstacle, Topic
from sheetevolve.solving.outcome import Alternative, ConstraintState, Outcome
from sheetevolve.solving.pipeline import with_alternative
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.package import Package, read_file, unzip
from sheetevolve.workbook.saving import check_writable, write_file
from sheetevolve.workbook.snapshot import Workbook
from sheetevolve.workbook.values import Value

_MOST_LABELLED = 500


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


def plain(value: Value) -> Any:
    """As JSON can hold it."""
    return value.value if isinstance(value, CellError) else None if value != value else value


def obstacles_json(obstacles: Sequence[Obstacle]) -> list[dict[str, str]]:
    return [{"cell": obstacle.cell.key, "reason": obstacle.reason} for obstacle in obstacles]


def explanation_json(report: Report) -> dict[str, object]:
    outcome, fit, conflict = report.outcome, report.fit, report.conflict
    answer = outcome.answer
    cells = [*(x.goal.cell for x in answer.goals), *(x.cell for x in answer.genes)][:_MOST_LABELLED]

    def label(number: int, cell: Cell) -> str:
        return report.label(cell) if number < _MOST_LABELLED else ""

    def constraint(number: int, state: ConstraintState) -> dict[str, object]:
        ends, values = report.price_ranges.get(state.rule), state[:-1]
        holds = ends and [end if math.isfinite(end) else None for end in ends]
        return {
            **dict(zip(state._fields, map(plain, values))),
            "label": label(number, report.source(state.rule)),
            "price_holds": holds,
        }

    return {
        "constraints": [*starmap(constraint, enumerate(answer.constraints))],
        "labels": {cell.key: text for cell in cells if (text := report.label(cell))},
        "reduced_costs": {cell.key: x for cell, x in report.reduced_costs.items()},
        "conflict": conflict
        and [{"text": x.text, "label": label(i, x.cell), "move": x.move} for i, x in enumerate(conflict.members)],
        "conflict_is_proved": conflict and conflict.is_proved,
        "runaways": [cell.key for cell in outcome.runaways],
        "standard_errors": fit and {cell.key: x for cell, x in fit.standard_errors.items()},
        "r_squared": fit and fit.r_squared,
        "confounded": fit and [cell.key for cell in fit.confounded],
        "sweep": report.swept
        and [x._replace(cells={k: plain(v) for k, v in x.cells.items()})._asdict() for x in report.swept.points],
    }


@dataclass(frozen=True)
class Result(Outcome):
    seconds: dict[str, float]
    stored: Stored = field(repr=False)
    in_excel: bool = False
    """Whether the answer goes into an open workbook, and not into a file."""
    swept: Swept | None = None
    to_excel: Callable[["Result"], None] | None = field(default=None, repr=False)
    first: "Result | None" = field(default=None, repr=False)
    """With the search's own answer, if another has been picked."""

    @cached_property
    def report(self) -> Report:
        """Labels, conflicts, sensitivity and the statistics of a fit."""
        return Report(self, self.swept)

    @property
    def evaluator(self) -> str:
        return self.compiled.evaluator.name

    @property
    def method(self) -> str:
        return self.problem.model.options.method

    @property
    def seed(self) -> int:
        return self.problem.model.options.seed

    @property
    def stop_reason(self) -> str:
        return stop_reason(self.conclusion, self.is_runner_up)

    @property
    def checks(self) -> list[str]:
        return checks_of(self)

    @property
    def notes(self) -> list[str]:
        left = [] if self.in_excel or self.status == "unbounded" else self.changes.left_for_excel
        return [*map(note_text, [*self.noted, Note(Topic.LEFT_FOR_EXCEL, tuple(left))] if left else self.noted)]

    @cached_property
    def changes(self) -> Changes:
        with without_collection():
            return changes_for(self)

    @property
    def fitness(self) -> float | None:
        """The first fitness cell's value, or None if there is no goal or it is an error."""
        number = as_number(self.answer.goals[0].after) if self.answer.goals else math.nan
        return None if math.isnan(number) else number

    @property
    def standard_error(self) -> float | None:
        """Of `fitness`, for a model with random draws."""
        errors = self.uncertainty.standard_errors.values() if self.uncertainty and self.fitness is not None else ()
        return next(iter(errors), None)

    @property
    def cells(self) -> dict[str, Value]:
        """`"Sheet!B14"` to its value, for each adjustable cell."""
        return {gene.cell.key: gene.after for gene in self.answer.genes}

    @property
    def interrupted(self) -> bool:
        return self.conclusion.stop is Stop.INTERRUPTED

    @property
    def wants_results_sheet(self) -> bool:
        options = self.stored.model.options
        return options.results_sheet or options.keep_best > 0 or bool(self.front or self.swept)

    def choose(self, alternative: Alternative) -> "Result":
        """This result with one of `best` or `front` as its answer."""
        first = self.first or self
        if alternative.values == first.answer.values:
            return first
        if alternative.values not in [x.values for x in self.alternatives]:
            raise UserError("That answer is not one of this result's. Choose one of its `best` or `front`.")
        return replace(with_alternative(first, alternative), first=first)

    def fell_short_of(self, earlier: "Result") -> bool:
        """Whether this run, which went on from another on the same model, was cut off before it got as far."""
        if self.conclusion.stop not in (Stop.INTERRUPTED, Stop.TIME_LIMIT) or not earlier.improved:
            return False
        if not (self.improved and self.is_feasible):
            return earlier.is_feasible
        ours, theirs = self.compiled.assess(
            np.array([self.problem.layout.candidate(x.answer.values) for x in (self, earlier)])
        )
        return theirs.violation == 0 and bool((theirs.costs + ours.rounding_error < ours.costs).all())

    def changed_cells(self) -> dict[Cell, Value]:
        """Every cell that this answer changes. A formula that is left for Excel is blank."""
        constants, results, left_for_excel = self.changes
        inputs = {cell: self.problem.book.values.get(cell) for cell in self.problem.book.changed}
        return inputs | constants | results | dict.fromkeys(left_for_excel)

    def plot(self, path: str | PathLike[str]) -> Path:
        """Draw the sweep or the front if there is one, or else the fitness by generation, as a PNG file."""
        from sheetevolve.output.plot import plot_png  # matplotlib takes half a second to import

        curves: dict[str, Sequence[float]] = {
            "Best": [x.best for x in self.history],
            "Mean": [x.mean for x in self.history],
        }
        model = self.problem.model
        names = [self.report.name(goal.cell) for goal in model.goals[:2]]
        if self.swept:
            xs, ys = self.swept.curve()
            picture = plot_png(model.sheet, xs, {names[0]: {"Best": ys}}, self.report.name(self.swept.cell))
        elif self.front:
            xs, ys = ([x.fitness[goal] for x in self.front] for goal in (0, 1))
            picture = plot_png(model.sheet, xs, {names[1]: {"Front": ys}}, names[0])
        else:
            picture = plot_png(model.sheet, [x.generation for x in self.history], {history_label(model): curves})
        return write_file(plot_path(Path(path)), picture)

    def write(self) -> None:
        """Put the answer and the model into the open workbook that was solved. Its file is not saved."""
        if self.to_excel is None:
            raise UserError("This answer is for a file, and not for an open workbook. Use save().")
        self.to_excel(self)

    @property
    def exit_code(self) -> int:
        return EXIT_INTERRUPTED if self.interrupted else 0 if self.succeeded else EXIT_NO_ANSWER

    def save(self, output: str | PathLike[str] | None = None) -> Path:
        """Write the workbook with the answer in it.

        Returns where it went, which is a numbered name beside `output` if that is open in Excel, or if
        it is the input and has changed since it was read. With no `output` it is NAME.solved.xlsx, and
        never replaces a file.
        """
        if self.in_excel:
            raise UserError("This answer is for an open workbook. Use write(), and then save the workbook itself.")
        started, book = time.perf_counter(), self.problem.book
        path = output_path(book, None if output is None else Path(output))
        overwrite = may_replace(book, None if output is None else path, self.is_feasible)
        written = write_file(path, self.to_bytes(), overwrite)
        self.seconds["save"] = time.perf_counter() - started
        return written

    def to_bytes(self) -> bytes:
        """The file that `save` writes."""
        return self.to_package().to_bytes()

    def to_package(self) -> Package:
        book, names = self.problem.book, model_names(self.stored.model, self.stored.solver)
        with without_collection():
            package = solved_package(self, self.changes, names, record_text(self))
            if self.wants_results_sheet:
                add_sheet(package, book, results_sheet(self.report, book), self.problem.model.sheet)
        return package

    def as_json(self, output: Path | None = None) -> dict[str, object]:
        """What `--json` prints."""
        return {
            "status": self.status,
            "fitness": self.fitness,
            "cells": {key: plain(value) for key, value in self.cells.items()},
            "method": self.method,
            "evaluator": self.evaluator,
            "solver": self.solver,
            "obstacles": obstacles_json(self.obstacles),
            "evaluations": self.evaluations,
            "failed_evaluations": self.failures,
            "stop_reason": self.stop_reason,
            "seed": self.seed,
            "output": output and str(output),
            "seconds": self.seconds,
            "improved": self.improved,
            "gap": self.conclusion.gap,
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
            **explanation_json(self.report),
            "standard_error": self.standard_error,
            "draws": self.uncertainty and {"search": self.uncertainty.draws, "fresh": self.uncertainty.fresh_draws},
            "on_bounds": {gene.cell.key: gene.bound for gene in self.answer.genes if gene.bound},
            "best": [x._asdict() for x in self.best],
            "front": [x._asdict() for x in self.front],
            "model": [f"--{flag} {text}" for flag, text in describe(self.problem.model, self.problem.references)],
            "model_source": self.stored.source,
            "verdict": type(self.verdict).__name__.lower(),
            "checks": self.checks,
            "left_for_excel": [cell.key for cell in self.changes.left_for_excel] if output else [],
            "notes": self.notes,
        }
