"""What a run would do, without running it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sheetevolve.calculation.audit import Audit, audit
from sheetevolve.errors import UserError
from sheetevolve.formulation.knowledge import Knowledge
from sheetevolve.hosts.job import Job
from sheetevolve.hosts.result import obstacles_json, plain
from sheetevolve.model.flags import describe
from sheetevolve.output.wording import check_text, note_text
from sheetevolve.solving.choosing import total_failure
from sheetevolve.solving.compiled import trials_a_second
from sheetevolve.solving.confirmation import confirm
from sheetevolve.solving.notes import Note, Topic
from sheetevolve.solving.obstacles import obstacles_of, planned_route, solver_of
from sheetevolve.tape.assembly import assemble
from sheetevolve.tape.listing import listing
from sheetevolve.workbook.reading import read_workbook

_MANY_FAILURES = 0.2
_LONGEST_TAPE = 10_000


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
    solver: str | None
    obstacles: list[dict[str, str]]
    """What keeps the model from a proof: each has a `cell` and a `reason`."""
    trials_per_second: float
    start_is_feasible: bool
    checks: list[str]
    notes: list[str]


def check_job(job: Job) -> Checkup:
    compiled, problem = job.compiled, job.problem
    knowledge, space, route = compiled.knowledge, problem.space, planned_route(compiled)
    candidates = problem.sample(max(2, min(2048, int(compiled.objective.pace / 100))))
    failed = float(np.isnan(compiled.score(candidates)).any(axis=1).mean())
    notes = [*problem.notes, *compiled.notes]
    feasible = confirm(compiled, None).answer.feasible
    if failed > _MANY_FAILURES:
        remedy = str(total_failure(problem)) if failed == 1 and not feasible else "Tighter bounds would spare them."
        notes.append(Note(Topic.TRIALS_FAIL, text=remedy, amount=failed))
    if not space.bounded.all():
        notes.append(Note(Topic.LACKS_BOUND, (problem.layout.cells[int(space.bounded.argmin())],)))
    return Checkup(
        problem.model.sheet,
        job.stored.source,
        [f"--{flag} {text}" for flag, text in describe(problem.model, problem.references)],
        space.size,
        len(problem.cells.rules),
        _structure(knowledge),
        compiled.evaluator.name,
        solver_of(compiled, route),
        obstacles_json(obstacles_of(compiled, route)),
        trials_a_second(compiled.score, candidates),
        problem.layout.start_is_valid and feasible,
        [*map(check_text, compiled.checks)],
        [*map(note_text, notes)],
    )


def _structure(knowledge: Knowledge) -> str:
    if not knowledge.is_known:
        return "unknown"
    return "linear" if knowledge.is_linear else "smooth" if knowledge.is_smooth_throughout else "neither"


def tape_lines(job: Job) -> list[str]:
    """The instructions that calculate the fitness cells and the constraints' cells."""
    evaluator, cells = job.compiled.evaluator, job.problem.cells
    if evaluator.mirror is None:
        raise UserError("This model is recalculated, so it has no tape. Leave out --show-tape to see why.")
    tape = assemble(evaluator.readings.outputs)
    if len(tape.code) > _LONGEST_TAPE:
        raise UserError(
            f"The tape has {len(tape.code):,} instructions, and at most {_LONGEST_TAPE:,} are shown. Try fewer rows."
        )
    return listing(tape, [*map(cells.as_typed, cells.inputs)], [*map(cells.as_typed, cells.outputs)])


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
