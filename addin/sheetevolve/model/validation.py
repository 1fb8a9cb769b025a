"""The mistakes that can be seen in a model without calculating anything."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from sheetevolve.errors import UserError
from sheetevolve.formula.references import References
from sheetevolve.formula.syntax import Literal
from sheetevolve.formulation.space import Kind
from sheetevolve.model.definition import Constraint, Genes, Goal, Model
from sheetevolve.model.other_products import other_products
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.snapshot import Workbook
from sheetevolve.workbook.values import display


class Mistake(NamedTuple):
    row: Goal | Genes | Constraint | None
    message: str
    in_bounds: bool = False
    """Whether it lies in the bounds of adjustable cells, and not in their address."""


def validate(model: Model, references: References) -> None:
    for mistake in mistakes(model, references):
        raise UserError(mistake.message)


def mistakes(model: Model, references: References) -> Iterator[Mistake]:
    model, book = model.active(), references.book
    if not model.genes:
        unread = "".join(f"The workbook's {product} model cannot be read. " for product in other_products(book))
        yield Mistake(
            None,
            f'{unread}The model on "{model.sheet}" has no adjustable cells. Name some, as in --real B2:B9=0..10.',
        )
    elif not model.goals and not model.constraints:
        yield Mistake(None, f'The model on "{model.sheet}" has no goal. Name a fitness cell, as in --minimize H15.')
    adjustable: set[Cell] = set()
    for genes in model.genes:
        for message in islice(unadjustable(genes.area.cells(), book, adjustable), 1):
            yield Mistake(genes, message)
        for cell in genes.area.cells():
            value = book.values.get(cell)
            if isinstance(value, str) and genes.kind not in (Kind.ORDER, Kind.GROUP) and any(map(str.isalpha, value)):
                yield Mistake(
                    genes,
                    f"{cell} holds the text {display(value)}, which would be lost. "
                    "Leave it out of the range, or clear it.",
                )
                break
        yield from (Mistake(genes, message, in_bounds=True) for message in _bound_mistakes(genes, references))
        if genes.area.size == len(book.covered_by_merging(genes.area)):
            yield Mistake(genes, f"{genes.area} is hidden inside a merged cell. Choose that cell's first corner.")
    if any(goal.rows for goal in model.goals) and len(model.goals) > 1:
        yield Mistake(model.goals[0], "A range of goals cannot have other goals beside it. Keep one of them.")
    for goal in model.by_cell().goals:
        given = next(x for x in model.goals if x.area == goal.area)
        if goal.cell not in book.formulas and not any(genes.area.holds(goal.cell) for genes in model.genes):
            what = "holds no formula" if goal.cell in book.values else "is empty"
            yield Mistake(given, f"The fitness cell {goal.cell} {what}. Choose the cell that computes the result.")
    for rule in model.constraints:
        left, right = len(references.items(rule.left)), len(references.items(rule.right))
        if left != right and 1 not in (left, right) and not references.spreads(rule.left, rule.right):
            sides = f"{references.show(rule.left)} has {left} cells and {references.show(rule.right)} has {right}"
            yield Mistake(rule, f"{sides}. Compare a range with one value, or with a range of its own size.")
        if rule.tolerance < 0:
            yield Mistake(rule, f"The tolerance of {references.show(rule.left)} is negative. Make it 0 or more.")


def unadjustable(cells: Iterable[Cell], book: Workbook, taken: set[Cell]) -> Iterator[str]:
    """Adds the cells to `taken` as it goes."""
    for cell in cells:
        if cell in book.formulas:
            yield (
                f"{cell} holds a formula, so it cannot be adjusted. "
                "Choose the cells that it reads, or allow it with --replace-formulas."
            )
        elif cell in taken:
            yield f"{cell} is in two adjustable ranges. Leave it out of one of them."
        taken.add(cell)


def _bound_mistakes(genes: Genes, references: References) -> Iterator[str]:
    if genes.step and (genes.kind not in (Kind.REAL, Kind.INTEGER) or genes.low is None):
        yield f"{genes.area} has a step, so it must be real or integer, with a lower bound for the steps to start from."
    if genes.precedence and (genes.kind is not Kind.ORDER or references.shape(genes.precedence)[1] != 2):
        yield f"The precedence of {genes.area} must be a range of two columns, and those cells must be an order."
    if genes.kind is Kind.GROUP and genes.low and not genes.high:
        return
    for bound in (genes.low, genes.high):
        if bound is not None and len(references.items(bound)) not in (1, genes.area.size):
            yield f"{references.show(bound)} cannot bound {genes.area}. Give one value, or one for each cell."
    if genes.kind is Kind.BINARY and (genes.low or genes.high):
        yield f"{genes.area} is binary, so it takes no bounds. Leave them out, or make it integer."
    if genes.kind in (Kind.ORDER, Kind.GROUP) and (genes.low is None) != (genes.high is None):
        yield f"{genes.area} has only one bound. Give both, or none to use the values in its cells."
    match genes.low, genes.high:
        case Literal(float(low)), Literal(float(high)) if low > high:
            yield reversed_bounds(str(genes.area), low, high)


def reversed_bounds(cells: str, low: float, high: float) -> str:
    return f"The bounds of {cells} are reversed: {display(low)} is above {display(high)}. Put the lower one first."
