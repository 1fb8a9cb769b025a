"""The stage `bind`: a model is tied to its workbook's cells and their true values."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter

import numpy as np

from sheetevolve.calculation.slice import Slice, cut_slice, random_cells
from sheetevolve.errors import UserError
from sheetevolve.formula.references import References
from sheetevolve.formula.syntax import Call, walk
from sheetevolve.formulation.space import Floats, Space
from sheetevolve.model.definition import Model
from sheetevolve.model.other_products import CRYSTAL_BALL, other_products
from sheetevolve.model.validation import validate
from sheetevolve.search.repair import Repair
from sheetevolve.solving.layout import Choices, Layout
from sheetevolve.solving.model_cells import ModelCells
from sheetevolve.solving.notes import Note, Topic
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.snapshot import Workbook
from sheetevolve.workbook.values import Value


@dataclass(frozen=True)
class Problem:
    model: Model
    """Without the rows that are switched off."""
    references: References
    cells: ModelCells
    slice: Slice
    layout: Layout
    notes: tuple[Note, ...] = ()

    @property
    def book(self) -> Workbook:
        return self.slice.book

    @property
    def space(self) -> Space:
        return self.layout.space

    @property
    def before(self) -> list[Value]:
        """The outputs before the run."""
        return [*map(self.slice.value, self.cells.outputs)]

    def sample(self, count: int) -> Floats:
        """The same random candidates whatever the seed and the cells' present values."""
        rng = np.random.default_rng(0)
        origin = replace(self.space, start=np.clip(0.0, self.space.low, self.space.high))
        return Repair(self.space)(origin.sample(rng, count), rng)


def bind(
    book: Workbook, model: Model, earlier_choices: Mapping[int, Choices] | None = None, given: Iterable[str] = ()
) -> Problem:
    """`given` names the options that the user gave for this run."""
    references = References(book, model.sheet)
    validate(model, references)
    model = model.active().by_cell()
    cells = ModelCells(model, references)
    bounds = [
        cell for adjustable in cells.ranges for cell in (*adjustable.lows, *adjustable.highs, *adjustable.precedence)
    ]
    of = cut_slice(book, cells.inputs, cells.outputs, bounds, cells.extra, model.options.seed, model.options.draws != 1)
    _refuse_unknown_draws(model, of)
    _refuse_shared_cells(model, of)
    problem = Problem(model, references, cells, of, Layout(model, cells, of, earlier_choices or {}))
    named = dict.fromkeys([*model.options.changed(), *given])
    unused = (Note(Topic.UNUSED_OPTION, text=name) for name in named if not model.options.is_used(name))
    return replace(problem, notes=(*_notes_on_workbook(problem), *_notes_on_constraints(problem), *unused))


def _refuse_unknown_draws(model: Model, of: Slice) -> None:
    for cell in (cell for cell in (of.draws.cells if of.draws else ()) if cell in of.formulas):
        names = (part.name for part in walk(of.resolver.tree(cell)) if isinstance(part, Call))
        for name in (name.removeprefix("_XLL.") for name in names if name.startswith("_XLL.RISK")):
            raise UserError(
                f"{cell} uses @RISK's {name}, which we do not read, or not with these arguments. "
                "Write it with RAND(), as in NORM.INV(RAND(),100,20)."
            )
    asks = any(goal.statistic for goal in model.goals) or any(rule.chance for rule in model.constraints)
    if asks and not of.draws_read:
        why = "--draws is 1" if model.options.draws == 1 else "none of its cells depends on RAND"
        raise UserError(f"The model asks for a statistic or a chance, but {why}. Take out the part after the ;.")


def _refuse_shared_cells(model: Model, of: Slice) -> None:
    """Each goal of a range needs adjustable cells of its own."""
    owners: dict[Cell, Cell] = {}
    exact = of.dependencies.by_cell
    for goal in model.goals if model.objectives < len(model.goals) else ():
        for cell in filter(exact.inputs.__contains__, exact.upstream([goal.cell], exact.evolves)):
            if owners.setdefault(cell, goal.cell) != goal.cell:
                raise UserError(
                    f"{owners[cell]} and {goal.cell} both depend on {cell}, so they cannot be separate goals. "
                    "Add them up in one cell, and make that the goal."
                )


def _notes_on_workbook(problem: Problem) -> Iterator[Note]:
    book = problem.book
    if book.converted_from:
        yield Note(Topic.CONVERTED, text=book.converted_from)
    for product in other_products(book):
        yield Note(Topic.UNREAD_ASSUMPTIONS if product == CRYSTAL_BALL else Topic.UNREAD_MODEL, text=product)
    if stale := problem.slice.baseline.stale:
        yield Note(Topic.STALE_VALUES, stale)
    if not problem.slice.draws_read and (drawing := random_cells(problem.slice)):
        yield Note(Topic.FIXED_DRAWS, tuple(drawing), amount=problem.model.options.seed)
    if covered := [cell for genes in problem.model.genes for cell in sorted(book.covered_by_merging(genes.area))]:
        yield Note(Topic.MERGED_CELLS, tuple(covered))
    if book.precision_as_displayed:
        yield Note(Topic.AS_DISPLAYED)


def _notes_on_constraints(problem: Problem) -> Iterator[Note]:
    """Either is usually a slip in an address."""
    evolves, show = problem.slice.dependencies.evolves, problem.references.show
    for constraint, run in groupby(problem.cells.rules, attrgetter("constraint")):
        rules = [*run]
        text = f"{show(constraint.left)} {constraint.relation} {show(constraint.right)}"
        if not any(evolves(rule.left) or evolves(rule.right) for rule in rules):
            yield Note(Topic.IDLE_CONSTRAINT, text=text)
        elif all(problem.slice.value(rule.right) is None and not evolves(rule.right) for rule in rules):
            yield Note(Topic.EMPTY_LIMIT, text=text)
