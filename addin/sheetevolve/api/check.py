"""What a run would do, without running it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sheetevolve.api.result import plain
from sheetevolve.api.solve import Job
from sheetevolve.model.flags import describe
from sheetevolve.solving.audit import Audit, audit
from sheetevolve.solving.outcome import describe_answer
from sheetevolve.solving.problem import trials_a_second
from sheetevolve.workbook.reading import read_workbook


@dataclass(frozen=True)
class Checkup:
    sheet: str
    model_source: str
    model: list[str]
    adjustable_cells: int
    constraints: int
    structure: str
    """`linear`, `smooth` or `neither`; `unknown` without the mirror."""
    evaluator: str
    trials_per_second: float
    start_is_feasible: bool
    checks: list[str]
    notes: list[str]


def check_job(job: Job) -> Checkup:
    problem = job.problem
    analysis, space = problem.analysis, problem.space
    candidates = problem.sample(max(2, min(2048, int(problem.structure.pace / 100))))
    failed = np.isnan(problem.score(candidates)).any(axis=1).mean()
    notes = list(problem.notes)
    feasible = describe_answer(problem, problem.layout.originals, problem.saved).feasible
    if failed == 1 and not feasible:
        notes.append(f"Every random trial failed. {problem.total_failure()}")
    elif failed > 0.2:
        notes.append(f"{failed:.0%} of random trials end in an error. Tighter bounds would spare them.")
    if not space.bounded.all():
        notes.append(
            f"{problem.layout.cells[int(space.bounded.argmin())]} lacks a bound, which the classic method needs."
        )
    return Checkup(
        problem.model.sheet,
        job.stored.source,
        [f"--{flag} {text}" for flag, text in describe(problem.model, problem.references)],
        space.size,
        len(problem.cells.rules),
        "unknown" if analysis is None else "linear" if analysis.linear else "smooth" if analysis.smooth else "neither",
        problem.evaluator.name,
        trials_a_second(problem.score, candidates),
        problem.layout.start_is_valid and feasible,
        problem.checks,
        notes,
    )


def audit_file(path: Path, sheet: str | None) -> Audit:
    book = read_workbook(path)
    return audit(book, book.sheets if sheet is None else [book.sheet_named(sheet)])


def audit_json(found: Audit) -> dict[str, object]:
    return {
        "matched": len(found.matched),
        "unsupported": len(found.unsupported),
        "wrong": len(found.wrong),
        "unsupported_cells": {cell.key: reason for cell, reason in found.unsupported.items()},
        "wrong_cells": {cell.key: {"mirror": plain(a), "saved": plain(b)} for cell, (a, b) in found.wrong.items()},
    }
