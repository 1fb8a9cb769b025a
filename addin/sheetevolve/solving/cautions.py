"""What a user should know about an answer before relying on it."""

from collections.abc import Iterator, Sequence

import numpy as np

from sheetevolve.calculation.baseline import KnownCells
from sheetevolve.errors import UserError
from sheetevolve.formula.dependencies import Dependencies
from sheetevolve.formula.parser import parse
from sheetevolve.formulation.space import Floats
from sheetevolve.lowering.borrowing import rows_of
from sheetevolve.lowering.context import Context
from sheetevolve.lowering.expressions import lower_expression
from sheetevolve.lowering.scalar import Unsupported
from sheetevolve.solving.compiled import Compiled
from sheetevolve.solving.confirmation import Confirmation
from sheetevolve.solving.notes import Note, Topic
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.restrictions import invalid_cells, locked_cells
from sheetevolve.workbook.values import Value

_FAR = 1e12
_NUDGES = np.array([1e-7, 1e-5, -1e-7, -1e-5])
"""As shares of a gene. A slope changes the fitness a hundred times more at the larger; a jump does not."""
_WORTH_SAYING = 1e-4
_MOST_NUDGED, _MOST_RECALCULATED = 500, 10


def cautions(compiled: Compiled, winner: Floats | None, found: Confirmation, is_proved: bool) -> Iterator[Note]:
    problem = compiled.problem
    cells, space = problem.layout.cells, problem.space
    if compiled.knowledge.unread.any():
        yield Note(Topic.UNREAD_CELLS, tuple(cells[j] for j in np.flatnonzero(compiled.knowledge.unread)))
    if winner is None:
        return
    no_bound = np.isinf(np.where(winner > 0, space.high, space.low))
    far = np.flatnonzero(no_bound & (np.abs(winner) > _FAR * max(1.0, np.abs(space.start).max())))
    if len(far) and not is_proved:
        yield Note(Topic.WENT_FAR, (cells[far[0]],), amount=float(winner[far[0]]))
    if jumping := _beside_a_jump(compiled, winner):
        yield Note(Topic.ON_A_JUMP, tuple(cells[j] for j in jumping))
    changed = {gene.cell: gene.after for gene in found.answer.genes if gene.after != gene.before}
    if locked := locked_cells(problem.book, [*changed]):
        yield Note(Topic.LOCKED, tuple(locked))
    if invalid := _against_validation(compiled, changed, found):
        yield Note(Topic.INVALID, invalid)


def _beside_a_jump(compiled: Compiled, x: Floats) -> list[int]:
    """The real genes for which the slightest change makes the fitness leap."""
    problem, knowledge = compiled.problem, compiled.knowledge
    genes = np.flatnonzero(problem.space.real)[: _MOST_NUDGED if knowledge.is_known else _MOST_RECALCULATED]
    if not problem.model.goals or not len(genes) or not knowledge.may_jump or compiled.evaluator.is_live:
        return []
    goal = problem.model.goals[0].cell
    fitness_at = compiled.evaluator.compile(lambda readings: [readings.nodes[goal]]).evaluate
    steps, found = np.outer(problem.space.scale_at(x)[genes], _NUDGES), [fitness_at(x[None].copy())]
    for column in steps.T:
        points = np.repeat(x[None], len(genes), axis=0)
        points[np.arange(len(genes)), genes] += column
        found.append(fitness_at(np.clip(points, problem.space.low, problem.space.high, out=points)))
    fitness = np.append(found[0], np.hstack(found[1:]))
    near, further = np.abs(fitness[1:] - fitness[0]).reshape(-1, 2, 2).transpose(2, 0, 1)
    varying = abs(fitness[0] - compiled.scoring.offsets[0])
    leaps: list[int] = genes[((near > _WORTH_SAYING * varying) & (near > further / 2)).any(axis=1)].tolist()
    return leaps


def _against_validation(compiled: Compiled, changed: dict[Cell, Value], found: Confirmation) -> tuple[Cell, ...]:
    resolver = compiled.problem.slice.resolver
    cells = KnownCells(resolver, Dependencies(resolver, ()), known={**found.calculation.values, **changed})

    def evaluate(text: str, origin: Cell, home: Cell) -> Sequence[Value]:
        context = Context(cells, home, True, True, lower_expression)
        try:
            return [value for row in rows_of(context.array(context.operand(parse(text, origin)))) for value in row]
        except (Unsupported, UserError):
            return []

    return tuple(dict.fromkeys(invalid_cells(resolver.book, changed, evaluate)))
