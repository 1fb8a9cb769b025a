"""Every part of a model as cells: the adjustable ones, their bounds, and the two sides of each constraint."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from sheetevolve.errors import UserError
from sheetevolve.formula.printer import formula_text, with_short_texts
from sheetevolve.formula.references import References
from sheetevolve.formula.syntax import ArrayLiteral, Call, Chain, Expression, Literal, Reference, Unary, walk
from sheetevolve.formulation.space import Kind
from sheetevolve.model.definition import Constraint, Genes, Model, Priority
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.values import Value, display

MODEL_SHEET = "the model's own formulas"


@dataclass(slots=True, eq=False)
class Rule:
    """One cell's worth of a constraint."""

    left: Cell
    right: Cell
    constraint: Constraint
    as_typed: Callable[[Cell], str]
    is_void: Cell | None = None
    """A cell that is 1 while a side shows "", and the rule is left out."""

    @property
    def left_text(self) -> str:
        return self.as_typed(self.left)

    @property
    def right_text(self) -> str:
        return self.as_typed(self.right)

    @property
    def text(self) -> str:
        if self.constraint.chance:
            return f"{self.left_text.replace(' <= true', '')} in {self.constraint.chance * 100:.10g}% of draws"
        return f"{self.left_text} {self.constraint.relation} {self.right_text}".replace(" <= true", " is true")

    @property
    def hard(self) -> bool:
        return self.constraint.priority is Priority.HARD


class Adjustable(NamedTuple):
    """One range of adjustable cells, without those that merging hides. A list of bounds is empty if none is given.

    For a group that chooses from a range, `lows` are the cells of that.
    """

    cells: list[Cell]
    lows: list[Cell]
    highs: list[Cell]
    precedence: Sequence[Cell] = ()


class ModelCells:
    """Gives every side of a constraint, and every bound, a cell: its own, or one on a sheet of ours."""

    def __init__(self, model: Model, references: References) -> None:
        self._references = references
        self._made: dict[tuple[Expression, str], Cell] = {}
        self._meant: dict[Cell, Expression] = {}
        self._typed: dict[Cell, str] = {}
        self.extra: dict[Cell, str | float] = {}
        self.statistics: dict[Cell, str] = {}
        """The outputs whose figure over random draws is not their mean."""
        self.ranges = [self._range(genes) for genes in model.genes]
        self.inputs = [cell for adjustable in self.ranges for cell in adjustable.cells]
        for goal in model.goals:
            if self.statistics.setdefault(goal.cell, goal.statistic or "mean") != (goal.statistic or "mean"):
                raise UserError(
                    f"Two goals take different statistics of {goal.cell}. Repeat it in a cell for the second."
                )
        self.statistics = {cell: name for cell, name in self.statistics.items() if name != "mean"}
        self.rules = [rule for constraint in model.constraints for rule in self._rules(constraint)]
        sides = (side for rule in self.rules for side in (rule.left, rule.right, rule.is_void) if side)
        self.outputs = list(dict.fromkeys([*(goal.cell for goal in model.goals), *sides]))

    def _rules(self, constraint: Constraint) -> Iterator[Rule]:
        references = self._references
        if constraint.is_a_test:
            tests = references.items(constraint.left)
            constraint = replace(constraint, relation="<=", right=Literal(0.0))
            pairs = [(self._cell(_shortfall(x), references.show(x)), self._cell(Literal(0.0), "true")) for x in tests]
        else:
            left, right = self._cells(constraint.left, 1), self._cells(constraint.right, 1)
            shapes = references.shape(constraint.left), references.shape(constraint.right)
            if len(left) != len(right):
                places = np.broadcast_arrays(*(np.arange(math.prod(shape)).reshape(shape) for shape in shapes))
                left, right = ([side[i] for i in x.ravel().tolist()] for side, x in zip((left, right), places))
            pairs = [*zip(left, right)]
        for pair in pairs:
            yield self._rule(*pair, constraint)

    def _rule(self, left: Cell, right: Cell, constraint: Constraint) -> Rule:
        may_be_void = [cell for cell in (left, right) if self._may_show_nothing(cell)]
        if not (may_be_void or constraint.chance or (self.statistics and self.statistics.keys() & {left, right})):
            return Rule(left, right, constraint, self.as_typed)
        a, b, is_void = self._expression(left), self._expression(right), None
        if may_be_void:
            void = Call("OR", tuple(Chain(("=",), (self._expression(x), Literal(""))) for x in may_be_void))
            is_void = self._cell(Call("IFERROR", (Call("IF", (void, Literal(1.0), Literal(0.0))), Literal(0.0))))
            a, b = (Call("IF", (void, Literal(0.0), x)) for x in (a, b))
        if not constraint.chance:
            sides = (self._cell(Unary("(", x), self.as_typed(cell)) for x, cell in ((a, left), (b, right)))
            return Rule(next(sides), next(sides), constraint, self.as_typed, is_void)
        # It holds in 95% of the draws if the 95th percentile of its miss is at most 0.
        miss: Expression = Unary(
            "(", Chain(("-",), tuple(Unary("(", x) for x in ((b, a) if constraint.relation == ">=" else (a, b))))
        )
        miss = Call("ABS", (miss,)) if constraint.relation == "=" else miss
        text = f"{self.as_typed(left)} {constraint.relation} {self.as_typed(right)}"
        cell = self._cell(Chain(("+",), (miss, Chain(("*",), (Literal(0.0), Literal(constraint.chance))))), text)
        self.statistics[cell] = f"p{constraint.chance * 100!r}"
        return Rule(cell, self._cell(Literal(0.0)), replace(constraint, relation="<="), self.as_typed, is_void)

    def _may_show_nothing(self, cell: Cell) -> bool:
        book = self._references.book
        return cell in book.formulas and ('""' in book.formulas[cell].text or book.values.get(cell) == "")

    def _expression(self, cell: Cell) -> Expression:
        return self._meant.get(cell) or Reference.to(cell.area)

    def as_typed(self, cell: Cell) -> str:
        """The user knows a cell of ours only by what was typed."""
        if cell.sheet == MODEL_SHEET:
            return self._typed[cell]
        return cell.address if cell.sheet == self._references.home.sheet else str(cell)

    def source(self, cell: Cell) -> Cell:
        """For a cell of ours, the first of the user's that it reads, if any."""
        parts = walk(self._meant[cell]) if cell in self._meant else ()
        first = next((part for part in parts if isinstance(part, Reference)), None)
        return first.area(first.sheet or "", self._references.home).first if first else cell

    def no_number(self, cell: Cell, value: Value) -> UserError:
        typed = self.as_typed(cell)
        if isinstance(value, str):
            return UserError(f"The model compares the text {typed}. Compare numbers, as in IF(B5={typed},1,0)=1.")
        return UserError(f"{typed} in the model gives {display(value)}. Check its spelling, or put it in a cell.")

    def _range(self, genes: Genes) -> Adjustable:
        covered = self._references.book.covered_by_merging(genes.area)
        shown = [cell not in covered for cell in genes.area.cells()]
        if genes.kind is Kind.GROUP and genes.low and not genes.high:
            is_typed = isinstance(genes.low, ArrayLiteral)
            return Adjustable([*compress(genes.area.cells(), shown)], [] if is_typed else self._cells(genes.low, 1), [])
        lows, highs = ([*compress(self._cells(x, genes.area.size), shown)] for x in (genes.low, genes.high))
        return Adjustable([*compress(genes.area.cells(), shown)], lows, highs, self._cells(genes.precedence, 1))

    def is_plain(self, cell: Cell) -> bool:
        """Whether this side of a constraint was given as a number or a cell, and not as a formula."""
        return not isinstance(self.extra.get(cell), str)

    def _cells(self, bound: Expression | None, count: int) -> list[Cell]:
        if bound is None:
            return []
        if isinstance(tree := self._references.closed(bound), Reference):
            cells = [*self._references.area(tree).cells()]
        else:
            cells = [*map(self._cell, self._references.items(tree))]
        return cells * count if len(cells) == 1 else cells

    def _cell(self, item: Expression, typed: str = "") -> Cell:
        """`typed` is what the user knows it as, if that is not the item itself."""
        if isinstance(item, Reference):
            return item.area(item.sheet or "", self._references.home).first
        if (item, typed) not in self._made:
            cell = self._made[item, typed] = Cell(MODEL_SHEET, len(self._made) + 1, 1)
            self._typed[cell], self._meant[cell] = typed or self._references.show(item), item
            if isinstance(item, Literal) and type(item.value) is float:
                self.extra[cell] = item.value
            else:
                self.extra[cell] = formula_text(with_short_texts(item))
        return self._made[item, typed]


def _shortfall(test: Expression) -> Expression:
    """At most 0 where the test is true. Where it can, it says how far from true, which guides the search."""
    match test:
        case Unary("(", inner):
            return _shortfall(inner)
        case Chain(("<=" | ">=" as sign,), sides):
            return Chain(("-",), tuple(Unary("(", side) for side in (sides if sign == "<=" else sides[::-1])))
        case Call("IF", (condition, yes, no)):
            return Call("IF", (condition, _shortfall(yes), _shortfall(no)))
        case Call("AND" | "OR" as name, parts) if all(
            isinstance(part, Chain | Call) for part in parts
        ) and not _has_range(test):
            return Call("MAX" if name == "AND" else "MIN", tuple(map(_shortfall, parts)))
        case Reference():
            test = Call("IF", (Chain(("=",), (test, Literal(""))), Call("ISTEXT", (test,)), test))
    return Call("IF", (test, Literal(0.0), Literal(1.0)))


def _has_range(test: Expression) -> bool:
    return any(isinstance(part, Reference) and part.edges[:2] != part.edges[2:] for part in walk(test))
